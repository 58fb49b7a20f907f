"""A gallery of good windows, the distances from it, and their limit for a whole image.

A window's squared distance from the nearest good one is divided by the local spread of the gallery,
and pooled with its neighbours'. The limit is set on the peaks of held-out images. Gains are in
points of AUC by image, as ``python -m benchmarks.defects`` measures them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, stats

from .._base.folds import make_folds, splits
from .._base.matrices import spread_rows
from ..classification import NearestGallery
from ..classification._limit import familiarity, fit_limit
from ._windows import Windows

#: The standard deviation in pixels over which the distances of neighbouring windows are pooled.
POOLING = 12
#: The windows in a gallery, which are also those from which the directions are learned.
_GALLERY = 2000
#: The neighbours that give the local spread.
_NEIGHBOURS = 30
#: The most directions in which windows are compared, and those in which the match is sought.
_DIRECTIONS, _LEADING = 256, 48
#: The share of the mean variance that is added in each direction before whitening.
_SHRINKAGE = 0.1
#: A training image is an outlier from this modified z-score on (Iglewicz and Hoaglin, 1993).
_OUTLYING = 3.5
#: The fewest peaks from which `fit_limit` keeps its rate. Fewer images give several each.
_LEAST_PEAKS = 6
#: The least median by which distances are divided. A blank background would give zero.
_LEAST_MEDIAN = 0.25

#: A projection (p, d) of the windows' vectors, and a gallery of projected ones.
Model = tuple[np.ndarray, NearestGallery]


def draw_windows(arrays: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Return up to `count` rows, spread evenly over the arrays."""
    starts = np.cumsum([0, *map(len, arrays)])
    rows = spread_rows(starts[-1], count)
    parts = zip(arrays, np.split(rows, rows.searchsorted(starts[1:-1])), starts, strict=False)
    return np.concatenate([array[own - start] for array, own, start in parts])


def _fit_model(
    images: Sequence[Windows], groups: np.ndarray, rows: np.ndarray, size: int = _GALLERY
) -> Model:
    """Return a projection (p, d) that whitens some images' windows, and a gallery of them."""
    vectors = draw_windows([images[k].values for k in rows], size)
    sources = draw_windows([np.full(len(images[k].values), groups[k]) for k in rows], size)
    variances, directions = np.linalg.eigh(np.cov(vectors, rowvar=False, bias=True))
    variances, directions = variances[::-1][:_DIRECTIONS], directions[:, ::-1][:, :_DIRECTIONS]
    projection = np.float32(directions / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-9))
    # So low a rate keeps the rare windows. Without a twentieth, the solar cells lose 6 points.
    gallery = NearestGallery(1 / size, n_neighbors=_NEIGHBOURS, n_leading=_LEADING)
    return projection, gallery.fit(vectors @ projection, groups=sources)


def distance_map(
    model: Model, image: Windows, *, sigma: float, padding: float, leniency: float
) -> np.ndarray:
    """Return an image's squared distances (h, w) from a gallery, smoothed over `sigma` cells.

    Beyond the borders lies their median, times `padding`. A new item differs a little everywhere,
    so they are divided by that median to the power of `leniency`.
    """
    projection, gallery = model
    squares = gallery.squared_distances(image.values @ projection)
    # A window that a border cuts has fewer pixels, so its distance is noisier and counts less.
    squares *= image.weights[image.weights > 0]
    median = np.median(squares)
    grid = np.full(image.weights.shape, padding * median)
    grid[image.weights > 0] = squares
    pooled = ndimage.gaussian_filter(grid, sigma, mode="constant", cval=padding * median)
    return pooled / max(median, _LEAST_MEDIAN) ** leniency


def _peaks(model: Model, image: Windows, pooling: dict[str, float]) -> np.ndarray:
    """Return the local maxima of an image's distances, from the largest down."""
    squares = distance_map(model, image, **pooling) * (image.weights > 0)
    return np.sort(squares[squares == ndimage.maximum_filter(squares, 3)])[::-1]


def _halves(image: Windows) -> list[Windows]:
    """Cut an image across its longer side."""
    places = np.argwhere(image.weights > 0)
    axis = np.ptp(places, axis=0).argmax()
    middle = np.median(places[:, axis])
    is_far = np.indices(image.weights.shape)[axis] > middle
    return [
        Windows(image.values[half[image.weights > 0]], image.weights * half)
        for half in (~is_far, is_far)
    ]


def _outliers(
    images: Sequence[Windows], groups: np.ndarray, pooling: dict[str, float]
) -> np.ndarray:
    """Tell which training images look defective: a fifth at most.

    Alike defects would vouch for each other if one fold were held out at a time. So each fold
    alone makes a gallery, and an image is as odd as the one that knows it least finds it.
    """
    peaks = np.zeros(len(images))
    for others, own in splits(make_folds(np.zeros_like(groups), groups)):
        model = _fit_model(images, groups, own, _GALLERY // 4)
        found = [_peaks(model, images[k], pooling)[0] for k in others]
        peaks[others] = np.maximum(peaks[others], found)
    logs = -familiarity(peaks, 1)
    fence = np.median(logs) + _OUTLYING * stats.median_abs_deviation(logs, scale="normal")
    return logs > max(fence, np.quantile(logs, 0.8, method="inverted_cdf"))


def fit_gallery(
    images: Sequence[Windows], groups: np.ndarray, pooling: dict[str, float], rate: float
) -> tuple[Model, float, np.ndarray]:
    """Return a model and a limit, for images in numbered groups (n,).

    A share `rate` of good images has a place beyond that limit. The last result (n,) is the
    familiarity of each image while it was held out.
    """
    if len(images) == 1:
        model, limit, scores = fit_gallery(_halves(images[0]), np.arange(2), pooling, rate / 2)
        return model, limit, scores.min(keepdims=True)
    is_outlier = _outliers(images, groups, pooling)
    sound = np.flatnonzero(~is_outlier)
    model = _fit_model(images, groups, sound)
    peaks = {k: _peaks(model, images[k], pooling) for k in np.flatnonzero(is_outlier)}
    for train, test in splits(make_folds(np.zeros_like(sound), groups[sound])):
        trial = _fit_model(images, groups, sound[train])
        peaks |= {k: _peaks(trial, images[k], pooling) for k in sound[test]}
    largest = np.concatenate([peaks[k][: math.ceil(_LEAST_PEAKS / len(sound))] for k in sound])
    limit = fit_limit(largest, rate * len(sound) / len(largest))
    return model, limit, familiarity(np.array([peaks[k][0] for k in sorted(peaks)]), limit)
