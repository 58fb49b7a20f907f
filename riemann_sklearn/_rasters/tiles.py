"""Computing a result for a whole scene from overlapping tiles, in threads or on Dask."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from .._linalg.streams import frozen, is_dask
from .._parallel import map_in_threads
from .grids import Region
from .scene import Scene, WindowReader, as_pixels

#: The side of a tile. It depends on neither threads nor chunks, so no result does.
SIDE = 1024


@dataclass(frozen=True)
class Tile:
    """A `core` of the scene, and the larger `window` that its result depends on."""

    core: Region
    window: Region

    @classmethod
    def around(cls, core: Region, halo: int, shape: tuple[int, ...]) -> Tile:
        """Add a margin, as far as the scene reaches."""
        rows, columns = (
            slice(max(part.start - halo, 0), min(part.stop + halo, length))
            for part, length in zip(core, shape, strict=False)
        )
        return cls(core, (rows, columns))

    @property
    def corner(self) -> tuple[int, int]:
        """Return where the window begins in the scene."""
        return self.window[0].start, self.window[1].start

    @property
    def inner(self) -> Region:
        """Return where the core lies in the window."""
        rows, columns = (
            slice(part.start - start, part.stop - start)
            for part, start in zip(self.core, self.corner, strict=True)
        )
        return rows, columns


def tile_side(*scenes: Scene) -> int:
    """Return `SIDE`, or less if the pixels are so large that a tile would not fit in memory."""
    size = sum(int(np.prod(scene.pixel_shape)) for scene in scenes)
    # Matrices are averaged over cells at once. Those of 1 x 1 are an image's bands.
    medium = 128 if np.prod(scenes[0].pixel_shape[1:]) > 1 else 48
    return SIDE // (1 if size <= 16 else 2 if size <= medium else 4)


def _cut(length: int, side: int) -> list[slice]:
    """Cut an axis into the cores of tiles."""
    return [slice(start, min(start + side, length)) for start in range(0, length, side)]


def squares(shape: tuple[int, ...], side: int) -> list[Region]:
    """Return the cores of all tiles, row by row."""
    return list(itertools.product(_cut(shape[0], side), _cut(shape[1], side)))


def map_tiles(
    compute: Callable[..., np.ndarray],
    scenes: Sequence[Scene],
    example: np.ndarray,
    *,
    halo: int = 0,
    step: tuple[int, int] = (1, 1),
    side: int | None = None,
    n_jobs: int | None = None,
    verbose: bool | None = False,
) -> Any:
    """Join ``compute(tile, *pixels)`` over all tiles; lazily, if a scene is a Dask array.

    `compute` gets each scene's pixels in the tile's window, and returns one value like `example`
    for every `step` pixels of its core.
    """
    shape, side = scenes[0].shape, side or tile_side(*scenes)
    # Both the tiles and the part of the scene that they cover are whole steps.
    rows, columns = (_cut(n - n % s, side // s * s or s) for n, s in zip(shape, step, strict=True))
    grid = [[Tile.around((r, c), halo, shape) for c in columns] for r in rows]
    task = functools.partial(_compute_tile, compute)

    def place(tile: Tile) -> tuple[slice, ...]:
        return tuple(slice(p.start // s, p.stop // s) for p, s in zip(tile.core, step, strict=True))

    if any(is_dask(scene.data) for scene in scenes):
        import dask
        import dask.array as da

        shared, sources = dask.delayed(frozen(task), pure=False), [scene.source for scene in scenes]

        def lazy(tile: Tile) -> Any:
            extent = [part.stop - part.start for part in place(tile)]
            blocks = [
                dask.delayed(s, traverse=False) if isinstance(s, WindowReader) else s[tile.window]
                for s in sources
            ]
            result = shared(dask.delayed(tile, traverse=False), *blocks)
            return da.from_delayed(result, (*extent, *example.shape), example.dtype)

        return da.concatenate([da.concatenate(list(map(lazy, row)), axis=1) for row in grid])

    out = np.empty((shape[0] // step[0], shape[1] // step[1], *example.shape), example.dtype)
    n_pixels = out.shape[0] * out.shape[1]
    with tqdm(total=n_pixels, unit="pixel", unit_scale=True, disable=not verbose) as bar:

        def fill(tile: Tile) -> None:
            out[place(tile)] = values = task(tile, *(scene.data[tile.window] for scene in scenes))
            bar.update(values.shape[0] * values.shape[1])

        map_in_threads(fill, [tile for row in grid for tile in row], n_jobs)
    return out


def _compute_tile(compute: Callable[..., np.ndarray], tile: Tile, *blocks: Any) -> np.ndarray:
    windows = [b[tile.window] if isinstance(b, WindowReader) else b for b in blocks]
    return compute(tile, *map(as_pixels, windows))
