"""Copying matrices (n, F, m, m) into lanes and out of them."""

from __future__ import annotations

from .compiler.jit import In, Out, helper
from .compiler.lanes import Lanes, conj, real
from .compiler.memory import gather, scatter


@helper
def load_rows(target: Lanes, matrices: In, rows: tuple[int, ...], f: int, whole: bool) -> None:
    """Copy the lower triangles of ``matrices[rows, f]``, or the whole matrices."""
    for i in range(len(target)):
        for j in range(len(target) if whole else i + 1):
            target[i, j] = gather(matrices, rows, (f, i, j))


@helper
def repeat_row(target: Lanes, matrices: In, row: int, f: int, whole: bool) -> None:
    """Copy the lower triangle of ``matrices[row, f]``, or the whole matrix, to every lane."""
    for i in range(len(target)):
        for j in range(len(target) if whole else i + 1):
            target[i, j] = matrices[row, f, i, j]


@helper
def load_centre(
    centre: Lanes, centres: In, rows: tuple[int, ...], start: int, f: int, whole: bool
) -> bool:
    """Copy each row's own centre, or at the first block the only one. Tell whether it changed."""
    if len(centres) > 1:
        load_rows(centre, centres, rows, f, whole)
    elif start == 0:
        repeat_row(centre, centres, 0, f, whole)
    return len(centres) > 1 or start == 0


@helper
def store_lower(A: Lanes, out: Out, rows: tuple[int, ...], f: int) -> None:
    """Set the lower triangles of ``out[rows, f]`` to that of A."""
    for i in range(len(A)):
        for j in range(i + 1):
            scatter(out, rows, (f, i, j), A[i, j])


@helper
def store_hermitian(A: Lanes, out: Out, rows: tuple[int, ...], f: int) -> None:
    """Set ``out[rows, f]`` to the Hermitian matrices that have the lower triangle of A."""
    for i in range(len(A)):
        scatter(out, rows, (f, i, i), real(A[i, i]))
        for j in range(i):
            scatter(out, rows, (f, i, j), A[i, j])
            scatter(out, rows, (f, j, i), conj(A[i, j]))
