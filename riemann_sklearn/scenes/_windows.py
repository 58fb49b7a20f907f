"""Windows that stop at edges: they make the features, and smooth the probabilities.

Level k averages each cell with the eight that lie 2**k cells away, so levels 0 to k span a window
about 2**(k + 1) cells wide. A neighbour counts less the further its matrices are, along the
manifold. This is the edge-avoiding à-trous transform of Dammertz and others (2010).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._kernels.averaging import average_neighbours
from .._rasters.grids import Region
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


def levels_of(widths: Sequence[int], side: int) -> tuple[int, ...]:
    """Return the distinct levels of these widths, in order."""
    return tuple(sorted({level_of(width, side) for width in widths}))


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
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the blocks of features (..., h, w) and the local features (d + 1, h, w) of cells.

    The features are the mean vector of the window at each of the `levels` and then, for each wide
    window, the logarithms of its roughness at two scales. Those tell a town from a forest of the
    same mean. A cell's local features are its guide, and the logarithm of its fine roughness.
    """
    vectors, valid, size = cells.vectors, cells.valid, len(cells.vectors)
    fine = average(vectors, valid, 0)
    coarse = average(average(fine, valid, 1), valid, 2)
    coarse -= fine
    guide = vectors - fine
    planes = np.concatenate([vectors, [squared_norms(guide), squared_norms(coarse)]])
    guide *= 0.3  # The first guide is the smoothed cell, with this much of its own detail.
    guide += fine
    del fine, coarse
    means, logarithms, floor = [], [], np.float32(1e-2 * noise + 1e-3)
    for level in range(max(*levels, GUIDE_LEVELS - 1) + 1):
        if level < GUIDE_LEVELS:
            planes = average(planes, valid, level, guide, _GUIDE_TOLERANCE * noise)
            guide, roughness = planes[:size], planes[size : size + 1]
        else:
            planes = average(planes, valid, level, guide, _FEATURE_TOLERANCE * spread)
        if level in levels:
            means.append(planes[:size, *region])
            if level >= GUIDE_LEVELS:
                logarithms.append(np.log(planes[size:, *region] + floor))
    local = np.concatenate([guide[:, *region], np.log(roughness[:, *region] + floor)])
    return means + logarithms, local


def local_features(cells: Cells, region: Region, noise: float) -> np.ndarray:
    """Return only the local features of `window_features`, which need no wide window."""
    return window_features(cells, region, (0,), noise, noise)[1]


def smooth(
    probabilities: np.ndarray,
    valid: np.ndarray,
    guide: np.ndarray,
    tolerances: np.ndarray,
    n_levels: int,
) -> np.ndarray:
    """Average probabilities (K, h, w) among cells that differ no more than their classes allow.

    Of two cells, the one whose likely class has the smaller of the `tolerances` decides. So calm
    water does not reach into a harbour, while a patchy town is smoothed widely.
    """
    expected = np.einsum("k,kyx->yx", tolerances.astype(np.float32), probabilities)
    tolerance, guide = expected.clip(tolerances.min()), np.ascontiguousarray(guide)
    for level in range(n_levels):
        probabilities = average(probabilities, valid, level, guide, tolerance)
    return probabilities
