"""Small square patches: cutting them from one image, and finding them in another whatever its gain and offset.

A warp [2, 2] takes offsets in a patch to offsets in an image. Patches have a rim of one pixel for their gradients.
"""

from __future__ import annotations

import numpy as np
from numba import b1, f4, f8, i8, u1

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.kernels import factorise, inner, kernel, substitute

_IMAGE, _PATCHES = u1[:, ::1], f4[:, :, ::1]
_MAX_ITERATIONS = 10
# An alignment ends at a step this short. A coarse level only has to bring the next within reach.
_FINE_STEP_PX, _COARSE_STEP_PX = 0.02, 0.15
# Holds a warp near its prediction where the texture says little about it, as on a plain corner, which has no scale.
_WARP_STIFFNESS = 0.1
# A rival match closer than this to the best one is the same peak.
_PEAK_RADIUS_PX = 2.5


@inner
def _sample(image: Array, x: float, y: float, warp: tuple[float, ...], side: int, values: Array) -> None:
    """Bilinear, with the image's edge repeated."""
    height, width = image.shape
    flat, stride, half = image.reshape(-1), np.uint64(width), (side - 1) / 2
    right, bottom, zero = np.float32(width - 1.01), np.float32(height - 1.01), np.float32(0)
    du, dv = np.float32(warp[0]), np.float32(warp[2])
    for row in range(side):
        u0 = np.float32(x - warp[0] * half + warp[1] * (row - half))
        v0 = np.float32(y - warp[2] * half + warp[3] * (row - half))
        for col in range(side):
            u, v = u0 + du * np.float32(col), v0 + dv * np.float32(col)
            u, v = u if u > zero else zero, v if v > zero else zero  # in this order, so that NaN becomes zero
            u, v = u if u < right else right, v if v < bottom else bottom
            i, j = np.int32(u), np.int32(v)
            a, b, at = u - np.float32(i), v - np.float32(j), np.uint64(j) * stride + np.uint64(i)
            top, low = np.float32(flat[at]), np.float32(flat[at + stride])
            top += a * (np.float32(flat[at + np.uint64(1)]) - top)
            low += a * (np.float32(flat[at + stride + np.uint64(1)]) - low)
            values[np.uint64(row * side + col)] = top + b * (low - top)


@inner
def _product(a: Array, b: Array) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@inner
def _centre(values: Array) -> None:
    mean = np.float32(0)
    for i in range(len(values)):
        mean += values[i]
    mean /= np.float32(len(values))
    for i in range(len(values)):
        values[i] -= mean


@inner
def _normalise(values: Array) -> float:
    """To zero mean and unit length. Returns the gain."""
    _centre(values)
    gain = np.float32(1 / np.sqrt(_product(values, values) + 1e-3))
    for i in range(len(values)):
        values[i] *= gain
    return float(gain)


@inner
def _linearise(patch: Array, template: Array, jacobian: Array) -> None:
    """The normalised patch, and its derivatives by a shift and, if `jacobian` has six rows, by a warp."""
    side = len(patch) - 2
    for row in range(side):
        for col in range(side):
            at, x, y = np.uint64(row * side + col), np.float32(col - (side - 1) / 2), np.float32(row - (side - 1) / 2)
            dx, dy = patch[row + 1, col + 2] - patch[row + 1, col], patch[row + 2, col + 1] - patch[row, col + 1]
            template[at], jacobian[0, at], jacobian[1, at] = patch[row + 1, col + 1], dx, dy
            if len(jacobian) == 6:
                jacobian[2, at], jacobian[3, at], jacobian[4, at], jacobian[5, at] = dx * x, dx * y, dy * x, dy * y
    gain = np.float32(_normalise(template) / 2)
    for k in range(len(jacobian)):  # What a change of offset or gain would explain says nothing about the shift.
        _centre(jacobian[k])
        along = np.float32(_product(jacobian[k], template))
        for i in range(len(template)):
            jacobian[k, i] = gain * (jacobian[k, i] - along * template[i])


@kernel(_IMAGE, f8[:, :], f8[:, :, :], i8)
def cut(image: Array, pixels: Array, warps: Array, side: int) -> Array:
    """Patches [N, side, side] around pixels [N, 2]."""
    patches = np.empty((len(pixels), side * side), np.float32)
    for n in range(len(pixels)):
        warp = warps[n, 0, 0], warps[n, 0, 1], warps[n, 1, 0], warps[n, 1, 1]
        _sample(image, pixels[n, 0], pixels[n, 1], warp, side, patches[n])
    return patches.reshape(len(pixels), side, side)


@kernel(_PATCHES, _IMAGE, f8[:, :], f8[:, :, :], b1)
def align(patches: Array, image: Array, pixels: Array, warps: Array, affine: bool) -> Array:
    """Move `pixels`, and with `affine` also `warps`, to where the patches fit. Returns their correlations [N].

    This is inverse compositional Lucas-Kanade.
    """
    side, unknowns = patches.shape[1] - 2, 6 if affine else 2
    template, seen = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    jacobian, H = np.empty((unknowns, side * side), np.float32), np.empty((unknowns, unknowns))
    step, strain, correlations = np.empty(6), np.empty(6), np.empty(len(patches))
    for n in range(len(patches)):
        _linearise(patches[n], template, jacobian)
        for i in range(6):
            step[i] = strain[i] = 0
        for i in range(unknowns):
            for j in range(i + 1):
                H[i, j] = _product(jacobian[i], jacobian[j])
            H[i, i] += _WARP_STIFFNESS if i >= 2 else 1e-4
        factorise(H)
        x, y, a, b, c, d = pixels[n, 0], pixels[n, 1], warps[n, 0, 0], warps[n, 0, 1], warps[n, 1, 0], warps[n, 1, 1]
        for _ in range(_MAX_ITERATIONS):
            _sample(image, x, y, (a, b, c, d), side, seen)
            _normalise(seen)
            for i in range(unknowns):
                step[i] = -_product(jacobian[i], seen) - (_WARP_STIFFNESS * strain[i] if i >= 2 else 0)
            substitute(H, step)
            for i in range(6):
                strain[i] += step[i]
            x, y = x + a * step[0] + b * step[1], y + c * step[0] + d * step[1]
            a, b = a + a * step[2] + b * step[4], b + a * step[3] + b * step[5]
            c, d = c + c * step[2] + d * step[4], d + c * step[3] + d * step[5]
            if abs(step[0]) + abs(step[1]) < (_FINE_STEP_PX if affine else _COARSE_STEP_PX):
                break
        pixels[n, 0], pixels[n, 1], warps[n, 0, 0], warps[n, 0, 1], warps[n, 1, 0], warps[n, 1, 1] = x, y, a, b, c, d
        correlations[n] = _product(template, seen)
    return correlations


@kernel(_PATCHES, _IMAGE, f8[:, :, :])
def search(patches: Array, image: Array, curves: Array) -> Array:
    """Slide each patch along its curve [knots, 2]. Returns [N, 4]: the best pixel, its correlation, and a rival's."""
    height, width = image.shape
    side = patches.shape[1] - 2
    template, seen = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    jacobian, tried = np.empty((2, side * side), np.float32), np.empty((width + height, 3))
    found = np.empty((len(patches), 4))
    for n in range(len(patches)):
        _linearise(patches[n], template, jacobian)
        count, best, rival = 1, 0, -1.0
        tried[0, 0] = tried[0, 1] = tried[0, 2] = -1
        for knot in range(curves.shape[1] - 1):
            x0, y0 = curves[n, knot, 0], curves[n, knot, 1]
            dx, dy = curves[n, knot + 1, 0] - x0, curves[n, knot + 1, 1] - y0
            length = np.sqrt(dx * dx + dy * dy)
            steps = int(length) + 1 if length < width else 0
            for i in range(steps):
                x, y = x0 + dx * i / steps, y0 + dy * i / steps
                new = abs(x - tried[count - 1, 0]) + abs(y - tried[count - 1, 1]) > 0.5
                if new and 0 <= x < width and 0 <= y < height and count < len(tried):
                    _sample(image, x, y, (1.0, 0.0, 0.0, 1.0), side, seen)
                    _normalise(seen)
                    tried[count, 0], tried[count, 1], tried[count, 2] = x, y, _product(template, seen)
                    best = count if tried[count, 2] > tried[best, 2] else best
                    count += 1
        for i in range(count):
            apart = abs(tried[i, 0] - tried[best, 0]) + abs(tried[i, 1] - tried[best, 1]) > _PEAK_RADIUS_PX
            rival = tried[i, 2] if apart and tried[i, 2] > rival else rival
        found[n, 0], found[n, 1], found[n, 2], found[n, 3] = tried[best, 0], tried[best, 1], tried[best, 2], rival
    return found
