"""Elementary functions of lanes."""

from __future__ import annotations

import math

from .compiler.jit import helper
from .compiler.lanes import WIDTH, Lanes, exponent, fabs, imag, lane_numbers, mantissa, real, where

TINY = 1e-300
_LOG_2 = math.log(2)


@helper
def log(x: Lanes) -> Lanes:
    """Natural logarithm of positive normal numbers. LLVM's own works lane by lane."""
    fraction = mantissa(x)
    s = (fraction - 1.0) / (fraction + 1.0)
    # 2 artanh(s) by a Chebyshev fit, in pairs of terms to shorten the chain of dependencies.
    s2 = s * s
    s4 = s2 * s2
    series = 0.14616449685043406 * s4 + (0.18182889125261723 + 0.15331721600556042 * s2)
    series = series * s4 + (0.28571428625975487 + 0.2222221113479508 * s2)
    series = series * s4 + (0.666666666666667 + 0.39999999999899505 * s2)
    return exponent(x) * _LOG_2 + (2.0 * s + s * s2 * series)


@helper
def maximum(x: Lanes, y: Lanes) -> Lanes:
    """The larger in each lane; `y` where either is NaN."""
    return where(x > y, x, y)


@helper
def minimum(x: Lanes, y: Lanes) -> Lanes:
    """The smaller in each lane; `y` where either is NaN."""
    return where(x < y, x, y)


@helper
def magnitude(x: Lanes) -> Lanes:
    """The absolute value within a factor of √2, with no square to overflow."""
    return fabs(real(x)) + fabs(imag(x))


@helper
def keep_new(x: Lanes, start: int, count: int) -> Lanes:
    """Set the lanes of ``block(start, count)`` to zero that only repeat a row."""
    return where(lane_numbers(x) < start + WIDTH - count, 0.0, x)
