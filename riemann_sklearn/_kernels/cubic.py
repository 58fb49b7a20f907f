"""Distances between 3 by 3 matrices, such as radar pixels, from the roots of a cubic.

Its coefficients are sums of squares, so they are exact to rounding. Close roots are not, but their
errors cancel in any smooth sum over all three.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev

from .compiler.jit import helper
from .compiler.lanes import Lanes, abs2, any_lane, lanes, real, sqrt
from .elementary import log, maximum, minimum
from .fractions import LEAST_MEAN_SQUARE
from .products import solve_lower
from .tridiagonal import is_within

_NODES = chebyshev.chebpts1(20)
#: cos(θ/3) as a polynomial in 2 cos(θ/2) - 1, to rounding error. Each row holds two terms.
_THIRD_ANGLE = chebyshev.cheb2poly(
    chebyshev.chebfit(_NODES, np.cos(2 / 3 * np.arccos((_NODES + 1) / 2)), 19)
).reshape(-1, 2)


@helper
def compare_by_cubic(centre: Lanes, sample: Lanes, G: Lanes) -> tuple[Lanes, bool]:
    """Return the squared distances, and whether all are exact: neither tiny nor too stiff."""
    solve_lower(centre, sample, G)
    a, b, c = abs2(real(G[0, 0])), abs2(real(G[1, 1])), abs2(real(G[2, 2]))
    upper, lower = abs2(G[1, 0]), abs2(G[2, 1])
    corner = abs2(G[1, 0] * G[2, 1] - G[2, 0] * real(G[1, 1]))
    # The mean of the eigenvalues of GG*, the sum of their products in pairs, and their product.
    mean = (a + b + c + upper + lower + abs2(G[2, 0])) * (1 / 3)
    pairs, product = a * (b + c + lower) + c * (b + upper) + corner, a * b * c
    # By Viète's formula, the largest is mean + 2r cos(θ/3).
    cube, r2 = mean * mean * mean, maximum(mean * mean - pairs * (1 / 3), lanes(0.0))
    r = sqrt(r2)
    cosine = (cube + 0.5 * (product - mean * pairs)) / (r2 * r)
    t = sqrt(minimum(maximum(2.0 + 2.0 * cosine, lanes(0.0)), lanes(4.0))) - 1.0
    even = odd = lanes(0.0)
    for row in range(len(_THIRD_ANGLE) - 1, -1, -1):
        even, odd = even * (t * t) + _THIRD_ANGLE[row, 0], odd * (t * t) + _THIRD_ANGLE[row, 1]
    largest = mean + 2.0 * r * (even + odd * t)
    # The other two solve a quadratic.
    inverse = 1.0 / largest
    half_sum = 0.5 * (pairs - product * inverse) * inverse
    middle = half_sum + sqrt(maximum(half_sum * half_sum - product * inverse, lanes(0.0)))
    x, y = log(largest), log(middle)
    z = log(product) - x - y
    squares = x * x + y * y + z * z
    is_large = not any_lane(squares < 3 * LEAST_MEAN_SQUARE)
    return squares, is_large and is_within(product, cube, 1e9)
