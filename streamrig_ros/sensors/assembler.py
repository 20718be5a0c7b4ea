"""Joins an instant's images to the calibration that holds for them, which makes a RigFrame."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

from streamrig_ros.arrays import Array
from streamrig_ros.config import Config
from streamrig_ros.errors import InputError, MissingError
from streamrig_ros.geometry.frame_tree import FrameTree
from streamrig_ros.geometry.lens import Lens
from streamrig_ros.geometry.pose import T_BODY_OPTICAL, Pose
from streamrig_ros.geometry.rig import Camera, Rig, RigFrame, StampedImage, check_camera_count
from streamrig_ros.sensors.encodings import BitDepth
from streamrig_ros.sensors.extrinsics import Placement, agree, at_odds_with_p, locate_cameras
from streamrig_ros.sensors.feed import Feed, guessed_lens, lens_words
from streamrig_ros.sensors.kalibr import Camchain
from streamrig_ros.sensors.rigidity import RigidView
from streamrig_ros.sensors.synchroniser import Instant

_log = logging.getLogger(__name__)


class Assembler:
    """A calibration file beats TF and the URDF, which beat camera_info's P.

    Without a `base_frame`, the base is cam0's optical frame. `problem` says why the last rig lost a camera.
    """

    def __init__(
        self, feeds: Sequence[Feed], camchain: Camchain | None, tree: FrameTree, base_frame: str, config: Config
    ) -> None:
        check_camera_count(len(feeds))
        if config.camera_frames and len(config.camera_frames) != len(feeds):
            raise InputError(
                f"camera_frames has {len(config.camera_frames)} names for {len(feeds)} cameras. Give one each."
            )
        self.feeds, self.base_frame, self.problem = feeds, base_frame, ""
        self._rigid = RigidView(tree, follow=not camchain)
        self._camchain, self._tree, self._config = camchain, tree, config
        self._calibrated = camchain.rig_for({feed.name: self._rectified(feed) for feed in feeds}) if camchain else None
        self._rig: Rig | None = None
        self._facts: object = None  # what it was made from
        self._compared, self._known, self._depth = False, list(range(len(feeds))), BitDepth()

    def assemble(self, instant: Instant[Array], hold_ns: int = 0, *, without_unknown: bool = False) -> RigFrame:
        """Raises MissingError while a part of the calibration has yet to come. `hold_ns` is the frame tree's.

        `without_unknown` lets a camera of which nothing has ever come keep its place in the rig, as a blind copy.
        """
        for feed, member in zip(self.feeds, instant.members, strict=True):
            if member:
                feed.size = member[1].shape[1], member[1].shape[0]
        self._known = [
            i for i, f in enumerate(self.feeds) if f.info or f.size or self._calibrated or not without_unknown
        ]
        frames = list(map(self.frame_id, self._known))
        # Nearly always, all is as it was for the last rig.
        facts = self._rigid.fixtures(frames), frames, [(feed.info, feed.size, feed.full_size) for feed in self.feeds]
        rigid = facts[0] is not None
        rig = self._rig if self._rig and rigid and facts == self._facts else self.rig_at(instant.stamp_ns, hold_ns)
        self._facts, strayed = facts, [] if rigid else self._rigid.strayed(frames, instant.stamp_ns, hold_ns)
        pixels = self._depth.to_8_bits([member[1] if member else None for member in instant.members])
        images = tuple(
            StampedImage(member[0], own) if member and own is not None and self.frame_id(i) not in strayed else None
            for i, (member, own) in enumerate(zip(instant.members, pixels, strict=True))
        )
        self.problem = bool(strayed) * (
            f"the rig is not rigid: a joint moves {', '.join(strayed)} against the first camera, so those images are "
            "not used. List only cameras that are fixed to each other"
        )
        return RigFrame(instant.stamp_ns, images, rig, self._base_mount(rig, instant.stamp_ns, hold_ns))

    def rig_at(self, stamp_ns: int, hold_ns: int = 0) -> Rig:
        placements, lenses = list(map(self._placement, self._known)), list(map(self.lens, self._known))
        if self._calibrated:
            self._compare(self._calibrated, placements, stamp_ns, hold_ns)
            rig = Rig(tuple(replace(c, lens=lens) for c, lens in zip(self._calibrated.cameras, lenses, strict=True)))
        else:
            poses = locate_cameras(placements, self._rigid, stamp_ns, hold_ns)
            found = dict(zip(self._known, zip(lenses, poses, strict=True), strict=True))
            rig = Rig.of([Camera(f.name, *found.get(i, found[self._known[0]])) for i, f in enumerate(self.feeds)])
        if self._rig is None or not _same(rig, self._rig):
            self._rig = Rig(tuple(replace(camera, T_cam0_cam=camera.T_cam0_cam.rounded()) for camera in rig.cameras))
            for feed, camera in zip(self.feeds, rig.cameras, strict=True):
                source = "the file" if self._calibrated else "rectified, by P" if self._rectified(feed) else "raw, by K"
                place = camera.T_cam0_cam.t.round(4)
                _log.info("%s: %s (%s), at %s m from cam0", camera.name, lens_words(camera.lens), source, place)
            for name in () if self._calibrated else at_odds_with_p(placements, poses):
                _log.warning("%s: its P places it elsewhere than TF or the URDF does. Not using P.", name)
        return self._rig

    def mount(self, frame: str, rig: Rig, stamp_ns: int, hold_ns: int) -> Pose | None:
        """T_frame_cam0, through the first camera that the tree joins to that frame, if there is one."""
        for index in self._known:
            placement = self._placement(index)
            if self._tree.connected(frame, placement.frame):
                T_frame_link = self._tree.lookup(frame, placement.frame, stamp_ns, hold_ns)
                T_frame_cam = T_frame_link @ placement.T_link_frame @ placement.T_frame_image
                return T_frame_cam @ rig.cameras[index].T_cam0_cam.inverse()
        return None

    def lens(self, camera: int) -> Lens:
        feed = self.feeds[camera]
        lens = self._stated_lens(camera, feed.full_size or feed.size)
        return lens.resized(*feed.size) if feed.size and feed.size != (lens.width, lens.height) else lens

    def _stated_lens(self, camera: int, size: tuple[int, int] | None) -> Lens:
        feed = self.feeds[camera]
        if self._camchain and self._calibrated:
            lens = self._calibrated.cameras[camera].lens
            if size and size != (lens.width, lens.height):
                raise InputError(
                    f"{feed.name}: an image is {size[0]}x{size[1]}, but {self._camchain.path} calibrates "
                    f"{lens.width}x{lens.height}. Use the calibration that was made for these images."
                )
            return lens
        if feed.info is None:
            raise MissingError(
                f"{feed.name} has no calibration: nothing came on {feed.info_name}. "
                "Publish or record it, or set camera_info_topics or calibration."
            )
        if (
            size
            and not any(feed.info.k + feed.info.p)
            and len(self.feeds) == 1
            and self._config.chosen_estimator == "gct"
        ):
            return guessed_lens(*size)
        try:
            return feed.info.lens(self._rectified(feed), size or feed.info.image_size)
        except ValueError as error:
            raise feed.bad_info(error) from error

    def frame_id(self, camera: int) -> str:
        feed = self.feeds[camera]
        frame = self._config.camera_frames[camera] if self._config.camera_frames else feed.frame_id
        return (frame or (feed.info.frame_id if feed.info else "")).lstrip("/")

    def _rectified(self, feed: Feed) -> bool:
        if self._config.rectified == "auto":
            return "rect" in feed.name.lower().replace("correct", "").replace("direct", "")
        return self._config.rectified == "true"

    def _placement(self, index: int) -> Placement:
        feed, frame = self.feeds[index], self.frame_id(index)
        link = feed.name, frame, Pose() if self._config.optical_frames else T_BODY_OPTICAL
        try:
            if feed.info:
                poses = feed.info.T_frame_image(self._rectified(feed)), feed.info.T_stereo_frame()
                return Placement(*link, *poses, feed.info.stereo_key)
        except ValueError as error:
            if not self._calibrated:
                raise feed.bad_info(error) from error
        return Placement(*link)

    def _compare(self, rig: Rig, placements: list[Placement], stamp_ns: int, hold_ns: int) -> None:
        assert self._camchain
        if self._compared:
            return
        try:
            announced = locate_cameras(placements, self._tree, stamp_ns, hold_ns)
        except MissingError:
            return
        self._compared = True
        for camera, pose in zip(rig.cameras, announced, strict=True):
            if not agree(camera.T_cam0_cam, pose):
                _log.warning(
                    "%s: TF or P places it elsewhere than %s does. Using the file.", camera.name, self._camchain.path
                )

    def _base_mount(self, rig: Rig, stamp_ns: int, hold_ns: int) -> Pose:
        if pose := self.mount(self.base_frame, rig, stamp_ns, hold_ns) if self.base_frame else Pose():
            return pose
        name, frame = self.feeds[self._known[0]].name, self.frame_id(self._known[0])
        worlds = "earth", "map", "world", "odom", self._config.odom_frame
        root = next((above for above in reversed(self._tree.ancestry(frame)) if above not in worlds), frame)
        raise MissingError(
            f"no transform joins the base frame '{self.base_frame}' to '{frame}', the frame of {name}. Give a URDF or "
            f"TF that has both, name the cameras' frames in camera_frames, or set base_frame to '{root}'."
        )


def _same(a: Rig, b: Rig) -> bool:
    pairs = zip(a.cameras, b.cameras, strict=True)
    return a is b or all(x.lens == y.lens and x.T_cam0_cam.near(y.T_cam0_cam, 1e-4, 0.01) for x, y in pairs)
