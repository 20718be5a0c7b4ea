"""How the inner loops are compiled, and the small linear algebra that they share."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import f8

from streamrig_ros.arrays import Array

Vector = tuple[float, float, float]

# Reordering sums lets loops vectorise. The other fast-math flags would break the tests for NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
# numba notices a change only in a kernel's own file, so those that others call are part of each cache's name.
_SHARED = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in ("kernels.py", "sightings.py")))


def kernel(*argument_types: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function, or load it from the cache, on import. Fixed types mean that no rig waits for a compiler."""

    def compiled(function: Callable[..., Any]) -> Any:
        function.__qualname__ += f"_{_SHARED:x}"
        return numba.njit([argument_types], cache=True, **_OPTIONS)(function)

    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """A function that kernels call."""
    unwrapped: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # quicker to compile
    return numba.njit(forceinline=True, **unwrapped, **_OPTIONS)(function)


@inner
def vector(a: Array) -> Vector:
    return a[0], a[1], a[2]


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def scaled(a: Vector, factor: float) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inner
def plus(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inner
def column(T: Array, index: int) -> Vector:
    return T[0, index], T[1, index], T[2, index]


@inner
def rotated(T: Array, a: Vector) -> Vector:
    return plus(plus(scaled(column(T, 0), a[0]), a[1], column(T, 1)), a[2], column(T, 2))


@kernel(f8[:, ::1])
def factorise(A: Array) -> None:
    """Overwrite the lower triangle of a positive definite matrix with its Cholesky factor; NaN if there is none."""
    for i in range(len(A)):
        for j in range(i + 1):
            rest = A[i, j]
            for k in range(j):
                rest -= A[i, k] * A[j, k]
            A[i, j] = np.sqrt(rest) if i == j else rest / A[j, j]


@kernel(f8[:, ::1], f8[::1])
def substitute(L: Array, b: Array) -> None:
    """Overwrite `b` with the solution of A x = b, given A's factor."""
    for i in range(len(L)):
        for k in range(i):
            b[i] -= L[i, k] * b[k]
        b[i] /= L[i, i]
    for i in range(len(L) - 1, -1, -1):
        b[i] /= L[i, i]
        for k in range(i):
            b[k] -= L[i, k] * b[i]


def solve(A: Array, b: Array) -> Array:
    """A⁻¹ b for a positive definite A, and b [N] or [N, M]. At our sizes LAPACK would wake threads that then spin."""
    factor, solutions = A.copy(), np.array(b.T, order="C", ndmin=2)
    factorise(factor)
    for solution in solutions:
        substitute(factor, solution)
    return solutions.T.reshape(b.shape)
