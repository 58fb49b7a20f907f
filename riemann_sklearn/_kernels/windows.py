"""The filters that describe a surface, laid out cell by cell, where NumPy would copy them twice."""

from __future__ import annotations

import numpy as np

from .compiler.jit import Dense, DenseOut, helper, kernel

#: The side of a cell in pixels, and how far the filters reach.
CELL, REACH = 8, 2
#: A constant, the contrast, five fine differences, their moduli's roots, and five coarse ones.
N_GREY_FILTERS = 17


@helper
def _differences(plane: Dense, y: int, x: int, step: int) -> tuple[float, ...]:
    """Return the two first and the three second differences at a pixel."""
    up, down, left, right = y - step, y + step, x - step, x + step
    twice = plane[y, x] + plane[y, x]
    return (
        plane[down, x] - plane[up, x],
        plane[y, right] - plane[y, left],
        plane[up, x] + plane[down, x] - twice,
        plane[y, left] + plane[y, right] - twice,
        plane[down, right] - plane[up, right] - (plane[down, left] - plane[up, left]),
    )


@kernel
def filter_cells(planes: Dense, row: int, out: DenseOut) -> None:
    """Fill `out` (w, m, CELL²) with the filters at each pixel of one row of cells.

    `planes` have a margin of `REACH`. They are the mask, the contrast, the smoothed contrast, and
    any colours, which go before the coarse differences. Outside the mask, all filters are zero.
    """
    mask, contrast, smoothed = planes[0], planes[1], planes[2]
    for column in range(len(out)):
        cell = out[column]
        for k in range(CELL**2):
            y = REACH + CELL * row + k // CELL
            x = REACH + CELL * column + k % CELL
            weight = mask[y, x]
            cell[0, k], cell[1, k] = weight, weight * contrast[y, x]
            fine, coarse = _differences(contrast, y, x, 1), _differences(smoothed, y, x, 2)
            for i in range(5):
                cell[2 + i, k] = weight * fine[i]
                cell[7 + i, k] = weight * np.sqrt(abs(fine[i]))
                cell[len(cell) - 5 + i, k] = weight * coarse[i]
            for i in range(len(planes) - 3):
                cell[12 + i, k] = weight * planes[3 + i, y, x]
