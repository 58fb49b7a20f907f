"""Illumination and colour."""

from __future__ import annotations

import numpy as np

from .planes import Filter, Signal, modulus, ratio, separable, weighted_sum

#: The weights of red, green and blue in ITU-R BT.601 luma.
LUMA = (0.299, 0.587, 0.114)

#: Gaussian widths in pixels. Finer colour than this says more about the camera's alignment and
#: the file format than about the surface.
_LIGHT_WIDTH, _COLOUR_WIDTH = 16, 8
#: Both are smooth, so they are computed on a grid this much coarser.
_STEP = 8
#: The whole image's share in a local mean, which keeps noise in black regions from blowing up.
_GLOBAL_SHARE = 0.02


def _filters(length: int, width: float) -> tuple[Filter, Filter, Filter]:
    """Return the filters that shrink one axis, blur it and enlarge it again."""
    shrink = Filter.convolution(
        np.full(_STEP, 1 / _STEP), length, np.arange(_STEP - 1, length + _STEP - 1, _STEP)
    )
    cells = np.arange(len(shrink.rows))
    gaussian = np.exp(-0.5 * ((cells - cells[:, None]) * _STEP / width) ** 2)
    weights = gaussian / gaussian.sum(axis=1, keepdims=True) + _GLOBAL_SHARE / len(cells)
    blur = Filter(np.tile(cells, (len(cells), 1)), weights)
    positions = ((np.arange(length) + 0.5) / _STEP - 0.5).clip(0, cells[-1])
    rows = np.minimum(positions.astype(int)[:, None] + [0, 1], cells[-1])
    return shrink, blur, Filter(rows, np.stack([1 - positions % 1, positions % 1], axis=1))


def _local_mean(signal: Signal, width: float) -> Signal:
    for down, across in zip(*(_filters(n, width) for n in signal[0].shape), strict=True):
        signal = separable(signal, down, across)
    return signal


def luminance(channels: list[Signal]) -> Signal:
    """Return the luma of three channels, and the mean of any other number."""
    weights = LUMA if len(channels) == len(LUMA) else [1 / len(channels)] * len(channels)
    return weighted_sum(*zip(weights, channels, strict=True)) if channels[1:] else channels[0]


def smooth_colours(channels: list[Signal]) -> list[Signal]:
    """Return the blurred differences from the second channel, which is green in RGB."""
    others = channels[:1] + channels[2:] if channels[1:] else []
    return [_local_mean(weighted_sum((1, c), (-1, channels[1])), _COLOUR_WIDTH) for c in others]


def evenly_lit(channel: Signal) -> Signal:
    """Divide by the local mean magnitude. Done to each channel, it undoes a colour cast too."""
    return ratio(channel, _local_mean(modulus(channel), _LIGHT_WIDTH))
