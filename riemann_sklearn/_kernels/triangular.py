"""Cholesky factors, one matrix per lane."""

from __future__ import annotations

from .compiler.jit import Constant, Dense, In, Out, helper, vector_kernel
from .compiler.lanes import (
    WIDTH,
    Lanes,
    abs2,
    any_lane,
    conj,
    fabs,
    lane_numbers,
    lanes,
    real,
    sqrt,
    total,
    where,
)
from .compiler.memory import block, gather, scatter, scratch
from .elementary import magnitude, maximum, minimum
from .products import set_tile, tile_of_product
from .transfers import store_lower

#: Largest ``|X_ij - conj(X_ji)| / sqrt(X_ii X_jj)`` that single-precision rounding explains.
ASYMMETRY_TOLERANCE = 1e-5
#: Diagonal entries must lie within this factor of 1, and within the second of each other. Any
#: two such matrices can be compared without overflow.
DIAGONAL_RANGE, DIAGONAL_SPREAD = 1e290, 1e250


@helper
def _load_hermitian(
    L: Lanes, variances: Lanes, inverses: Lanes, matrices: In, rows: tuple[int, ...], f: int
) -> Lanes:
    """Copy the Hermitian part to the lower triangle of L. Return 1 if it may be valid.

    Otherwise the result is 0, or NaN.
    """
    skews, lowest, highest = lanes(0.0), lanes(DIAGONAL_RANGE), lanes(0.0)
    for i in range(len(L)):
        L[i, i] = diagonal = gather(matrices, rows, (f, i, i))
        variances[i] = variance = real(diagonal)
        lowest, highest = minimum(variance, lowest), maximum(variance, highest)
        skews += magnitude(diagonal - variance)
        for j in range(i):
            entry = gather(matrices, rows, (f, i, j))
            mirror = conj(gather(matrices, rows, (f, j, i)))
            L[i, j] = 0.5 * entry + 0.5 * mirror
            skews += magnitude(entry - mirror)
    least = maximum(highest * (1 / DIAGONAL_SPREAD), lanes(1 / DIAGONAL_RANGE))
    may_be_valid = where(highest < DIAGONAL_RANGE, where(lowest > least, 1.0, 0.0), 0.0)
    if not any_lane(skews > 0.0):  # Most matrices are exact, and need no divisions.
        return may_be_valid + skews
    asymmetry = lanes(0.0)
    for i in range(len(L)):
        inverses[i] = inverse = 1.0 / variances[i]
        asymmetry = maximum(abs2((L[i, i] - conj(L[i, i])) * inverse), asymmetry)
        for j in range(i):
            skew = 2.0 * (gather(matrices, rows, (f, i, j)) - L[i, j])
            asymmetry = maximum(real(skew * inverse * conj(skew * inverses[j])), asymmetry)
    return where(asymmetry + 0.0 * skews < ASYMMETRY_TOLERANCE**2.0, may_be_valid, 0.0)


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
            set_tile(L, i, j, (a, b * next_inverse, c, d * next_inverse))


@helper
def _solve_columns(
    L: Lanes, inverse_pivots: Lanes, columns: Lanes, start: int
) -> tuple[Lanes, Lanes]:
    """Replace two `columns` (m, 2) by L⁻¹ times them, and return their squared norms.

    They count as zero above the even row `start`.
    """
    first = second = lanes(0.0)
    for i in range(start, len(L), 2):
        a, b, c, d = tile_of_product(L, columns, i, 0, start, i, False)
        a, b = (columns[i, 0] - a) * inverse_pivots[i], (columns[i, 1] - b) * inverse_pivots[i]
        first, second = first + abs2(a), second + abs2(b)
        if i + 1 < len(L):
            c = (columns[i + 1, 0] - c - L[i + 1, i] * a) * inverse_pivots[i + 1]
            d = (columns[i + 1, 1] - d - L[i + 1, i] * b) * inverse_pivots[i + 1]
            first, second = first + abs2(c), second + abs2(d)
            set_tile(columns, i, 0, (a, b, c, d))
    return first, second


@helper
def _inverse_trace(L: Lanes, variances: Lanes, inverse_pivots: Lanes, columns: Lanes) -> Lanes:
    """Return the trace of (LL*)⁻¹ at unit diagonal."""
    m, trace = len(L), lanes(0.0)
    for j in range(0, m, 2):
        for i in range(j, m):
            columns[i, 0] = columns[i, 1] = 0.0
        columns[j, 0], columns[min(j + 1, m - 1), 1] = 1.0, 1.0 if j + 1 < m else 0.0
        first, second = _solve_columns(L, inverse_pivots, columns, j)
        trace += first * variances[j] + second * variances[min(j + 1, m - 1)]
    return trace


@vector_kernel
def lone_inverse_trace(L: Dense, scales: Dense, inverse_pivots: Dense) -> float:
    """Do the same for one large factor (m, m), with a column of its inverse in each lane."""
    columns, trace = scratch(L, (len(L), 2)), lanes(0.0)
    for start in range(0, len(L), 2 * WIDTH):
        for i in range(start, len(L)):
            for side in range(2):
                off_diagonal = lane_numbers(trace) + (start + side * WIDTH - i)
                columns[i, side] = where(fabs(off_diagonal) < 0.5, scales[i], 0.0)
        first, second = _solve_columns(L, inverse_pivots, columns, start)
        trace += first + second
    return total(trace)


@vector_kernel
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
            store_lower(L, factors, rows, f)
            # Pivots alone miss many singular matrices; the trace of the inverse does not.
            margin = may_be_valid / _inverse_trace(L, variances, inverses, columns)
            scatter(margins, rows, (f,), where(margin > 0.0, margin, 0.0))
