"""How each camera is doing, in figures and in words."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass

from streamrig_ros.msg import CameraStatus
from streamrig_ros.ros.cameras import Cameras

SILENCE_S = 1.0
_GRACE_S = 3.5  # for discovery, and for drivers that start beside us
_FIRST_IMAGE_S = 2.0  # from a driver's advertising to its streaming
_JUDGED_IMAGES = 30
_LARGE_IMAGES = "see 'Large images' in docs/node.md"


@dataclass
class _History:
    heard_s: float
    received: int = 0
    judged: tuple[int, ...] = (0, 0, 0, 0)  # the images received, lost, missed and late, as of the last verdict
    verdict: str = ""


class CameraHealth:
    """Call `update` several times a second."""

    def __init__(self, cameras: Cameras) -> None:
        self.statuses: list[CameraStatus] = []
        self.silent: list[str] = []
        self._cameras, self._started_s = cameras, time.monotonic()
        self._unpublished_s = self._started_s  # when a camera last had no publisher
        self._histories: dict[str, _History] = {}

    @property
    def overdue(self) -> bool:
        """Whether all inputs should have come up by now."""
        return time.monotonic() - self._started_s > _GRACE_S

    def update(self, *, held_back: bool = False) -> None:
        """With `held_back`, a replayer may be pausing every camera."""
        now_s, statuses = time.monotonic(), list(self._measure())
        if not all(subscription.connected for subscription in self._cameras.image_subscriptions):
            self._unpublished_s = now_s
        histories = [self._note(status, now_s) for status in statuses]
        now_s = max((history.heard_s for history in histories), default=now_s) if held_back else now_s
        pairs = zip(statuses, histories, strict=True)
        silent = [status for status, history in pairs if not status.received or now_s - history.heard_s > SILENCE_S]
        for status in silent:
            status.rate_hz = 0.0
        self.statuses, self.silent = statuses, [status.topic for status in silent]

    def problems(self) -> Iterator[str]:
        heard = [status.topic for status in self.statuses if status.received]
        if self.overdue and not heard:
            yield from filter(None, [self._nothing_yet()])
        elif silent := [topic for topic in self.silent if topic in heard or self.overdue]:
            yield f"no images are coming on {', '.join(silent)}. Check the driver and the topic's name"
        yield from filter(None, (history.verdict for history in self._histories.values()))

    def figures(self) -> str:
        """For the log, once any image has come."""
        each = (f"{s.topic}: {s.rate_hz:.1f} Hz, {s.stamp_offset_ms:+.0f} ms, {s.lost} lost" for s in self.statuses)
        return f" ({'; '.join(each)})" if any(status.received for status in self.statuses) else ""

    def _measure(self) -> Iterator[CameraStatus]:
        subscriptions, channels = self._cameras.image_subscriptions, self._cameras.synchroniser.channels
        first = next((channel for channel in channels if channel.latest and not channel.silent), None)
        for camera, (feed, channel) in enumerate(zip(self._cameras.feeds, channels, strict=True)):
            yield CameraStatus(
                topic=feed.name,
                connected=subscriptions[camera % len(subscriptions)].connected,
                rate_hz=1e9 / statistics.median(channel.intervals_ns) if channel.intervals_ns else 0.0,
                stamp_offset_ms=channel.offset_ns(first) / 1e6 if first else 0.0,
                received=channel.received,
                lost=channel.lost,
                missed=channel.missed,
                late=channel.late,
            )

    def _note(self, camera: CameraStatus, now_s: float) -> _History:
        history = self._histories.setdefault(camera.topic, _History(now_s))
        if camera.received > history.received:
            history.received, history.heard_s = camera.received, now_s
        counts = camera.received, camera.lost, camera.missed, camera.late
        received, lost, missed, late = (now - then for now, then in zip(counts, history.judged, strict=True))
        if received >= _JUDGED_IMAGES:
            history.judged, history.verdict = (
                counts,
                _verdict(camera.topic, *(n / received for n in (lost, missed, late))),
            )
        return history

    def _nothing_yet(self) -> str:
        subscriptions = self._cameras.image_subscriptions
        if wrong := next((s for s in subscriptions if s.wrong_type), None):
            return f"{wrong.topic} carries {wrong.wrong_type}, which holds no image. Correct image_topics"
        if unpublished := [s.topic for s in subscriptions if not s.connected]:
            return f"nobody publishes {', '.join(unpublished)}. Start the cameras, or correct image_topics"
        if time.monotonic() - self._unpublished_s < _FIRST_IMAGE_S:
            return ""
        return (
            f"no image has come on {', '.join(s.topic for s in subscriptions)}. If they are being sent, {_LARGE_IMAGES}"
        )


def _verdict(topic: str, lost: float, missed: float, late: float) -> str:
    """Each count is a share of the images received."""
    if late > 0.5:
        return (
            f"the stamps on {topic} do not advance, or lag the other cameras' by more than half a second. "
            "Check that its driver stamps each image, with the same clock as the others"
        )
    if lost > 0.1:
        return f"{topic} is losing images, in its driver or on the way here. For the latter, {_LARGE_IMAGES}"
    if missed > 0.2:
        return (
            f"{topic} is missing from many rigs. Trigger the cameras together and at one rate, or compare their stamp "
            "offsets with sync_tolerance_ms"
        )
    return ""
