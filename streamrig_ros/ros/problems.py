"""What is wrong with the node's inputs, in words."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass

from streamrig_ros.config import Config
from streamrig_ros.msg import CameraStatus
from streamrig_ros.ros.inputs import Inputs
from streamrig_ros.ros.worker import Worker

SILENCE_S = 1.0
_GRACE_S = 4.0  # for discovery, and for drivers that start beside us
_JUDGED_IMAGES = 30
_LARGE_IMAGES = "see 'Large images' in docs/node.md"


@dataclass
class _History:
    heard_s: float
    received: int = 0
    judged: tuple[int, int, int] = (0, 0, 0)  # the images received, missed and late, as of the last verdict
    verdict: str = ""


class Problems:
    def __init__(self, inputs: Inputs, worker: Worker, config: Config) -> None:
        self._inputs, self._worker, self._config = inputs, worker, config
        self._started_s, self._overflows = time.monotonic(), worker.overflows
        self._cameras: dict[str, _History] = {}

    def silent(self, camera: CameraStatus) -> bool:
        # While the worker is busy, a replayer may be holding every camera back.
        now_s = max(history.heard_s for history in self._cameras.values()) if self._worker.busy else time.monotonic()
        return not camera.received or now_s - self._cameras[camera.topic].heard_s > SILENCE_S

    def find(self, cameras: list[CameraStatus]) -> Iterator[str]:
        """The most basic first. Call it several times a second."""
        now_s = time.monotonic()
        for camera in cameras:
            self._note(camera, now_s)
        if (missing := self._worker.missing) and now_s - missing[0] > _GRACE_S / 2:
            yield missing[1]
        overdue = now_s - self._started_s > _GRACE_S
        if overdue and not any(camera.received for camera in cameras):
            yield self._nothing_yet()
        elif silent := [camera.topic for camera in cameras if self.silent(camera) and (camera.received or overdue)]:
            yield f"no images are coming on {', '.join(silent)}. Check the driver and the topic's name"
        yield from filter(None, (history.verdict for history in self._cameras.values()))
        if overdue and self._inputs.prior and self._inputs.prior.problem:
            yield self._inputs.prior.problem
        if self._worker.overflows > self._overflows:
            self._overflows = self._worker.overflows
            yield "rigs are being dropped, as they come faster than they are tracked. Lower the cameras' rate or size"
        if self._config.publish_tf and (parent := self._inputs.base_parent()) not in ("", self._config.odom_frame):
            yield (
                f"'{self._config.base_frame}' already has the parent '{parent}', and in TF a frame can have only one. "
                "Set base_frame to the robot's root frame, or publish_tf to false"
            )

    def _note(self, camera: CameraStatus, now_s: float) -> None:
        history = self._cameras.setdefault(camera.topic, _History(now_s))
        if camera.received > history.received:
            history.received, history.heard_s = camera.received, now_s
        counts = camera.received, camera.missed, camera.late
        received, missed, late = (now - then for now, then in zip(counts, history.judged, strict=True))
        if received < _JUDGED_IMAGES:
            return
        history.judged, history.verdict = counts, ""
        if late > 0.5 * received:
            history.verdict = (
                f"the stamps on {camera.topic} do not advance, or lag the other cameras' by more than half a second. "
                "Check that its driver stamps each image, with the same clock as the others"
            )
        elif missed > 0.2 * received:
            history.verdict = (
                f"{camera.topic} is missing from many rigs. Compare the cameras' stamp_offset_ms in the status with "
                f"sync_tolerance_ms, and {_LARGE_IMAGES}"
            )

    def _nothing_yet(self) -> str:
        subscriptions = self._inputs.image_subscriptions
        if wrong := next((s for s in subscriptions if s.wrong_type), None):
            return f"{wrong.topic} carries {wrong.wrong_type}, which holds no image. Correct image_topics"
        if unpublished := [s.topic for s in subscriptions if not s.connected]:
            return f"nobody publishes {', '.join(unpublished)}. Start the cameras, or correct image_topics"
        return (
            f"no image has come on {', '.join(s.topic for s in subscriptions)}. If they are being sent, {_LARGE_IMAGES}"
        )
