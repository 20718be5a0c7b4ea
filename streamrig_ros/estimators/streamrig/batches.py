"""Offline on a GPU, rigs are known in advance and encoded several at once."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.rig import RigFrame
from streamrig_ros.network.stream import BATCH_RIGS, Stream


class Batches:
    """While the GPU encodes one batch, the next one's views are made and uploaded."""

    def __init__(self, stream: Stream, render: Callable[[RigFrame], list[Array]]) -> None:
        self._stream, self._render = stream, render
        self._expected: dict[RigFrame, list[Array]] = {}  # in order, each with its views once they are made
        self._encoded: dict[RigFrame, Tensor] = {}
        self._uploaded: tuple[list[RigFrame], Tensor] | None = None

    def expect(self, frame: RigFrame, lookahead: int) -> None:
        self._stream.prepare_batches()
        self._expected[frame] = []
        if len(self._expected) > lookahead + 1:
            del self._expected[next(iter(self._expected))]

    def forget(self) -> None:
        """The calibration has changed."""
        self._encoded, self._uploaded = {}, None

    def views(self, frame: RigFrame) -> list[Array]:
        views = self._expected.get(frame) or self._render(frame)
        if frame in self._expected:
            self._expected[frame] = views
        return views

    def latents(self, frame: RigFrame, stride: int) -> Tensor | None:
        """None for a rig that was not expected. Every `stride`-th after it is likely to be asked for too."""
        if frame in self._expected and frame not in self._encoded:
            if not (self._uploaded and frame in self._uploaded[0]):
                self._upload(frame, 0, stride)
            assert self._uploaded
            frames, images = self._uploaded
            self._encoded = dict(zip(frames, self._stream.encode(images), strict=True))
            self._upload(frames[-1], stride, stride)
        return self._encoded.pop(frame, None)

    def _upload(self, frame: RigFrame, offset: int, stride: int) -> None:
        later = (expected := list(self._expected))[expected.index(frame) + offset :: stride]
        frames = [each for each in later if each.rig is frame.rig and all(each.images)][:BATCH_RIGS]
        self._uploaded = (frames, self._stream.upload(list(map(self.views, frames)))) if frames else None
