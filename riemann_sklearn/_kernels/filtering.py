"""The filter engine: runs a list of operations on each image in turn, within one workspace.

Planes are stored row by row in the workspace, padded to whole lanes. A filter is a table that
makes each output row a weighted sum of any rows, which covers taps, decimation and borders.
Filtering along rows is filtering along the columns of the transposed plane.
"""

from __future__ import annotations

import numba

from .elementary import TINY, keep_first
from .jit import Dense, DenseOut, In, Out, helper, kernel
from .lanes import WIDTH, Lanes, lanes, sqrt, total
from .memory import load, store, transpose_tile

READ, COMBINE, COMBINE_TRANSPOSED, MODULUS, ROOT_MODULUS, ONES, RATIO, PRODUCTS = range(8)

#: The workspace begins with one tile, where rows wait to be transposed.
TILE_SIZE = WIDTH * WIDTH


@helper
def _read(image: Dense, channel: int, work: Out, target: int, pitch: int) -> None:
    height, width, _ = image.shape
    for y in range(height):
        store(work, target + (y + 1) * pitch - WIDTH, lanes(0.0))
        row = work[target + y * pitch :]
        for x in range(width):
            row[x] = image[y, x, numba.uintp(channel)]


@helper
def _weighted_rows(
    work: Out, sources: Dense, weights: Dense, first: int, n_taps: int, x: int
) -> Lanes:
    value = lanes(0.0)
    for tap in range(numba.uintp(first), numba.uintp(first + n_taps)):
        value += weights[tap] * load(work, sources[tap] + x)
    return value


@helper
def _products(work: Out, sources: Dense, pitch: int, n_rows: int, width: int, out: Out) -> None:
    """Set `out` to the mean products of windows a and b with windows c and d."""
    ac = ad = bc = bd = lanes(0.0)
    for y in range(n_rows):
        for x in range(0, width, WIDTH):
            at = y * pitch + x
            a, b = load(work, sources[0] + at), load(work, sources[1] + at)
            c, d = load(work, sources[2] + at), load(work, sources[3] + at)
            if width - x < WIDTH:
                a, b = keep_first(a, width - x), keep_first(b, width - x)
                c, d = keep_first(c, width - x), keep_first(d, width - x)
            ac, ad, bc, bd = ac + a * c, ad + a * d, bc + b * c, bd + b * d
    count = n_rows * width
    out[0], out[1] = total(ac) / count, total(ad) / count
    out[2], out[3] = total(bc) / count, total(bd) / count


@kernel
def run(
    images: Dense, operations: In, sources: Dense, weights: Dense, work: DenseOut, products: Out
) -> None:
    """Run the operations on `images` (n, h, w, channels), and fill `products` (n, slots, 4).

    An operation is (kind, target, pitch, rows, width, first, count): its operands are `count`
    entries per row of `sources` and `weights`, from `first` on.
    """
    for i in range(len(images)):
        for op in operations:
            kind, target, pitch, n_rows, width = op[0], op[1], op[2], op[3], op[4]
            first, count = op[5], op[6]
            if kind == READ:
                _read(images[i], sources[first], work, target, pitch)
            elif kind == COMBINE:
                for y in range(n_rows):
                    for x in range(0, width, WIDTH):
                        value = _weighted_rows(work, sources, weights, first + y * count, count, x)
                        store(work, target + y * pitch + x, value)
            elif kind == COMBINE_TRANSPOSED:
                for top in range(0, n_rows, WIDTH):
                    for x in range(0, width, WIDTH):
                        for y in range(top, top + WIDTH):
                            taps = count if y < n_rows else 0
                            value = _weighted_rows(
                                work, sources, weights, first + y * count, taps, x
                            )
                            store(work, (y - top) * WIDTH, value)
                        transpose_tile(work, 0, WIDTH, target + x * pitch + top, pitch)
            elif kind == PRODUCTS:
                _products(work, sources[first:], pitch, n_rows, width, products[i, target])
            elif kind == RATIO:
                for at in range(0, n_rows * pitch, WIDTH):
                    divisor = load(work, sources[first + 1] + at) + TINY
                    store(work, target + at, load(work, sources[first] + at) / divisor)
            else:
                for at in range(0, n_rows * pitch, WIDTH):
                    value = lanes(1.0 if kind == ONES else 0.0)
                    for operand in range(first, first + count):
                        part = load(work, sources[operand] + at)
                        value += part * part
                    value = sqrt(value)
                    store(work, target + at, sqrt(value) if kind == ROOT_MODULUS else value)
