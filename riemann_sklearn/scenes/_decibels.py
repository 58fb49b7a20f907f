"""Radar intensities in decibels, which are the tangent vectors of 1 x 1 matrices."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from .._rasters.scene import Scene, as_pixels
from .._rasters.tiles import squares, tile_side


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
    yield scene.sample(side=6, count=8)
    for window in squares(scene.shape, tile_side(scene)):
        yield from scene.read([window])


def in_decibels(scene: Scene, channels: np.ndarray, decibels: bool | str) -> Scene:
    """Return the image with these channels in decibels, without reading it whole."""
    if not channels.any() or holds_decibels(scene, channels, decibels):
        return scene
    if decibels != "auto" and holds_decibels(scene, channels):
        raise ValueError(
            "The radar bands are declared as powers, but most of their values are negative. If "
            "this scene is in decibels, set decibels=True (--decibels)."
        )
    return scene.converted(functools.partial(_to_decibels, channels))


def _to_decibels(channels: np.ndarray, block: np.ndarray) -> np.ndarray:
    """A value without power becomes a gap."""
    pixels = as_pixels(block).astype(np.float32)
    return np.where(channels, 10 * np.log10(np.where(pixels > 0, pixels, np.nan)), pixels)
