"""The logarithm of a tridiagonal matrix T as a sum of fractions, one matrix per lane.

A rule holds shifts s and weights w, with (λ - 1) Σ w / (λ + s) equal to log λ, or to its square,
on an interval around 1. The inverses of all T + s together cost less than the eigenvalues alone
would. T has the diagonal d, and e beside it.
"""

from __future__ import annotations

from .compiler.jit import Dense, helper
from .compiler.lanes import Lanes, abs2, any_lane, lanes, real, sqrt
from .elementary import log
from .tridiagonal import multiply_by_tridiagonal

#: Rule i serves eigenvalues that spread over a factor of up to 4 ** (i + 1).
N_RULES = 12
#: The table of rules is (power of the logarithm less 1, rule, one of these two, fraction).
_SHIFTS, _WEIGHTS = range(2)
#: Up to this size, polynomials are the cheaper way, and stay well within float64.
LARGEST_BY_POLYNOMIALS = 40
#: Below this mean of log²λ, the absolute error of `_trace_of_square` would show.
LEAST_MEAN_SQUARE = 1 / 64
#: Added to decaying products, it keeps them from becoming denormal, which is slow. Its square is 0.
_TRICKLE = 1e-170


def n_fractions(rule: int, power: int) -> int:
    """Return the even count that keeps a rule's error below that of rounding the eigenvalues."""
    return 2 * (rule + power) + 6


_n_fractions = helper(n_fractions)


@helper
def _find_minors(d: Lanes, e: Lanes, minors: Lanes) -> None:
    """Set ``minors[i, p]`` to the coefficient of s^p in the minor of T + s from row i on."""
    m = len(d)
    minors[m, 0], minors[m - 1, 0], minors[m - 1, 1] = 1.0, d[m - 1], 1.0
    for i in range(m - 2, -1, -1):
        link, lower = e[i] * e[i], lanes(0.0)
        for p in range(m - 1 - i):
            minors[i, p] = lower + d[i] * minors[i + 1, p] - link * minors[i + 2, p]
            lower = minors[i + 1, p]
        minors[i, m - 1 - i], minors[i, m - i] = lower + d[i], 1.0


@helper
def _find_moments(minors: Lanes, rules: Dense, rule: int, power: int, moments: Lanes) -> None:
    """Set ``moments[0, p]`` to Σ w s^p / det(T + s). All coefficients are positive."""
    m = len(minors) - 1
    for p in range(m):
        moments[0, p] = 0.0
    for k in range(0, _n_fractions(rule, power), 2):  # Two fractions run side by side.
        s, t = rules[power - 1, rule, _SHIFTS, k], rules[power - 1, rule, _SHIFTS, k + 1]
        first, second = minors[0, m - 1] + s, minors[0, m - 1] + t
        for p in range(m - 2, -1, -1):
            first, second = first * s + minors[0, p], second * t + minors[0, p]
        first = rules[power - 1, rule, _WEIGHTS, k] / first
        second = rules[power - 1, rule, _WEIGHTS, k + 1] / second
        for p in range(m):
            moments[0, p] += first + second
            first, second = first * s, second * t


@helper
def _trace_of_square(minors: Lanes, moments: Lanes, offset: Lanes) -> Lanes:
    """Return Σ (log λ + offset)², with an absolute error of about 1e-15 m.

    With P(s) = det(T + s), the sum of (λ - 1) / (λ + s) over the eigenvalues is m - (1 + s)P' / P.
    """
    m = len(minors) - 1
    trace = offset * (2.0 * log(minors[0, 0]) + m * offset)
    for p in range(m):
        trace += ((m - p) * minors[0, p] - (p + 1) * minors[0, p + 1]) * moments[0, p]
    return trace


@helper
def _sum_by_minors(d: Lanes, e: Lanes, F: Lanes, minors: Lanes, moments: Lanes) -> None:
    """Set the lower triangle of F to Σ w (T + s)⁻¹, by Cramer's rule.

    Entry (i, j) of an inverse is a product of entries of e, of the minor before row j and of that
    after row i, over the determinant. Row j of the moments takes in the first of these minors.
    """
    m, link = len(d), lanes(0.0)
    for j in range(m - 1):
        for p in range(m - 1 - j):
            earlier = moments[max(j - 1, 0), p]
            moments[j + 1, p] = moments[j, p + 1] + d[j] * moments[j, p] - link * earlier
        link = e[j] * e[j]
    for i in range(m):
        product = lanes(1.0)
        for j in range(i, -1, -2):  # Two entries at a time.
            before = max(j - 1, 0)
            first, second = moments[j, m - 1 - i], moments[before, m - 1 - i]
            for p in range(m - 1 - i):
                first += minors[i + 1, p] * moments[j, p]
                second += minors[i + 1, p] * moments[before, p]
            further = _TRICKLE - product * e[before]
            F[i, before] = further * second
            F[i, j] = product * first
            product = _TRICKLE - further * e[max(j - 2, 0)]


@helper
def _sum_by_pivots(
    d: Lanes, e: Lanes, rules: Dense, rule: int, F: Lanes, links: Lanes, terms: Lanes
) -> None:
    """Do the same at any size: each entry of an inverse is the next times a ratio of pivots."""
    m, count, before = len(d), _n_fractions(rule, 1), lanes(0.0)
    for k in range(count):
        links[0, k] = terms[m, k] = 0.0
    for i in range(m):
        after = 0.0 - e[i]
        for k in range(count):
            inverse = 1.0 / (d[i] + rules[0, rule, _SHIFTS, k] - before * links[i, k])
            terms[i, k], links[i + 1, k] = rules[0, rule, _WEIGHTS, k] * inverse, after * inverse
        before = after
    for i in range(m - 1, -1, -1):
        entry = lanes(0.0)
        for k in range(count):
            terms[i, k] += links[i + 1, k] * links[i + 1, k] * terms[i + 1, k]
            entry += terms[i, k]
        F[i, i] = entry
    for i in range(1, m):
        for j in range(i, 0, -2):  # Two entries at a time.
            first = second = lanes(0.0)
            for k in range(count):
                term = terms[i, k] * links[j, k] + _TRICKLE
                terms[i, k] = further = term * links[j - 1, k]
                first, second = first + term, second + further
            F[i, max(j - 2, 0)] = second
            F[i, j - 1] = first


@helper
def logarithm(
    d: Lanes,
    e: Lanes,
    lowest: Lanes,
    highest: Lanes,
    rules: Dense,
    F: Lanes,
    table: Lanes,
    other_table: Lanes,
    with_matrix: bool,
) -> Lanes:
    """Return the squared norm of log T and, if asked, set the lower triangle of F to it.

    d and e are lost.
    """
    m, rule, centre = len(d), 0, sqrt(lowest * highest)
    while rule < N_RULES - 1 and any_lane(highest > lowest * float(4 << 2 * rule)):
        rule += 1
    scale, offset = 1.0 / centre, log(centre)
    for i in range(m):
        d[i], e[i] = d[i] * scale, e[i] * scale
    if m <= LARGEST_BY_POLYNOMIALS:
        _find_minors(d, e, table)
        if not with_matrix:
            _find_moments(table, rules, rule, 2, other_table)
            squared_norm = _trace_of_square(table, other_table, offset)
            if not any_lane(squared_norm < m * LEAST_MEAN_SQUARE):
                return squared_norm
        _find_moments(table, rules, rule, 1, other_table)
        _sum_by_minors(d, e, F, table, other_table)
    else:
        _sum_by_pivots(d, e, rules, rule, F, table, other_table)
    for i in range(m):
        d[i] -= 1.0
    multiply_by_tridiagonal(F, d, e, m, 1.0, offset)
    on_diagonal = below = lanes(0.0)
    for i in range(m):
        in_row = lanes(0.0)
        for j in range(i):
            in_row += abs2(real(F[i, j]))
        on_diagonal, below = on_diagonal + abs2(real(F[i, i])), below + in_row
    return on_diagonal + 2.0 * below
