"""The whole network as one step, from a rig's views to its pose in the anchor."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from streamrig_ros.arrays import Array
from streamrig_ros.errors import InputError
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.bridge import BridgeStream
from streamrig_ros.network.graphs import Compute, replayed, scramble
from streamrig_ros.network.loading import Frontend

BATCH_RIGS = 8


class Stream:
    """After each `step`, the caller may `keep` the rig in the block, make it the `anchor` of the next, or neither."""

    @torch.no_grad()
    def __init__(self, frontend: Frontend, backend: Backend, block_rigs: int) -> None:
        self.cameras, self.block_rigs = backend.cameras, block_rigs
        self.kept = 0
        """The rigs of this block so far, with its anchor. 0 before the first anchor."""
        self._frontend, self._backend = frontend, backend
        device, (latents, width) = backend.resampler.latents.device, backend.resampler.latents.shape
        shape = self.cameras, frontend.side, frontend.side, 3
        self._staging = torch.zeros(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
        self._images = torch.zeros(shape, dtype=torch.uint8, device=device)
        self._calibration = torch.zeros(
            self.cameras, frontend.encoder.grid**2, frontend.calibration_width, device=device
        )
        self._latents = torch.zeros(self.cameras, latents, width, device=device)
        self._bridge = BridgeStream(backend.bridge, block_rigs)
        self._may_overflow = any(weight.dtype == torch.float16 for weight in backend.parameters())
        self._run = replayed(self.compute, device, self._scramble, frontend)
        self._batch: tuple[Tensor, Compute, Compute] | None = None

    @torch.no_grad()
    def calibrate(self, rig: Rig) -> None:
        """`rig` describes the views that `step` will get."""
        self._calibration.copy_(self._frontend.conditioning(rig))
        self.kept = 0

    @torch.no_grad()
    def step(self, views: list[Array]) -> tuple[Pose, list[Pose]]:
        """From RGB uint8 [side, side, 3] of each camera: T_anchor_rig, and the network's idea of cameras 1 to C - 1."""
        np.stack(views, out=self._staging.numpy())
        self._images.copy_(self._staging, non_blocking=True)
        return self._poses(self._run())

    @torch.no_grad()
    def prepare_batches(self) -> tuple[Tensor, Compute, Compute]:
        """Once, on first use: a batch's images, what encodes them, and what relates one rig's latents."""
        if self._batch is None:
            images, device = self._images.new_zeros(BATCH_RIGS, *self._images.shape), self._images.device
            encode = replayed(partial(self._encoded, images), device, partial(scramble, images), self._frontend)
            self._batch = images, encode, replayed(self._related, device, partial(scramble, self._latents))
        return self._batch

    def upload(self, rigs: list[list[Array]]) -> Tensor:
        """Up to `BATCH_RIGS` rigs' views, for `encode`. They travel while the GPU finishes what it was given."""
        images, device = torch.from_numpy(np.array(rigs)), self._images.device
        if device.type != "cuda":
            return images
        # Both allocators keep a block from reuse until the streams that they were told of are done with it.
        with torch.cuda.stream(self._copier):
            images = images.pin_memory().to(device, non_blocking=True)
        (main := torch.cuda.current_stream(device)).wait_stream(self._copier)
        images.record_stream(main)
        return images

    @torch.no_grad()
    def encode(self, uploaded: Tensor) -> Tensor:
        """To latents [rigs, C, latents, width] for `step_from`. This does not wait for the GPU."""
        images, encode, _ = self.prepare_batches()
        images[: len(uploaded)] = uploaded
        return encode()[: len(uploaded)].clone()

    @torch.no_grad()
    def step_from(self, latents: Tensor) -> tuple[Pose, list[Pose]]:
        """As `step`, for a rig that is encoded already."""
        *_, relate = self.prepare_batches()
        self._latents.copy_(latents)
        return self._poses(relate())

    def keep(self) -> None:
        assert 0 < self.kept < self.block_rigs - 1, "the block's last rig must become the next anchor"
        self._bridge.keep()
        self.kept += 1

    def anchor(self) -> None:
        self._bridge.start(self._latents)
        self.kept = 1

    def compute(self) -> Tensor:
        """The device's share of a step. It reads and writes only this object's tensors, and never waits for one."""
        self._latents.copy_(self._encoded(self._images[None])[0])
        return self._related()

    def _encoded(self, images: Tensor) -> Tensor:
        # The back-ends were trained on features stored as bfloat16.
        return self._backend.resampler(self._frontend(images, self._calibration).bfloat16())

    def _related(self) -> Tensor:
        return self._backend.pose_head(self._bridge.step(self._latents), slice(self.cameras))

    @cached_property
    def _copier(self) -> torch.cuda.Stream:
        return torch.cuda.Stream(self._images.device)

    def _poses(self, output: Tensor) -> tuple[Pose, list[Pose]]:
        matrices = output.cpu().numpy().astype(float)
        if self._may_overflow and not np.isfinite(matrices).all():
            raise InputError("the network's values overflowed float16, so it gives no pose. Set precision=float32.")
        *intra, motion = (Pose(T[:, :3], T[:, 3]) for T in matrices)
        return motion, intra

    def _scramble(self) -> None:
        """Change every input of `compute`."""
        for tensor in (self._images, self._calibration, self._latents):
            scramble(tensor)
        self._bridge.start(self._latents)
        if self.block_rigs > 2:
            self._bridge.step(-self._latents)
            self._bridge.keep()
