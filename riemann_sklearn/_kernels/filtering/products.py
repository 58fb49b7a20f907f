"""Mean products of windows of planes. Each routine fills the upper triangles of its matrices."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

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
from .operations import Operation

#: `gram` takes all products over this many registers of each window, while they are in cache.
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


def gram(op: Operation, work: Pointer, sources: Pointer, out: Pointer) -> None:
    """Add the mean products of the windows to a matrix. Their number is 1 or even."""
    rows_at_once = (op.width + _REGISTERS_AT_ONCE * register_width() - 1) // op.width

    def add_block(top: Value, windows: list[Value], pairs: Pairs) -> None:
        products, starts = _Products(pairs), [work + sources[k] for k in windows]
        for y in loop(top, minimum(top + rows_at_once, op.n_rows)):
            for x, count in products.runs(op.width):
                vectors = [(start + y * op.pitch + x).load(products.width) for start in starts]
                products.add([keep_first(vector, count) for vector in vectors])
        for (i, j), value in products.totals().items():
            out[windows[i] * op.count + windows[j]] += value * reciprocal(op.n_rows * op.width)

    for top in loop(0, op.n_rows, rows_at_once):
        for first in loop(0, op.count, 4):
            four = [first + k for k in range(4)]
            for size in (1, 2, 4):
                with when(minimum(op.count - first, 4) == size):
                    add_block(top, four[:size], _triangle(size))
            for other in loop(first + 4, op.count, 2):
                add_block(top, [*four, other, other + 1], _rectangle(range(4), range(4, 6)))


def neighbor_grams(op: Operation, parts: list[Pointer], out: Pointer) -> None:
    """Set two matrices: that of the planes and their right neighbours, then of those below.

    The four blocks on their diagonals are one sum over the whole planes, less one edge each,
    which nearly halves the work.
    """
    n = len(parts)
    own, cross = _triangle(n), _rectangle(range(n), range(n, 2 * n))
    products = _Products([*own, *cross, *((i, j + n) for i, j in cross)])
    last_row = (op.n_rows - 1) * op.pitch
    for row in loop(0, last_row + 1, op.pitch):
        # The last row stands in for the row below it. That is taken out again at the end.
        down = where(row == last_row, 0, op.pitch)
        for x, count in products.runs(op.width):
            products.add(
                [
                    keep_first((part + row + at).load(products.width), n_lanes)
                    for at, n_lanes in [(x, count), (x + 1, count - 1), (x + down, count)]
                    for part in parts
                ]
            )
    sums = products.totals()
    left, right = _opposite_edges(parts, op.width - 1, op.n_rows, op.pitch)
    top, bottom = _opposite_edges(parts, last_row, op.width, 1)
    below = {(i, j): sums[i, j + n] - bottom[min(i, j - n), max(i, j - n)] for i, j in cross}
    for matrix, first_edge, last_edge, crossed, size in [
        (out, left, right, sums, op.n_rows * (op.width - 1)),
        (out + 4 * n * n, top, bottom, below, (op.n_rows - 1) * op.width),
    ]:
        entries = {pair: crossed[pair] for pair in cross}
        for i, j in own:
            entries[i, j] = sums[i, j] - last_edge[i, j]
            entries[i + n, j + n] = sums[i, j] - first_edge[i, j]
        for (i, j), value in entries.items():
            matrix[i * 2 * n + j] = value * reciprocal(size)


def _opposite_edges(
    parts: list[Pointer], gap: Value, length: Value, step: Value | int
) -> list[dict[tuple[int, int], Value]]:
    """Sum the planes' products along an edge, and along the one that lies `gap` further on."""
    edges = [_Products(_triangle(len(parts)), width=1) for _ in range(2)]
    for at in loop(0, length * step, step):
        for edge, start in zip(edges, (at, at + gap), strict=True):
            edge.add([(part + start).load(1) for part in parts])
    return [edge.totals() for edge in edges]
