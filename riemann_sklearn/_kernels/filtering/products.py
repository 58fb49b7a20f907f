"""Mean products of windows of planes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from operator import add, sub

from ..compiler.tracing import (
    Pointer,
    Sum,
    Value,
    keep_first,
    loop,
    minimum,
    reciprocal,
    register_width,
    total,
    when,
    where,
)
from .operations import N_NEIGHBOR_SLOTS, Operation

#: Products are summed over this many registers of each window, and then added up in double
#: precision. The block stays in cache meanwhile, and its sums gather little rounding error.
_REGISTERS_AT_ONCE = 128

Pairs = list[tuple[int, int]]


def _triangle(size: int) -> Pairs:
    return list(itertools.combinations_with_replacement(range(size), 2))


def _rectangle(rows: range, columns: range) -> Pairs:
    return list(itertools.product(rows, columns))


class _Products:
    """Running sums of the products of these pairs of vectors."""

    def __init__(self, pairs: Pairs, width: int | None = None) -> None:
        # Each addition waits for the one before it, so a few sums take several registers each.
        n_registers = 4 if len(pairs) == 1 else 2 if len(pairs) < 8 else 1
        self.width = width or n_registers * register_width()
        self._sums = {pair: Sum(self.width) for pair in pairs}

    def runs(self, length: Value) -> Iterator[tuple[Value, Value | int]]:
        """Yield where each vector of a row begins, and a count of lanes for `keep_first`.

        The last is traced on its own, so that the others compile to plain loads.
        """
        last = (length - 1) // self.width * self.width
        for x in loop(0, last, self.width):
            yield x, self.width + 1
        yield last, length - last

    def add(self, vectors: list[Value]) -> None:
        for i, j in self._sums:
            self._sums[i, j] += vectors[i] * vectors[j]

    def totals(self) -> dict[tuple[int, int], Value]:
        return {pair: total(lanes) for pair, lanes in self._sums.items()}


def _blocks(op: Operation) -> Iterator[Callable[[], Iterator[Value]]]:
    """Yield each block of rows, as a function that loops over the rows' offsets."""
    size = (op.width + _REGISTERS_AT_ONCE * register_width() - 1) // op.width * op.pitch
    end = op.n_rows * op.pitch
    for start in loop(0, end, size):
        yield functools.partial(loop, start, minimum(start + size, end), op.pitch)


def gram(op: Operation, work: Pointer, sources: Pointer, out: Pointer) -> None:
    """Add the mean products of 1 or an even number of windows to a matrix's upper triangle."""

    def add_block(rows: Iterator[Value], windows: list[Value], pairs: Pairs) -> None:
        products, starts = _Products(pairs), [work + sources[k] for k in windows]
        for row in rows:
            for x, count in products.runs(op.width):
                vectors = [(start + row + x).load(products.width) for start in starts]
                products.add([keep_first(vector, count) for vector in vectors])
        for (i, j), value in products.totals().items():
            out[windows[i] * op.count + windows[j]] += value * reciprocal(op.n_rows * op.width)

    for rows in _blocks(op):
        for first in loop(0, op.count, 4):
            four = [first + k for k in range(4)]
            for size in (1, 2, 4):
                with when(minimum(op.count - first, 4) == size):
                    add_block(rows(), four[:size], _triangle(size))
            for other in loop(first + 4, op.count, 2):
                add_block(rows(), [*four, other, other + 1], _rectangle(range(4), range(4, 6)))


def neighbor_grams(op: Operation, parts: list[Pointer], out: Pointer) -> None:
    """Add the mean products of a real or complex signal and its right neighbours, then those below.

    Each direction fills `N_NEIGHBOR_SLOTS`: the squared moduli of the signal and of its neighbours,
    and the real and imaginary parts of their product. All four squared moduli are one sum over the
    whole signal, less one edge each, which nearly halves the work.
    """
    n_parts = len(parts)
    n = 2 * n_parts - 1  # Vectors for each place; see `_complex_total`.
    own, right, below = ([(k, k + place * n) for k in range(n)] for place in range(3))
    last_row = (op.n_rows - 1) * op.pitch
    across, downwards = out, out + N_NEIGHBOR_SLOTS
    share_across = reciprocal(op.n_rows * (op.width - 1))
    share_downwards = reciprocal((op.n_rows - 1) * op.width)
    for rows in _blocks(op):
        products = _Products(own[:n_parts] + right + below)
        first_column, last_column = Sum(1), Sum(1)
        for row in rows():
            # The last row stands in for the row below it. That is taken out again at the end.
            down = where(row == last_row, 0, op.pitch)
            for x, count in products.runs(op.width):
                places = [(x, count, add), (x + 1, count - 1, sub), (x + down, count, sub)]
                vectors: list[Value] = []
                for at, n_lanes, mix in places:
                    loaded = [(part + row + at).load(products.width) for part in parts]
                    values = [keep_first(vector, n_lanes) for vector in loaded]
                    vectors += [*values, mix(*values)] if n_parts == 2 else values
                products.add(vectors)
            for part in parts:
                first, last = ((part + row + x).load(1) for x in (0, op.width - 1))
                first_column += first * first
                last_column += last * last
        sums = products.totals()
        power = functools.reduce(add, (sums[pair] for pair in own[:n_parts]))
        to_right, to_below = (_complex_total([sums[p] for p in pairs]) for pairs in (right, below))
        powers = [power - total(last_column), power - total(first_column)]
        for k, value in enumerate(powers + to_right):
            across[k] += value * share_across
        for k, value in enumerate([power, power, *to_below]):
            downwards[k] += value * share_downwards
    top, bottom = (_row_power(parts, row, op.width) for row in (0, last_row))
    for k, value in enumerate([bottom, top, bottom]):
        downwards[k] -= value * share_downwards


def _complex_total(sums: list[Value]) -> list[Value]:
    """Return the parts of Σ (a + ib)(c - id) from three sums: of ac, bd and (a + b)(c - d).

    A real signal has the first alone.
    """
    if len(sums) == 1:
        return sums
    ac, bd, mixed = sums
    return [ac + bd, mixed - ac + bd]


def _row_power(parts: list[Pointer], row: Value | int, width: Value) -> Value:
    """Sum the squared moduli along one row."""
    products = _Products([(k, k) for k in range(len(parts))], register_width())
    for x, count in products.runs(width):
        products.add([keep_first((p + row + x).load(products.width), count) for p in parts])
    return functools.reduce(add, products.totals().values())
