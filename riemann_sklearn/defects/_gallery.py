"""A gallery of good windows, the distances from it, and their limit for a whole image.

A window's squared distance from the nearest good one is divided by the local spread of the gallery,
and pooled with its neighbours'. The limit is set on the peaks of held-out images. Gains are in
points of AUC by image, as ``python -m benchmarks.defects --only ablations`` measures them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage, stats

from .._base.folds import make_folds, splits
from ..classification import NearestGallery
from ..classification._limit import familiarity, fit_limit
from ._windows import Windows

#: The windows in a gallery. Half as many lose 4 points on the solar cells.
_GALLERY = 2000
#: The neighbours that give the local spread, which gains 19 points on the solar cells.
_NEIGHBOURS = 10
#: The principal components in which the match is sought. All of them are slower, and no better.
_LEADING = 48
#: The share of the mean variance that is added in each direction before whitening, which gains 5
#: to 7 points.
_SHRINKAGE = 0.1
#: The standard deviation in pixels over which distances are pooled, which gains 6 to 10 points.
_POOLING = 10
#: A new item differs a little everywhere, so its distances are divided by this power of their
#: median. That gains 1 to 2 points.
_MEDIAN_POWER = 0.5
#: The least such median, in local spreads. A blank background would give zero.
_LEAST_MEDIAN = 0.25
#: The modified z-score from which a value is an outlier (Iglewicz and Hoaglin, 1993).
#: Leaving out the outliers among the good images gains 3 points on the commutators.
_OUTLYING = 3.5


class WindowModel(NamedTuple):
    """What turns an image's windows into a map of distances."""

    #: The matrix (p, d) that whitens the windows' vectors, with the principal components first.
    projection: np.ndarray
    gallery: NearestGallery
    #: The standard deviation of the pooling, in pixels.
    pooling: float
    median_power: float

    def distance_map(self, image: Windows) -> np.ndarray:
        """Return the pooled squared distances (h, w) of an image's cells from the gallery."""
        squares = self.gallery.squared_distances(image.values @ self.projection)
        # A window that a border cuts has fewer pixels, so its distance is noisier and counts less.
        grid, has_window = image.weights.copy(), image.weights > 0
        grid[has_window] *= squares
        pooled = ndimage.gaussian_filter(grid, self.pooling / image.cell, mode="constant")
        return pooled / max(np.median(grid[has_window]), _LEAST_MEDIAN) ** self.median_power

    def peak(self, image: Windows) -> float:
        """Return the distance of an image's worst window."""
        return float(self.distance_map(image)[image.weights > 0].max())


def draw_windows(arrays: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Return about `count` rows at most, spread evenly over the arrays.

    Each array starts a little later than the last, so every place of aligned parts gets its turn.
    A random draw could miss a corner, which would then look defective in every image.
    """
    step = max(sum(map(len, arrays)) / count, 1)
    starts = np.linspace(0, step, len(arrays), endpoint=False)
    rows = [np.arange(start, len(array), step) for start, array in zip(starts, arrays, strict=True)]
    pairs = zip(arrays, rows, strict=True)
    return np.concatenate([array.take(own.astype(int), 0, mode="clip") for array, own in pairs])


def _fit_model(
    images: Sequence[Windows], groups: np.ndarray, rows: np.ndarray, size: int = _GALLERY
) -> WindowModel:
    """Learn from up to `size` windows of the images in these rows."""
    vectors = draw_windows([images[k].values for k in rows], size)
    sources = draw_windows([np.full(len(images[k].values), groups[k]) for k in rows], size)
    variances, directions = np.linalg.eigh(np.cov(vectors.T, bias=True))
    # Whitening by few windows overfits, most of all in the folds. Without this factor, the limit
    # from 30 images of 40 x 40 pixels flags a fifth of its rate.
    shrinkage = _SHRINKAGE * (size / len(vectors)) ** 2
    deviations = np.sqrt(variances + shrinkage * variances.mean() + 1e-9)
    projection = (directions / deviations)[:, ::-1].astype(np.float32)
    # So low a rate keeps the rare windows, such as a part's corners.
    gallery = NearestGallery(1 / _GALLERY, n_neighbors=_NEIGHBOURS, n_leading=_LEADING)
    gallery.fit(vectors @ projection, groups=sources)
    return WindowModel(projection, gallery, _POOLING, _MEDIAN_POWER)


def _are_outliers(peaks: np.ndarray) -> np.ndarray:
    """Tell which peaks have an outlying logarithm. More than a quarter would be a variety."""
    logs = np.log(peaks.clip(np.finfo(np.float32).tiny))
    fence = np.median(logs) + _OUTLYING * stats.median_abs_deviation(logs, scale="normal")
    return logs > max(fence, np.quantile(logs, 0.75, method="higher"))


def _look_defective(images: Sequence[Windows], groups: np.ndarray) -> np.ndarray:
    """Tell which training images are outliers.

    Alike defects would vouch for each other if one fold were held out at a time. So each fold
    alone makes a gallery, and an image is as odd as the one that knows it least finds it.
    """
    # Windows overlap, so every other one will do, in half the time.
    thinned = [image.take(np.s_[::2]) for image in images]
    peaks = np.zeros(len(images))
    for others, own in splits(make_folds(np.zeros_like(groups), groups)):
        model = _fit_model(images, groups, own, _GALLERY // 4)
        peaks[others] = np.maximum(peaks[others], [model.peak(thinned[k]) for k in others])
    return _are_outliers(peaks)


def fit_gallery(
    images: Sequence[Windows], groups: np.ndarray, rate: float
) -> tuple[WindowModel, float, np.ndarray]:
    """Return a model and a limit, for images in numbered groups (n,).

    A share `rate` of good images has a place beyond that limit. The last result (n,) is the
    familiarity of each image while it was held out.
    """
    if len(images) == 1:  # Its halves stand in for two images.
        count = (len(images[0].values) + 1) // 2
        halves = [images[0].take(np.s_[:count]), images[0].take(np.s_[-count:])]
        model, limit, scores = fit_gallery(halves, np.arange(2), rate / 2)
        return model, limit, scores.min(keepdims=True)
    is_defective = _look_defective(images, groups)
    sound, defective = np.flatnonzero(~is_defective), np.flatnonzero(is_defective)
    model, peaks = _fit_model(images, groups, sound), np.empty(len(images))
    peaks[defective] = [model.peak(images[k]) for k in defective.tolist()]
    for train, test in splits(make_folds(np.zeros_like(sound), groups[sound])):
        trial = _fit_model(images, groups, sound[train])
        peaks[sound[test]] = [trial.peak(images[k]) for k in sound[test]]
    # An outlier may be good after all, so its peak is winsorised, and not trimmed.
    limit = fit_limit(peaks.clip(max=peaks[~_are_outliers(peaks)].max()), rate)
    return model, limit, familiarity(peaks, limit)
