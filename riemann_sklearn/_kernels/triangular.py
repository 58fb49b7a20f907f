"""Cholesky factors, one matrix per lane."""

from __future__ import annotations

import numpy as np
from scipy.linalg import get_lapack_funcs

from .compiler.jit import In, Out, helper, kernel
from .compiler.lanes import WIDTH, Lanes, abs2, conj, lanes, real, sqrt, where
from .compiler.memory import block, gather, scatter, scratch
from .elementary import maximum

#: Largest ``|X_ij - conj(X_ji)| / sqrt(X_ii X_jj)`` that single-precision rounding explains.
ASYMMETRY_TOLERANCE = 1e-5
#: Beyond this size a block of lanes leaves the cache, and LAPACK's Cholesky is as fast.
LARGEST_IN_LANES = 64


@helper
def load_lower(target: Lanes, matrices: In, rows: tuple[int, ...], f: int) -> None:
    """Copy the lower triangles of ``matrices[rows, f]``."""
    for i in range(len(target)):
        for j in range(i + 1):
            target[i, j] = gather(matrices, rows, (f, i, j))


@helper
def repeat_lower(target: Lanes, matrices: In, row: int, f: int) -> None:
    """Copy the lower triangle of ``matrices[row, f]`` to every lane."""
    for i in range(len(target)):
        for j in range(i + 1):
            target[i, j] = matrices[row, f, i, j]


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
    for a matrix that is not finite, Hermitian and positive definite.
    """
    n, n_bands, m, _ = matrices.shape
    L, column = scratch(matrices, (m, m)), scratch(matrices, (m,))
    scales, inverse_pivots = scratch(margins, (m,)), scratch(margins, (m,))
    for start in range(0, n, WIDTH):
        rows = block(start, n)
        for f in range(n_bands):
            asymmetry = lanes(0.0)
            for i in range(m):
                diagonal = gather(matrices, rows, (f, i, i))
                pivot = real(diagonal)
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
            scatter(margins, rows, (f,), where(margin > 0.0, margin, 0.0))


def factorize_one_by_one(matrices: In, factors: Out, margins: Out) -> None:
    """Do what `factorize` does, with LAPACK: a lone large matrix need not pay for idle lanes."""
    cholesky, invert = get_lapack_funcs(("potrf", "trtri"), (matrices,))
    with np.errstate(all="ignore"):
        for index in np.ndindex(margins.shape):
            matrix = matrices[index]
            mirror, scales = matrix.conj().T, np.sqrt(matrix.diagonal().real)
            is_hermitian = np.array_equal(matrix, mirror)
            if not is_hermitian:
                skews = abs(matrix - mirror) / np.outer(scales, scales)
                is_hermitian = skews.max() < ASYMMETRY_TOLERANCE
                matrix = 0.5 * matrix + 0.5 * mirror
            # LAPACK reads by columns, so it is given the transpose, and returns the factor's.
            upper, failed = cholesky(matrix.T, lower=False)
            factors[index] = upper.T
            inverse = invert(upper / scales, overwrite_c=True)[0].ravel("K")
            margins[index] = (
                1 / np.vdot(inverse, inverse).real if is_hermitian and not failed else 0
            )
    margins[~(margins > 0)] = 0
