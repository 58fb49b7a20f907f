"""Products and quotients of matrices, one per lane, by tiles of 2 by 2 entries.

A tile on the diagonal reads one entry above it, which must be zero in a triangular matrix.
"""

from __future__ import annotations

from .compiler.jit import helper
from .compiler.lanes import Lanes, conj, lanes, real

#: Products go by panels of this many columns, which stay in the cache while the rows pass.
_PANEL = 16


@helper
def tile_of_product(
    A: Lanes, B: Lanes, i: int, j: int, first: int, stop: int, is_adjoint: bool
) -> tuple[Lanes, ...]:
    """Return the 2 by 2 tile at (i, j) of AB or AB*, row by row, from the terms `first` to `stop`.

    Each value that is read serves two sums. Past the edge, the last row or column repeats.
    """
    below, beside = min(i + 1, len(A) - 1), min(j + 1, len(A) - 1)
    a = b = c = d = lanes(0.0)
    for k in range(first, stop):
        x, y = (conj(B[j, k]), conj(B[beside, k])) if is_adjoint else (B[k, j], B[k, beside])
        a, b, c, d = a + A[i, k] * x, b + A[i, k] * y, c + A[below, k] * x, d + A[below, k] * y
    return a, b, c, d


@helper
def set_tile(A: Lanes, i: int, j: int, tile: tuple[Lanes, ...]) -> None:
    below, beside = min(i + 1, len(A) - 1), min(j + 1, len(A) - 1)
    A[i, j], A[i, beside], A[below, j], A[below, beside] = tile


@helper
def clear_tiles(L: Lanes) -> None:
    """Let tiles read L as lower triangular."""
    for i in range(1, len(L), 2):
        L[i - 1, i] = 0.0


@helper
def mirror(A: Lanes) -> None:
    """Fill in the upper triangle of a Hermitian matrix."""
    for i in range(len(A)):
        for j in range(i):
            A[j, i] = conj(A[i, j])


@helper
def multiply(C: Lanes, X: Lanes, G: Lanes, is_triangular: bool) -> None:
    """Set G to CX, where X is lower triangular or else Hermitian with both triangles set.

    If X is triangular, G may be C itself.
    """
    m = len(G)
    for panel in range(0, m, _PANEL):
        for i in range(0, m, 2):
            for j in range(panel, min(panel + _PANEL, m), 2):
                first = j if is_triangular else 0
                set_tile(G, i, j, tile_of_product(C, X, i, j, first, m, not is_triangular))


@helper
def lower_of_product(A: Lanes, B: Lanes, out: Lanes, is_triangular: bool) -> None:
    """Set the lower triangle of `out` to that of AB*, where B may be lower triangular."""
    m = len(out)
    for panel in range(0, m, _PANEL):
        for i in range(panel, m, 2):
            for j in range(panel, min(panel + _PANEL, i + 1), 2):
                stop = min(j + 2, m) if is_triangular else m
                set_tile(out, i, j, tile_of_product(A, B, i, j, 0, stop, True))


@helper
def congruence(W: Lanes, A: Lanes, product: Lanes, is_triangular: bool) -> None:
    """Replace the lower triangle of the Hermitian A by that of WAW*, where W may be triangular."""
    m = len(A)
    mirror(A)
    for i in range(0, m, 2):
        stop = min(i + 2, m) if is_triangular else m
        for j in range(0, stop, 2):
            set_tile(product, i, j, tile_of_product(W, A, i, j, 0, stop, True))
    lower_of_product(product, W, A, is_triangular)


@helper
def solve_lower(C: Lanes, X: Lanes, G: Lanes) -> None:
    """Set G to C⁻¹X. All three are lower triangular, and G may be X itself."""
    m = len(G)
    for i in range(0, m, 2):
        below = min(i + 1, m - 1)
        pivot, next_pivot, link = real(C[i, i]), real(C[below, below]), C[below, i]
        inverse, next_inverse = 1.0 / pivot, 1.0 / next_pivot
        for j in range(0, i, 2):
            a, b, c, d = tile_of_product(C, G, i, j, j, i, False)
            G[i, j], G[i, j + 1] = a, b = (X[i, j] - a) * inverse, (X[i, j + 1] - b) * inverse
            if below > i:
                G[below, j] = (X[below, j] - c - link * a) * next_inverse
                G[below, j + 1] = (X[below, j + 1] - d - link * b) * next_inverse
        G[i, i] = corner = real(X[i, i]) / pivot  # A true division makes d(A, A) exactly zero.
        if below > i:
            G[i, below], G[below, i] = 0.0, (X[below, i] - link * corner) * next_inverse
            G[below, below] = real(X[below, below]) / next_pivot
