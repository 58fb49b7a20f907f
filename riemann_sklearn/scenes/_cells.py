"""From pixels to cells: small squares with covariance matrices, and their tangent vectors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._checks.errors import Place
from .._checks.matrices import check_hermitian
from .._kernels.pixels import add_to_cells, fill_gaps
from .._linalg.factors import factors_and_margins
from .._linalg.matrices import diagonals, double_dtype, hermitian_part, raise_spectrum
from ._filtering import texture_matrices

if TYPE_CHECKING:
    from .features import SceneFeatures

#: The side of a cell in pixels, in a scene of matrices.
MATRIX_CELL = 2
#: How many cells away a pixel can still touch a cell's matrices.
MARGIN = 2

#: The weight of a neighbouring cell's pixels. It gives full rank even to single looks, and gains
#: 5 points on simulated ones.
_NEIGHBOUR_SHARE = 0.1
#: Added to each power against rounding: a share of itself, and of the channel's typical power.
_OWN_RIDGE, _FLOOR = 1e-4, 1e-6
#: The share of each filter's variance over the training set that is added in every cell.
_IMAGE_RIDGE = 0.02
#: The pixels in one strip, so that the work stays in cache.
_STRIP_PIXELS = 2**16


def cell_sums(values: np.ndarray, side: int) -> np.ndarray:
    """Add up an array (rows, cols, ...) over squares. Those at the far borders may be cut."""
    for axis in (0, 1):
        parts = [values[(slice(None),) * axis + (slice(k, None, side),)] for k in range(side)]
        values = parts[0].copy()
        for part in parts[1:]:
            values[: len(part), : part.shape[1]] += part
    return values


def _with_neighbours(sums: np.ndarray) -> np.ndarray:
    for view in (sums, sums.swapaxes(0, 1)):
        shares = _NEIGHBOUR_SHARE * view
        view[1:] += shares[:-1]
        view[:-1] += shares[1:]
    return sums


def scaled_sums(pixels: np.ndarray, scales: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return matrices' sums over squares in units of `scales` (F, m), and the valid pixels."""
    (height, width), (n_matrices, m) = pixels.shape[:2], scales.shape
    parts, single = (2, np.complex64) if pixels.dtype.kind == "c" else (1, np.float32)
    numbers = np.ascontiguousarray(pixels, np.result_type(pixels, single))
    numbers = numbers.reshape(height, width, -1).view(numbers.real.dtype)
    factors = 1 / (scales[:, :, None] * scales[:, None, :]).repeat(parts)
    powers = parts * np.add.outer(m * m * np.arange(n_matrices), (m + 1) * np.arange(m))
    sums = np.zeros((-(-height // side), -(-width // side), len(factors)), np.float32)
    valid = np.empty((height, width), bool)
    add_to_cells(numbers, factors, powers, side, sums, valid)
    return sums.view(single).reshape(*sums.shape[:2], n_matrices, m, m), valid


def _mean_matrices(pixels: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's arithmetic mean (h, w, F, m, m), and which pixels have data."""
    means, valid = scaled_sums(pixels, scales, MATRIX_CELL)
    counts = _with_neighbours(cell_sums(valid.astype(np.float32), MATRIX_CELL))
    numbers = _with_neighbours(means.view(np.float32))
    numbers *= 1 / counts.clip(1e-3)[..., None, None, None]
    diagonals(means)[...] = diagonals(means) * (1 + _OWN_RIDGE) + _FLOOR
    return means, valid


def pixel_namer(places: np.ndarray | None) -> Callable[[int, int], Place]:
    """Return what names pixels in errors, given their rows and columns (n, 2) if they are known."""
    if places is None:
        return lambda row, band: Place(row, "A pixel")
    return lambda row, band: Place(row, "A pixel near (row, column) ({}, {})".format(*places[row]))


def _make_definite(matrices: np.ndarray, places: np.ndarray | None) -> None:
    """Lift those of the cells' means (n, F, m, m) that noise removal left indefinite."""
    doubtful = factors_and_margins(matrices)[1] < _FLOOR
    if doubtful.any():
        picked = matrices[doubtful]
        name = pixel_namer(None if places is None else places[np.nonzero(doubtful)[0]])
        check_hermitian(picked[:, None], name, np.abs(picked).max(axis=(1, 2))[:, None, None, None])
        matrices[doubtful] = raise_spectrum(hermitian_part(picked), 1e-2)


class Strip(NamedTuple):
    """Some rows of cells: which cells and which pixels have data, and what those cells hold."""

    #: The matrices (n, F, m, m) of each size or, for cells of one pixel, the channels (n, c).
    groups: list[np.ndarray]
    valid: np.ndarray
    valid_pixels: np.ndarray
    #: The first group in single precision, before any repair.
    means: np.ndarray


class Cells(NamedTuple):
    """Vectors (d, h, w), which cells have data (h, w), both float32, and which pixels have.

    A scene of matrices also has the real numbers (n, h, w) of each cell's mean.
    """

    vectors: np.ndarray
    valid: np.ndarray
    valid_pixels: np.ndarray
    means: np.ndarray | None = None


def _standardize(model: SceneFeatures, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an image in the model's units, and which pixels have data.

    A gap is filled from the dates before and after it or, if there is only one date, from the
    bands beside it. That is done in these units, so what is filled in is how unusual it is.
    """
    channels, valid = np.empty(pixels.shape, np.float32), np.empty(pixels.shape[:2], bool)
    # Whole rows are far quicker than a short last axis.
    rows, width = pixels.reshape(len(pixels), -1), pixels.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):
        centred = rows - np.tile(model.offsets_, width)
        np.multiply(centred, np.tile(1 / model.scales_, width), out=channels.reshape(rows.shape))
    length = model.n_dates_ if model.n_dates_ > 1 else pixels.shape[2]
    fill_gaps(channels.reshape(valid.size, length, -1), valid.reshape(-1))
    return channels.clip(-model.bound_, model.bound_, out=channels), valid


def strips(
    model: SceneFeatures, pixels: np.ndarray, corner: tuple[int, int] | None = None
) -> Iterator[Strip]:
    """Yield the cells of the pixels, a few rows at a time."""
    side, is_image = model.cell_size_, pixels.ndim == 3
    margin = MARGIN * side * (side > 1)
    length = max(_STRIP_PIXELS // (pixels.shape[1] * side), 8 * MARGIN) * side
    for top in range(0, len(pixels), length):
        above = min(top, margin)
        strip = pixels[top - above : top + length + margin]
        if is_image:
            channels, valid_pixels = _standardize(model, strip)
            groups = [channels] if side == 1 else texture_matrices(channels, valid_pixels)
        else:
            means, valid_pixels = _mean_matrices(strip, model.scales_)
            groups = [means]
        valid_pixels = valid_pixels[above : above + length]
        valid = cell_sums(valid_pixels, side)
        groups = [group[above // side :][: len(valid)] for group in groups]
        groups = [g.reshape(-1, *g.shape[2:]) if valid.all() else g[valid] for g in groups]
        means = groups[0]
        if side > 1:
            groups = [np.array(group, double_dtype(group)) for group in groups]
        if not is_image and valid.any():
            places = corner and np.argwhere(valid) * side + corner + (top, 0)
            _make_definite(groups[0], places)
        for group, ridge in zip(groups, model.ridges_ or [], strict=False):
            diagonals(group)[...] = diagonals(group) * (1 + 1e-9) + ridge
        yield Strip(groups, valid, valid_pixels, means)


def _vectors(model: SceneFeatures, groups: list[np.ndarray]) -> np.ndarray:
    """Return the vectors (d, n) of a strip's cells. That of a single pixel is its channels."""
    if model.tangent_spaces_ is not None:
        pairs = zip(model.tangent_spaces_, groups, strict=True)
        groups = [np.asarray(space.transform(group)) for space, group in pairs]
    vectors = (groups[0] if len(groups) == 1 else np.hstack(groups)).T
    if model.projection_ is None:
        return vectors
    return model.projection_.astype(vectors.dtype) @ vectors


def encode(
    model: SceneFeatures, pixels: np.ndarray, corner: tuple[int, int] | None = None
) -> Cells:
    """Return the cells of the pixels, which begin at `corner` if they are a tile."""
    size = len(model.scales_)
    if model.projection_ is not None:
        size = len(model.projection_)
    elif model.tangent_spaces_ is not None:
        size = sum(len(space.get_feature_names_out()) for space in model.tangent_spaces_)
    shape = [-(-length // model.cell_size_) for length in pixels.shape[:2]]
    vectors, means, masks, rows = np.zeros((size, *shape), np.float32), None, [], slice(0)
    if pixels.ndim > 3:
        n_numbers = pixels[0, 0].size * (2 if pixels.dtype.kind == "c" else 1)
        means = np.zeros((n_numbers, *shape), np.float32)
    for strip in strips(model, pixels, corner):
        rows = slice(rows.stop, rows.stop + len(strip.valid))
        masks.append((strip.valid, strip.valid_pixels))
        if strip.valid.any():
            scatter(_vectors(model, strip.groups), strip.valid, vectors[:, rows])
            if means is not None:
                numbers = strip.means.view(np.float32).reshape(-1, len(means))
                scatter(numbers.T, strip.valid, means[:, rows])
    valid, valid_pixels = map(np.vstack, zip(*masks, strict=True))
    return Cells(vectors, valid.astype(np.float32), valid_pixels, means)


def to_pixels(values: np.ndarray, side: int) -> np.ndarray:
    """Give each pixel the value of its cell, from an array (h, w, ...)."""
    return values.repeat(side, axis=1).repeat(side, axis=0)


def scatter(values: np.ndarray, valid: np.ndarray, out: np.ndarray) -> None:
    """Put values (d, n) at the valid places of planes (d, h, w)."""
    if valid.all():
        out[...] = values.reshape(out.shape)
    else:
        out[:, valid] = values


def image_ridges(groups: list[np.ndarray]) -> list[np.ndarray]:
    """Return what to add to the diagonals of matrices (n, F, m, m): a cell has few pixels."""
    means = [group.mean(axis=0) for group in groups]
    return [_IMAGE_RIDGE * (diagonals(m) - m[:, 0] ** 2).clip(0) + _FLOOR for m in means]
