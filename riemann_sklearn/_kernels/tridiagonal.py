"""From a Hermitian matrix to a real tridiagonal one and back, one matrix per lane."""

from __future__ import annotations

from .compiler.jit import helper
from .compiler.lanes import Lanes, abs2, any_lane, conj, fabs, lanes, real, sqrt, where
from .elementary import TINY, maximum

#: Outside this range, the squares of the entries could leave float64.
_SMALLEST, _LARGEST = 1e-100, 1e100


@helper
def _reflect_corner(A: Lanes, size: int, v: Lanes, tau: Lanes, w: Lanes) -> None:
    """Replace the leading block of the lower triangle of A by H*AH, where H = I - τvv*."""
    odd = size % 2  # Rows go in pairs, which share their readings of v and w.
    w[0] = real(A[0, 0]) * v[0]
    for j in range(odd, size, 2):
        a, b, corner = v[j], v[j + 1], A[j + 1, j]
        first, second = real(A[j, j]) * a + conj(corner) * b, corner * a + real(A[j + 1, j + 1]) * b
        for k in range(j):
            x, y = A[j, k], A[j + 1, k]
            first, second = first + x * v[k], second + y * v[k]
            w[k] = w[k] + conj(x) * a + conj(y) * b
        w[j], w[j + 1] = first, second
    overlap = lanes(0.0)
    for j in range(size):
        overlap += real(conj(w[j]) * v[j])
    overlap *= 0.5 * abs2(tau)
    for j in range(size):
        w[j] = tau * w[j] - overlap * v[j]
    if odd:
        A[0, 0] -= 2.0 * real(v[0] * conj(w[0]))
    for j in range(odd, size, 2):
        a, b, c, d = v[j], w[j], v[j + 1], w[j + 1]
        for k in range(j + 1):
            x, y = conj(w[k]), conj(v[k])
            A[j, k], A[j + 1, k] = A[j, k] - a * x - b * y, A[j + 1, k] - c * x - d * y
        A[j + 1, j + 1] -= 2.0 * real(c * conj(d))


@helper
def tridiagonalize(A: Lanes, diagonal: Lanes, beside: Lanes, v: Lanes, w: Lanes) -> None:
    """Reduce the lower triangle of A to a real tridiagonal matrix by reflections.

    Row i of A is left holding a reflection I - τvv*: v before the diagonal, τ on it.
    """
    for i in range(len(A) - 1, 0, -1):
        diagonal[i] = real(A[i, i])
        norm2 = lanes(0.0)
        for j in range(i):
            norm2 += abs2(A[i, j])
        alpha = conj(A[i, i - 1])
        beta = where(real(alpha) > 0.0, -1.0, 1.0) * sqrt(norm2)
        beside[i - 1] = beta
        gap = alpha - beta
        A[i, i] = tau = where(norm2 > TINY, gap * (-1.0 / beta), 0.0)
        A[i, i - 1] = v[i - 1] = lanes(1.0)
        if i > 1:  # The last reflection only turns a phase.
            scale = where(norm2 > TINY, conj(gap) * (1.0 / abs2(gap)), 0.0)
            for j in range(i - 1):
                A[i, j] = v[j] = conj(A[i, j]) * scale
            _reflect_corner(A, i, v, tau, w)
    diagonal[0] = real(A[0, 0])


@helper
def reflect_out(A: Lanes, F: Lanes, v: Lanes, w: Lanes) -> None:
    """Turn F, a function of the tridiagonal matrix, into that of the matrix that A was."""
    m = len(A)
    # Reflection i acts on the rows from i on from one side only. Two rows take their reflections
    # together, and applying one already finds their overlaps with the next.
    for first in range(1, m, 2):
        second = min(first + 1, m - 1)
        a, b = F[first, 0], F[second, 0]
        for i in range(1, second + 1):
            tau, following = conj(A[i, i]), min(i + 1, m - 1)
            a, b = a * (tau if i <= first else 0.0), b * tau
            next_a, next_b = F[first, min(i, first)], F[second, i]  # A reflection's v ends in 1.
            for j in range(i):
                x, y = F[first, j] - a * conj(A[i, j]), F[second, j] - b * conj(A[i, j])
                next_a, next_b = next_a + x * A[following, j], next_b + y * A[following, j]
                F[first, j], F[second, j] = x, y
            a, b = next_a, next_b
    for i in range(2, m):
        for j in range(i):
            v[j] = A[i, j]
        _reflect_corner(F, i, v, conj(A[i, i]), w)


@helper
def multiply_by_tridiagonal(
    F: Lanes, d: Lanes, e: Lanes, width: int, gain: float, offset: Lanes
) -> None:
    """Replace the lower triangle of F, a function of T, by that of gain FT + offset I.

    Only `width` diagonals below the main one are touched. The last entry of e must be zero.
    """
    m = len(d)
    for i in range(m):
        first = max(i - width, 0)
        left, entry = lanes(0.0), real(F[i, first])
        for j in range(first, i):
            right = real(F[i, j + 1])
            F[i, j] = (left + entry * d[j] + right * e[j]) * gain
            left, entry = entry * e[j], right
        F[i, i] = (left + entry * d[i] + real(F[min(i + 1, m - 1), i]) * e[i]) * gain + offset


@helper
def spectral_bounds(d: Lanes, e: Lanes, room: Lanes) -> tuple[Lanes, Lanes]:
    """Return bounds on the eigenvalues of a tridiagonal matrix; the lower is 0 unless definite.

    They are the largest row sums of the matrix and of its inverse, in absolute values.
    """
    m = len(d)
    e[m - 1] = 0.0
    highest = link = inverse = carried = lanes(0.0)
    is_definite = lanes(1.0)
    for i in range(m):
        ratio = link * inverse
        pivot, carried = d[i] - link * ratio, 1.0 + ratio * carried
        is_definite = where(pivot > 0.0, is_definite, 0.0)
        highest = maximum(d[i] + link + fabs(e[i]), highest)
        link, inverse = fabs(e[i]), 1.0 / pivot
        room[i, 0], room[i, 1] = carried * inverse, link * inverse
    largest_sum = row_sum = lanes(0.0)
    for i in range(m - 1, -1, -1):
        row_sum = room[i, 0] + room[i, 1] * row_sum
        largest_sum = maximum(row_sum, largest_sum)
    return is_definite / largest_sum, highest


@helper
def is_within(lowest: Lanes, highest: Lanes, spread: float) -> bool:
    """Tell whether all lanes' eigenvalues are within range and within this factor; NaN is not."""
    floor = maximum(lanes(_SMALLEST), highest * (1 / spread))
    return not any_lane(where(highest < _LARGEST, where(lowest > floor, 1.0, 0.0), 0.0) < 1.0)
