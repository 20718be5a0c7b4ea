"""StreamRig's two stages, as tasks for the loop."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.attention import SDPBackend, sdpa_kernel

from streamrig_ros.geometry.rig import Rig
from streamrig_ros.network.backend import Backend
from streamrig_ros.training.dataset import Run, stacked
from streamrig_ros.training.flow import FlowHead
from streamrig_ros.training.loop import Task
from streamrig_ros.training.loss import pose_loss
from streamrig_ros.training.recipe import Odometry, Recipe, Stage
from streamrig_ros.training.sampling import Pairs, Windows
from streamrig_ros.training.validation import figures, followed

# Up to this many scores a head, a CPU learns twice as fast with plain attention as with its fused kernel.
_PLAIN_SCORES = 1 << 21


class StageTask(Task):
    """The weights are float32. The resampler's and the bridge's products run in `dtype`, just as on a robot."""

    extrinsics: Tensor

    def __init__(
        self,
        backend: Backend,
        flow: FlowHead | None,
        rig: Rig,
        recipe: Recipe,
        stage: Stage,
        sampler: Pairs | Windows,
        validation: list[Run],
        dtype: torch.dtype,
    ) -> None:
        super().__init__()
        self.backend, self.flow = backend, flow if stage.flow_weight else None
        self._recipe, self._stage, self._sampler, self._validation, self._dtype = (
            recipe,
            stage,
            sampler,
            validation,
            dtype,
        )
        extrinsics = np.array([camera.T_cam0_cam.matrix for camera in rig.cameras], np.float32)
        self.register_buffer("extrinsics", torch.from_numpy(extrinsics[None]), persistent=False)

    def forward(self, rng: Generator, progress: float) -> dict[str, Tensor]:
        windows, head = self._sampler.draw(rng, progress), self.backend.pose_head
        cameras = self.backend.cameras if self._recipe.every_camera else 1
        features, motions = stacked(windows, self.extrinsics.device)
        with _attention(features, self.backend), _output_of(self.backend.bridge.merged_layers[0]) as early:
            latents = self._lowered(self.backend.resampler, features)
            pairs = self._lowered(self.backend.bridge, latents[:, 0], latents[:, 1:], cam0_only=cameras == 1)
        inter = head(pairs, slice(cameras - 1, None)) if cameras > 1 else head.odometry(pairs)
        intra = head(pairs[:, 0], slice(cameras - 1)) if cameras > 1 else inter[:, 0, :0]
        parts = pose_loss(
            inter,
            intra,
            motions[:, 1:],
            self.extrinsics[:, :cameras],
            rotation_weight=self._stage.rotation_weight,
            relative=isinstance(self._stage, Odometry),
        )
        if self.flow:
            tokens = early[0].view(*pairs.shape[:3], *latents.shape[2:])
            parts["flow"] = self.flow(tokens, windows, motions, self.extrinsics)
            parts["votes"] = self.flow.votes(tokens, motions)
            parts["loss"] = parts["loss"] + self._stage.flow_weight * (parts["flow"] + parts["votes"])
        return parts

    def validate(self) -> dict[str, float]:
        rigs = self._stage.rigs[0] if isinstance(self._stage, Odometry) else 2
        return figures(followed(self.backend, self._validation, self._recipe.rig_stride, [rigs], self._dtype)[rigs])

    def _lowered(self, module: nn.Module, *inputs: Tensor, **options: bool) -> Tensor:
        linear = ((name, layer) for name, layer in module.named_modules() if isinstance(layer, nn.Linear))
        weights = {key: x.to(self._dtype) for name, layer in linear for key, x in layer.named_parameters(name)}
        return functional_call(module, weights, inputs, options)


@contextmanager
def _output_of(layer: nn.Module) -> Iterator[list[Tensor]]:
    outputs: list[Tensor] = []
    with layer.register_forward_hook(lambda _, __, output: outputs.append(output)):
        yield outputs


@contextmanager
def _attention(features: Tensor, backend: Backend) -> Iterator[None]:
    tokens = (features.shape[1] - 1) * backend.cameras * backend.sizes.latents
    reduce_in_16_bits = getattr(torch.backends.cuda, "allow_fp16_bf16_reduction_math_sdp", None)  # from torch 2.5
    if features.is_cuda or tokens**2 > _PLAIN_SCORES or not reduce_in_16_bits:
        yield
        return
    reduce_in_16_bits(True)  # Despite its name, a CPU obeys it too.
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        reduce_in_16_bits(False)
