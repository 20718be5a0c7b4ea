"""Small square patches: cutting them from one image, and finding them in another whatever its gain and offset.

A warp [2, 2] takes offsets in a patch to offsets in an image. Patches have a rim of one pixel for their gradients.
"""

from __future__ import annotations

import numpy as np
from numba import b1, f4, f8, i8, u1, u4

from streamrig_ros.arrays import Array
from streamrig_ros.tracking.kernels import factorise, inner, kernel, substitute

_IMAGE, _PATCHES = u4[:, ::1], f4[:, :, ::1]
_MAX_ITERATIONS = 10
# An alignment ends at a step this short. A coarse level only has to bring the next within reach.
_FINE_STEP_PX, _COARSE_STEP_PX = 0.02, 0.15
# Holds a warp near its prediction where the texture says little about it, as on a plain corner, which has no scale.
_WARP_STIFFNESS = 0.1
_LEAST_MISMATCH = 0.005
# A rival match closer than this to the best one is the same peak.
_PEAK_RADIUS_PX = 2.5


@kernel(u1[:, ::1])
def pack(grey: Array) -> Array:
    """An image whose every pixel also holds its neighbours to the right and below, so that a sample is one load."""
    height, width = grey.shape
    packed = np.empty((height, width), np.uint32)
    for row in range(height):
        top, low, out = grey[row], grey[min(row + 1, height - 1)], packed[row]
        for i in range(width - 1):
            out[i] = top[i] | top[i + 1] << 8 | low[i] << 16 | low[i + 1] << 24
        out[width - 1] = 0
    return packed


@inner
def _grid(side: int) -> tuple[Array, Array]:
    """Two rows with the offsets of a patch's pixels from its centre. The rest is room for `_sample` to work in."""
    grid = np.empty((4, side * side), np.float32)
    for i in range(side * side):
        grid[0, i], grid[1, i] = i % side - (side - 1) / 2, i // side - (side - 1) / 2
    return grid, np.empty(side * side, np.uint32)


@inner
def _sample(
    image: Array, x: float, y: float, warp: tuple[float, ...], grid: Array, cells: Array, values: Array
) -> None:
    """Bilinear, with the image's edge repeated. In three passes, so that the first and the last vectorise."""
    height, width = image.shape
    right, bottom, zero = np.float32(width - 1.01), np.float32(height - 1.01), np.float32(0)
    a, b, c, d = np.float32(warp[0]), np.float32(warp[1]), np.float32(warp[2]), np.float32(warp[3])
    flat, fractions = image.reshape(-1), grid[2:]
    for i in range(len(values)):
        u, v = np.float32(x) + a * grid[0, i] + b * grid[1, i], np.float32(y) + c * grid[0, i] + d * grid[1, i]
        u, v = u if u > zero else zero, v if v > zero else zero  # in this order, so that NaN becomes zero
        u, v = u if u < right else right, v if v < bottom else bottom
        column, row = np.floor(u), np.floor(v)
        cells[i], fractions[0, i], fractions[1, i] = np.int32(row * np.float32(width) + column), u - column, v - row
    for i in range(len(values)):
        cells[i] = flat[cells[i]]
    for i in range(len(values)):
        cell, across = cells[i], fractions[0, i]
        top, low = np.float32(np.uint8(cell)), np.float32(np.uint8(cell >> 16))
        top += across * (np.float32(np.uint8(cell >> 8)) - top)
        low += across * (np.float32(np.uint8(cell >> 24)) - low)
        values[i] = top + fractions[1, i] * (low - top)


@inner
def _product(a: Array, b: Array) -> float:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return float(total)


@inner
def _mean_and_gain(values: Array) -> tuple[float, float]:
    """What to subtract, and then to multiply by, for zero mean and unit length."""
    total, squares = np.float32(0), np.float32(0)
    for i in range(len(values)):
        offset = values[i] - values[0]  # keeps the sums small, for float32
        total, squares = total + offset, squares + offset * offset
    return float(values[0] + total / len(values)), float(1 / np.sqrt(squares - total**2 / len(values) + 1e-3))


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
    mean, gain = _mean_and_gain(template)
    for i in range(len(template)):
        template[i] = np.float32(gain) * (template[i] - np.float32(mean))
    for k in range(len(jacobian)):  # What a change of offset or gain would explain says nothing about the shift.
        offset, along = np.float32(_mean_and_gain(jacobian[k])[0]), np.float32(_product(jacobian[k], template))
        for i in range(len(template)):
            jacobian[k, i] = np.float32(gain / 2) * (jacobian[k, i] - offset - along * template[i])


@kernel(_IMAGE, f8[:, :], f8[:, :, :], i8)
def cut(image: Array, pixels: Array, warps: Array, side: int) -> Array:
    """Patches [N, side, side] around pixels [N, 2]."""
    patches, (grid, cells) = np.empty((len(pixels), side * side), np.float32), _grid(side)
    for n in range(len(pixels)):
        warp = warps[n, 0, 0], warps[n, 0, 1], warps[n, 1, 0], warps[n, 1, 1]
        _sample(image, pixels[n, 0], pixels[n, 1], warp, grid, cells, patches[n])
    return patches.reshape(len(pixels), side, side)


@kernel(_PATCHES, _IMAGE, f8[:, :], f8[:, :, :], b1)
def align(patches: Array, image: Array, pixels: Array, warps: Array, affine: bool) -> tuple[Array, Array]:
    """Move `pixels`, and with `affine` also `warps`, to where the patches fit. Returns their correlations [N].

    Also returns [N, 2, 2]: the covariance of each pixel, were the patch's mismatch white noise. This is inverse
    compositional Lucas-Kanade.
    """
    side, unknowns = patches.shape[1] - 2, 6 if affine else 2
    template, seen = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    jacobian, H = np.empty((unknowns, side * side), np.float32), np.empty((unknowns, unknowns))
    grid, cells = _grid(side)
    step, strain, correlations = np.empty(6), np.empty(6), np.empty(len(patches))
    covariances = np.zeros((len(patches), 2, 2))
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
            _sample(image, x, y, (a, b, c, d), grid, cells, seen)
            gain = _mean_and_gain(seen)[1]  # The mean drops out, for the template and its derivatives have none.
            for i in range(unknowns):
                step[i] = -gain * _product(jacobian[i], seen) - (_WARP_STIFFNESS * strain[i] if i >= 2 else 0)
            substitute(H, step)
            for i in range(6):
                strain[i] += step[i]
            x, y = x + a * step[0] + b * step[1], y + c * step[0] + d * step[1]
            a, b = a + a * step[2] + b * step[4], b + a * step[3] + b * step[5]
            c, d = c + c * step[2] + d * step[4], d + c * step[3] + d * step[5]
            if abs(step[0]) + abs(step[1]) < (_FINE_STEP_PX if affine else _COARSE_STEP_PX):
                break
        pixels[n, 0], pixels[n, 1], warps[n, 0, 0], warps[n, 0, 1], warps[n, 1, 0], warps[n, 1, 1] = x, y, a, b, c, d
        correlations[n] = gain * _product(template, seen)
        variance = 2 * max(1 - correlations[n], _LEAST_MISMATCH) / len(seen)
        for row in range(2 if affine else 0):
            for i in range(6):
                step[i] = warps[n, row, i] if i < 2 else 0
            substitute(H, step)
            for col in range(2):
                covariances[n, row, col] = variance * (warps[n, col, 0] * step[0] + warps[n, col, 1] * step[1])
    return correlations, covariances


@kernel(_PATCHES, _IMAGE, f8[:, :, :])
def search(patches: Array, image: Array, curves: Array) -> Array:
    """Slide each patch along its curve [knots, 2]. Returns [N, 4]: the best pixel, its correlation, and a rival's."""
    height, width = image.shape
    side = patches.shape[1] - 2
    template, seen = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    jacobian, tried = np.empty((2, side * side), np.float32), np.empty((width + height, 3))
    found, (grid, cells) = np.empty((len(patches), 4)), _grid(side)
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
                    _sample(image, x, y, (1.0, 0.0, 0.0, 1.0), grid, cells, seen)
                    correlation = _mean_and_gain(seen)[1] * _product(template, seen)
                    tried[count, 0], tried[count, 1], tried[count, 2] = x, y, correlation
                    best = count if tried[count, 2] > tried[best, 2] else best
                    count += 1
        for i in range(count):
            apart = abs(tried[i, 0] - tried[best, 0]) + abs(tried[i, 1] - tried[best, 1]) > _PEAK_RADIUS_PX
            rival = tried[i, 2] if apart and tried[i, 2] > rival else rival
        found[n, 0], found[n, 1], found[n, 2], found[n, 3] = tried[best, 0], tried[best, 1], tried[best, 2], rival
    return found
