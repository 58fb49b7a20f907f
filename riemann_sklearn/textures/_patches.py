"""Cutting square patches from an image."""

from __future__ import annotations

import numpy as np


def patch_corners(
    shape: tuple[int, ...], size: int, stride: int | None = None, most_per_side: int = 8
) -> np.ndarray:
    """Return the top left corners (n, 2) of patches that lie `stride` apart.

    Without a stride, they reach from edge to edge and overlap by up to half.
    """
    rows, columns = (
        np.arange(0, room + 1, stride)
        if stride
        else np.linspace(0, room, min(1 + -(-2 * room // size), most_per_side), dtype=int)
        for room in np.maximum(np.array(shape[:2]) - size, 0)
    )
    return np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2)


def cut_patches(image: np.ndarray, size: int, corners: np.ndarray) -> list[np.ndarray]:
    """Return views of the patches. A side that is shorter than `size` stays whole."""
    return [image[top : top + size, left : left + size] for top, left in corners.tolist()]
