"""What a few hundred small patches of the training scenes tell: units, noise and spread."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from sklearn.model_selection import KFold, cross_val_predict

from .._linalg.matrices import diagonals, positive_median
from .._rasters.scene import Scene, has_data
from ..preprocessing import TangentSpace
from ._cells import CellEncoder, Cells, image_ridges
from ._compatibility import patch_means
from ._points import Points, share_out
from ._windows import GUIDE_REACH, average, squared_norms, window_features
from .landmarks import LandmarkClassifier

#: The side of a patch in cells: its middle cell's guide, and a rim that filters may spoil.
_PATCH = 2 * GUIDE_REACH + 3
#: The number of patches: in all, and at least for each class.
_PATCHES, _PATCHES_A_CLASS = 300, 16
#: Longer vectors are projected to this length, or to twice the number of classes up to a limit.
_DIMENSIONS, _MOST_DIMENSIONS = 24, 64
#: The least noise, as a squared distance. Drawn scenes have none.
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Survey:
    """The encoder and its noise; the guides (n, d) and classes of the patches' middles."""

    encoder: CellEncoder
    noise: float
    guides: np.ndarray
    classes: np.ndarray
    examples: np.ndarray

    def accuracy(self) -> float:
        """Return how well the guides alone tell the classes, by cross-validation."""
        if len(self.classes) < 4:
            return 0.0
        folds = KFold(4, shuffle=True, random_state=0)
        found = cross_val_predict(
            LandmarkClassifier(random_state=0), self.guides, self.classes, cv=folds
        )
        return float((found == self.classes).mean())


def choose_middles(points: Points, rng: np.random.Generator) -> Points:
    """Return the points to lay patches around, equally many of each class."""
    total = max(_PATCHES, _PATCHES_A_CLASS * (points.classes.max() + 1))
    return points.take(share_out(points.classes, total, rng))


def survey(scenes: list[Scene], middles: Points, side: int, may_project: bool) -> Survey:
    """Learn to encode cells of `side` pixels."""
    patches = _read_patches(scenes, middles, side)
    pixels = patches.reshape(-1, *patches.shape[2:])
    encoder = _learn_encoder(pixels, side)
    cells = encoder.encode(pixels)
    size = max(_DIMENSIONS, min(2 * (middles.classes.max() + 1), _MOST_DIMENSIONS))
    if may_project and side > 1 and len(cells.vectors) > size:
        projection = _learn_projection(cells, size)
        encoder = replace(encoder, projection=projection)
        cells = replace(
            cells, vectors=np.tensordot(projection, cells.vectors, 1).astype(np.float32)
        )
    noise, middle = _measure_noise(cells), _PATCH // 2
    places = np.s_[middle::_PATCH, middle]
    guides, kept = window_features(cells, places, (0,), noise, noise)[1].T, cells.valid[places] > 0
    inner = slice(middle * side - 2, middle * side + 4)
    examples = patch_means(patches[:, inner, inner])
    return Survey(encoder, noise, guides[kept], middles.classes[kept], examples)


def _read_patches(scenes: list[Scene], points: Points, side: int) -> np.ndarray:
    """Return the patches (n, rows, cols, ...) around the points, with NaN outside the scene."""
    span, dtype = _PATCH * side, np.result_type(np.float32, *(s.data.dtype for s in scenes))
    patches = np.full((len(points.rows), span, span, *scenes[0].pixel_shape), np.nan, dtype)
    corners = (np.stack([points.rows, points.columns], axis=1) // side - _PATCH // 2) * side
    for index in np.unique(points.scenes):
        own = np.flatnonzero(points.scenes == index)
        windows = [
            np.s_[max(y, 0) : y + span, max(x, 0) : x + span] for y, x in corners[own].tolist()
        ]
        for i, pixels in zip(own, scenes[index].read(windows), strict=True):
            top, left = (-corners[i]).clip(0)
            patches[i, top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return patches


def _learn_encoder(pixels: np.ndarray, side: int) -> CellEncoder:
    """Find the channels' units and the points of tangency, from patches laid one below another."""
    values = pixels[::2, ::2][has_data(pixels[::2, ::2])]
    values = values if len(values) > 1000 else pixels[has_data(pixels)]
    if not len(values):
        raise ValueError(
            "The scene has no data where it is to be learned from: its pixels are NaN, masked or "
            "without power. Radar matrices must be in linear units, not in decibels."
        )
    if values.ndim == 2:
        low, offsets, high = np.quantile(values.astype(float), [0.02, 0.5, 0.98], axis=0)
        widths = np.where(high > low, high - low, np.ptp(values, axis=0))
        encoder = CellEncoder(side, _without_zeros(widths / 4), offsets)
    else:
        powers = positive_median(diagonals(values).astype(float).clip(0))
        # What rounding leaves of an empty channel, such as T44 of symmetrised data, is not signal.
        powers *= powers > 1e-12 * powers.max(axis=-1, keepdims=True) * (values.dtype.kind == "c")
        encoder = CellEncoder(side, np.sqrt(_without_zeros(powers)))
    if side == 1:
        return encoder
    strips = [groups for groups, *_ in encoder.strips(pixels)]
    groups = [np.concatenate(parts) for parts in zip(*strips, strict=True)]
    groups = [group[:: len(group) // 1000 + 1] for group in groups]
    if encoder.offsets is not None:
        encoder = replace(encoder, ridges=image_ridges(groups))
        for group, ridge in zip(groups, encoder.ridges or [], strict=True):
            diagonals(group)[...] += ridge
    return replace(encoder, spaces=[TangentSpace().fit(group) for group in groups])


def _without_zeros(scales: np.ndarray) -> np.ndarray:
    largest = scales.max(axis=-1, keepdims=True)
    return np.where(scales > 0, scales, np.where(largest > 0, largest, 1))


def _learn_projection(cells: Cells, size: int) -> np.ndarray:
    """Return the directions (size, d) in which patches differ most, next to their own variation.

    This is the maximum noise fraction transform of Green and others (1988). It needs no labels,
    so it works with few.
    """
    blocks = cells.vectors.reshape(len(cells.vectors), -1, _PATCH, _PATCH)[..., 1:-1, 1:-1]
    counts = cells.valid.reshape(-1, _PATCH, _PATCH)[:, 1:-1, 1:-1]
    sums = blocks.reshape(len(blocks), -1, 3, 3, 3, 3).sum(axis=(3, 5), dtype=float)
    counts = counts.reshape(-1, 3, 3, 3, 3).sum(axis=(2, 4), dtype=float)

    def scatter(axes: tuple[int, ...]) -> np.ndarray:
        means = sums.sum(axes, keepdims=True) / counts[None].sum(axes, keepdims=True).clip(1)
        deviations = ((sums - counts * means) / np.sqrt(counts.clip(1))).reshape(len(sums), -1)
        return deviations @ deviations.T / counts.sum()

    within, total = scatter((2, 3)), scatter((1, 2, 3))
    # The fewer the blocks, the less their correlations are trusted.
    shrinkage = 0.02 + len(within) / np.count_nonzero(counts)
    within += np.diag(shrinkage * within.diagonal() + 1e-4 * total.diagonal().mean() + 1e-8)
    return linalg.eigh(total, within)[1][:, : -size - 1 : -1].T.copy()


def _measure_noise(cells: Cells) -> float:
    """Return the median squared distance between lightly smoothed cells that lie two apart."""
    smooth = average(cells.vectors, cells.valid, 0).reshape(len(cells.vectors), -1, _PATCH, _PATCH)
    smooth, valid = (
        smooth[..., 2:-2, 2:-2],
        cells.valid.reshape(-1, _PATCH, _PATCH)[:, 2:-2, 2:-2] > 0,
    )
    squares = np.concatenate(
        [
            squared_norms(smooth[..., first, second] - smooth[..., third, fourth])[
                valid[:, first, second] & valid[:, third, fourth]
            ]
            for first, second, third, fourth in (np.s_[2:, :, :-2, :], np.s_[:, 2:, :, :-2])
        ]
    )
    return max(float(np.median(squares)) if len(squares) else 0.0, _LEAST_NOISE)


def class_spreads(guides: np.ndarray, classes: np.ndarray, noise: float) -> np.ndarray:
    """Return each class's median squared distance from its middle, given guides (n, d)."""
    members = [guides[classes == k] for k in np.unique(classes)]
    spreads = [np.median(squared_norms((own - np.median(own, axis=0)).T)) for own in members]
    # A few labels, or one small patch of them, hide how much even the noise varies.
    return np.maximum(spreads, 0.1 * noise).astype(float)
