"""The logarithm of one matrix seen from another, one pair per lane.

This is the one place where matrix size and conditioning pick the method.
"""

from __future__ import annotations

from typing import Any

import numba

from .compiler.jit import In, helper
from .compiler.lanes import Lanes, abs2, any_lane, conj, fabs, imag, lanes, real, sqrt, where
from .compiler.memory import scratch
from .eigen import diagonalize, orthogonalize, reflect_back, tridiagonalize
from .elementary import TINY, log, maximum
from .triangular import solve_lower

#: Eigenvalues lose as many digits as their spread has; beyond this one, use singular values.
_MAX_SPREAD = 1e7
#: Outside this range, the squares that the eigenvalue methods form could leave float64.
_SMALLEST, _LARGEST = 1e-100, 1e100


@numba.njit(inline="always")
def workspace(like: In, like_real: In, m: int) -> tuple[Any, ...]:
    """Allocate the arrays A, r, G, U, w, Z and e that `logarithm` works in."""
    return (
        scratch(like, (m, m)),
        scratch(like_real, (m,)),
        scratch(like, (m, m)),
        scratch(like, (m, m)),
        scratch(like, (m,)),
        scratch(like_real, (m, m)),
        scratch(like_real, (m,)),
    )


@helper
def logarithm(centre: Lanes, sample: Lanes, work: tuple[Any, ...], with_matrix: bool) -> Lanes:
    """Return the squared distance between two matrices, given their Cholesky factors.

    With G = centre⁻¹ sample, leaves the log-eigenvalues of GG* in ``work[1]`` and, if
    asked, the lower triangle of log GG* in ``work[0]``.
    """
    A, r, G, U, w, Z, e = work
    m = len(r)
    solve_lower(centre, sample, G)
    if m == 2:
        first, cross = abs2(real(G[0, 0])), G[1, 0] * real(G[0, 0])
        second = abs2(G[1, 0]) + abs2(real(G[1, 1]))
        half_gap = 0.5 * (first - second)
        radius = sqrt(half_gap * half_gap + abs2(cross))
        largest = 0.5 * (first + second) + radius
        smallest = first * abs2(real(G[1, 1])) / largest  # From the determinant: no cancellation.
        if _within(smallest, lanes(_SMALLEST), largest):
            r[0], r[1] = high, low = log(largest), log(smallest)
            if with_matrix:
                middle, slope = 0.5 * (high + low), 0.5 * (high - low) / (radius + TINY)
                A[0, 0], A[1, 1] = middle + slope * half_gap, middle - slope * half_gap
                A[1, 0] = slope * cross
            return high * high + low * low
    _lower_product(G, G, A, True)
    tridiagonalize(A, r, e, w)
    diagonalize(r, e, Z, with_matrix)
    trace = smallest = r[0]
    for i in range(1, m):
        trace, smallest = trace + r[i], where(smallest < r[i], smallest, r[i])
    floor = maximum(lanes(_SMALLEST), trace * (1 / _MAX_SPREAD))
    log_scale = lanes(0.0)
    if not _within(smallest, floor, trace):
        log_scale = _singular_pairs(G, U, r)
    elif with_matrix:
        reflect_back(A, Z, U)
    squared_distance = lanes(0.0)
    for i in range(m):
        r[i] = log(r[i]) + log_scale
        squared_distance += r[i] * r[i]
    if with_matrix:
        for i in range(m):
            for k in range(m):
                G[i, k] = U[k, i]
        for i in range(m):
            for k in range(m):
                U[i, k] = r[k] * G[i, k]
        _lower_product(U, G, A, False)
    return squared_distance


@helper
def _lower_product(X: Lanes, Y: Lanes, A: Lanes, is_triangular: bool) -> None:
    """Set the lower triangle of A to that of XY*, two rows per reading of Y. The upper is junk."""
    m = len(A)
    for first in range(0, m, 2):
        second = min(first + 1, m - 1)
        for j in range(second + 1):
            a = b = lanes(0.0)
            for k in range(j + 1 if is_triangular else m):
                y = conj(Y[j, k])
                a, b = a + X[first, k] * y, b + X[second, k] * y
            A[first, j], A[second, j] = a, b


@helper
def _singular_pairs(G: Lanes, U: Lanes, r: Lanes) -> Lanes:
    """Find the eigenvectors U and scaled eigenvalues r of GG*; return the log of the scale."""
    m = len(r)
    scale = real(G[0, 0])
    for i in range(m):
        for j in range(i, m):
            scale = maximum(scale, fabs(real(G[i, j])) + fabs(imag(G[i, j])))
    inverse = 1.0 / scale
    for i in range(m):
        for j in range(m):
            U[i, j] = G[i, j] * inverse if j >= i else lanes(0.0)
    orthogonalize(U, r)
    return 2.0 * log(scale)


@helper
def _within(smallest: Lanes, floor: Lanes, largest: Lanes) -> bool:
    """Tell whether all eigenvalues are between the floor and `_LARGEST`; a NaN is not."""
    return not any_lane(where(largest < _LARGEST, where(smallest > floor, 1.0, 0.0), 0.0) < 1.0)
