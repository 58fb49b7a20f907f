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
def multiply_by_lower(C: Lanes, X: Lanes, G: Lanes) -> None:
    """Set G to CX, where X is lower triangular."""
    m = len(G)
    for j in range(m):
        for first in range(0, m, 2):  # Two rows share each reading of X.
            second = min(first + 1, m - 1)
            a = b = lanes(0.0)
            for k in range(j, m):
                x = X[k, j]
                a, b = a + C[first, k] * x, b + C[second, k] * x
            G[first, j], G[second, j] = a, b


@helper
def solve_lower(C: Lanes, X: Lanes, G: Lanes) -> None:
    """Set the lower triangle of G to C⁻¹X, and the diagonal above it to zero."""
    m = len(G)
    for i in range(m):
        pivot = real(C[i, i])
        inverse = 1.0 / pivot if i > 1 else pivot  # The first rows do without it.
        for j in range(0, i - 1, 2):  # Two columns share each reading of C.
            first, second = X[i, j], X[i, j + 1]
            for k in range(j, i):
                first, second = first - C[i, k] * G[k, j], second - C[i, k] * G[k, j + 1]
            G[i, j], G[i, j + 1] = first * inverse, second * inverse
        if i % 2:
            G[i, i - 1] = (X[i, i - 1] - C[i, i - 1] * G[i - 1, i - 1]) / pivot
        G[i, min(i + 1, m - 1)] = 0.0
        G[i, i] = real(X[i, i]) / pivot  # A true division makes d(A, A) exactly zero.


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
    """Replace a lower triangle by its Cholesky factor, column by column."""
    m = len(L)
    for j in range(m):
        pivot = real(L[j, j])
        for k in range(j):
            pivot -= abs2(L[j, k])
        L[j, j] = pivot = sqrt(pivot)
        inverse_pivots[j] = inverse = 1.0 / pivot
        for first in range(j + 1, m, 2):  # Two rows share each reading of row j.
            second = min(first + 1, m - 1)
            a, b = L[first, j], L[second, j]
            for k in range(j):
                x = conj(L[j, k])
                a, b = a - L[first, k] * x, b - L[second, k] * x
            L[first, j], L[second, j] = a * inverse, b * inverse


@helper
def _inverse_trace(
    L: Lanes, variances: Lanes, inverse_pivots: Lanes, left: Lanes, right: Lanes
) -> Lanes:
    """Return the trace of (LL*)⁻¹ at unit diagonal, from two columns of L⁻¹ at a time."""
    m, trace = len(L), lanes(0.0)
    for j in range(0, m, 2):
        left[j], right[j] = inverse_pivots[j], 0.0
        first, second = abs2(inverse_pivots[j]), lanes(0.0)
        for i in range(j + 1, m):
            a, b = lanes(0.0), lanes(1.0 if i == j + 1 else 0.0)
            for k in range(j, i):
                a, b = a - L[i, k] * left[k], b - L[i, k] * right[k]
            left[i], right[i] = a, b = a * inverse_pivots[i], b * inverse_pivots[i]
            first, second = first + abs2(a), second + abs2(b)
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
    L, left, right = scratch(matrices, (m, m)), scratch(matrices, (m,)), scratch(matrices, (m,))
    variances, inverses = scratch(margins, (m,)), scratch(margins, (m,))
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for f in range(n_bands):
            may_be_valid = _load_hermitian(L, variances, inverses, matrices, rows, f)
            _cholesky(L, inverses)
            for i in range(m):
                for j in range(i + 1):
                    scatter(factors, rows, (f, i, j), L[i, j])
            # Pivots alone miss many singular matrices; the trace of the inverse does not.
            margin = may_be_valid / _inverse_trace(L, variances, inverses, left, right)
            scatter(margins, rows, (f,), where(margin > 0.0, margin, 0.0))
