"""Hermitian eigenproblems, one matrix per lane.

All lanes take the same steps, so there is no pivoting and no splitting into blocks.
Eigenvectors are stored as rows.
"""

from __future__ import annotations

from .compiler.jit import helper
from .compiler.lanes import Lanes, abs2, any_lane, conj, fabs, lanes, sqrt, where
from .elementary import TINY, maximum

_EPSILON = 2.0**-53
_MAX_SWEEPS = 60


@helper
def diagonalize(d: Lanes, e: Lanes, Z: Lanes, with_vectors: bool) -> None:
    """Turn the diagonal d of a tridiagonal matrix into its eigenvalues, by QL sweeps.

    The shift is explicit: an implicit one is lost in a lane where e has a zero.
    """
    m = len(d)
    columns = m if with_vectors else 0
    for i in range(columns):
        for j in range(m):
            Z[i, j] = 1.0 if i == j else 0.0
    filled = 0  # Each sweep fills in one more diagonal below that of Z.
    for top in range(m - 1):
        negligible = _EPSILON * (fabs(d[top]) + fabs(d[top + 1]) + fabs(e[top])) + 1e-140
        for _ in range(_MAX_SWEEPS):
            coupled = fabs(e[top]) > negligible
            if not any_lane(coupled):
                break
            e[top] = link = where(coupled, e[top], 0.0)
            half_gap = 0.5 * (d[top + 1] - d[top])
            reach = fabs(half_gap) + sqrt(half_gap * half_gap + link * link) + TINY
            shift = d[top] - link * link / where(half_gap < 0.0, 0.0 - reach, reach)
            p, c, s = d[m - 1] - shift, lanes(1.0), lanes(0.0)
            for i in range(m - 2, top - 1, -1):
                g, h, shifted = c * e[i], c * p, d[i] - shift
                radius2 = p * p + e[i] * e[i]
                radius = sqrt(radius2)
                inverse = radius * (1.0 / radius2)  # Root and division run side by side.
                e[i + 1] = s * radius
                c = where(radius2 > TINY, p * inverse, 1.0)
                s = where(radius2 > TINY, e[i] * inverse, 0.0)
                p = c * shifted - s * g
                d[i + 1] = shift + (h + s * (c * g + s * shifted))
                for k in range(max(i - filled, 0), columns):
                    upper, lower = Z[i, k], Z[i + 1, k]
                    Z[i, k], Z[i + 1, k] = c * upper - s * lower, s * upper + c * lower
            e[top], d[top] = s * p, shift + c * p
            filled += 1


@helper
def orthogonalize(U: Lanes, norms: Lanes) -> None:
    """Rotate the rows of U until they are orthogonal (one-sided Jacobi), then normalise them.

    This finds singular values without squaring the matrix, so the small ones stay accurate.
    """
    m = len(U)
    for _ in range(_MAX_SWEEPS):
        settled = True
        for i in range(m):
            for j in range(i):
                first = second = overlap = lanes(0.0)
                for k in range(m):
                    first += abs2(U[i, k])
                    second += abs2(U[j, k])
                    overlap += U[i, k] * conj(U[j, k])
                if not any_lane(abs2(overlap / (sqrt(first) * sqrt(second))) > 1e-29):
                    continue
                settled = False
                # As shares of their sum, none of these overflows when squared.
                overlap, half_gap = overlap / (first + second), 0.5 - second / (first + second)
                overlap2 = abs2(overlap)
                reach = fabs(half_gap) + sqrt(half_gap * half_gap + overlap2) + TINY
                tangent = overlap * (where(half_gap < 0.0, -1.0, 1.0) / reach)
                c = 1.0 / sqrt(1.0 + abs2(tangent))
                s = c * tangent
                for k in range(m):
                    upper, lower = U[i, k], U[j, k]
                    U[i, k], U[j, k] = c * upper + s * lower, c * lower - conj(s) * upper
        if settled:
            break
    for i in range(m):
        norm2 = lanes(0.0)
        for k in range(m):
            norm2 += abs2(U[i, k])
        norms[i] = sqrt(maximum(norm2, lanes(TINY)))
        inverse = 1.0 / norms[i]
        for k in range(m):
            U[i, k] *= inverse
