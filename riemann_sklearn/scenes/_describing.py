"""From a scene to the features of its cells, as a fitted `SceneFeatures` makes them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._parallel import map_in_threads
from .._rasters.grids import Region
from .._rasters.scene import Scene
from .._rasters.tiles import Tile, tile_side
from . import _shapes, _windows
from ._cells import MARGIN, Cells, encode, to_pixels
from ._points import Points

if TYPE_CHECKING:
    from .features import SceneFeatures

#: The descriptions that have the features of `_shapes`.
WITH_SHAPES = ("shapes", "contrasts")


def conform(model: SceneFeatures, scene: Scene, other: str = "the training scene") -> Scene:
    """Return the scene with the model's bands, or refuse what it states otherwise."""
    scene = scene.with_bands(model.bands_, other)
    scene.check_kind(model.pixel_shape_, model.polarization_, other)
    if scene.n_dates != model.n_dates_ and min(scene.n_dates, model.n_dates_) > 1:
        raise ValueError(
            f"The scene has {scene.n_dates} dates, but {other} has {model.n_dates_}. Use scenes "
            "with the same bands and dates."
        )
    is_complex = scene.data.dtype.kind == "c"
    if is_complex != (model.dtype_.kind == "c") and (is_complex or model.pixel_shape_[-1] > 1):
        raise ValueError(
            f"The scene is {'complex' if is_complex else 'real'}, but {other} is not. Pass "
            "each scene with its phases, or make all of them real in the same way."
        )
    return scene


def reach(model: SceneFeatures) -> int:
    """Return how many pixels away a pixel can still touch a cell's features."""
    cells = MARGIN + _windows.reach(_windows.level_of(max(model.windows_), model.cell_size_) + 1)
    return max(cells * model.cell_size_, _shapes.REACH * (model.description_ in WITH_SHAPES))


def describe_cells(
    model: SceneFeatures, cells: Cells, region: Region
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the blocks of features, and the local features, of a region of the cells."""
    levels = _windows.levels_of(model.windows_, model.cell_size_)
    blocks, local = _windows.window_features(cells, region, levels, model.noise_, model.spread_)
    if model.description_ in WITH_SHAPES:
        blocks += [p[None, *region] for p in _shapes.shape_features(cells.vectors, cells.valid)]
    if model.description_ == "contrasts":
        del blocks[: len(levels)]
    return blocks, local


def describe_tile(model: SceneFeatures, tile: Tile, pixels: np.ndarray) -> np.ndarray:
    """Return the features (rows, cols, D) of the tile's core, with NaN where it has no data."""
    cells = encode(model, pixels, tile.corner)
    planes = np.concatenate(describe_cells(model, cells, np.s_[:, :])[0])
    found = to_pixels(np.moveaxis(planes, 0, -1), model.cell_size_)[tile.inner]
    found[~cells.valid_pixels[tile.inner]] = np.nan
    return found


def describe_points(
    model: SceneFeatures, scenes: list[Scene], points: Points
) -> tuple[Points, np.ndarray, np.ndarray]:
    """Return the points that have data, their features (n, D) and local features (n, d + 1)."""
    side, tiles = model.cell_size_, points.squares(tile_side(scenes[0]))

    def describe(number: int) -> tuple[np.ndarray, ...]:
        """Read only as much of a tile and its margin as touches its points."""
        own = np.flatnonzero(tiles == number)
        scene, places = scenes[points.scenes[own[0]]], np.stack(points.take(own)[1:3])
        rows, columns = (slice(p.min() // side * side, p.max() + 1) for p in places)
        tile = Tile.around((rows, columns), reach(model) + side, scene.shape)
        cells = encode(model, scene.read([tile.window])[0], tile.corner)
        places -= np.array(tile.corner)[:, None]
        kept = cells.valid_pixels[*places]
        blocks, local = describe_cells(model, cells, tuple(places[:, kept] // side))
        return own[kept], np.concatenate(blocks).T, local.T

    parts = map_in_threads(describe, range(tiles.max() + 1), model.n_jobs)
    kept, features, local = map(np.concatenate, zip(*parts, strict=True))
    order = kept.argsort()  # So that the classifier does not see how the scene was cut.
    return points.take(kept[order]), features[order], local[order]
