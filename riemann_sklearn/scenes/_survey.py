"""What a hundred or more small patches of the training scenes tell: units, noise and spread."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

from .._linalg.matrices import diagonals, positive_median
from .._rasters.scene import Scene, has_data
from ..preprocessing import TangentSpace
from ._cells import Cells, image_ridges, strips
from ._points import Points, share_out
from ._windows import GUIDE_REACH, average, local_features, squared_norms

if TYPE_CHECKING:
    from .features import SceneFeatures

#: The side of a patch in cells: its middle cell's guide, and a rim that filters may spoil.
_PATCH = 2 * GUIDE_REACH + 3
#: Where their middle cells are, once they lie one below another.
_MIDDLES = np.s_[_PATCH // 2 :: _PATCH, _PATCH // 2]
#: The least number of patches: in all, which gives a median to a tenth of a deviation; for each
#: class, for its spread; and for each channel of an image, so that their covariance has full rank.
_PATCHES, _PATCHES_A_CLASS, _PATCHES_A_CHANNEL = 100, 16, 2
#: Longer vectors are projected to this length, or to twice the number of classes up to a limit.
#: That gains Indian Pines 10 points; 16 and 48 directions are both worse there.
_DIMENSIONS, _MOST_DIMENSIONS = 24, 64
#: Fewer bands and dates than this stay as they are, since mixing them spreads a bad one's errors.
_MOST_BANDS = 96
#: In a projection, the weight of all variation next to that between the classes' means. Those
#: gain 10 points or more where a faint signature lies under strong variation.
_OTHER_VARIATION = 0.1
#: The least noise, as a squared distance. Drawn scenes have none.
_LEAST_NOISE = 1e-4


def survey_points(points: Points, n_channels: int, rng: np.random.Generator) -> Points:
    """Return the middles of the patches: equally many of each class."""
    n_classes = points.classes.max() + 1
    total = max(_PATCHES, _PATCHES_A_CLASS * n_classes, _PATCHES_A_CHANNEL * n_channels)
    return points.take(share_out(points.classes, total, rng))


def middle_features(cells: Cells, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the local features (n, d + 1) of the patches' middles that have data, and which do."""
    kept = cells.valid[_MIDDLES] > 0
    return local_features(cells, _MIDDLES, noise).T[kept], kept


def read_patches(scenes: list[Scene], points: Points, side: int) -> np.ndarray:
    """Return the patches around the points, one below another, with NaN outside the scene."""
    span, dtype = _PATCH * side, np.result_type(np.float32, *(s.data.dtype for s in scenes))
    patches = np.full((len(points.rows), span, span, *scenes[0].pixel_shape), np.nan, dtype)
    corners = (np.stack([points.rows, points.columns], axis=1) // side - _PATCH // 2) * side
    for index in np.unique(points.scenes):
        own = np.flatnonzero(points.scenes == index)
        windows = [np.s_[max(y, 0) : y + span, max(x, 0) : x + span] for y, x in corners[own]]
        for i, pixels in zip(own, scenes[index].read(windows), strict=True):
            top, left = (-corners[i]).clip(0)
            patches[i, top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return patches.reshape(-1, *patches.shape[2:])


def learn_units(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the channels' typical amplitudes and, for an image, their medians."""
    places = np.flatnonzero(_has_any_data(patches))
    if not len(places):
        raise ValueError(
            "The scene has no data where it is to be learned from: its pixels are NaN, masked or "
            "without power. Radar matrices must be in linear units, not in decibels."
        )
    values = patches.reshape(-1, *patches.shape[2:])[places[:: len(places) // 2000 + 1]]
    if patches.ndim == 3:
        # A channel that is seen too rarely to know its unit gets NaN, and so is always filled in.
        least, offsets, most = _finite_quantiles(values, [0, 0.5, 1])
        # An undeclared fill value is the least or the greatest, however often it occurs.
        inner = np.where((values > least) & (values < most), values, np.nan)
        low, median, high = _finite_quantiles(inner, [0.02, 0.5, 0.98])
        widths = np.nan_to_num(np.where(high > low, high - low, most - least))
        return _without_zeros(widths / 4), np.where(high > low, median, offsets)
    powers = positive_median(diagonals(values).astype(float).clip(0))
    # What rounding leaves of an empty channel, such as T44 of symmetrised data, is not signal.
    powers *= powers > 1e-12 * powers.max(axis=-1, keepdims=True) * (values.dtype.kind == "c")
    return np.sqrt(_without_zeros(powers)), np.zeros(0)


def learn_tangent_spaces(
    model: SceneFeatures, patches: np.ndarray
) -> tuple[list[TangentSpace], list[np.ndarray] | None]:
    """Return a tangent space for each size of the cells' matrices and, for an image, ridges."""
    each = patches.reshape(-1, _PATCH * model.cell_size_, *patches.shape[1:])
    some = each[_has_any_data(patches).reshape(len(each), -1).any(axis=1)][::5]
    found = [strip.groups for strip in strips(model, np.concatenate(some))]
    groups = [np.concatenate(parts) for parts in zip(*found, strict=True)]
    groups = [group[:: len(group) // 1000 + 1] for group in groups]
    ridges = image_ridges(groups) if patches.ndim == 3 else None
    for group, ridge in zip(groups, ridges or [], strict=False):
        diagonals(group)[...] += ridge
    return [TangentSpace().fit(group) for group in groups], ridges


def _has_any_data(pixels: np.ndarray) -> np.ndarray:
    return np.isfinite(pixels).any(axis=2) if pixels.ndim == 3 else has_data(pixels)


def _finite_quantiles(values: np.ndarray, shares: list[float]) -> np.ndarray:
    """Return quantiles of each column's finite values, or NaN if it has far fewer than others."""
    is_finite = np.isfinite(values)
    is_finite &= is_finite.sum(axis=0) >= 0.05 * is_finite.sum(axis=0).max()
    ordered = np.sort(np.where(is_finite, values, np.nan), axis=0)  # np.nanquantile is far slower.
    ranks = np.outer(shares, is_finite.sum(axis=0) - 1).round().astype(int)
    return np.take_along_axis(ordered, ranks, axis=0).astype(float)


def _without_zeros(scales: np.ndarray) -> np.ndarray:
    largest = scales.max(axis=-1, keepdims=True)
    return np.where(scales > 0, scales, np.where(largest > 0, largest, 1))


def learn_projection(cells: Cells, classes: np.ndarray, side: int) -> np.ndarray | None:
    """For long vectors, return directions that tell the patches' classes, then the patches, apart.

    It joins linear discriminants with the minimum noise fraction of Green and others (1988), in
    which the differences of neighbouring cells are the noise. The latter needs no labels, so it
    steadies the former where they are few.
    """
    vectors, valid = cells.vectors, cells.valid > 0
    size = max(_DIMENSIONS, min(2 * (classes.max() + 1), _MOST_DIMENSIONS))
    if len(vectors) <= (_MOST_BANDS if side == 1 else size):
        return None
    some = np.flatnonzero(valid.any(axis=1))[::3]  # The rows between add little but time.
    rows, present = vectors[:, some], valid[some]
    steps = np.diff(rows)[:, present[:, 1:] & present[:, :-1]]
    noise = (steps @ steps.T).astype(float) / max(2 * steps.shape[1], 1)
    total = np.cov(rows[:, present], bias=True)
    floor = 0.01 * noise.diagonal().mean() + 1e-4 * total.diagonal().mean() + 1e-8
    noise += floor * np.eye(len(noise))
    signal, kept = _OTHER_VARIATION * total, valid[_MIDDLES]
    found, codes = np.unique(classes[kept], return_inverse=True)
    if len(found) > 1:
        middles = vectors[:, *_MIDDLES][:, kept]
        means = np.stack([middles[:, codes == k].mean(axis=1) for k in range(len(found))], axis=1)
        signal += np.cov(means, bias=True)
    directions = linalg.eigh(signal, noise)[1][:, : -size - 1 : -1].T
    # A variance of 1 on average, as an image's bands have.
    return directions / np.sqrt(np.sum(directions @ total * directions) / size + 1e-12)


def measure_noise(cells: Cells) -> float:
    """Return the median squared distance between lightly smoothed cells that lie two apart."""
    smooth = average(cells.vectors, cells.valid, 0).reshape(len(cells.vectors), -1, _PATCH, _PATCH)
    smooth = smooth[..., 2:-2, 2:-2]
    valid = cells.valid.reshape(-1, _PATCH, _PATCH)[:, 2:-2, 2:-2] > 0
    down = squared_norms(smooth[:, :, 2:] - smooth[:, :, :-2])[valid[:, 2:] & valid[:, :-2]]
    across = squared_norms(smooth[..., 2:] - smooth[..., :-2])[valid[..., 2:] & valid[..., :-2]]
    squares = np.append(down, across)
    return max(float(np.median(squares)) if len(squares) else 0.0, _LEAST_NOISE)


def class_spreads(guides: np.ndarray, classes: np.ndarray, noise: float) -> np.ndarray:
    """Return each class's median squared distance from its middle, given guides (n, d)."""
    members = [guides[classes == k] for k in np.unique(classes)]
    spreads = [np.median(squared_norms((own - np.median(own, axis=0)).T)) for own in members]
    # A few labels, or one small patch of them, hide how much even the noise varies.
    return np.maximum(spreads, 0.1 * noise).astype(float)
