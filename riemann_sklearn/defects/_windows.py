"""Describing an image window by window: by covariance matrices, or by a network's features.

Windows are centred on the cells of a grid. A mask (rows, cols) tells which pixels are judged, and
the others have no effect on any window.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage
from scipy.special import softmax
from skimage.transform import resize

from .._kernels.windows import CELL, N_GREY_FILTERS, REACH, filter_cells
from .._linalg.matrices import diagonals
from .._rasters.scene import Scene
from .._rasters.tiles import Tile, map_tiles
from ..scenes._cells import cell_sums
from ..textures._network import Network

#: The weights of a Gaussian whose standard deviation is one step. Over cells, they make a window.
_GAUSSIAN = softmax(-(np.arange(-2, 3, dtype=np.float32) ** 2) / 2)
#: The standard deviation of the wider window that shows the lighting, in cells. Against one level
#: for the whole image, it gains 3 points of AUC on the solar cells.
_LIGHTING = 3
#: The share of the image's brightness that is added to the lighting, lest black be all noise.
_DARK = 0.1
#: The share of each filter's median variance that is added in every window. Without it, a filter
#: that is faint in a window would weigh as much as one that is strong. It gains up to 8 points.
_RIDGE = 0.3
#: The least variance of a filter: about that of rounding to 8 bits.
_LEAST_VARIANCE = 1e-5
#: The side of a network's tiles, in cells. It bounds a transformer's quadratic time.
_TILE = 48
#: An image is also judged at half its size, as long as that leaves so many pixels on each side.
_LEAST_HALF = 256


class Windows(NamedTuple):
    """An image's windows, each centred on a cell with pixels to judge."""

    #: Their matrices (n, m, m) or vectors (n, p), row by row.
    values: np.ndarray
    #: For every cell (h, w), the share of its window that is judged, or 0 if it has no window.
    weights: np.ndarray
    #: The side of a cell in pixels.
    cell: int

    def take(self, rows: slice) -> Windows:
        """Return some of the windows, on the same grid."""
        cells, weights = np.flatnonzero(self.weights)[rows], np.zeros_like(self.weights)
        weights.flat[cells] = self.weights.flat[cells]
        return Windows(self.values[rows], weights, self.cell)


def count_scales(mask: np.ndarray) -> int:
    """Return at how many sizes, each half the last, to judge these pixels."""
    side = min(*mask.shape, math.isqrt(np.count_nonzero(mask)))
    return max(side // _LEAST_HALF, 1).bit_length()


def pyramid(image: np.ndarray, mask: np.ndarray, n_scales: int) -> Iterator[Windows]:
    """Yield the matrices of an image (rows, cols, channels), then of its half size, and so on."""
    yield window_matrices(image, mask)
    for _ in range(n_scales - 1):
        smooth = ndimage.gaussian_filter(_in_whole_cells(image, 2), 0.7, truncate=2, axes=(0, 1))
        image, mask = cell_sums(smooth, 2) / 4, cell_sums(mask, 2)
        yield window_matrices(image, mask)


def enlarge(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate between the centres of a grid's cells, which span an image of this shape."""
    picture = Image.fromarray(grid.astype(np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def _in_whole_cells(image: np.ndarray, cell: int) -> np.ndarray:
    """Mirror an image or a mask at its far borders, as far as fills the last cells."""
    margins = [(0, -n % cell) for n in image.shape[:2]] + [(0, 0)]
    return np.pad(image, margins[: image.ndim], "symmetric")


def _smooth(values: np.ndarray) -> np.ndarray:
    """Filter the first two axes with `_GAUSSIAN`, in a third of ``ndimage``'s time."""
    values = np.pad(values, [(2, 2), (2, 2)] + [(0, 0)] * (values.ndim - 2), "symmetric")
    for axis in 0, 1:
        values = np.einsum("...k,k", sliding_window_view(values, 5, axis), _GAUSSIAN)
    return values


def _over_lighting(image: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
    """Return the contrast and any colours, in which neither a gain nor soft shading counts."""
    grey = np.einsum("yxc->yx", image) / np.float32(image.shape[2])
    sums, counts = (
        ndimage.gaussian_filter(cell_sums(plane, CELL), _LIGHTING)
        for plane in (grey * mask, mask.astype(np.float32))
    )
    lighting = enlarge(sums / counts.clip(1e-6), grey.shape)
    divisor = abs(lighting) + np.float32(_DARK * abs(grey).mean() or 1)
    colours = (image[..., k] - grey for k in range(image.shape[2] - 1))
    return [plane * mask / divisor for plane in (grey - lighting, *colours)]


def window_matrices(image: np.ndarray, mask: np.ndarray) -> Windows:
    """Return each window's second moments (m, m) of a constant, the filters and any colours."""
    image, mask = _in_whole_cells(image, CELL), _in_whole_cells(mask, CELL)
    # The fine filters reach one pixel, and would see the edge of the mask.
    inner = mask if mask.all() else ndimage.minimum_filter(mask, 3)
    inner = inner if inner.any() else mask
    contrast, *colours = _over_lighting(image, mask)
    # Differences of the smoothed contrast show a crack in coarse grain, and gain up to 5 points.
    planes = np.array([inner, contrast, _smooth(contrast), *colours], np.float32)
    planes = np.pad(planes, [(0, 0), (REACH, REACH), (REACH, REACH)], "symmetric")
    shares = cell_sums(inner.astype(np.float32), CELL) / CELL**2
    sums = _smooth(_cell_products(planes, shares.shape))[shares > 0]
    weights = ndimage.gaussian_filter(shares, 1, mode="constant") * (shares > 0)
    sums /= sums[:, :1, :1].copy()
    return Windows(sums, weights, CELL)


def _cell_products(planes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the sums of the filters' products (h, w, m, m) over each cell."""
    size = N_GREY_FILTERS + len(planes) - 3
    products = np.empty((*shape, size, size), np.float32)
    cells = np.empty((shape[1], size, CELL**2), np.float32)
    for row in range(shape[0]):
        filter_cells(planes, row, cells)
        np.matmul(cells, cells.swapaxes(1, 2), out=products[row])
    return products


def fit_ridge(matrices: np.ndarray) -> np.ndarray:
    """Return what to add (m, m) to window matrices like these (n, m, m)."""
    variances = np.median(diagonals(matrices) - matrices[:, 0] ** 2, axis=0).astype(float)
    return np.diag(_RIDGE * variances.clip(0) + _LEAST_VARIANCE)


def probe(network: Network) -> tuple[int, int]:
    """Return the side of the cells of a network's coarsest map, and its number of features."""
    maps = network.feature_maps(np.zeros((1, 224, 224, 1)))
    return round(224 / maps[-1].shape[1]), sum(each.shape[-1] for each in maps)


def network_features(
    network: Network, cell: int, size: int, image: np.ndarray, mask: np.ndarray
) -> Windows:
    """Return each cell's features (size,). Those of each block have unit length."""
    shape = [cell * round(side / cell) for side in image.shape[:2]]
    features = map_tiles(
        functools.partial(_tile_features, network, cell),
        [Scene(resize(image, shape, order=3, mode="symmetric", anti_aliasing=False))],
        np.empty(size, np.float32),
        halo=4 * cell,
        step=(cell, cell),
        side=_TILE * cell,
        verbose=False,
    )
    picture = Image.fromarray(mask.astype(np.float32))
    shares = np.asarray(picture.resize(features.shape[1::-1], Image.Resampling.BOX))
    return Windows(features[shares > 0], shares, cell)


def _tile_features(network: Network, cell: int, tile: Tile, pixels: np.ndarray) -> np.ndarray:
    blocks = []
    for (features,) in network.feature_maps(pixels[None]):
        pooled = cell_sums(features, len(features) * cell // len(pixels))
        blocks.append(pooled / np.linalg.norm(pooled, axis=2, keepdims=True).clip(1e-12))
    rows, columns = (slice(part.start // cell, part.stop // cell) for part in tile.inner)
    return np.dstack(blocks)[rows, columns]
