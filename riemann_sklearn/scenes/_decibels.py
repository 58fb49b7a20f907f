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


def learn_decibels(scenes: list[Scene], channels: np.ndarray, decibels: bool | str) -> bool:
    """Tell whether these channels of the training scenes, which share a unit, are in decibels."""
    found = [channels.any() and holds_decibels(scene, channels, decibels) for scene in scenes]
    if len(set(found)) > 1:
        raise ValueError(
            f"Most radar values are negative in scene {found.index(True)}, but not in scene "
            f"{found.index(False)}. If all scenes are in decibels, set decibels=True (--decibels). "
            "Otherwise give them one unit."
        )
    return bool(found[0])


def in_decibels(scene: Scene, channels: np.ndarray, decibels: bool | str, learnt: bool) -> Scene:
    """Return the image with these channels in decibels, without reading it whole.

    "auto" takes the unit that was `learnt`, except that powers cannot be mostly negative.
    """
    if not channels.any() or (learnt if decibels == "auto" else decibels):
        return scene
    if not holds_decibels(scene, channels):
        return scene.converted(functools.partial(_to_decibels, channels))
    if decibels != "auto":
        raise ValueError(
            "The radar bands are declared as powers, but most of their values are negative. If "
            "this scene is in decibels, set decibels=True (--decibels)."
        )
    return scene


def _to_decibels(channels: np.ndarray, block: np.ndarray) -> np.ndarray:
    """A value without power becomes a gap."""
    pixels = as_pixels(block).astype(np.float32)
    return np.where(channels, 10 * np.log10(np.where(pixels > 0, pixels, np.nan)), pixels)
