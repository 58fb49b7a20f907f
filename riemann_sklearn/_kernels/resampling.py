"""Warping and blurring images, several times faster than SciPy, which would dominate a fit."""

from __future__ import annotations

import numpy as np

from .compiler.jit import Dense, DenseOut, helper, kernel

_ONE, _HALF = np.float32(1), np.float32(0.5)


@helper
def _cubic_weights(t: np.float32) -> tuple[np.float32, ...]:
    """Return Keys' weights (a = -1/2) of the pixels at -1, 0, 1 and 2 for the position t."""
    s = _ONE - t
    before, after = -_HALF * t * s * s, -_HALF * s * t * t
    return before, s - (before + before - after), t - (after + after - before), after


@kernel
def warp(image: Dense, affine: Dense, out: DenseOut) -> None:
    """Set ``out[y, x]`` to the image at ``affine @ (y, x, 1)``, by cubic interpolation.

    Both are (height, width, channels), in single precision. The image has at least four pixels on
    a side, and a position must have two pixels on either hand; one that has not is moved inwards.
    """
    last_top, last_left = image.shape[0] - 4, image.shape[1] - 4
    down_y, down_x, first_row = affine[0, 0], affine[0, 1], affine[0, 2]
    across_y, across_x, first_column = affine[1, 0], affine[1, 1], affine[1, 2]
    # Unsigned positions in the flat image spare Numba's handling of negative indices.
    pixels, step = image.reshape(-1), np.uintp(image.shape[2])
    pitch, width = step * np.uintp(image.shape[1]), out.shape[1]
    starts, fractions = np.empty(width, np.uintp), np.empty((2, width), np.float32)
    down, across = np.empty((4, width), np.float32), np.empty((4, width), np.float32)
    for y in range(out.shape[0]):
        # A row's positions and weights come first, in loops that the compiler can vectorise.
        for x in range(width):
            row = down_y * y + down_x * x + first_row
            column = across_y * y + across_x * x + first_column
            top, left = np.floor(row), np.floor(column)
            fractions[0, x], fractions[1, x] = row - top, column - left
            top, left = min(max(top - 1, 0), last_top), min(max(left - 1, 0), last_left)
            starts[x] = top * pitch + left * step
        for x in range(width):
            down[0, x], down[1, x], down[2, x], down[3, x] = _cubic_weights(fractions[0, x])
        for x in range(width):
            across[0, x], across[1, x], across[2, x], across[3, x] = _cubic_weights(fractions[1, x])
        for channel in range(out.shape[2]):
            for x in range(width):
                a, b, c, d = across[0, x], across[1, x], across[2, x], across[3, x]
                at, value = starts[x] + np.uintp(channel), np.float32(0)
                for i in range(4):
                    near = a * pixels[at] + b * pixels[at + step]
                    far = c * pixels[at + step + step] + d * pixels[at + step + step + step]
                    value += down[i, x] * (near + far)
                    at += pitch
                out[y, x, channel] = value


@kernel
def correlate(values: Dense, taps: Dense, step: int, out: DenseOut) -> None:
    """Set ``out[i]`` to the sum of ``taps[k] * values[i + k * step]``, as far as that exists."""
    length = min(len(out), len(values) - (len(taps) - 1) * step)
    out[:] = 0
    for k in range(len(taps)):
        tap, shifted = taps[k], values[k * step :]
        for i in range(length):
            out[i] += tap * shifted[i]
