"""Drawing the pixels that a model is trained on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from .._linalg.chunks import chunks
from .._rasters.scene import Scene
from ..classification._labels import fair_shares

#: The side of the squares in which unlabelled pixels count as near to labelled ones. It divides a
#: tile, so that no tile is read for them alone.
_NEIGHBOURHOOD = 512


class Points(NamedTuple):
    """Pixels by their scene's index, their row and column, and their class's index."""

    scenes: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    classes: np.ndarray

    def take(self, which: np.ndarray) -> Points:
        """Return some of the points."""
        return Points(*(values[which] for values in self))

    def squares(self, side: int) -> np.ndarray:
        """Number the squares of this side that hold points, and return that of each point."""
        places = np.array([self.scenes, self.rows // side, self.columns // side])
        keys = np.ravel_multi_index(tuple(places), places.max(axis=1) + 1)
        return np.unique(keys, return_inverse=True)[1]

    def nearest(self, others: Points) -> tuple[np.ndarray, np.ndarray]:
        """Return the distance from each of the others to the nearest of these, and its index."""
        ours, theirs = (
            np.column_stack([1e9 * p.scenes, p.rows, p.columns]) for p in (self, others)
        )
        return KDTree(ours).query(theirs)

    def values_in(self, rasters: list[np.ndarray]) -> np.ndarray:
        """Return each point's value, given a raster (rows, cols) for each scene."""
        found = np.empty(len(self.rows), np.result_type(*{raster.dtype for raster in rasters}))
        for index in np.unique(self.scenes):
            own = self.scenes == index
            found[own] = rasters[index][self.rows[own], self.columns[own]]
        return found


class TrainingPixels(NamedTuple):
    """The pixels that :meth:`SceneFeatures.fit_pixels` drew, less those without data."""

    #: Their features (n, D), their classes (n,) as indices, and their groups (n,).
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    #: Their `scenes`, `rows` and `columns`, and their local features (n, d + 1).
    points: Points
    local: np.ndarray
    #: The features (k, D) of random pixels from around the labels.
    nearby: np.ndarray
    #: Their distances (k,) from the nearest of the drawn labels, or 0 if they have a label.
    distances: np.ndarray
    #: The number (K,) of all labels of each class.
    label_counts: np.ndarray
    #: The scenes, with the model's bands and with radar bands in decibels.
    scenes: list[Scene]


def share_out(classes: np.ndarray, total: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `total` random indices in order, equally many of each class if possible."""
    shares = enumerate(fair_shares(np.bincount(classes), total))
    drawn = [rng.choice(np.flatnonzero(classes == k), n, replace=False) for k, n in shares]
    return np.sort(np.concatenate(drawn))


def draw_labelled(
    rasters: list[np.ndarray], n_classes: int, total: int, rng: np.random.Generator
) -> tuple[Points, np.ndarray]:
    """Draw up to `total` pixels of rasters whose classes count from 1, and count all of each."""
    strips = [
        (index, rows.start, raster[rows])
        for index, raster in enumerate(rasters)
        for rows in chunks(len(raster), raster.shape[1], multiple=1)
    ]
    counts = np.transpose([np.bincount(s[s > 0], minlength=n_classes + 1)[1:] for *_, s in strips])
    points = []
    for k, share in enumerate(fair_shares(counts.sum(axis=1), total)):
        ends = counts[k].cumsum()
        ranks = np.sort(rng.choice(ends[-1], share, replace=False))
        by_strip = np.split(ranks, ranks.searchsorted(ends[:-1]))
        for (index, top, strip), own, end in zip(strips, by_strip, ends, strict=True):
            if len(own):
                rows, columns = np.divmod(np.flatnonzero(strip == k + 1)[own - end], strip.shape[1])
                points.append(np.broadcast_arrays(index, rows + top, columns, k))
    return Points(*np.hstack(points)), counts.sum(axis=1)


def draw_anywhere(scenes: list[Scene], total: int, rng: np.random.Generator) -> Points:
    """Return up to `total` pixels, each as likely as any other, and all of one class."""
    heights, widths = np.array([scene.shape for scene in scenes]).T
    starts = np.cumsum([0, *heights * widths])
    ranks = np.sort(rng.choice(starts[-1], min(total, starts[-1]), replace=False))
    index = starts.searchsorted(ranks, "right") - 1
    rows, columns = np.divmod(ranks - starts[index], widths[index])
    return Points(index, rows, columns, np.zeros_like(index))


def draw_nearby(
    scenes: list[Scene], points: Points, total: int, rng: np.random.Generator
) -> Points:
    """Return random pixels, of class -1, from the parts of the scenes that hold the points."""
    picked = points.take(rng.integers(len(points.rows), size=total))
    corners = np.array([picked.rows, picked.columns]) // _NEIGHBOURHOOD * _NEIGHBOURHOOD
    shapes = np.array([scene.shape for scene in scenes])[picked.scenes].T
    rows, columns = rng.integers(corners, np.minimum(corners + _NEIGHBOURHOOD, shapes))
    return Points(picked.scenes, rows, columns, np.full(total, -1))


def distance_between_classes(points: Points) -> float:
    """Return how far it typically is from a point to the nearest of another class in its scene."""
    masks = [points.classes == k for k in np.unique(points.classes)]
    found = [points.take(~own).nearest(points.take(own))[0] for own in masks]
    return float(np.median(np.concatenate(found)))
