"""Cholesky factors, one matrix per lane."""

from __future__ import annotations

from .compiler.jit import In, Out, helper, kernel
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
    """Set the lower triangle of G to C⁻¹X, and the upper one to its transpose."""
    for i in range(len(G)):
        pivot = real(C[i, i])
        inverse = 1.0 / pivot
        for j in range(i):
            entry = X[i, j]
            for k in range(j, i):
                entry -= C[i, k] * G[j, k]
            G[i, j] = G[j, i] = entry * inverse
        G[i, i] = real(X[i, i]) / pivot  # A true division makes d(A, A) exactly zero.


@kernel
def factorize(matrices: In, factors: Out, margins: Out) -> None:
    """Compute Cholesky factors, and how far each matrix is from singular.

    `matrices` and `factors` are (n, F, m, m) and `margins` is (n, F). A margin is a lower
    bound, tight within a factor m, on the smallest eigenvalue at unit diagonal. It is zero
    for a matrix that is not finite, Hermitian, positive definite and within range.
    """
    n, n_bands, m, _ = matrices.shape
    L, column = scratch(matrices, (m, m)), scratch(matrices, (m,))
    scales, inverse_pivots = scratch(margins, (m,)), scratch(margins, (m,))
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for f in range(n_bands):
            asymmetry, lowest, highest = lanes(0.0), lanes(DIAGONAL_RANGE), lanes(0.0)
            for i in range(m):
                diagonal = gather(matrices, rows, (f, i, i))
                pivot = real(diagonal)
                lowest, highest = where(pivot < lowest, pivot, lowest), maximum(pivot, highest)
                scales[i] = sqrt(pivot)
                skew = abs2((diagonal - conj(diagonal)) * (1.0 / pivot))
                asymmetry = maximum(skew, asymmetry) + 0.0 * skew  # The product keeps a NaN.
                for j in range(i):
                    entry = gather(matrices, rows, (f, i, j))
                    mirror = conj(gather(matrices, rows, (f, j, i)))
                    skew = abs2((entry - mirror) * (1.0 / (scales[i] * scales[j])))
                    asymmetry = maximum(skew, asymmetry)
                    entry = 0.5 * entry + 0.5 * mirror
                    for k in range(j):
                        entry -= L[i, k] * conj(L[j, k])
                    L[i, j] = entry = entry * inverse_pivots[j]
                    pivot -= abs2(entry)
                    scatter(factors, rows, (f, i, j), entry)
                pivot = sqrt(pivot)
                inverse_pivots[i] = 1.0 / pivot
                scatter(factors, rows, (f, i, i), pivot)
            # Pivots alone miss many singular matrices; the trace of the inverse does not.
            inverse_trace = lanes(0.0)
            for j in range(m):
                column[j] = scales[j] * inverse_pivots[j]
                inverse_trace += abs2(column[j])
                for i in range(j + 1, m):
                    entry = lanes(0.0)
                    for k in range(j, i):
                        entry -= L[i, k] * column[k]
                    column[i] = entry * inverse_pivots[i]
                    inverse_trace += abs2(column[i])
            margin = where(asymmetry < ASYMMETRY_TOLERANCE**2, 1.0 / inverse_trace, 0.0)
            margin = where(highest < DIAGONAL_RANGE, margin, 0.0)
            least = maximum(highest * (1 / DIAGONAL_SPREAD), lanes(1 / DIAGONAL_RANGE))
            margin = where(lowest > least, margin, 0.0)
            scatter(margins, rows, (f,), where(margin > 0.0, margin, 0.0))
