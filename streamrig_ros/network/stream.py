"""The whole network as one step, from a rig's views to its pose in the anchor."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from streamrig_ros.arrays import Array
from streamrig_ros.geometry.pose import Pose
from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.backend import Backend
from streamrig_ros.network.bridge import BridgeStream
from streamrig_ros.network.device import replayed
from streamrig_ros.network.frontend import SIDE, MapAnything


class Stream:
    """After each `step`, the caller may `keep` the rig in the block, make it the `anchor` of the next, or neither."""

    @torch.no_grad()
    def __init__(self, frontend: MapAnything, backend: Backend, block_rigs: int) -> None:
        self.cameras, self.block_rigs = backend.cameras, block_rigs
        self.kept = 0
        """The rigs of this block so far, with its anchor. 0 before the first anchor."""
        self._frontend, self._backend = frontend, backend
        device, (latents, width) = frontend.scale_token.device, backend.resampler.latents.shape
        shape = self.cameras, SIDE, SIDE, 3
        self._staging = torch.zeros(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
        self._images = torch.zeros(shape, dtype=torch.uint8, device=device)
        patches, encoder_width = frontend.encoder.grid**2, len(frontend.scale_token)
        self._calibration = torch.zeros(self.cameras, patches, encoder_width, device=device)
        self._latents = torch.zeros(self.cameras, latents, width, device=device)
        self._bridge = BridgeStream(backend.bridge, block_rigs)
        self._run = replayed(self.compute, device, self._scramble)

    @torch.no_grad()
    def calibrate(self, rig: Rig) -> None:
        """`rig` describes the views that `step` will get."""
        self._calibration.copy_(self._frontend.conditioning(rig))
        self.kept = 0

    @torch.no_grad()
    def step(self, views: list[Array]) -> tuple[Pose, list[Pose]]:
        """From RGB uint8 [224, 224, 3] of each camera: T_anchor_rig, and the network's idea of cameras 1 to C - 1."""
        np.stack(views, out=self._staging.numpy())
        self._images.copy_(self._staging, non_blocking=True)
        *intra, motion = (Pose(T[:, :3], T[:, 3]) for T in self._run().cpu().numpy().astype(float))
        return motion, intra

    def keep(self) -> None:
        assert 0 < self.kept < self.block_rigs - 1, "the block's last rig must become the next anchor"
        self._bridge.keep()
        self.kept += 1

    def anchor(self) -> None:
        self._bridge.start(self._latents)
        self.kept = 1

    def compute(self) -> Tensor:
        """The device's share of a step. It reads and writes only this object's tensors, and never waits for one."""
        features = self._frontend(self._images[None], self._calibration)[0]
        # The back-ends were trained on features stored as bfloat16.
        self._latents.copy_(self._backend.resampler(features.bfloat16().float()))
        return self._backend.pose_head(self._bridge.step(self._latents), slice(self.cameras))

    def _scramble(self) -> None:
        """Change every input of `compute`."""
        self._images.random_(256)
        self._calibration.normal_()
        self._bridge.start(torch.randn_like(self._latents))
        if self.block_rigs > 2:
            self._bridge.step(torch.randn_like(self._latents))
            self._bridge.keep()
