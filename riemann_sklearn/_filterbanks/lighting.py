"""Dividing out the illumination."""

from __future__ import annotations

import numpy as np

from .planes import Filter, Signal, modulus, ratio, separable, weighted_sum

#: Illumination is the mean brightness under a Gaussian of this width, in pixels.
_WIDTH = 16
#: It is smooth, so it is computed on a grid this much coarser.
_STEP = 8
#: The share of the whole image in it, which keeps noise in black regions from blowing up.
_GLOBAL_SHARE = 0.02


def _filters(length: int) -> tuple[Filter, Filter, Filter]:
    """Return the filters that shrink one axis, blur it and enlarge it again."""
    shrink = Filter.convolution(
        np.full(_STEP, 1 / _STEP), length, np.arange(_STEP - 1, length + _STEP - 1, _STEP)
    )
    cells = np.arange(len(shrink.rows))
    gaussian = np.exp(-0.5 * ((cells - cells[:, None]) * _STEP / _WIDTH) ** 2)
    weights = gaussian / gaussian.sum(axis=1, keepdims=True) + _GLOBAL_SHARE / len(cells)
    blur = Filter(np.tile(cells, (len(cells), 1)), weights)
    positions = ((np.arange(length) + 0.5) / _STEP - 0.5).clip(0, cells[-1])
    rows = np.minimum(positions.astype(int)[:, None] + [0, 1], cells[-1])
    return shrink, blur, Filter(rows, np.stack([1 - positions % 1, positions % 1], axis=1))


def luminance(channels: list[Signal]) -> Signal:
    """Return the mean of the channels."""
    if len(channels) == 1:
        return channels[0]
    return weighted_sum(*((1 / len(channels), channel) for channel in channels))


def evenly_lit(channels: list[Signal]) -> list[Signal]:
    """Divide all channels by the local mean of their magnitudes."""
    light = luminance([modulus(channel) for channel in channels])
    for down, across in zip(*map(_filters, light[0].shape), strict=True):
        light = separable(light, down, across)
    return [ratio(channel, light) for channel in channels]
