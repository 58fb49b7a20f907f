"""Radar intensities in decibels, which are the tangent vectors of 1 x 1 matrices."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._linalg.streams import is_dask
from .._rasters.grids import Region
from .._rasters.scene import Scene, WindowReader, as_pixels
from .._rasters.tiles import tile_side


def holds_decibels(scene: Scene, channels: np.ndarray, decibels: bool | str = "auto") -> bool:
    """Tell whether these channels of an image are in decibels: "auto" if most are negative.

    A few negative values prove nothing, since removing noise leaves some among powers.
    """
    if decibels != "auto":
        return bool(decibels)
    for pixels in _sample_then_tiles(scene):
        values = pixels[..., channels]
        if (signs := np.sign(values[np.isfinite(values)].astype(np.float32))).any():
            return bool(signs.sum(dtype=float) < 0)
    return False


def _sample_then_tiles(scene: Scene) -> Iterator[np.ndarray]:
    """At the edge of a swath, the little data that a scene has can slip between the patches."""
    yield scene.sample(count=8)
    side = tile_side(scene)
    for y, x in itertools.product(*(range(0, length, side) for length in scene.shape)):
        yield from scene.read([np.s_[y : y + side, x : x + side]])


def in_decibels(scene: Scene, channels: np.ndarray, decibels: bool | str) -> Scene:
    """Return the image with these channels in decibels, without reading it whole."""
    if not channels.any() or holds_decibels(scene, channels, decibels):
        return scene
    if decibels != "auto" and holds_decibels(scene, channels):
        raise ValueError(
            "The radar bands are declared as powers, but most of their values are negative. If "
            "this scene is in decibels, set decibels=True (--decibels)."
        )
    convert, source = functools.partial(_convert, channels, scene.no_data), scene.source
    if is_dask(source):
        whole_pixels = source.reshape(*scene.shape, -1).rechunk({2: -1})
        data = whole_pixels.map_blocks(convert, meta=np.empty((0, 0, 0), np.float32))
    else:
        read, shape = functools.partial(_read, convert, source), (*scene.shape, len(channels))
        data = WindowReader(read, shape, np.dtype(np.float32))
        data = data.lazy() if is_dask(scene.data) else data
    return replace(scene, data=data, no_data=None)


def _read(convert: Any, source: Any, window: Region) -> np.ndarray:
    return convert(source[window])


def _convert(channels: np.ndarray, no_data: float | None, block: np.ndarray) -> np.ndarray:
    """A value without power becomes a gap."""
    pixels = as_pixels(block, no_data).astype(np.float32)
    return np.where(channels, 10 * np.log10(np.where(pixels > 0, pixels, np.nan)), pixels)
