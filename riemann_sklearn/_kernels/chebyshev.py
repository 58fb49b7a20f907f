"""Evaluating and inverting the tabulated normaliser of the Riemannian Gaussian.

A table is (panels, 3, terms): Chebyshev series of g and of its first two derivatives in
s = σ², where log ζ = (p/2) log 2πs + g(s). Panel i covers 2ⁱ <= 1 + ms < 2ⁱ⁺¹.
"""

from __future__ import annotations

import math

from .compiler.jit import In, Out, helper, kernel


@helper
def _series(table: In, m: int, s: float) -> tuple[float, float, float]:
    fraction, power = math.frexp(1.0 + m * s)
    x = 4.0 * fraction - 3.0
    value = slope = bend = 0.0
    polynomial, previous = 1.0, x
    for k in range(table.shape[2]):
        value += table[power - 1, 0, k] * polynomial
        slope += table[power - 1, 1, k] * polynomial
        bend += table[power - 1, 2, k] * polynomial
        polynomial, previous = 2.0 * x * polynomial - previous, polynomial
    return value, slope, bend


@kernel
def evaluate(table: In, m: int, variances: In, out: Out) -> None:
    """Fill `out` (3, n) with g, g' and g''."""
    for i in range(len(variances)):
        out[0, i], out[1, i], out[2, i] = _series(table, m, variances[i])


@kernel
def invert(table: In, m: int, p: int, targets: In, tol: float, variances: Out) -> None:
    """Solve E d² = ps + 2s²g'(s) for s. On entry, `variances` holds upper bounds."""
    for i in range(len(targets)):
        low, high = 0.0, variances[i]
        s = high
        for _ in range(100):
            _, slope, bend = _series(table, m, s)
            excess = s * (p + 2 * s * slope) - targets[i]
            low, high = (low, s) if excess > 0 else (s, high)
            proposal = s - excess / (p + 2 * s * (2 * slope + s * bend))
            if not low <= proposal <= high:
                proposal = 0.5 * (low + high)
            change, s = abs(proposal - s), proposal
            if change <= tol * s:
                break
        variances[i] = s
