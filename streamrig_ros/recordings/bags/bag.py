"""A bag as a recording."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from streamrig_ros.arrays import Array
from streamrig_ros.config import BASE_FRAME, Config
from streamrig_ros.errors import InputError, MissingError
from streamrig_ros.evaluation.trajectory import Trajectory
from streamrig_ros.geometry.frame_tree import StaleError
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.recordings.bags.files import bag_files
from streamrig_ros.recordings.bags.kinematics import Kinematics
from streamrig_ros.recordings.bags.ordering import in_stamp_order
from streamrig_ros.recordings.bags.prior import PRIOR_TOPIC, PriorReader
from streamrig_ros.recordings.bags.salvage import Stored
from streamrig_ros.recordings.bags.storage import Storage
from streamrig_ros.recordings.bags.survey import survey
from streamrig_ros.recordings.bags.truth import PoseLog, pose_topic, truth_topics
from streamrig_ros.recordings.base import Recording, chosen
from streamrig_ros.sensors.assembler import Assembler
from streamrig_ros.sensors.calibration import read_calibration
from streamrig_ros.sensors.camera_info import CameraInfo
from streamrig_ros.sensors.encodings import decode_message
from streamrig_ros.sensors.robot import JOINT_HOLD_NS, Robot
from streamrig_ros.sensors.synchroniser import Instant, Synchroniser

Shot = tuple[Stored, CameraInfo | None]
"""An image, and the camera_info that held when it was taken."""


class Bag(Recording):
    kind = "bag"
    truth_in_stream = True

    def __init__(self, path: Path, config: Config, cameras: Sequence[int] | None = None, truth: str = "") -> None:
        self.path, self.storage, self._tolerance_ms = path, Storage(path), config.sync_tolerance_ms
        files = read_calibration(config)
        found = survey(self.storage, files, config)
        self._passed_over = found.passed_over
        feeds = chosen(path, dict(enumerate(found.feeds)), cameras)
        files.describe(found.feeds if len(files.infos) == len(found.feeds) else feeds)
        for feed in feeds if files.camchain else ():
            feed.info = None
        self._first_infos = [feed.info for feed in feeds]
        self.robot = Robot(files.urdf)
        self._kinematics = Kinematics(self.storage, self.robot)
        frames = config.camera_frames or [feed.frame_id.lstrip("/") for feed in feeds]
        has_base = any(self.robot.tree.connected(BASE_FRAME, frame) for frame in frames)
        self.base_frame = config.base_frame or BASE_FRAME * has_base
        camchain = files.camchain
        if camchain and cameras and len(camchain.rig) == len(found.feeds):
            camchain = camchain.part(cameras)
        self.assembler = Assembler(feeds, camchain, self.robot.tree, self.base_frame, config)
        self._truth_topic = pose_topic(self.storage, truth) if truth or truth_topics(self.storage) else ""
        self._truth_seen: PoseLog | None = None  # by the last whole pass over the images
        prior_topic = config.prior_topic or PRIOR_TOPIC * (PRIOR_TOPIC in self.storage.kinds)
        self._prior_reader = PriorReader(self.storage, prior_topic) if prior_topic else None
        self.prior = self._prior_reader.prior if self._prior_reader else None

    def __len__(self) -> int:
        return max(self.storage.counts[name] for name in self.names)

    def instants(self) -> Iterator[Instant[Shot]]:
        self._kinematics.rewind()
        if self._prior_reader:
            self._prior_reader.rewind()
        return Synchroniser[Shot](len(self.names), self._tolerance_ms).group(self._shots())

    def decode(self, camera: int, item: Shot) -> Array | None:
        feed = self.assembler.feeds[camera]
        stored, feed.info = item
        try:
            return decode_message(self.storage.parse(stored), feed.name)
        except InputError as error:  # Nobody can mend one image in a bag.
            self._warn(f"{error} Going on without such images.")
            return None

    def truth(self) -> Trajectory | None:
        return self._of_base(self._truth_topic, self._truth_seen) if self._truth_topic else None

    def labels(self) -> dict[str, Trajectory]:
        variants = [topic for topic in truth_topics(self.storage) if topic.startswith("/groundtruth_")]
        return super().labels() | {topic[1:]: poses for topic in variants if (poses := self._of_base(topic))}

    def choices(self) -> list[str]:
        choices = [f"Cameras: {', '.join(self.names)}. Choose others with --cameras or --set image_topics=."]
        choices += [f"Not used ({reason}): {', '.join(topics)}." for reason, topics in self._passed_over.items()]
        if any("/infra" in name for name in self.names):
            choices.append("Record infrared images with the emitter off: its dots move with the camera, and mislead.")
        if len(files := bag_files(self.path)) > 1:
            choices.append(f"Read as the parts of one bag: {len(files)} files, {files[0].name} to {files[-1].name}.")
        choices.append(f"Poses are those of {self.base_frame or 'the first camera'}. Set base_frame for another frame.")
        if self._truth_topic:
            choices.append(f"Ground truth: {self._truth_topic}. Choose another with --truth.")
        return choices + super().choices()

    def _shots(self) -> Iterator[tuple[int, int, Shot]]:
        feeds, infos = self.assembler.feeds, list(self._first_infos)
        info_topics = {
            feed.info_name for feed, info in zip(feeds, infos, strict=True) if info
        } & self.storage.kinds.keys()
        # Of the truth, only the poses just before and after an image are needed.
        truth, latest, after_image = PoseLog(self.storage), None, False
        topics = [*sorted(info_topics), *filter(None, [self._truth_topic]), *self.names]
        for stamp_ns, stored in in_stamp_order(self.storage, topics):
            if stored.topic == self._truth_topic:
                if after_image:
                    truth.add(stored)
                latest, after_image = stored, False
            for camera, feed in enumerate(feeds):
                if stored.topic == feed.name:
                    if latest:
                        truth.add(latest)
                    after_image = True
                    yield camera, stamp_ns, (stored, infos[camera])
                elif stored.topic == feed.info_name:
                    with suppress(InputError):  # After a damaged one, the last still holds.
                        infos[camera] = CameraInfo.from_message(self.storage.parse(stored))
        self._truth_seen = truth

    def _assemble(self, instant: Instant[Array]) -> RigFrame | None:
        if self._prior_reader:
            self._prior_reader.read_to(instant.stamp_ns)
        while True:
            try:
                return self.assembler.assemble(instant)
            except MissingError:
                if not self._kinematics.read_on(instant.stamp_ns):
                    break
        try:
            return self.assembler.assemble(instant, JOINT_HOLD_NS)
        except StaleError as error:
            self._warn(f"{self.path}: {error}. Skipping such rigs.")
            return None

    def _of_base(self, topic: str, log: PoseLog | None = None) -> Trajectory | None:
        log = log or PoseLog(self.storage, self.storage.messages([topic]))
        poses, frame, cam0, tree = log.trajectory, log.frame, self.assembler.frame_id(0), self.robot.tree
        if not poses.poses or frame == (self.base_frame or cam0):
            return poses if poses.poses else None
        if self.base_frame and tree.rigid(frame, self.base_frame):
            return poses.of(tree.lookup(frame, self.base_frame, 0))
        if tree.rigid(frame, cam0) and not self.mount_moves:
            return poses.of(tree.lookup(frame, cam0, 0) @ self.first.T_base_cam0.inverse())
        self._warn(f"Nothing places the frame of {topic} on the robot. Taking it to be {self.base_frame or cam0}.")
        return poses
