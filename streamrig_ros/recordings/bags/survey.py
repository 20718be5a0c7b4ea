"""Finds a bag's cameras as a user would pick them from its topics."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from streamrig_ros.config import Config
from streamrig_ros.errors import InputError
from streamrig_ros.recordings.bags.files import natural
from streamrig_ros.recordings.bags.storage import Storage
from streamrig_ros.sensors.calibration import CalibrationFiles
from streamrig_ros.sensors.camera_info import CameraInfo
from streamrig_ros.sensors.encodings import decodable, decode_message
from streamrig_ros.sensors.feed import Feed, info_topic_of

# A converted bag lists its image topics here, since their names need not sort into the rig's order.
CAMERA_ORDER = "/streamrig/camera_order"

_IMAGES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_INFO = "sensor_msgs/msg/CameraInfo"
_NO_PICTURE = re.compile(r"(?<![a-z])(depth|disparity|confidence|segmentation|semantic|mask|debug)(?![a-z_]*cam)", re.I)
_VIDEO = re.compile(r"theora|ffmpeg|CompressedVideo|h26[45]|hevc", re.I)  # in a message's type, or in its format
_UNDECODED = "video, which image_transport's republish must decode first"
# The words by which copies of one camera's images differ.
_COPY = re.compile(r"(?<![a-z])(image|raw|rect|rectified|color|mono|gray|compressed)(?![a-z])|_")


@dataclass(frozen=True)
class Survey:
    """The cameras, and the other image topics, by the reason that they are not."""

    feeds: list[Feed]
    passed_over: dict[str, list[str]]


def survey(storage: Storage, files: CalibrationFiles, config: Config) -> Survey:
    images = sorted((topic for topic, kind in storage.kinds.items() if kind in _IMAGES), key=natural)
    first = _first_messages(storage, [*images, *(topic for topic, kind in storage.kinds.items() if kind == _INFO)])
    infos = {topic: CameraInfo.from_message(first[topic]) for topic in first if topic not in images}
    ordered = [name for stored in storage.messages([CAMERA_ORDER]) for name in storage.parse(stored).data.split()]
    if names := config.image_topics or [name for name in dict.fromkeys(ordered) if name in images]:
        feeds = [_feed(named(storage, name, [t for t in images if t in first]), first, infos) for name in names]
        for feed, name in zip(feeds, config.camera_info_topics, strict=False):
            feed.info_name = named(storage, name, list(infos))
            feed.info = infos[feed.info_name]
        return Survey(feeds, {})
    videos = [topic for topic, kind in storage.kinds.items() if _VIDEO.search(kind)]
    feeds, passed_over = [], {_UNDECODED: videos} if videos else {}
    for topic in filter(first.__contains__, images):
        if reason := _unusable(topic, first[topic]):
            passed_over.setdefault(reason, []).append(topic)
        else:
            feeds.append(_feed(topic, first, infos))

    def keep(kept: Sequence[Feed], reason: str) -> None:
        nonlocal feeds
        if kept and (dropped := [feed.name for feed in feeds if feed not in kept]):
            passed_over[reason] = dropped
        feeds = list(kept or feeds)

    if files.camchain:
        wanted = [_camera_of(topic) for topic in files.camchain.topics if topic]
        keep([feed for name in wanted for feed in feeds if _camera_of(feed.name) == name], "not in the calibration")
    elif not files.infos:
        keep([feed for feed in feeds if feed.info], "no camera_info")
    if sum("/infra" in feed.name for feed in _distinct(feeds, storage, files)) >= 2:
        keep([feed for feed in feeds if "/infra" in feed.name], "the infrared pair has a global shutter")
    keep(_distinct(feeds, storage, files), "copies of a camera's images")
    if not feeds:
        listed = "; ".join(f"{', '.join(topics)}: {reason}" for reason, topics in passed_over.items())
        raise InputError(
            f"{storage.path}: has no camera ({listed or 'no image topic'}). Record the cameras' image topics."
        )
    return Survey(feeds, passed_over)


def _first_messages(storage: Storage, topics: list[str]) -> dict[str, Any]:
    """A topic that starts late is sought in a pass of its own, which an index makes short."""
    first: dict[str, Any] = {}
    for stored in itertools.islice(storage.messages(topics), 4 * len(topics)):
        if stored.topic not in first:
            first[stored.topic] = storage.parse(stored)
    for topic in set(topics) - first.keys():
        if late := next(storage.messages([topic]), None):
            first[topic] = storage.parse(late)
    return first


def named(storage: Storage, name: str, topics: list[str]) -> str:
    for topic in topics:
        if topic.strip("/") == name.strip("/"):
            return topic
    raise InputError(f"{storage.path}: has no topic {name} of that kind. It has: {', '.join(topics) or 'none'}.")


def _feed(topic: str, first: dict[str, Any], infos: dict[str, CameraInfo]) -> Feed:
    """Its camera_info is its sibling, or else the only one with its frame that is no other image topic's sibling."""
    frame, sibling = first[topic].header.frame_id, info_topic_of(topic)
    in_frame = [name for name, info in infos.items() if frame and info.frame_id == frame]
    unclaimed = [
        name for name in in_frame if all(name != info_topic_of(other) for other in first if other not in infos)
    ]
    name = sibling if sibling in infos or len(unclaimed) != 1 else unclaimed[0]
    feed = Feed(topic, name, frame, infos.get(name))
    with suppress(InputError):
        height, width = decode_message(first[topic], topic).shape[:2]
        feed.size = width, height
    return feed


def _unusable(topic: str, message: Any) -> str:
    if _NO_PICTURE.search(topic) or "compressedDepth" in getattr(message, "format", ""):
        return "not a camera's picture"
    if _VIDEO.search(getattr(message, "format", "")):
        return _UNDECODED
    if hasattr(message, "encoding") and not decodable(message.encoding):
        return f"{message.encoding} is not a camera's encoding"
    return ""


def _distinct(feeds: list[Feed], storage: Storage, files: CalibrationFiles) -> list[Feed]:
    """The best of each camera's copies."""

    def same(a: Feed, b: Feed) -> bool:
        one_view = a.info is not None and a.info == b.info and a.info_name != b.info_name and bool(a.info.frame_id)
        return one_view or (_camera_of(a.name) == _camera_of(b.name) and a.frame_id == b.frame_id)

    def best(copies: list[Feed]) -> Feed:
        most = max(storage.counts[copy.name] for copy in copies)
        calibrated = [topic.strip("/") for topic in files.camchain.topics] if files.camchain else []
        # A driver that gives its rectified images a camera_info of their own also describes those in TF.
        raw, rectified = ({c.info_name for c in copies if ("rect" in c.name) == rect} for rect in (False, True))
        wants_rectified = raw.isdisjoint(rectified) and not files.has_lenses
        return min(
            copies,
            key=lambda copy: (
                storage.counts[copy.name] < 0.9 * most,
                copy.name.removesuffix("/compressed").strip("/") not in calibrated,
                ("rect" in copy.name) != wants_rectified,
                "compressed" in copy.name,
            ),
        )

    cameras = {feed.name: index for index, feed in enumerate(feeds)}
    for a, b in itertools.combinations(feeds, 2):
        if same(a, b):  # A copy of a copy is one too.
            kept, merged = sorted((cameras[a.name], cameras[b.name]))
            cameras = {name: kept if camera == merged else camera for name, camera in cameras.items()}
    return [best([feed for feed in feeds if cameras[feed.name] == each]) for each in sorted({*cameras.values()})]


def _camera_of(topic: str) -> str:
    return _COPY.sub("", topic).strip("/")
