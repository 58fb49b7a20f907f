"""One pass over two dates of radar matrices, where NumPy would need ten."""

from __future__ import annotations

import numpy as np

from .compiler.jit import Dense, DenseOut, kernel

#: The share added to a diagonal, which gives full rank in single precision.
_RIDGE = 1e-4


@kernel
def sum_and_subtract(
    before: Dense,
    after: Dense,
    factors: Dense,
    diagonals: Dense,
    sums: DenseOut,
    differences: DenseOut,
    is_known: DenseOut,
) -> None:
    """Write A + B + 2I and B - A, both divided by the trace of that sum.

    A and B are the pixels (n, size) of each date times its `factors` (2, size). Their numbers are
    those of F matrices, whose powers stand at `diagonals` (F, m). A pixel `is_known` if all are
    finite and each matrix has power. Otherwise it gets zeros.
    """
    for k in range(len(before)):
        trace, is_sound = 0.0, True
        for f in range(len(diagonals)):
            old, new = 0.0, 0.0
            for j in range(diagonals.shape[1]):
                at = np.uintp(diagonals[f, j])
                old += before[k, at] * factors[0, at]
                new += after[k, at] * factors[1, at]
            trace += old + new
            is_sound &= old > 0 and new > 0
        weight = 1 / (trace + 2 * diagonals.size)
        for i in range(before.shape[1]):
            first, second = before[k, i] * factors[0, i], after[k, i] * factors[1, i]
            sums[k, i] = weight * (first + second)
            differences[k, i] = weight * (second - first)
            is_sound &= abs(first + second) < np.inf
        for at in diagonals.flat:
            sums[k, np.uintp(at)] += _RIDGE * sums[k, np.uintp(at)] + 2 * weight
        is_known[k] = is_sound
        if not is_sound:
            sums[k] = 0
            differences[k] = 0
