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
# The words by which copies of one camera's images differ.
_COPY = re.compile(r"(?<![a-z])(image|raw|rect|rectified|color|mono|gray|compressed)(?![a-z])|_")


@dataclass(frozen=True)
class Survey:
    """The cameras, and why each other image topic is not one of them."""

    feeds: list[Feed]
    passed_over: dict[str, str]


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
    feeds, passed_over = [], {}
    for topic in filter(first.__contains__, images):
        if reason := _unusable(topic, first[topic]):
            passed_over[topic] = reason
        else:
            feeds.append(_feed(topic, first, infos))

    def keep(kept: Sequence[Feed], reason: str) -> None:
        nonlocal feeds
        if kept:
            passed_over.update({feed.name: reason for feed in feeds if feed not in kept})
            feeds = list(kept)

    if files.camchain:
        wanted = [_COPY.sub("", topic).strip("/") for topic in files.camchain.topics if topic]
        keep(
            [f for name in wanted for f in feeds if _COPY.sub("", f.name).strip("/") == name], "not in the calibration"
        )
    elif not files.infos:
        keep([feed for feed in feeds if feed.info], "it has no camera_info")
    if sum("/infra" in feed.name for feed in _distinct(feeds, storage)) >= 2:
        keep(
            [feed for feed in feeds if "/infra" in feed.name],
            "the infrared pair has a global shutter, and fires together",
        )
    keep(_distinct(feeds, storage), "a copy of another topic")
    if not feeds:
        listed = "; ".join(f"{topic}: {reason}" for topic, reason in passed_over.items()) or "it has no image topic"
        raise InputError(f"{storage.path}: has no camera ({listed}). Record the cameras' image topics.")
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
    if hasattr(message, "encoding") and not decodable(message.encoding):
        return f"its encoding, {message.encoding}, is not a camera's"
    return ""


def _distinct(feeds: list[Feed], storage: Storage) -> list[Feed]:
    """Of each camera's copies, the one that is nearly complete, then least processed."""

    def same(a: Feed, b: Feed) -> bool:
        one_view = a.info is not None and a.info == b.info and a.info_name != b.info_name and bool(a.info.frame_id)
        return one_view or _COPY.sub("", a.name).rstrip("/") == _COPY.sub("", b.name).rstrip("/")

    kept: list[Feed] = []
    for feed in feeds:
        copies = [other for other in feeds if same(feed, other)]
        most = max(storage.counts[copy.name] for copy in copies)
        best = min(
            copies, key=lambda c: (storage.counts[c.name] < 0.9 * most, "rect" in c.name, "compressed" in c.name)
        )
        kept += [best] * (best not in kept)
    return kept
