"""The logarithm or the root of one matrix as another sees it, one pair per lane.

A centre C sees a sample with the Cholesky factor M as GG*, where G is C⁻¹M or CM.
"""

from __future__ import annotations

import math
from typing import Any

from .compiler.jit import Dense, In, Option, allocator, helper
from .compiler.lanes import Lanes, abs2, conj, fabs, lanes, sqrt, where
from .compiler.memory import scratch
from .eigen import diagonalize, orthogonalize
from .elementary import log, magnitude, maximum, minimum
from .fractions import LARGEST_BY_POLYNOMIALS, N_RULES, logarithm, n_fractions
from .products import clear_tiles, lower_of_product, multiply, solve_lower
from .tridiagonal import is_within, reflect_out, spectral_bounds, tridiagonalize

#: The ways to compare: the logarithm with G = C⁻¹M for a triangular C, or the logarithm or the
#: root with G = CM for any C.
LOG_OF_QUOTIENT, LOG_OF_PRODUCT, ROOT_OF_PRODUCT = range(3)

#: Eigenvalues lose as many digits as their spread has; beyond this one, use singular values.
MAX_SPREAD = 4.0**N_RULES
#: Singular values are found at this scale, which leaves the most room for small ones' squares.
_HIGH_SCALE = 1e140
#: Down to this share of the largest singular value, the others keep a few digits in any case.
_SURELY_KEPT = 1e-14
#: Far below any gap that matters between two eigenvalues, but above one whose square underflows.
_LEAST_RADIUS = 1e-100
_MOST_FRACTIONS = n_fractions(N_RULES - 1, 1)


@allocator
def workspace(like: In, like_real: In, m: int) -> tuple[Any, ...]:
    """Allocate the arrays G, A, d, e, v, w and two tables that the comparisons work in."""
    columns = m + 1 if m <= LARGEST_BY_POLYNOMIALS else _MOST_FRACTIONS
    return (
        scratch(like, (m, m)),
        scratch(like, (m, m)),
        scratch(like_real, (m,)),
        scratch(like_real, (m,)),
        scratch(like, (m,)),
        scratch(like, (m,)),
        scratch(like_real, (m + 1, columns)),
        scratch(like_real, (m + 1, columns)),
    )


@helper
def compare_by_log(
    centre: Lanes,
    sample: Lanes,
    work: tuple[Any, ...],
    rules: Dense | None,
    thorough: Option,
    is_quotient: bool,
    with_matrix: bool,
) -> Lanes:
    """Return the squared norm of log GG* and, if asked, leave its lower triangle in ``work[0]``.

    Eigenvalues that spread widely need singular values. Those take long to compile, so unless
    `thorough` is set, the result is then NaN.
    """
    G, A, d, e, v, w, table, other_table = work
    m, F = len(d), G  # G is spent before the result is written.
    if is_quotient:
        solve_lower(centre, sample, G)
    else:
        clear_tiles(sample)
        multiply(centre, sample, G, True)
    if rules is None:
        first, second = abs2(G[0, 0]), abs2(G[1, 0]) + abs2(G[1, 1])
        cross, product = G[1, 0] * conj(G[0, 0]), G[0, 0] * G[1, 1]
        if not is_quotient:
            first, cross = first + abs2(G[0, 1]), cross + G[1, 1] * conj(G[0, 1])
            product -= G[1, 0] * G[0, 1]
        half_gap = 0.5 * (first - second)
        radius = sqrt(half_gap * half_gap + abs2(cross))
        largest = 0.5 * (first + second) + radius
        determinant = abs2(product)  # It spares a cancellation.
        if is_within(determinant, largest * largest, 1e100):
            high = log(largest)
            low = log(determinant) - high
            if with_matrix:
                middle, slope = 0.5 * (high + low), 0.5 * (high - low) / (radius + _LEAST_RADIUS)
                F[0, 0], F[1, 1] = middle + slope * half_gap, middle - slope * half_gap
                F[1, 0] = slope * cross
            return high * high + low * low
    else:
        lower_of_product(G, G, A, is_quotient)
        tridiagonalize(A, d, e, v, w)
        lowest, highest = spectral_bounds(d, e, table)
        if is_within(lowest, highest, MAX_SPREAD):
            squared_norm = logarithm(
                d, e, lowest, highest, rules, F, table, other_table, with_matrix
            )
            if with_matrix:
                reflect_out(A, F, v, w)
            return squared_norm
    if thorough is None:
        return lanes(math.nan)
    _singular_pairs(G, A, d, is_quotient)
    squared_norm, doubt = lanes(0.0), _doubt(centre, sample, G, d, is_quotient)
    for i in range(m):
        d[i] = 2.0 * log(d[i]) + doubt
        squared_norm += d[i] * d[i]
    if with_matrix:
        _recompose(A, d, F, v)
    return squared_norm


@helper
def _doubt(centre: Lanes, sample: Lanes, G: Lanes, values: Lanes, is_quotient: bool) -> Lanes:
    """Return NaN where forming G has rounded its small singular values away, and else zero."""
    m, smallest, largest = len(values), values[0], values[0]
    for i in range(m):
        smallest, largest = minimum(values[i], smallest), maximum(values[i], largest)
    error = lanes(1.0)
    if is_quotient:  # They are the large ones of the inverse, which can be formed on its own.
        solve_lower(sample, centre, G)
        error = lanes(0.0)
        for i in range(m):
            error -= abs2(smallest / values[i])
            for j in range(i + 1):
                error += abs2(G[i, j] * smallest)
    is_sure = where(smallest > largest * _SURELY_KEPT, 0.0, fabs(error)) < 1e-6
    return where(is_sure, 0.0, math.nan)


@helper
def compare_by_root(
    centre: Lanes, sample: Lanes, work: tuple[Any, ...], Z: Lanes, with_matrix: bool
) -> Lanes:
    """Do what `compare_by_log` does for the root of GG*, and return its trace."""
    G, A, d, e, v, w, table, _ = work
    clear_tiles(sample)
    multiply(centre, sample, G, True)
    lower_of_product(G, G, A, False)
    tridiagonalize(A, d, e, v, w)
    lowest, highest = spectral_bounds(d, e, table)
    if is_within(lowest, highest, MAX_SPREAD**1.5):  # A root loses only half as many digits.
        diagonalize(d, e, Z, with_matrix)
        for i in range(len(d)):
            d[i] = sqrt(d[i])
        if with_matrix:
            _recompose(Z, d, G, v)
            reflect_out(A, G, v, w)
    else:
        _singular_pairs(G, A, d, False)
        if with_matrix:
            _recompose(A, d, G, v)
    trace = lanes(0.0)
    for i in range(len(d)):
        trace += d[i]
    return trace


@helper
def _recompose(U: Lanes, values: Lanes, F: Lanes, column: Lanes) -> None:
    """Set the lower triangle of F to the matrix with these eigenvalues and eigenvectors (rows)."""
    m = len(F)
    for i in range(m):
        for j in range(i):
            U[i, j], U[j, i] = U[j, i], U[i, j]
    for j in range(m):
        for k in range(m):
            column[k] = values[k] * conj(U[j, k])
        for first in range(j, m, 2):
            second = min(first + 1, m - 1)
            a = b = lanes(0.0)
            for k in range(m):
                a, b = a + U[first, k] * column[k], b + U[second, k] * column[k]
            F[first, j], F[second, j] = a, b


@helper
def _singular_pairs(G: Lanes, U: Lanes, r: Lanes, is_triangular: bool) -> None:
    """Find the left singular vectors U and the singular values r of G."""
    m, largest = len(r), lanes(0.0)
    for i in range(m):
        for j in range(m):
            U[i, j] = lanes(0.0) if is_triangular and j < i else G[j, i]
            largest = maximum(largest, magnitude(U[i, j]))
    root = sqrt(largest) * _HIGH_SCALE**-0.5  # The whole factor could overflow.
    for i in range(m):
        for j in range(m):
            U[i, j] = U[i, j] / root / root
    orthogonalize(U, r)
    for i in range(m):
        r[i] = r[i] * root * root
