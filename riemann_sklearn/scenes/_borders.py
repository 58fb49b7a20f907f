"""From cells back to pixels: placing the borders between classes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import ndimage

from .._linalg.chunks import chunks
from .._linalg.matrices import diagonals, first_largest
from ._cells import scaled_sums

#: How many cells away a cell can still touch a pixel.
REACH = 5
#: The looks that a pixel is credited with, when it is matched with the cells around it. Placing
#: the borders so gains 6 points of mean IoU on simulated rivers.
_LOOKS = 2.0


def likeliest(probabilities: np.ndarray) -> np.ndarray:
    """Return the index of the likeliest class, given probabilities (K, ...)."""
    best = first_largest(probabilities.reshape(len(probabilities), -1))
    return best.reshape(probabilities.shape[1:])


def border_probabilities(
    probabilities: np.ndarray, valid: np.ndarray, side: int, costs: Callable[..., np.ndarray] | None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the rows, columns and probabilities (K, n) of the pixels near a change of class.

    Each takes a weighted mean of the nine cells around it. All other pixels have nine cells
    that agree, and can take their own cell's probabilities.
    """
    best = likeliest(probabilities).astype(np.int16)
    highest = ndimage.maximum_filter(np.where(valid, best, -1), 3)
    lowest = ndimage.minimum_filter(np.where(valid, best, len(probabilities)), 3)
    places = np.argwhere((highest != lowest) & (valid > 0))
    moves, inside = (np.indices((n, n)).reshape(2, -1).T for n in (3, side))
    offsets = (inside[:, None] + 0.5) / side - 0.5 - (moves - 1)
    nearness = (1.5 - abs(offsets)).clip(0).prod(axis=-1).astype(np.float32)
    for part in chunks(len(places), 9 * max(len(probabilities), 16), multiple=1):
        around = places[part, None] + moves - 1
        rows, columns = np.moveaxis(around.clip(0, np.subtract(valid.shape, 1)), -1, 0)
        pixels = np.moveaxis(places[part, None] * side + inside, -1, 0)
        weights = nearness * valid[rows, columns][:, None]
        if costs is not None:
            excess = np.where(weights > 0, costs((rows, columns), pixels), np.inf)
            weights *= np.exp(_LOOKS * (excess.min(axis=-1, keepdims=True) - excess))
        weights /= weights.sum(axis=-1, keepdims=True)
        mixed = weights @ np.moveaxis(probabilities[:, rows, columns], 0, -1)
        yield pixels[0].ravel(), pixels[1].ravel(), mixed.reshape(-1, len(probabilities)).T


def wishart_costs(
    scene: np.ndarray, scales: np.ndarray, planes: np.ndarray, cells: Any, pixels: Any
) -> np.ndarray:
    """Return how badly pixels Z fit the means Σ around cells: log det Σ + tr Σ⁻¹Z.

    `planes` are the real numbers of the means. `cells` and `pixels` are the rows and the columns
    of n groups of each, and the result is (n, pixels, cells).
    """
    distinct, which = np.unique(np.ravel_multi_index(cells, planes.shape[1:]), return_inverse=True)
    picked = scene[pixels[0].clip(max=len(scene) - 1), pixels[1].clip(max=scene.shape[1] - 1)]
    samples = scaled_sums(picked, scales, 1)[0]
    numbers = np.ascontiguousarray(planes.reshape(len(planes), -1)[:, distinct].T)
    means = numbers.view(samples.dtype).reshape(-1, *scene.shape[2:])
    diagonals(means)[...] = abs(diagonals(means)) * 1.001 + 1e-6  # Cells in gaps are zero.
    inverses = np.linalg.inv(means).view(np.float32).reshape(len(means), -1)
    volumes, which = np.linalg.slogdet(means)[1].sum(axis=1), which.reshape(len(picked), -1)
    entries = samples.view(np.float32).reshape(*picked.shape[:2], -1)
    return entries @ inverses[which].swapaxes(1, 2) + volumes[which][:, None]
