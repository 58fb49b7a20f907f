"""From cells back to pixels: placing the borders between classes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from .._linalg.chunks import chunks
from .._linalg.matrices import diagonals, first_largest
from ._cells import MATRIX_CELL, scaled_sums
from ._windows import average

#: How many cells away a cell can still touch a pixel.
REACH = 5
#: The looks that a pixel is credited with, when it is matched with the cells around it.
_LOOKS = 2.0


def likeliest(probabilities: np.ndarray) -> np.ndarray:
    """Return the index of the likeliest class, given probabilities (K, ...)."""
    best = first_largest(probabilities.reshape(len(probabilities), -1))
    return best.reshape(probabilities.shape[1:])


def border_probabilities(
    probabilities: np.ndarray,
    valid: np.ndarray,
    side: int,
    costs: WishartCosts | None,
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
            excess = np.where(weights > 0, costs(rows, columns, *pixels), np.inf)
            weights *= np.exp(_LOOKS * (excess.min(axis=-1, keepdims=True) - excess))
        weights /= weights.sum(axis=-1, keepdims=True)
        mixed = weights @ np.moveaxis(probabilities[:, rows, columns], 0, -1)
        yield pixels[0].ravel(), pixels[1].ravel(), mixed.reshape(-1, len(probabilities)).T


class WishartCosts:
    """How badly a pixel Z fits the mean Σ around a cell: log det Σ + tr Σ⁻¹Z."""

    def __init__(
        self,
        pixels: np.ndarray,
        scales: np.ndarray,
        means: np.ndarray,
        valid: np.ndarray,
        guide: np.ndarray,
        tolerance: float,
    ) -> None:
        self.pixels, self.scales, self.planes = pixels, scales, means
        self.dtype = np.complex64 if pixels.dtype.kind == "c" else np.float32
        for level in range(2):
            self.planes = average(self.planes, valid, level, guide, tolerance)

    def __call__(
        self,
        rows: np.ndarray,
        columns: np.ndarray,
        pixel_rows: np.ndarray,
        pixel_columns: np.ndarray,
    ) -> np.ndarray:
        """Return the costs (n, pixels, cells), given n groups of cells and of pixels."""
        cells, which = np.unique(rows * self.planes.shape[2] + columns, return_inverse=True)
        numbers = np.ascontiguousarray(self.planes.reshape(len(self.planes), -1)[:, cells].T)
        means = numbers.view(self.dtype).reshape(-1, *self.pixels.shape[2:])
        diagonals(means)[...] = abs(diagonals(means)) * 1.001 + 1e-6  # Cells in gaps are zero.
        inverses = np.linalg.inv(means).view(np.float32).reshape(len(cells), -1)
        volumes = np.linalg.slogdet(means)[1].sum(axis=1)
        height, width = self.pixels.shape[:2]
        picked = self.pixels[pixel_rows.clip(max=height - 1), pixel_columns.clip(max=width - 1)]
        samples = scaled_sums(picked, self.scales, 1)[0].view(np.float32)
        which = which.reshape(rows.shape)
        traces = samples.reshape(len(rows), MATRIX_CELL**2, -1) @ inverses[which].swapaxes(1, 2)
        return traces + volumes[which][:, None]
