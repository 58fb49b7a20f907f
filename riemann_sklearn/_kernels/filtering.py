"""The filter engine: runs a list of operations on each image in turn, within one workspace.

Planes are stored row by row in the workspace, padded to whole lanes. A filter is a table that
makes each output row a weighted sum of any rows, which covers taps, decimation and borders.
Filtering along rows is filtering along the columns of the transposed plane.
"""

from __future__ import annotations

import numba

from .compiler.jit import Dense, DenseOut, In, Out, helper, kernel
from .compiler.lanes import WIDTH, Lanes, lanes, sqrt, total
from .compiler.pixels import load, store, transpose_tile
from .elementary import TINY, keep_first

READ, COMBINE, COMBINE_TRANSPOSED, MODULUS, ROOT_MODULUS, ONES, RATIO = range(7)
CROSS_PRODUCTS, ALL_PRODUCTS = range(7, 9)

#: Which of its four windows each result of a products operation multiplies.
PAIRS = {CROSS_PRODUCTS: [(0, 2), (0, 3), (1, 2), (1, 3)]}
PAIRS[ALL_PRODUCTS] = PAIRS[CROSS_PRODUCTS] + [(0, 0), (0, 1), (1, 1), (2, 2), (2, 3), (3, 3)]

_RUN = 4 * WIDTH
#: The workspace begins with a strip where rows wait to be transposed.
STRIP_SIZE = WIDTH * _RUN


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
    work: Out, sources: Dense, weights: Dense, taps: tuple[int, int], x: int, stop: int, target: int
) -> None:
    """Write columns x to `stop` of one output row, from `target` on."""
    first, last = numba.uintp(taps[0]), numba.uintp(taps[1])
    target -= x
    while stop - x > _RUN - WIDTH:  # Four sums at once share the look-ups of each tap.
        a = b = c = d = lanes(0.0)
        for tap in range(first, last):
            weight, at = weights[tap], sources[tap] + x
            a, b = a + weight * load(work, at), b + weight * load(work, at + WIDTH)
            c += weight * load(work, at + 2 * WIDTH)
            d += weight * load(work, at + 3 * WIDTH)
        store(work, target + x, a)
        store(work, target + x + WIDTH, b)
        store(work, target + x + 2 * WIDTH, c)
        store(work, target + x + 3 * WIDTH, d)
        x += _RUN
    while x < stop:
        a = lanes(0.0)
        for tap in range(first, last):
            a += weights[tap] * load(work, sources[tap] + x)
        store(work, target + x, a)
        x += WIDTH


@helper
def _four_windows(work: Out, sources: Dense, at: int, count: int) -> tuple[Lanes, ...]:
    return (
        keep_first(load(work, sources[0] + at), count),
        keep_first(load(work, sources[1] + at), count),
        keep_first(load(work, sources[2] + at), count),
        keep_first(load(work, sources[3] + at), count),
    )


@helper
def _products(
    work: Out, sources: Dense, pitch: int, n_rows: int, width: int, every_pair: bool, out: Out
) -> None:
    """Set `out` to the mean products of four windows, in the order of `PAIRS`."""
    ac = ad = bc = bd = aa = ab = bb = cc = cd = dd = lanes(0.0)
    for y in range(n_rows):
        for x in range(0, width, WIDTH):
            a, b, c, d = _four_windows(work, sources, y * pitch + x, width - x)
            ac, ad, bc, bd = ac + a * c, ad + a * d, bc + b * c, bd + b * d
            if every_pair:
                aa, ab, bb = aa + a * a, ab + a * b, bb + b * b
                cc, cd, dd = cc + c * c, cd + c * d, dd + d * d
    sums = (ac, ad, bc, bd, aa, ab, bb, cc, cd, dd)
    for i in range(10 if every_pair else 4):
        out[i] = total(sums[i]) / (n_rows * width)


@kernel
def run(
    images: Dense, operations: In, sources: Dense, weights: Dense, work: DenseOut, products: Out
) -> None:
    """Run the operations on `images` (n, h, w, channels), and fill `products` (n, slots).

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
                    taps = (first + y * count, first + (y + 1) * count)
                    _weighted_rows(work, sources, weights, taps, 0, width, target + y * pitch)
            elif kind == COMBINE_TRANSPOSED:
                for top in range(0, n_rows, WIDTH):
                    for left in range(0, width, _RUN):
                        right = min(left + _RUN, width)
                        for y in range(top, top + WIDTH):
                            taps = (first + y * count, first + min(y + 1, n_rows) * count)
                            _weighted_rows(
                                work, sources, weights, taps, left, right, (y - top) * _RUN
                            )
                        for x in range(left, right, WIDTH):
                            transpose_tile(work, x - left, _RUN, target + x * pitch + top, pitch)
            elif kind in (CROSS_PRODUCTS, ALL_PRODUCTS):
                out = products[i, target:]
                _products(work, sources[first:], pitch, n_rows, width, kind == ALL_PRODUCTS, out)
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
