"""The covariance matrices of an image's cells: filter once, then add up products."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

#: The side of a cell in pixels.
TEXTURE_CELL = 4
#: How far the filters reach, in pixels.
_FILTER_RADIUS = 3


def shifted(plane: np.ndarray, step: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values `step` before and after each pixel, mirrored at the borders."""
    padded = np.pad(plane, [(step * (a == axis),) * 2 for a in (0, 1)], "symmetric")
    padded = padded.swapaxes(0, axis)
    return padded[: -2 * step].swapaxes(0, axis), padded[2 * step :].swapaxes(0, axis)


def structure(plane: np.ndarray, step: int) -> list[np.ndarray]:
    """Return a plane, its five first and second differences, and the roots of their moduli.

    Beside the moduli, the signed values tell bright spots from dark ones, and ridges from steps.
    """
    (up, down), (left, right) = shifted(plane, step, 0), shifted(plane, step, 1)
    before, after = shifted(down - up, step, 1)
    differences = [down - up, right - left, up + down - 2 * plane, left + right - 2 * plane]
    differences.append(after - before)
    return [plane, *differences, *(np.sqrt(np.abs(d)) for d in differences)]


def cell_products(planes: list[np.ndarray], valid: np.ndarray) -> np.ndarray:
    """Return the mean products (h, w, m, m) of a constant and the planes, over each cell."""
    height, width = valid.shape
    side = TEXTURE_CELL
    rows, columns = -(-height // side), -(-width // side)
    stack = np.zeros((1 + len(planes), rows * side, columns * side), np.float32)
    stack[0, :height, :width] = valid
    for target, plane in zip(stack[1:], planes, strict=True):
        np.multiply(plane, valid, out=target[:height, :width])
    # Each row of a cell moves as one item, which makes the copy several times quicker.
    runs = stack.view(f"V{4 * side}").reshape(-1, rows, side, columns).transpose(1, 3, 0, 2)
    cells: np.ndarray = np.ascontiguousarray(runs).view(np.float32).astype(float)
    products = cells @ cells.swapaxes(-1, -2)
    products /= products[..., :1, :1].clip(1)
    return products


def texture_matrices(channels: np.ndarray, valid: np.ndarray) -> list[np.ndarray]:
    """Filter an image once, and return its cells' matrices (h, w, F, m, m), by size.

    Two describe the structure of the mean channel, at two scales, and one any colours.
    """
    plane = np.einsum("yxc->yx", channels) / np.float32(channels.shape[2])
    if not valid.all():  # Fill the gaps from around them, lest the filters see an edge.
        sums, counts = (
            ndimage.uniform_filter(p, 2 * _FILTER_RADIUS + 1, float, "constant")
            for p in (plane, valid)
        )
        plane = np.where(valid, plane, sums / counts.clip(1e-3)).astype(np.float32)
    blurred = plane
    for axis in (0, 1):
        blurred = np.add(*shifted(blurred, 1, axis)) / 4 + blurred / 2
    groups = [[structure(plane, 1), structure(blurred, 2)]]
    groups += [[list(np.moveaxis(channels, -1, 0))]] if channels.shape[2] > 1 else []
    return [np.stack([cell_products(p, valid) for p in group], axis=2) for group in groups]
