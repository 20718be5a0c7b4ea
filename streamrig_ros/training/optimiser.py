"""How weights follow their gradients: AdamW or Muon, with a warm-up and a cosine."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315


@dataclass(frozen=True)
class Schedule:
    """The defaults are StreamRig's. The rate rises for `warmup_steps`, then falls to the share `final_rate` of itself.

    With `muon_rate`, the matrices of hidden linear layers follow Muon at that rate, and only the rest AdamW.
    """

    steps: int
    rate: float = 1e-4
    muon_rate: float = 0.0
    warmup_steps: int = 500
    final_rate: float = 0.05
    weight_decay: float = 0.01
    max_gradient_norm: float = 1.0
    validations: int = 10

    def __post_init__(self) -> None:
        if min(getattr(self, each.name) for each in fields(Schedule)) < 0 or not self.max_gradient_norm:
            raise ValueError("no value may be negative, nor max_gradient_norm 0")

    def share(self, step: int) -> float:
        """Of the full rate."""
        if step < self.warmup_steps:
            return step / self.warmup_steps
        done = (step - self.warmup_steps) / max(1, self.steps - self.warmup_steps)
        return self.final_rate + (1 - self.final_rate) * (1 + math.cos(math.pi * done)) / 2


class Optimiser:
    """`state` is flat and complete from the start, so that a checkpoint is copied into it by name."""

    def __init__(self, module: nn.Module, schedule: Schedule) -> None:
        self._schedule, self._hidden = schedule, []
        linear = {f"{name}.weight".lstrip(".") for name, each in module.named_modules() if isinstance(each, nn.Linear)}
        self.state: dict[str, Tensor] = {}
        others = {}
        for name, weight in module.named_parameters():
            # A layer with few outputs or inputs reads values out or in, and should not move alike in all directions.
            if weight.requires_grad and schedule.muon_rate and name in linear and min(weight.shape) >= 16:
                self._hidden.append((weight, self.state.setdefault(f"{name}.momentum", torch.zeros_like(weight))))
            elif weight.requires_grad:
                others[name] = weight
        self._adam = torch.optim.AdamW(others.values(), weight_decay=schedule.weight_decay, foreach=True)
        for name, weight in others.items():
            moments = {key: torch.zeros_like(weight) for key in ("exp_avg", "exp_avg_sq")}
            self._adam.state[weight] = moments | {"step": torch.zeros(())}
            self.state |= {f"{name}.{key}": value for key, value in self._adam.state[weight].items()}

    @torch.no_grad()
    def step(self, step: int) -> None:
        share = self._schedule.share(step)
        self._adam.param_groups[0]["lr"], rate = share * self._schedule.rate, share * self._schedule.muon_rate
        self._adam.step()
        for weight, momentum in self._hidden:
            if weight.grad is not None:
                direction = _orthogonalised(weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM))
                weight.mul_(1 - rate * self._schedule.weight_decay)
                weight.add_(direction, alpha=-rate * max(1, len(weight) / weight.shape[1]) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """With all singular values near 1, by the quintic iteration of Muon (Jordan et al., 2024)."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    (a, b, c), x = _NEWTON_SCHULZ, (matrix / (matrix.norm() + 1e-12)).bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
