"""Filters of image planes, which give SciPy's results in a fraction of its time."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def blur(planes: np.ndarray, sigma: float, stride: int = 1) -> np.ndarray:
    """Filter planes (..., rows, cols) by a Gaussian, with zeros beyond their borders."""
    radius, out = round(3 * sigma), np.empty_like(planes[..., ::stride, ::stride])
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1, dtype="f4") / sigma) ** 2)
    weights /= weights.sum()
    padded = np.zeros(np.add(planes.shape[-2:], 2 * radius), planes.dtype)
    for index in np.ndindex(planes.shape[:-2]):
        padded[radius:-radius, radius:-radius] = planes[index]
        plane = padded
        for _ in "rows", "columns":
            plane = (sliding_window_view(plane, len(weights), axis=0)[::stride] @ weights).T.copy()
        out[index] = plane
    return out


def known_shares(is_known: np.ndarray, sigma: float) -> np.ndarray:
    """Return the share of each Gaussian window that lies on known pixels, kept above 0."""
    if is_known.all():  # Then it is a product of the shares along both axes.
        down, across = (blur(np.ones((n, 1), "f4"), sigma) for n in is_known.shape)
        return down * (across.T / blur(np.ones((1, 1), "f4"), sigma))
    return blur(is_known.astype("f4"), sigma).clip(1e-3)


def window_area(sigma: float) -> float:
    """Return by how many times a Gaussian window lowers the variance of white noise."""
    return 4 * np.pi * sigma**2


def dilate(plane: np.ndarray, radius: int) -> np.ndarray:
    """Return the maxima over squares."""
    for _ in "rows", "columns":
        covered = 0
        while covered < radius:
            step = min(covered + 1, radius - covered)  # Each pass doubles the reach.
            wider = plane.copy(order="K")
            np.maximum(wider[step:], plane[:-step], out=wider[step:])
            np.maximum(wider[:-step], plane[step:], out=wider[:-step])
            plane, covered = wider, covered + step
        plane = plane.T
    return plane
