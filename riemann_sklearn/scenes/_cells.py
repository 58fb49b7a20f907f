"""From pixels to cells: small squares with covariance matrices, and their tangent vectors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._checks.errors import Place
from .._checks.matrices import check_hermitian
from .._linalg.chunks import chunks
from .._linalg.factors import factors_and_margins
from .._linalg.matrices import diagonals, double_dtype, hermitian_part, raise_spectrum
from .._rasters.scene import has_data
from ..preprocessing import TangentSpace
from ._filtering import texture_matrices

#: The side of a cell in pixels, in a scene of matrices.
MATRIX_CELL = 2
#: How many cells away a pixel can still touch a cell's matrices.
MARGIN = 2

#: The weight of a neighbouring cell's pixels. It gives full rank even to single looks.
_NEIGHBOUR_SHARE = 0.1
#: What is added to each power: a share of itself, and of the channel's typical power.
_OWN_RIDGE, _FLOOR = 1e-4, 1e-6
#: The share of each filter's variance over the training set that is added in every cell.
_IMAGE_RIDGE = 0.02
#: Beyond this many times its usual size, a number is a marker or damage, not a measurement.
_ABSURD = 1e15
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


def scaled_matrices(pixels: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return matrices in units of `scales` (F, m), zero in gaps, and which pixels have data."""
    single = np.complex64 if pixels.dtype.kind == "c" else np.float32
    with np.errstate(over="ignore", invalid="ignore"):
        factors = 1 / (scales[..., :, None] * scales[..., None, :])
        is_single = pixels.dtype == single and 1e-30 < factors.min() <= factors.max() < 1e30
        matrices = np.asarray(pixels * (factors.astype(single) if is_single else factors), single)
        valid = has_data(matrices)
        valid &= np.einsum("yxfii->yx", matrices.real) < _ABSURD
    matrices[~valid] = 0
    return matrices, valid


def mean_matrices(pixels: np.ndarray, scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's arithmetic mean (h, w, F, m, m), and which pixels have data."""
    parts, masks = [], []
    for rows in chunks(len(pixels), pixels[0].size, multiple=MATRIX_CELL):
        matrices, valid = scaled_matrices(pixels[rows], scales)
        parts.append(cell_sums(matrices, MATRIX_CELL))
        masks.append(valid)
    sums, valid = np.concatenate(parts), np.concatenate(masks)
    del parts
    sums = _with_neighbours(sums)
    counts = _with_neighbours(cell_sums(valid.astype(np.float32), MATRIX_CELL))
    sums *= 1 / counts.clip(1e-3)[..., None, None, None]
    diagonals(sums)[...] = diagonals(sums) * (1 + _OWN_RIDGE) + _FLOOR
    return sums, valid


def scaled_channels(
    pixels: np.ndarray, offsets: np.ndarray, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return an image in units of `scales`, zero in gaps, and which pixels have data."""
    with np.errstate(over="ignore", invalid="ignore"):
        channels = ((pixels - offsets) / scales).astype(np.float32)
        valid = np.einsum("yxc->yx", np.abs(channels)) < _ABSURD
    channels[~valid] = 0
    return channels, valid


def _make_definite(matrices: np.ndarray, places: np.ndarray) -> None:
    """Lift those of the cells' means (n, F, m, m) that noise removal left indefinite."""
    doubtful = factors_and_margins(matrices)[1] < _FLOOR
    if doubtful.any():
        rows, picked = np.nonzero(doubtful)[0], matrices[doubtful]

        def name(row: int, band: int) -> Place:
            return Place(0, "A pixel near (row, column) ({}, {})".format(*places[rows[row]]))

        check_hermitian(picked[:, None], name, np.abs(picked).max(axis=(1, 2))[:, None, None, None])
        matrices[doubtful] = raise_spectrum(hermitian_part(picked), 1e-2)


@dataclass(frozen=True)
class Cells:
    """Vectors (d, h, w), which cells have data (h, w), both float32, and which pixels have."""

    vectors: np.ndarray
    valid: np.ndarray
    valid_pixels: np.ndarray


@dataclass(frozen=True)
class CellEncoder:
    """What turns pixels into one vector a cell.

    Only images have `offsets` and `ridges`. There is one tangent space for each size of matrix.
    A cell of one pixel has no matrices, and its vector is the pixel.
    """

    side: int
    scales: np.ndarray
    offsets: np.ndarray | None = None
    ridges: list[np.ndarray] | None = None
    spaces: list[TangentSpace] | None = None
    projection: np.ndarray | None = None

    def strips(
        self, pixels: np.ndarray, corner: tuple[int, int] = (0, 0)
    ) -> Iterator[tuple[list[np.ndarray], np.ndarray, np.ndarray]]:
        """Yield, strip by strip, the matrices (n, F, m, m) of the cells with data, and two masks.

        Those tell which cells and which pixels of the strip have data.
        """
        side, margin = self.side, MARGIN * self.side
        length = max(_STRIP_PIXELS // (pixels.shape[1] * side), 8 * MARGIN) * side
        for top in range(0, len(pixels), length):
            above = min(top, margin)
            strip = pixels[top - above : top + length + margin]
            if self.offsets is None:
                means, valid_pixels = mean_matrices(strip, self.scales)
                groups = [means]
            else:
                channels, valid_pixels = scaled_channels(strip, self.offsets, self.scales)
                groups = texture_matrices(channels, valid_pixels)
            valid_pixels = valid_pixels[above : above + length]
            valid = cell_sums(valid_pixels, side)
            groups = [group[above // side :][: len(valid)] for group in groups]
            groups = [g.reshape(-1, *g.shape[2:]) if valid.all() else g[valid] for g in groups]
            groups = [np.asarray(group, double_dtype(group)) for group in groups]
            if self.offsets is None and valid.any():
                _make_definite(groups[0], np.argwhere(valid) * side + corner + (top, 0))
            for group, ridge in zip(groups, self.ridges or [], strict=False):
                diagonals(group)[...] = diagonals(group) * (1 + 1e-9) + ridge
            yield groups, valid, valid_pixels

    def encode(self, pixels: np.ndarray, corner: tuple[int, int] = (0, 0)) -> Cells:
        """Return the cells of the pixels, which begin at `corner` of their scene."""
        if self.spaces is None:
            assert self.offsets is not None
            channels, valid = scaled_channels(pixels, self.offsets, self.scales)
            return Cells(np.moveaxis(channels, -1, 0).copy(), valid.astype(np.float32), valid)
        size = sum(len(space.get_feature_names_out()) for space in self.spaces)
        size = size if self.projection is None else len(self.projection)
        shape = [-(-length // self.side) for length in pixels.shape[:2]]
        vectors, masks, top = np.zeros((size, *shape), np.float32), [], 0
        for groups, valid, valid_pixels in self.strips(pixels, corner):
            if valid.any():
                pairs = zip(self.spaces, groups, strict=True)
                found = np.hstack([np.asarray(space.transform(group)) for space, group in pairs]).T
                found = found if self.projection is None else self.projection @ found
                target = vectors[:, top : top + len(valid)]
                if valid.all():
                    target[...] = found.reshape(target.shape)
                else:
                    target[:, valid] = found
            masks.append((valid, valid_pixels))
            top += len(valid)
        valid, valid_pixels = map(np.vstack, zip(*masks, strict=True))
        return Cells(vectors, valid.astype(np.float32), valid_pixels)


def image_ridges(groups: list[np.ndarray]) -> list[np.ndarray]:
    """Return what to add to the diagonals of matrices (n, F, m, m): a cell has few pixels."""
    means = [group.mean(axis=0) for group in groups]
    return [_IMAGE_RIDGE * (diagonals(m) - m[:, 0] ** 2).clip(0) + _FLOOR for m in means]
