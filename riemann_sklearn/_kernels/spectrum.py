"""A function of one matrix as another sees it, one pair per lane."""

from __future__ import annotations

from typing import Any

from .compiler.jit import In, allocator, helper
from .compiler.lanes import Lanes, abs2, any_lane, conj, fabs, imag, lanes, real, sqrt, where
from .compiler.memory import scratch
from .eigen import diagonalize, orthogonalize, reflect_back, tridiagonalize
from .elementary import TINY, log, maximum
from .triangular import multiply_by_lower, solve_lower

#: The ways to compare a centre C with a sample's Cholesky factor M. Each takes a function of GG*:
#: the logarithm with G = C⁻¹M for a triangular C, or the logarithm or the root with G = CM.
LOG_OF_QUOTIENT, LOG_OF_PRODUCT, ROOT_OF_PRODUCT = range(3)

#: Eigenvalues lose as many digits as their spread has; beyond this one, use singular values.
MAX_SPREAD = 1e7
#: Outside this range, the squares that the eigenvalue methods form could leave float64.
_SMALLEST, _LARGEST = 1e-100, 1e100
#: Singular values are found at this scale, which leaves the most room for small ones' squares.
_HIGH_SCALE = 1e140


@allocator
def workspace(like: In, like_real: In, m: int) -> tuple[Any, ...]:
    """Allocate the arrays A, r, G, U, w, Z and e that `compare` works in."""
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
def compare(
    centre: Lanes, sample: Lanes, work: tuple[Any, ...], way: int, with_matrix: bool
) -> Lanes:
    """Return the sum of the squared logarithms of the eigenvalues of GG*, or that of their roots.

    Leaves those logarithms or roots in ``work[1]`` and, if asked, the lower triangle of the
    matrix function in ``work[0]``.
    """
    A, r, G, U, w, Z, e = work
    m, is_triangular = len(r), way == LOG_OF_QUOTIENT
    if is_triangular:
        solve_lower(centre, sample, G)
    else:
        multiply_by_lower(centre, sample, G)
    if m == 2 and way != ROOT_OF_PRODUCT:
        corner = lanes(0.0) if is_triangular else G[0, 1]
        first, second = abs2(G[0, 0]) + abs2(corner), abs2(G[1, 0]) + abs2(G[1, 1])
        cross = G[1, 0] * conj(G[0, 0]) + G[1, 1] * conj(corner)
        half_gap = 0.5 * (first - second)
        radius = sqrt(half_gap * half_gap + abs2(cross))
        largest = 0.5 * (first + second) + radius
        smallest = abs2(G[0, 0] * G[1, 1] - G[1, 0] * corner) / largest  # No cancellation.
        if _within(smallest, lanes(_SMALLEST), largest):
            r[0], r[1] = high, low = log(largest), log(smallest)
            if with_matrix:
                middle, slope = 0.5 * (high + low), 0.5 * (high - low) / (radius + TINY)
                A[0, 0], A[1, 1] = middle + slope * half_gap, middle - slope * half_gap
                A[1, 0] = slope * cross
            return high * high + low * low
    _lower_product(G, G, A, is_triangular)
    tridiagonalize(A, r, e, w)
    diagonalize(r, e, Z, with_matrix)
    trace = smallest = r[0]
    for i in range(1, m):
        trace, smallest = trace + r[i], where(smallest < r[i], smallest, r[i])
    power = 1.0  # What r must be raised to, to give the eigenvalues.
    # A root loses only half of those digits.
    floor = trace * (MAX_SPREAD**-1.5 if way == ROOT_OF_PRODUCT else 1 / MAX_SPREAD)
    if not _within(smallest, maximum(lanes(_SMALLEST), floor), trace):
        _singular_pairs(G, U, r, is_triangular)
        power = 2.0
    elif with_matrix:
        reflect_back(A, Z, U)
    result = lanes(0.0)
    for i in range(m):
        if way == ROOT_OF_PRODUCT:
            r[i] = sqrt(r[i]) if power == 1.0 else r[i]
            result += r[i]
        else:
            r[i] = power * log(r[i])
            result += r[i] * r[i]
    if with_matrix:
        for i in range(m):
            for k in range(m):
                G[i, k] = U[k, i]
        for i in range(m):
            for k in range(m):
                U[i, k] = r[k] * G[i, k]
        _lower_product(U, G, A, False)
    return result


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
def _singular_pairs(G: Lanes, U: Lanes, r: Lanes, is_triangular: bool) -> None:
    """Find the left singular vectors U and the singular values r of G."""
    m, largest = len(r), lanes(0.0)
    for i in range(m):
        for j in range(m):
            U[i, j] = lanes(0.0) if is_triangular and j < i else G[j, i]
            largest = maximum(largest, fabs(real(U[i, j])) + fabs(imag(U[i, j])))
    root = sqrt(largest) * _HIGH_SCALE**-0.5  # The whole factor could overflow.
    for i in range(m):
        for j in range(m):
            U[i, j] = U[i, j] / root / root
    orthogonalize(U, r)
    for i in range(m):
        r[i] = r[i] * root * root


@helper
def _within(smallest: Lanes, floor: Lanes, largest: Lanes) -> bool:
    """Tell whether all eigenvalues are between the floor and `_LARGEST`; a NaN is not."""
    return not any_lane(where(largest < _LARGEST, where(smallest > floor, 1.0, 0.0), 0.0) < 1.0)
