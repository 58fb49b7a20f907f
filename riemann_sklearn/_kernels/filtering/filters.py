"""Filtering along columns.

A filter is a table that makes each output row a weighted sum of any rows, which covers taps,
decimation and borders. Filtering along rows is filtering the columns of the transposed plane.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..compiler.lanes import REGISTER_BYTES
from ..compiler.tracing import (
    Pointer,
    Sum,
    Value,
    full,
    loop,
    minimum,
    register_width,
    shuffle,
    when,
    where,
    width_of,
)
from .operations import BUTTERFLY, CACHE_LINE, ONE_FILTER, STRIP_PITCH, TWO_FILTERS, Operation

#: How many cache lines are summed at once: in 12 of AVX2's 16 registers, or 8 of AVX-512's.
#: Fewer would leave the multiply-add units waiting, and more would spill.
_SUMS_AT_ONCE = {32: 6, 64: 8}[REGISTER_BYTES]
#: With each row, this much of the next image comes from memory. More at once would stall the CPU.
_BYTES_AHEAD = 4 * CACHE_LINE


class _Result(NamedTuple):
    """A plane's address, its pitch if it is transposed and else 0, and its strip's address."""

    target: Value
    pitch: Value
    strip: int


class _Row(NamedTuple):
    """What makes one row of each result: `weights` is (n_taps, results), and flat."""

    origin: Pointer
    sources: Pointer
    weights: Pointer
    n_taps: Value
    targets: list[Pointer]
    width: Value

    def store(self, x: Value, results: Sequence[Value]) -> None:
        for target, result in zip(self.targets, results, strict=True):
            (target + x).store(result)


def run_pass(
    op: Operation,
    work: Pointer,
    sources: Pointer,
    weights: Pointer,
    next_image: Pointer,
    n_results: int,
) -> None:
    """Make one or two planes. One to be transposed goes through a strip, a few rows at a time."""
    tile = width_of(CACHE_LINE)
    results = [
        _Result(op.target, op.transposed_pitch, strip=0),
        _Result(op.second_target, op.second_transposed_pitch, strip=tile * STRIP_PITCH),
    ][:n_results]
    padded_width = (op.width + tile - 1) // tile * tile

    def row(y: Value, left: Value, width: Value) -> _Row:
        in_strip, in_plane = y % tile * STRIP_PITCH, y * op.pitch + left
        targets = [
            work + where(r.pitch > 0, in_strip + r.strip, in_plane + r.target) for r in results
        ]
        taps = sources + y * op.count, weights + y * op.count * n_results, op.count
        return _Row(work + left, *taps, targets, width)

    for top in loop(0, op.n_rows, tile):
        for left in loop(0, padded_width, STRIP_PITCH):
            width = minimum(padded_width - left, STRIP_PITCH)
            for kind, write in _ROUTINES[n_results].items():
                with when(op.kind == kind):
                    for y in loop(top, minimum(top + tile, op.n_rows)):
                        ahead = next_image + (op.rows_before + y) * _BYTES_AHEAD
                        for offset in range(0, _BYTES_AHEAD, CACHE_LINE):
                            (ahead + offset).prefetch()
                        write(row(y, left, width))
            for target, pitch, strip in results:
                with when(pitch > 0):
                    for x in loop(0, width, tile):
                        corner = work + target + (left + x) * pitch + top
                        _transpose_tile(work + strip + x, corner, pitch)


def _runs(row: _Row) -> Iterator[tuple[Value, range]]:
    """Cover the row with long runs, then a shorter one. Yield their starts and tiles' offsets."""
    tile = width_of(CACHE_LINE)
    longest = _SUMS_AT_ONCE // len(row.targets) * tile
    stop = row.width // longest * longest
    for x in loop(0, stop, longest):
        yield x, range(0, longest, tile)
    for length in range(tile, longest, tile):
        with when(row.width - stop == length):
            yield stop, range(0, length, tile)


def _any_weights(row: _Row) -> None:
    """Load each tap's pixels once, for all results."""
    tile = width_of(CACHE_LINE)
    for x, offsets in _runs(row):
        sums = {offset: [Sum(tile) for _ in row.targets] for offset in offsets}
        for tap in loop(0, row.n_taps):
            for offset, results in sums.items():
                pixels = (row.origin + x + row.sources[tap] + offset).load(tile)
                for k in range(len(results)):
                    results[k] += pixels * row.weights[tap * len(results) + k]
        for offset, results in sums.items():
            row.store(x + offset, results)


def _butterfly(row: _Row) -> None:
    """The two filters have equal weights on even taps, and opposite ones on odd taps.

    So they are the sum and the difference of two filters half as long.
    """
    tile = width_of(CACHE_LINE)
    for x, offsets in _runs(row):
        sums = {offset: [Sum(tile), Sum(tile)] for offset in offsets}
        for even in loop(0, row.n_taps, 2):
            for k, tap in enumerate([even, even + 1]):
                for offset, halves in sums.items():
                    pixels = (row.origin + x + row.sources[tap] + offset).load(tile)
                    halves[k] += pixels * row.weights[tap * 2]
        for offset, (equal, opposite) in sums.items():
            row.store(x + offset, [equal + opposite, equal - opposite])


def _folded_sum(pixels: list[Value], weights: list[Value]) -> Value:
    """Add the pixels of equal weight before they are multiplied. The last weight is the middle."""
    middle = len(pixels) // 2
    folded = [pixels[tap] + pixels[-1 - tap] for tap in range(middle)] + [pixels[middle]]
    return functools.reduce(operator.add, map(operator.mul, folded, weights))


#: By the number of results, and the kind of operation.
_ROUTINES = {
    1: {ONE_FILTER: _any_weights},
    2: {TWO_FILTERS: _any_weights, BUTTERFLY: _butterfly},
}


def quads(op: Operation, work: Pointer, sources: Pointer, weights: Pointer, n_taps: int) -> None:
    """Make four planes, which the first level of the DT-CWT calls two complex subbands.

    The sources are two lists of ``n_taps + 1`` rows. One symmetric filter makes a of the last
    `n_taps` in the first list and b of its first `n_taps`, and likewise c and d of the second
    list. The results are a - d, b + c, a + d and b - c.
    """
    tile, side = width_of(CACHE_LINE), register_width()
    half = [full(side, weights[tap]) for tap in range(n_taps // 2 + 1)]
    planes = op.target, op.second_target, op.third_target, op.fourth_target
    for y in loop(0, op.n_rows):
        rows = [work + sources[y * op.count + k] for k in range(2 * n_taps + 2)]
        targets = [work + plane + y * op.pitch for plane in planes]
        for x in loop(0, (op.width + tile - 1) // tile * tile, side):
            sums = []
            for listed in (rows[: n_taps + 1], rows[n_taps + 1 :]):
                pixels = [(row + x).load(side) for row in listed]
                sums += [_folded_sum(pixels[1:], half), _folded_sum(pixels[:-1], half)]
            a, b, c, d = sums
            for target, result in zip(targets, [a - d, b + c, a + d, b - c], strict=True):
                (target + x).store(result)


def _transpose_tile(source: Pointer, target: Pointer, pitch: Value) -> None:
    """Copy a tile out of a strip, transposed, in squares that are one register wide."""
    tile, side = width_of(CACHE_LINE), register_width()
    for left in range(0, tile, side):
        for top in range(0, tile, side):
            rows = [(source + (top + i) * STRIP_PITCH + left).load(side) for i in range(side)]
            for i, row in enumerate(_transposed(rows)):
                (target + pitch * (left + i) + top).store(row)


def _transposed(rows: list[Value]) -> list[Value]:
    """Swap the off-diagonal quarters of all 2 x 2 squares, then of all 4 x 4 squares, and so on."""
    side, rows = len(rows), list(rows)
    for half in (2**level for level in range(side.bit_length() - 1)):
        upper = [lane - half + side if lane & half else lane for lane in range(side)]
        lower = [lane + half for lane in upper]
        for i in (i for i in range(side) if not i & half):
            pair = rows[i], rows[i + half]
            rows[i], rows[i + half] = shuffle(*pair, upper), shuffle(*pair, lower)
    return rows
