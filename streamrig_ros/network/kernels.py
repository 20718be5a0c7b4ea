"""The two products that the networks spend their time in.

On an AMD CPU, torch gives attention and float32 products to MKL, which takes twice as long there as oneDNN does.
Where no gradient is needed, these go to oneDNN.
"""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

_CPUINFO = Path("/proc/cpuinfo")
_CPU = set(_CPUINFO.read_text().split()) if _CPUINFO.exists() else set()
CPU_HAS_BFLOAT16 = not _CPU.isdisjoint({"avx512_bf16", "amx_bf16", "bf16"})
_AVOID_MKL = "AuthenticAMD" in _CPU and torch.backends.mkldnn.is_available()
# Scores are made for as many heads at a time as keep them in the cache. Few tokens gain nothing, nor do very many.
_SCORES, _FEWEST_TOKENS, _MOST_TOKENS = 2**21, 200, 2048


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if _own_way(x) and (x.dtype == torch.float32 or (x.dtype == torch.bfloat16 and CPU_HAS_BFLOAT16)):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Every token sees every other. Each is [batch, heads, tokens, channels]."""
    tokens = k.shape[2]
    if not (
        _own_way(q) and CPU_HAS_BFLOAT16 and q.dtype == torch.bfloat16 and _FEWEST_TOKENS <= tokens <= _MOST_TOKENS
    ):
        return F.scaled_dot_product_attention(q, k, v)
    # A softmax ignores what all keys share. Without it the scores are smaller, and 16 bits hold them better.
    parts = q * q.shape[-1] ** -0.5, k - k.mean(dim=2, keepdim=True), v
    groups = zip(*(x.flatten(0, 1).split(max(1, _SCORES // tokens**2)) for x in parts), strict=True)
    return torch.cat([(a @ b.mT).softmax(dim=-1) @ c for a, b, c in groups]).unflatten(0, q.shape[:2])


def _own_way(x: Tensor) -> bool:
    return _AVOID_MKL and x.is_cpu and not (torch.is_grad_enabled() or torch._C._is_any_autocast_enabled())
