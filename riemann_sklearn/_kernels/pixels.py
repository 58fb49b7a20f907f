"""Passes over the pixels of a scene, where NumPy would loop over axes of a few numbers."""

from __future__ import annotations

import numpy as np

from .compiler.jit import Dense, DenseOut, kernel

#: Beyond this many times its usual size, a number is a marker or damage, not a measurement.
_ABSURD = 1e15


@kernel
def add_to_cells(
    pixels: Dense, factors: Dense, diagonals: Dense, side: int, sums: DenseOut, valid: DenseOut
) -> None:
    """Add `pixels` (rows, cols, n) times `factors` (n,) to the `sums` over squares of this side.

    The n numbers are those of F matrices, whose powers stand at `diagonals` (F, m). A pixel is
    left out, and not `valid`, if a number is not finite or absurd, or a matrix has no power.
    """
    height, width, size = pixels.shape
    for y in range(height):
        cells = sums[y // side]
        for column in range(len(cells)):
            for x in range(column * side, min((column + 1) * side, width)):
                is_sound = True
                for i in range(size):
                    is_sound &= abs(pixels[y, x, i] * factors[i]) < _ABSURD
                for f in range(len(diagonals)):
                    power = 0.0
                    for k in range(diagonals.shape[1]):
                        at = np.uintp(diagonals[f, k])
                        power += pixels[y, x, at] * factors[at]
                    is_sound &= power > 0
                valid[y, x] = is_sound
                if is_sound:
                    for i in range(size):
                        cells[column, i] += np.float32(pixels[y, x, i] * factors[i])


@kernel
def fill_gaps(series: DenseOut, valid: DenseOut) -> None:
    """Interpolate `series` (n, dates, bands) linearly over dates that are not finite or absurd.

    The first and last values carry on to the ends, and a band without any becomes 0. A pixel is
    `valid` (n,) if it has any value.
    """
    n_pixels, n_dates, n_bands = series.shape
    for i in range(n_pixels):
        valid[i] = False
        for band in range(n_bands):
            last, before = -1, np.float32(0)
            for date in range(n_dates):
                after = series[i, date, band]
                if abs(after) < _ABSURD:
                    for gap in range(last + 1, date):
                        share = 1.0 if last < 0 else (gap - last) / (date - last)
                        series[i, gap, band] = before + share * (after - before)
                    last, before = date, after
            for gap in range(last + 1, n_dates):
                series[i, gap, band] = before
            valid[i] |= last >= 0
