"""Windows that stop at edges: they make the features, and smooth the probabilities.

Level k averages each cell with the eight that lie 2**k cells away, so levels 0 to k span a window
about 2**(k + 1) cells wide. A neighbour counts less the further its matrices are, along the
manifold. This is the edge-avoiding à-trous transform of Dammertz and others (2010).
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from .._kernels.averaging import average_neighbours
from .._rasters.tiles import Region
from ._cells import Cells

#: The levels that only remove noise. Their result is the guide, which shows the others the edges.
GUIDE_LEVELS = 2
#: How many cells away a cell can still touch the guide.
GUIDE_REACH = 2**GUIDE_LEVELS
#: How many cells away a cell can still touch the roughness.
_ROUGHNESS_REACH = 7

#: The squared distance at which a weight falls to 1/e: for the guide, in units of the noise; for
#: the features, in units of the classes' spread.
_GUIDE_TOLERANCE, _FEATURE_TOLERANCE = 3.0, 1.5


def level_of(width: int, side: int) -> int:
    """Return the level whose window is nearest to this width, for cells of `side` pixels."""
    return max(round(np.log2(width / side)) - 1, 0)


def width_of(level: int, side: int) -> int:
    """Return the width in pixels of the window at this level."""
    return side * 2 ** (level + 1)


def reach(n_levels: int) -> int:
    """Return how many cells away a cell can touch features with this many levels."""
    return 2 ** max(n_levels, GUIDE_LEVELS) + _ROUGHNESS_REACH


def average(
    planes: np.ndarray,
    valid: np.ndarray,
    level: int,
    guide: np.ndarray | None = None,
    tolerance: float | np.ndarray = 1.0,
) -> np.ndarray:
    """Apply one level to float32 planes (c, h, w). Without a guide, it knows no edges."""
    planes, valid = np.ascontiguousarray(planes), np.ascontiguousarray(valid)
    guide = planes[:0] if guide is None else np.ascontiguousarray(guide)
    sharpness, out = np.empty_like(valid), np.empty_like(planes)
    sharpness[...] = 1 / tolerance
    average_neighbours(planes, guide, sharpness, valid, 2**level, out)
    return out


def squared_norms(planes: np.ndarray) -> np.ndarray:
    """Add up the squares along the first axis."""
    return np.einsum("c...,c...->...", planes, planes)


def window_features(
    cells: Cells, region: Region, levels: tuple[int, ...], noise: float, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features (D, h, w) and the guide (d, h, w) of a region of the cells.

    The features are the mean vector of the window at each of the `levels` and then, for each wide
    window, the logarithms of its roughness at two scales. Those tell a town from a forest of the
    same mean.
    """
    vectors, valid, size = cells.vectors, cells.valid, len(cells.vectors)
    smooth = average(vectors, valid, 0)
    smoother = average(average(smooth, valid, 1), valid, 2)
    roughness = squared_norms(vectors - smooth), squared_norms(smooth - smoother)
    planes = np.concatenate([vectors, roughness])
    guide, means, logarithms = 0.7 * smooth + 0.3 * vectors, [], []
    del smooth, smoother
    for level in range(max(*levels, GUIDE_LEVELS - 1) + 1):
        if level < GUIDE_LEVELS:
            planes = average(planes, valid, level, guide, _GUIDE_TOLERANCE * noise)
            guide = planes[:size]
        else:
            planes = average(planes, valid, level, guide, _FEATURE_TOLERANCE * spread)
        if level in levels:
            means.append(planes[:size, *region].copy())
            if level >= GUIDE_LEVELS:
                logarithms.append(np.log(planes[size:, *region] + np.float32(1e-2 * noise + 1e-3)))
    return np.concatenate(means + logarithms), guide[:, *region]


def smoothing_steps(
    probabilities: np.ndarray, valid: np.ndarray, guide: np.ndarray, tolerances: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield probabilities (K, h, w) as they are, and then after each further level.

    They are averaged among cells that differ no more than their classes' `tolerances` allow. Of
    two cells, the one whose likely class is the more uniform decides. So calm water does not
    reach into a harbour, while a patchy town is smoothed widely.
    """
    expected = np.einsum("k,kyx->yx", tolerances.astype(np.float32), probabilities)
    tolerance, guide = expected.clip(tolerances.min()), np.ascontiguousarray(guide)
    for level in itertools.count():
        yield probabilities
        probabilities = average(probabilities, valid, level, guide, tolerance)
