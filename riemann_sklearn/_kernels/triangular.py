"""Cholesky factors, one matrix per lane."""

from __future__ import annotations

from .compiler.jit import Constant, In, Out, helper, kernel
from .compiler.lanes import WIDTH, Lanes, abs2, conj, lanes, real, sqrt, where
from .compiler.memory import block, gather, scatter, scratch
from .elementary import maximum

#: Largest ``|X_ij - conj(X_ji)| / sqrt(X_ii X_jj)`` that single-precision rounding explains.
ASYMMETRY_TOLERANCE = 1e-5
#: Diagonal entries must lie within this factor of 1, and within the second of each other. Any
#: two such matrices can be compared without overflow.
DIAGONAL_RANGE, DIAGONAL_SPREAD = 1e290, 1e250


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
def _set_tile(A: Lanes, i: int, j: int, tile: tuple[Lanes, ...]) -> None:
    below, beside = min(i + 1, len(A) - 1), min(j + 1, len(A) - 1)
    A[i, j], A[i, beside], A[below, j], A[below, beside] = tile


@helper
def multiply_by_lower(C: Lanes, X: Lanes, G: Lanes) -> None:
    """Set G to CX, where X is lower triangular. The diagonal above that of X is set to zero."""
    m = len(G)
    for j in range(0, m, 2):
        if j + 1 < m:
            X[j, j + 1] = 0.0
        for i in range(0, m, 2):
            _set_tile(G, i, j, tile_of_product(C, X, i, j, j, m, False))


@helper
def lower_of_product(A: Lanes, B: Lanes, out: Lanes, is_triangular: bool) -> None:
    """Set the lower triangle of `out` to that of AB*. The upper is junk.

    A triangular B must have zeros on the diagonal above its own.
    """
    m = len(out)
    for i in range(0, m, 2):
        for j in range(0, i + 1, 2):
            stop = min(j + 2, m) if is_triangular else m
            _set_tile(out, i, j, tile_of_product(A, B, i, j, 0, stop, True))


@helper
def solve_lower(C: Lanes, X: Lanes, G: Lanes) -> None:
    """Set the lower triangle of G to C⁻¹X, and in even rows the next entry to zero."""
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


@helper
def _load_hermitian(
    L: Lanes, variances: Lanes, inverses: Lanes, matrices: In, rows: tuple[int, ...], f: int
) -> Lanes:
    """Copy the Hermitian part to the lower triangle of L. Return 1 if it may be valid, or 0."""
    asymmetry, lowest, highest = lanes(0.0), lanes(DIAGONAL_RANGE), lanes(0.0)
    for i in range(len(L)):
        diagonal = gather(matrices, rows, (f, i, i))
        L[i, i] = variances[i] = variance = real(diagonal)
        inverses[i] = inverse = 1.0 / variance
        lowest, highest = where(variance < lowest, variance, lowest), maximum(variance, highest)
        skew = abs2((diagonal - conj(diagonal)) * inverse)
        asymmetry = maximum(skew, asymmetry) + 0.0 * skew  # The product keeps a NaN.
        for j in range(i):
            entry, mirror = (
                gather(matrices, rows, (f, i, j)),
                conj(gather(matrices, rows, (f, j, i))),
            )
            skew = real((entry - mirror) * inverse * conj((entry - mirror) * inverses[j]))
            asymmetry = maximum(skew, asymmetry)
            L[i, j] = 0.5 * entry + 0.5 * mirror
    least = maximum(highest * (1 / DIAGONAL_SPREAD), lanes(1 / DIAGONAL_RANGE))
    is_in_range = where(highest < DIAGONAL_RANGE, where(lowest > least, 1.0, 0.0), 0.0)
    return where(asymmetry < ASYMMETRY_TOLERANCE**2, is_in_range, 0.0)


@helper
def _cholesky(L: Lanes, inverse_pivots: Lanes) -> None:
    """Replace a lower triangle by its Cholesky factor, two columns at a time."""
    m = len(L)
    for j in range(0, m, 2):
        a, _, c, d = tile_of_product(L, L, j, j, 0, j, True)
        L[j, j] = pivot = sqrt(real(L[j, j] - a))
        inverse_pivots[j] = inverse = 1.0 / pivot
        if j + 1 == m:
            break
        L[j + 1, j] = link = (L[j + 1, j] - c) * inverse
        L[j + 1, j + 1] = pivot = sqrt(real(L[j + 1, j + 1] - d) - abs2(link))
        inverse_pivots[j + 1] = next_inverse = 1.0 / pivot
        for i in range(j + 2, m, 2):
            below = min(i + 1, m - 1)
            a, b, c, d = tile_of_product(L, L, i, j, 0, j, True)
            a, c = (L[i, j] - a) * inverse, (L[below, j] - c) * inverse
            b, d = L[i, j + 1] - b - a * conj(link), L[below, j + 1] - d - c * conj(link)
            _set_tile(L, i, j, (a, b * next_inverse, c, d * next_inverse))


@helper
def _inverse_trace(L: Lanes, variances: Lanes, inverse_pivots: Lanes, columns: Lanes) -> Lanes:
    """Return the trace of (LL*)⁻¹ at unit diagonal, from two `columns` of L⁻¹ at a time."""
    m, trace = len(L), lanes(0.0)
    for j in range(0, m, 2):
        first = second = lanes(0.0)
        for i in range(j, m, 2):
            a, b, c, d = tile_of_product(L, columns, i, 0, j, i, False)
            one = 1.0 if i == j else 0.0
            a, b = (one - a) * inverse_pivots[i], (0.0 - b) * inverse_pivots[i]
            first, second = first + abs2(a), second + abs2(b)
            if i + 1 < m:
                c = (0.0 - c - L[i + 1, i] * a) * inverse_pivots[i + 1]
                d = (one - d - L[i + 1, i] * b) * inverse_pivots[i + 1]
                first, second = first + abs2(c), second + abs2(d)
                _set_tile(columns, i, 0, (a, b, c, d))
        trace += first * variances[j] + second * variances[min(j + 1, m - 1)]
    return trace


@kernel
def factorize(matrices: In, size: Constant, factors: Out, margins: Out) -> None:
    """Compute Cholesky factors, and how far each matrix is from singular.

    `matrices` and `factors` are (n, F, m, m) and `margins` is (n, F). A margin is a lower
    bound, tight within a factor m, on the smallest eigenvalue at unit diagonal. It is zero
    for a matrix that is not finite, Hermitian, positive definite and within range.
    """
    n, n_bands, m = len(matrices), matrices.shape[1], len(size) or matrices.shape[2]
    L, columns = scratch(matrices, (m, m)), scratch(matrices, (m, 2))
    variances, inverses = scratch(margins, (m,)), scratch(margins, (m,))
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            may_be_valid = _load_hermitian(L, variances, inverses, matrices, rows, f)
            _cholesky(L, inverses)
            for i in range(m):
                for j in range(i + 1):
                    scatter(factors, rows, (f, i, j), L[i, j])
            # Pivots alone miss many singular matrices; the trace of the inverse does not.
            margin = may_be_valid / _inverse_trace(L, variances, inverses, columns)
            scatter(margins, rows, (f,), where(margin > 0.0, margin, 0.0))
