"""Drawing the pixels that a model is trained on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._checks.limits import MAX_CLASSES
from .._linalg.chunks import chunks
from .._rasters.labels import is_labelled
from .._rasters.scene import Scene


class Points(NamedTuple):
    """Pixels by their scene's index, their row and column, and their class's index."""

    scenes: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    classes: np.ndarray

    def take(self, which: np.ndarray) -> Points:
        """Return some of the points."""
        return Points(*(values[which] for values in self))


def fair_shares(counts: np.ndarray, total: int) -> np.ndarray:
    """Share out `total` evenly, but give no class more than it has."""
    ordered = np.sort(counts)
    levels = (total - np.cumsum(ordered) + ordered) // np.arange(len(counts), 0, -1)
    return np.minimum(counts, levels.max())


def share_out(classes: np.ndarray, total: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `total` random indices, class by class, and equally many of each if possible."""
    shares = fair_shares(np.bincount(classes), total)
    drawn = [
        rng.choice(np.flatnonzero(classes == k), n, replace=False) for k, n in enumerate(shares)
    ]
    return np.concatenate(drawn)


def draw_labelled(
    rasters: list[np.ndarray], total: int, rng: np.random.Generator
) -> tuple[np.ndarray, Points]:
    """Return the classes, and up to `total` labelled pixels. Small classes keep all of theirs."""
    strips = [
        (index, rows.start, raster[rows])
        for index, raster in enumerate(rasters)
        for rows in chunks(len(raster), raster.shape[1], multiple=1)
    ]
    found = [np.unique(strip[is_labelled(strip)], return_counts=True) for *_, strip in strips]
    classes = np.unique(np.concatenate([values for values, _ in found]))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"labels must hold 2 to {MAX_CLASSES} classes, and hold {len(classes):,}. Zero means "
            "unlabelled, so number the classes from 1. To find clusters, pass no labels."
        )
    counts = np.zeros((len(classes), len(strips)), int)
    for column, (values, numbers) in zip(counts.T, found, strict=True):
        column[classes.searchsorted(values)] = numbers
    points = []
    for k, share in enumerate(fair_shares(counts.sum(axis=1), total)):
        ends = counts[k].cumsum()
        ranks = np.sort(rng.choice(ends[-1], share, replace=False))
        for (index, top, strip), own, end in zip(
            strips, np.split(ranks, ranks.searchsorted(ends)), ends, strict=False
        ):
            if len(own):
                rows, columns = np.divmod(
                    np.flatnonzero(strip == classes[k])[own - end], strip.shape[1]
                )
                points.append(np.broadcast_arrays(index, rows + top, columns, k))
    return classes, Points(*np.hstack(points))


def draw_anywhere(scenes: list[Scene], total: int, rng: np.random.Generator) -> Points:
    """Return up to `total` pixels, each as likely as any other, and all of one class."""
    heights, widths = np.array([scene.shape for scene in scenes]).T
    starts = np.cumsum([0, *heights * widths])
    ranks = np.sort(rng.choice(starts[-1], min(total, starts[-1]), replace=False))
    index = starts.searchsorted(ranks, "right") - 1
    rows, columns = np.divmod(ranks - starts[index], widths[index])
    return Points(index, rows, columns, np.zeros_like(index))
