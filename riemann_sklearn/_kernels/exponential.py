"""Exp maps of coordinates (n, F, p), at one centre or at each row's own.

They go by the root exp(V/2), whose condition number is only the root of that of exp V.
"""

from __future__ import annotations

import math
from typing import Any

from .compiler.jit import Constant, In, Out, allocator, helper, vector_kernel
from .compiler.lanes import WIDTH, Lanes, abs2, any_lane, conj, exp, fabs, lanes, sqrt, where
from .compiler.memory import block, scatter, scratch
from .coordinates import from_vector
from .elementary import maximum, minimum
from .products import lower_of_product, mirror, multiply
from .transfers import load_centre, store_hermitian
from .tridiagonal import multiply_by_tridiagonal, reflect_out, tridiagonalize

#: Beyond this reach of the series, its sum may leave float64, and the result is NaN.
_LONGEST_REACH = 700.0


@allocator
def _workspace(like: In, like_real: In, m: int) -> tuple[Any, ...]:
    """Allocate the vectors that `_root` works in."""
    d, e = scratch(like_real, (m,)), scratch(like_real, (m,))
    return d, e, scratch(like, (m,)), scratch(like, (m,))


@helper
def _half_exponential(d: Lanes, e: Lanes, F: Lanes) -> None:
    """Set the lower triangle of F to exp(T/2), for the tridiagonal T in d and e, which are lost.

    Once the smallest diagonal entry is taken out, no term of Taylor's series cancels another.
    Each term widens the band by one, so the series costs far less than eigenvectors would.
    """
    m, lowest = len(d), d[0]
    for i in range(m):
        lowest = minimum(d[i], lowest)
    e[m - 1] = reach = before = lanes(0.0)
    for i in range(m):
        d[i] -= lowest
        reach, before = maximum(0.5 * (before + d[i] + fabs(e[i])), reach), fabs(e[i])
    scale = where(reach < _LONGEST_REACH, exp(0.5 * lowest), math.nan)
    degree, term = 0, where(reach < _LONGEST_REACH, reach, 0.0)
    while any_lane(term > 2.0**-54):
        degree += 1
        term *= reach * (1 / (degree + 1))
    for i in range(m):
        for j in range(i):
            F[i, j] = 0.0
        F[i, i] = scale
    for width in range(1, degree + 1):
        multiply_by_tridiagonal(F, d, e, width, 0.5 / (degree + 1 - width), scale)


@helper
def _root(A: Lanes, B: Lanes, work: tuple[Any, ...]) -> None:
    """Set B to exp(A/2), from the lower triangle of A, which is lost."""
    d, e, v, w = work
    tridiagonalize(A, d, e, v, w)
    _half_exponential(d, e, B)
    reflect_out(A, B, v, w)
    mirror(B)


@vector_kernel
def exp_matrices(frames: In, vectors: In, size: Constant, out: Out) -> None:
    """Fill `out` (n, F, m, m) with W exp(V) W*, for any `frames` W."""
    n, n_bands, m = len(out), out.shape[1], len(size) or out.shape[2]
    A, B, W = scratch(out, (m, m)), scratch(out, (m, m)), scratch(out, (m, m))
    work = _workspace(out, vectors, m)
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            from_vector(vectors, rows, f, A)
            _root(A, B, work)
            load_centre(W, frames, rows, start, f, True)
            multiply(W, B, A, False)
            lower_of_product(A, A, B, False)
            store_hermitian(B, out, rows, f)


@vector_kernel
def exp_factors(centres: In, vectors: In, out: Out) -> None:
    """Fill the lower triangles of `out` with the factors of L exp(V) L*, for factors L."""
    n, n_bands, m, _ = out.shape
    A, B, L = scratch(out, (m, m)), scratch(out, (m, m)), scratch(out, (m, m))
    work = _workspace(out, vectors, m)
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            from_vector(vectors, rows, f, A)
            _root(A, B, work)
            _triangularize(B, A)
            load_centre(L, centres, rows, start, f, False)
            for i in range(m):
                for j in range(i + 1):
                    entry = lanes(0.0)
                    for k in range(j, i + 1):
                        entry += L[i, k] * A[j, k]
                    scatter(out, rows, (f, i, j), entry)


@helper
def _triangularize(B: Lanes, T: Lanes) -> None:
    """Set T to the transposed Cholesky factor of BB*, by Gram-Schmidt: BB* is never formed."""
    m = len(B)
    for j in range(m):
        norm2 = lanes(0.0)
        for k in range(m):
            norm2 += abs2(B[j, k])
        T[j, j] = norm = sqrt(norm2)
        inverse = 1.0 / norm
        for k in range(m):
            B[j, k] *= inverse
        for i in range(j + 1, m):
            overlap = lanes(0.0)
            for k in range(m):
                overlap += B[i, k] * conj(B[j, k])
            T[j, i] = overlap
            for k in range(m):
                B[i, k] -= overlap * B[j, k]
