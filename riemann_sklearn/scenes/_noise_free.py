"""Finding the pixels that have no noise, and so say nothing about that of the others."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from scipy import ndimage

from .._linalg.matrices import diagonals

#: The fewest pixels from which noise is estimated.
FEWEST_PIXELS = 50
#: A band of no more values is a mask or a map of classes, such as Sentinel-2's twelve.
_MOST_CLASSES = 16


def has_noise(dates: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Tell which known pixels (dates, rows, cols) are not clipped, filled in or always equal.

    If that leaves hardly any, the scene itself has no noise, and all count.
    """
    images = dates if dates.ndim == 4 else diagonals(dates).reshape(*dates.shape[:3], -1)
    is_noisy = is_known & ~np.array([_is_clipped_or_filled(image) for image in images])
    is_left = is_noisy.sum(axis=0) > 1
    if is_left.sum() < FEWEST_PIXELS:
        return is_known
    # Rounded values are equal by chance, but less often than they differ by one step. If nearly
    # all are equal, the dates have no noise, and the rest is change.
    spreads = spread_over_dates(images)[is_left]
    n_by_one_step = np.sum(spreads == spreads.min(where=spreads > 0, initial=np.inf))
    if n_by_one_step < np.sum(spreads == 0) < 0.8 * len(spreads):
        is_noisy[:, is_left] &= spreads > 0
    return is_noisy


def _is_clipped_or_filled(image: np.ndarray) -> np.ndarray:
    """Find the ground where a band has a spike of its histogram in 3 or more of 3 x 3 pixels.

    Where ground is clipped in part, the pixels in between have lost part of their noise too.
    """
    bands = np.moveaxis(image, -1, 0)
    found = np.any([np.isin(band, _spikes(band)) for band in bands], axis=0)
    return ndimage.correlate(found.view("u1"), np.ones((3, 3))) >= 3 if found.any() else found


def _spikes(band: np.ndarray) -> np.ndarray:
    """Return the lowest, highest and commonest value, if over twice as frequent as its neighbours.

    Noise of half a step of rounding, or more, leaves none.
    """
    values = band.flat[:: band.size // 20_000 * 2 + 1]
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) <= _MOST_CLASSES:
        return levels[:0]
    neighbours = np.append(counts[1:], 0) + np.append(0, counts[:-1])
    candidates = np.unique([0, counts.argmax(), len(levels) - 1])
    is_spike = counts > 2 * neighbours + 20  # Chance does not add 20.
    return levels[candidates[is_spike[candidates]]]


@np.errstate(invalid="ignore", over="ignore")
def spread_over_dates(images: Any) -> np.ndarray:
    """Return each pixel's range over the dates that have it, summed over the bands."""
    ranges = functools.reduce(np.fmax, images) - functools.reduce(np.fmin, images)
    return np.einsum("yxc->yx", ranges)
