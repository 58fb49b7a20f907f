"""Describing an image window by window: by covariance matrices, or by a network's features.

Windows are centred on the cells of a grid. Large images are done in tiles.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.transform import resize

from .._linalg.matrices import diagonals
from .._rasters.scene import Scene
from .._rasters.tiles import Tile, map_tiles
from ..scenes._cells import cell_sums
from ..scenes._filtering import cell_products, structure
from ..textures._network import Network

#: The side of a cell, and so the step from one window to the next, in pixels.
CELL = 8
#: The standard deviations of a window, and of the wider one that shows the lighting, in cells.
WINDOW, _LIGHTING = 1, 3
#: The share of the image's brightness that is added to the lighting, lest black be all noise.
_DARK = 0.1
#: The share of each filter's variance that is added in every window. Without it, a filter that is
#: faint in a window would weigh as much as one that is strong.
_RIDGE = 0.3
#: The least variance of a filter: about that of rounding to 8 bits.
_LEAST_VARIANCE = 1e-5
#: A tile's side in cells. It bounds the memory, and a transformer's quadratic time.
_TILE = 48
#: An image is also judged at half its size, as long as that leaves so many pixels on each side.
_LEAST_HALF = 256


def count_scales(side: int) -> int:
    """Return at how many sizes, each half the last, to judge images with this shorter side."""
    return max(side // _LEAST_HALF, 1).bit_length()


def pyramid(image: np.ndarray, n_scales: int) -> Iterator[np.ndarray]:
    """Yield an image (rows, cols, channels), and then ever again at half the size."""
    yield image
    for _ in range(n_scales - 1):
        smooth = ndimage.gaussian_filter(_in_whole_cells(image, 2), 0.7, truncate=2, axes=(0, 1))
        yield (image := cell_sums(smooth, 2) / 4)


def enlarge(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Interpolate between the centres of a grid's cells, which span an image of this shape."""
    picture = Image.fromarray(grid.astype(np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def _in_whole_cells(image: np.ndarray, cell: int) -> np.ndarray:
    """Mirror an image at its far borders, as far as fills the last cells."""
    return np.pad(image, [(0, -n % cell) for n in image.shape[:2]] + [(0, 0)], "symmetric")


def window_matrices(image: np.ndarray) -> np.ndarray:
    """Return each window's second moments (h, w, m, m) of a constant, the filters and any colours.

    They are those of the image over its lighting, so neither a gain nor soft shading counts.
    """
    image = _in_whole_cells(image, CELL)
    grey = np.einsum("yxc->yx", image) / np.float32(image.shape[2])
    coarse = ndimage.gaussian_filter(cell_sums(grey, CELL) / CELL**2, _LIGHTING)
    lighting = enlarge(coarse, grey.shape)
    divisor = abs(lighting) + np.float32(_DARK * abs(grey).mean() or 1)
    colours = (image[..., k] - grey for k in range(image.shape[2] - 1))
    planes = np.dstack([plane / divisor for plane in (grey - lighting, *colours)])
    example = _tile_moments(Tile.around(np.s_[0:CELL, 0:CELL], 0, grey.shape), planes[:CELL, :CELL])
    moments = map_tiles(
        _tile_moments,
        [Scene(planes)],
        example[0, 0],
        halo=CELL,
        step=(CELL, CELL),
        side=_TILE * CELL,
        verbose=False,
    )
    return ndimage.gaussian_filter(moments, WINDOW, truncate=2, axes=(0, 1))


def _tile_moments(tile: Tile, planes: np.ndarray) -> np.ndarray:
    grey, *colours = np.moveaxis(planes, -1, 0)
    filtered = [plane[tile.inner] for plane in (*structure(grey, 1), *colours)]
    return cell_products(filtered, np.ones(filtered[0].shape, np.float32), CELL, np.float32)


def fit_ridge(matrices: np.ndarray) -> np.ndarray:
    """Return what to add (m, m) to window matrices like these (n, m, m)."""
    mean = matrices.mean(axis=0, dtype=float)
    return np.diag(_RIDGE * (diagonals(mean) - mean[0] ** 2).clip(0) + _LEAST_VARIANCE)


def probe(network: Network) -> tuple[int, int]:
    """Return the side of the cells of a network's coarsest map, and its number of features."""
    maps = network.feature_maps(np.zeros((1, 224, 224, 1)))
    return round(224 / maps[-1].shape[1]), sum(each.shape[-1] for each in maps)


def network_features(network: Network, cell: int, size: int, image: np.ndarray) -> np.ndarray:
    """Return each cell's features (h, w, size). Those of each block have unit length."""
    shape = [cell * round(side / cell) for side in image.shape[:2]]
    return map_tiles(
        functools.partial(_tile_features, network, cell),
        [Scene(resize(image, shape, order=3, mode="symmetric", anti_aliasing=False))],
        np.empty(size, np.float32),
        halo=4 * cell,
        step=(cell, cell),
        side=_TILE * cell,
        verbose=False,
    )


def _tile_features(network: Network, cell: int, tile: Tile, pixels: np.ndarray) -> np.ndarray:
    blocks = []
    for (features,) in network.feature_maps(pixels[None]):
        pooled = cell_sums(features, len(features) * cell // len(pixels))
        blocks.append(pooled / np.linalg.norm(pooled, axis=2, keepdims=True).clip(1e-12))
    rows, columns = (slice(part.start // cell, part.stop // cell) for part in tile.inner)
    return np.dstack(blocks)[rows, columns]
