"""Cutting square patches from an image."""

from __future__ import annotations

import math

import numpy as np

#: An image is judged by at most so many patches.
MAX_PATCHES = 64


def _grid(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2)


def _last_corner(shape: tuple[int, ...], size: int) -> np.ndarray:
    return np.maximum(np.array(shape[:2]) - size, 0)


def strided_corners(shape: tuple[int, ...], size: int, stride: int) -> np.ndarray:
    """Return the top left corners (n, 2) of patches that lie `stride` apart."""
    return _grid(*(np.arange(0, last + 1, stride) for last in _last_corner(shape, size)))


def spread_corners(
    shape: tuple[int, ...], size: int, max_patches: int, max_per_side: int = MAX_PATCHES
) -> np.ndarray:
    """Return the top left corners (n, 2) of patches that reach from edge to edge.

    They overlap by half or, if that takes too many, lie about equally far apart along both sides.
    """
    last = _last_corner(shape, size)
    counts = np.minimum(1 + np.ceil(2 * last / size).astype(int), max_per_side)
    if counts.prod() > max_patches:
        short, long = np.argsort(shape[:2], kind="stable")
        in_proportion = round(math.sqrt(max_patches * shape[short] / shape[long]))
        counts[short] = np.clip(in_proportion, 1, counts[short])
        counts[long] = min(counts[long], max_patches // counts[short])
    rows, columns = (
        np.linspace(0, end, count, dtype=int) if count > 1 else np.array([end // 2])
        for end, count in zip(last, counts, strict=True)
    )
    return _grid(rows, columns)


def cut_patches(image: np.ndarray, size: int, corners: np.ndarray) -> list[np.ndarray]:
    """Return views of the patches. A side that is shorter than `size` stays whole."""
    return [image[top : top + size, left : left + size] for top, left in corners.tolist()]
