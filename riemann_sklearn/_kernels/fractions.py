"""The logarithm of a tridiagonal matrix T as a sum of fractions, one matrix per lane.

A rule is a table of shifts s and weights w, with Σ w (λ - 1) / (λ + s) equal to log λ or to log²λ
on an interval around 1. T has the diagonal d, and e beside it.
"""

from __future__ import annotations

from .compiler.jit import Dense, helper
from .compiler.lanes import Lanes, any_lane, lanes
from .elementary import log

#: Rule i serves eigenvalues that spread over a factor of up to 4 ** (i + 1).
N_RULES = 12
#: The rows of a rule: s, w and w (1 + s) for the logarithm, then s and w for its square.
SHIFTS, WEIGHTS, RESIDUES, SQUARE_SHIFTS, SQUARE_WEIGHTS = ROWS = range(5)
#: Up to this size, det(T + s) stays within float64 under every rule.
LARGEST_BY_POLYNOMIAL = 60
#: Added to decaying products, it keeps them from becoming denormal, which is slow. Its square is 0.
_TRICKLE = 1e-170


def n_fractions(rule: int, power: int) -> int:
    """Return the even count that keeps a rule's error below that of rounding the eigenvalues."""
    return 2 * (rule + power) + 6


_n_fractions = helper(n_fractions)


@helper
def choose_rule(lowest: Lanes, highest: Lanes) -> int:
    """Return the shortest rule that serves all lanes' eigenvalues."""
    rule = 0
    while rule < N_RULES - 1 and any_lane(highest > lowest * float(4 << 2 * rule)):
        rule += 1
    return rule


@helper
def sum_of_squared_logs(
    d: Lanes, e: Lanes, centre: Lanes, rules: Dense, rule: int, room: Lanes
) -> Lanes:
    """Return the squared norm of log T, with an absolute error of about 1e-15 m.

    With P(s) = det(T + s), the sum of (λ - 1) / (λ + s) over the eigenvalues is a ratio of two
    polynomials, (mP - (1 + s)P') / P. Their coefficients are found once for all fractions.
    """
    m, scale = len(d), 1.0 / centre
    # The two columns hold the coefficients of the last two leading minors, highest power first.
    room[0, 0], room[0, 1] = 1.0, 1.0
    link = lanes(0.0)
    for i in range(m):
        entry, higher, older = d[i] * scale, lanes(1.0), lanes(0.0)
        room[i + 1, 0] = 0.0
        for j in range(i + 1):
            coefficient = room[j + 1, 0]
            room[j + 1, 0] = coefficient + entry * higher - link * older
            older, room[j, 1], higher = room[j, 1], higher, coefficient
        link = (e[i] * scale) * (e[i] * scale)
    for j in range(1, m + 1):
        room[j, 1] = j * room[j, 0] - (m + 1 - j) * room[j - 1, 0]
    squares = lanes(0.0)
    for k in range(0, _n_fractions(rule, 2), 2):  # Two chains of products run side by side.
        s, t = rules[rule, SQUARE_SHIFTS, k], rules[rule, SQUARE_SHIFTS, k + 1]
        above_s = above_t = room[1, 1]
        below_s, below_t = s + room[1, 0], t + room[1, 0]
        for j in range(2, m + 1):
            above_s, above_t = above_s * s + room[j, 1], above_t * t + room[j, 1]
            below_s, below_t = below_s * s + room[j, 0], below_t * t + room[j, 0]
        squares += rules[rule, SQUARE_WEIGHTS, k] * (above_s / below_s)
        squares += rules[rule, SQUARE_WEIGHTS, k + 1] * (above_t / below_t)
    offset = log(centre)
    return squares + offset * (2.0 * log(room[m, 0]) + m * offset)


@helper
def logarithm(
    d: Lanes,
    e: Lanes,
    centre: Lanes,
    rules: Dense,
    rule: int,
    F: Lanes,
    links: Lanes,
    terms: Lanes,
) -> Lanes:
    """Set the lower triangle of F to the logarithm of T. Return its squared norm.

    Each entry of the inverse of T + s is its neighbour times a ratio of pivots, so the whole
    costs less than the eigenvalues alone would.
    """
    m, count = len(d), _n_fractions(rule, 1)
    scale, before = 1.0 / centre, lanes(0.0)
    for k in range(count):
        links[0, k] = terms[m, k] = 0.0
    for i in range(m):
        entry, after = d[i] * scale, e[i] * (0.0 - scale)
        for k in range(0, count, 2):  # Two pivots share a division.
            first = entry + rules[rule, SHIFTS, k] - before * links[i, k]
            second = entry + rules[rule, SHIFTS, k + 1] - before * links[i, k + 1]
            inverse = 1.0 / (first * second)
            first, second = second * inverse, first * inverse
            links[i + 1, k], links[i + 1, k + 1] = after * first, after * second
            terms[i, k] = rules[rule, RESIDUES, k] * first
            terms[i, k + 1] = rules[rule, RESIDUES, k + 1] * second
        before = after
    offset, on_diagonal, below = log(centre), lanes(0.0), lanes(0.0)
    for i in range(m - 1, -1, -1):
        entry = lanes(0.0)
        for k in range(count):
            terms[i, k] = term = terms[i, k] + links[i + 1, k] * links[i + 1, k] * terms[i + 1, k]
            entry += rules[rule, WEIGHTS, k] - term
        F[i, i] = entry = entry + offset
        on_diagonal += entry * entry
    for i in range(1, m):
        for j in range(i, 0, -2):  # Two entries at a time. Past the first column, links are 0.
            first = second = lanes(0.0)
            for k in range(count):
                term = terms[i, k] * links[j, k] + _TRICKLE
                terms[i, k] = further = term * links[j - 1, k]
                first, second = first - term, second - further
            F[i, max(j - 2, 0)] = second
            F[i, j - 1] = first
            below += first * first + second * second
    return on_diagonal + 2.0 * below
