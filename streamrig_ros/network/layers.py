"""Transformer parts. Tokens are [..., tokens, width].

A product runs in the precision of its weights, and everything else in float32. Lowering the weights of the linear
layers therefore leaves the residual stream and the normalisations exact.
"""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from streamrig_ros.network.kernels import attention, linear

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From queries, keys and values [batch, heads, tokens, channels] to the mixed values. It decides who sees whom."""


def parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape))


def lower_products(module: nn.Module, dtype: torch.dtype) -> None:
    for layer in module.modules():
        if isinstance(layer, (nn.Linear, nn.Conv2d)):
            layer.to(dtype)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input.to(self.weight.dtype), self.weight, self.bias)


class Mlp(nn.Module):
    def __init__(self, width: int, hidden: int = 0, outputs: int = 0) -> None:
        super().__init__()
        self.fc1, self.fc2 = Linear(width, hidden or 4 * width), Linear(hidden or 4 * width, outputs or width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(x)))


class _Projections(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.proj = Linear(width, 3 * width), Linear(width, width)


class SelfAttention(_Projections):
    """With `qk_norm`, `attend` gets its queries and keys in float32, so that it can turn them before it lowers them."""

    def __init__(self, width: int, heads: int, *, qk_norm: bool = False) -> None:
        super().__init__(width, heads)
        self.q_norm, self.k_norm = (nn.LayerNorm(width // heads) if qk_norm else None for _ in range(2))

    def forward(self, x: Tensor, attend: Attend) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.q_norm is not None and self.k_norm is not None:
            q, k = self.q_norm(q.float()), self.k_norm(k.float())
        return self.proj(attend(q, k, v).transpose(1, 2).flatten(2))


class CrossAttention(_Projections):
    """A few queries read many tokens, which are never projected to keys and values.

    The key map is applied to the queries and the value map to the mixed tokens. That is the same sum for far fewer
    products. The key bias cancels in the softmax.
    """

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        """`x` is [batch or 1, queries, width], and `context` [batch, tokens, width]."""
        (W_q, W_k, W_v), (b_q, _, b_v) = self.qkv.weight.chunk(3), self.qkv.bias.chunk(3)
        W_k, W_v = W_k.unflatten(0, (self.heads, -1)), W_v.unflatten(0, (self.heads, -1))
        q = F.linear(x.to(W_q.dtype), W_q, b_q).unflatten(-1, (self.heads, -1))
        q = torch.einsum("bqhc,hcw->bhqw", q, W_k).flatten(1, 2).expand(len(context), -1, -1)
        context = context.to(W_q.dtype)[:, None]
        mixed = F.scaled_dot_product_attention(q[:, None], context, context, scale=W_k.shape[1] ** -0.5)
        values = torch.einsum("bhqw,hcw->bqhc", mixed[:, 0].unflatten(1, (self.heads, -1)), W_v)
        return self.proj(values.flatten(2) + b_v)


class Residual(nn.Module):
    """Adds a branch to the stream, through a layer scale if there is one."""

    def __init__(self, width: int, layer_scale: bool) -> None:
        super().__init__()
        self.gamma = parameter(width) if layer_scale else None

    def forward(self, x: Tensor, branch: Tensor) -> Tensor:
        return x + branch if self.gamma is None else torch.addcmul(x, self.gamma, branch)


class Block(nn.Module):
    """The pre-norm block of the image encoder, the alternating attention, the bridge and all of GCT."""

    def __init__(self, width: int, heads: int, *, eps: float, layer_scale: bool = False, qk_norm: bool = False) -> None:
        super().__init__()
        self.norm1, self.attn = nn.LayerNorm(width, eps), SelfAttention(width, heads, qk_norm=qk_norm)
        self.norm2, self.mlp = nn.LayerNorm(width, eps), Mlp(width)
        self.ls1, self.ls2 = Residual(width, layer_scale), Residual(width, layer_scale)

    def forward(self, x: Tensor, attend: Attend = attention) -> Tensor:
        x = self.ls1(x, self.attn(self.norm1(x), attend))
        return self.ls2(x, self.mlp(self.norm2(x)))
