"""A gallery of good windows, the distances from it, and their limit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..classification._limit import familiarity, nearest_squares

#: The most windows in a gallery, and the most that they are chosen from.
_GALLERY, _CANDIDATES = 1500, 20_000
#: The most directions in which windows are compared.
_DIRECTIONS = 256
#: The share of the mean variance that is added in each direction before whitening.
_SHRINKAGE = 0.1
#: The standard deviation in pixels over which the distances of neighbouring windows are pooled.
_POOLING = 6
#: A window this near to an odd one, in pixels, may hold a part of the same defect.
_MARGIN = 24
#: The windows from which the directions are learned, and the folds that are held out of that.
_SAMPLE, _FOLDS = 4000, 8
#: A smaller squared distance is that between copies of one window.
_ROUNDING = 1e-3
#: With fewer training images than this, each is cut into strips, which stand in for more images.
_LEAST_PIECES = 16


def draw_windows(grids: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Return the values in up to `count` random cells. Grids of the same shapes give the same."""
    sizes = [grid.shape[0] * grid.shape[1] for grid in grids]
    is_drawn = np.random.default_rng(0).permutation(sum(sizes)) < count
    pairs = zip(grids, np.split(is_drawn, np.cumsum(sizes)[:-1]), strict=True)
    return np.concatenate([grid[mask.reshape(grid.shape[:2])] for grid, mask in pairs])


def _fit_projection(vectors: np.ndarray) -> np.ndarray:
    """Return the main directions (p, d) of vectors (n, p), each scaled to about unit variance."""
    sample = vectors[:: len(vectors) // _SAMPLE + 1]
    variances, directions = np.linalg.eigh(np.cov(sample, rowvar=False, bias=True))
    variances, directions = variances[-_DIRECTIONS:], directions[:, -_DIRECTIONS:]
    return (directions / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-9)).astype("f4")


def pool(squares: np.ndarray, cell: int, window: float) -> np.ndarray:
    """Average the windows' squared distances (h, w) with those of their neighbours.

    `cell` is the step between windows in pixels, and `window` their standard deviation in cells.
    """
    # A window that the border cuts has fewer pixels, so its distance is noisier and counts less.
    shares = ndimage.gaussian_filter(np.ones_like(squares), window, mode="constant")
    return ndimage.gaussian_filter(shares * squares, _POOLING / cell, mode="constant")


def _cover(points: np.ndarray) -> list[int]:
    """Choose a gallery, each time taking the point that is farthest from it (greedy k-centre)."""
    norms, gaps, chosen = np.einsum("np,np->n", points, points), np.inf, [0]
    for _ in range(min(_GALLERY, len(points)) - 1):
        gaps = np.minimum(gaps, norms + norms[chosen[-1]] - 2 * (points @ points[chosen[-1]]))
        chosen.append(int(gaps.argmax()))
    return chosen


def _strips(shape: tuple[int, ...], count: int) -> np.ndarray:
    """Number the cells of a grid by which of `count` strips across its longer side they lie in."""
    axis = int(shape[1] > shape[0])
    return np.indices(shape[:2])[axis] * count // shape[axis]


def _cautious_rate(rate: float, n_images: int) -> float:
    """Return the lower rate to aim at, so that new items keep to `rate`.

    It is halved, since training images often share an item, and new items vary more. And the slope
    of the tail is only estimated: from k values, it predicts a new one by Lomax's law. Two
    quantiles of n images are taken to be worth 1 + n / 4 values.
    """
    k = 1 + n_images / 4
    excess = k * ((0.5 / (rate / 2)) ** (1 / k) - 1)  # Over the median, in units of the slope.
    return 0.5 * math.exp(-min(excess, 50))


class _HeldOut:
    """Distances of the training images' windows from a model that has not seen them.

    An image is compared only with the windows of other images, in directions that were learned
    without it. Of a single image, each strip is held out instead.
    """

    def __init__(self, grids: list[np.ndarray], cell: int, window: float) -> None:
        self.grids, self.cell, self.window = grids, cell, window
        longer_sides = (max(grid.shape[:2]) for grid in grids)
        self.n_strips = min(math.ceil(_LEAST_PIECES / len(grids)), *longer_sides)
        self.strips = [_strips(grid.shape, self.n_strips) for grid in grids]
        numbered = [np.full_like(strips, k) for k, strips in enumerate(self.strips)]
        #: Which part each window is held out with.
        self.parts = numbered if len(grids) > 1 else self.strips

    def maps(
        self, known: np.ndarray, sources: np.ndarray, chosen: Sequence[int]
    ) -> list[np.ndarray]:
        """Return each image's pooled distances from the `chosen` of the `known` windows (n, p).

        `sources` (n,) are the parts that those came from.
        """
        folds = (known[sources % _FOLDS != k] for k in range(_FOLDS))
        projections, maps = list(map(_fit_projection, folds)), []
        galleries = [known[chosen] @ projection for projection in projections]
        for grid, parts in zip(self.grids, self.parts, strict=True):
            squares = np.empty(parts.shape, np.float32)
            for part in np.unique(parts):
                points = grid[parts == part] @ projections[part % _FOLDS]
                groups = np.full(len(points), part), sources[chosen]
                squares[parts == part] = nearest_squares(points, galleries[part % _FOLDS], groups)
            maps.append(pool(squares, self.cell, self.window))
        return maps

    def peaks(self, maps: list[np.ndarray]) -> np.ndarray:
        """Return the largest distance in each strip of each image (n, strips)."""
        pairs = zip(maps, self.strips, strict=True)
        return np.array([ndimage.maximum(*pair, np.arange(self.n_strips)) for pair in pairs])


def fit_gallery(
    grids: list[np.ndarray], cell: int, window: float, rate: float
) -> tuple[np.ndarray, np.ndarray, float, np.ndarray]:
    """Return a projection (p, d), a gallery (k, d) and a limit, for images' vectors (h, w, p).

    A share `rate` of good images has a window beyond that limit. The last result (n,) is the
    familiarity of each image while it was held out.
    """
    held_out = _HeldOut(grids, cell, window)
    candidates, sources = (draw_windows(each, _CANDIDATES) for each in (grids, held_out.parts))
    # A covering gallery would take in every defect among the training images, and a random one
    # hardly any. So a random one first shows the oddest tenth of the images, two at least, and
    # the windows that make them odd are dropped.
    some = np.random.default_rng(0).permutation(len(candidates))[:_GALLERY]
    maps = held_out.maps(candidates, sources, some.tolist())
    n_doubted = min(max(len(maps) // 10, 2), len(maps) - 1)
    usual = sorted(each.max() for each in maps)[-n_doubted - 1]
    nearby = [ndimage.maximum_filter(each, 2 * (_MARGIN // cell) + 1) for each in maps]
    is_sound = draw_windows(nearby, _CANDIDATES) <= usual
    if len(np.unique(sources[is_sound] % _FOLDS)) > 1:  # Or nothing could be held out.
        candidates, sources = candidates[is_sound], sources[is_sound]

    projection = _fit_projection(candidates)
    chosen = _cover(candidates @ projection)
    peaks = held_out.peaks(held_out.maps(candidates, sources, chosen))
    aim = _cautious_rate(rate, len(grids)) / held_out.n_strips
    # These quantiles stay clear of a few defective images.
    low, high = np.quantile(np.log(peaks.clip(_ROUNDING)), [0.2, 0.7]).tolist()
    steps = math.log(0.8 / aim) / math.log(0.8 / 0.3)
    limit = math.exp(low + (high - low) * steps) if high > low else math.inf
    return projection, candidates[chosen] @ projection, limit, familiarity(peaks.max(axis=1), limit)
