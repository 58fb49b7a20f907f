"""One fixed-point step of a covariance M-estimator."""

from __future__ import annotations

from .compiler.jit import DenseOut, In, Out, kernel
from .compiler.lanes import WIDTH, abs2, conj, lanes, total, where
from .compiler.memory import block, gather, scatter, scratch
from .elementary import keep_new

#: The blocks of lanes that are taken together. The loops below are unrolled by hand to match.
#: Their sums run side by side, and the large array of totals is passed over less often.
_BLOCKS = 4


@kernel
def reweighted_scatter(
    signals: In,
    problems: In,
    whiteners: In,
    cutoffs: In,
    quadratic_forms: Out,
    out: Out,
    n_clipped: Out,
) -> None:
    """Fill `out` with Σ min(1, cutoff / t) zz*, where z = Wx and t = |z|², one x per lane.

    `signals` is (times, all problems, m) and `quadratic_forms`, which receives t, is (times,
    all problems). The lower triangular `whiteners`, `cutoffs`, `out` and `n_clipped`, which
    counts the t above the cut-off, have a row for each of the `problems`.
    """
    n_times, _, m = signals.shape
    x, z = scratch(signals, (m, _BLOCKS)), scratch(signals, (m, _BLOCKS))
    sums = scratch(signals, (m, m))
    for q in range(len(problems)):
        clipped = lanes(0.0)
        for i in range(m):
            for j in range(i + 1):
                sums[i, j] = 0.0
        for first in range(0, n_times, _BLOCKS * WIDTH):
            for b in range(_BLOCKS):
                rows = block(first + b * WIDTH, n_times)
                for i in range(m):
                    x[i, b] = gather(signals, rows, (problems[q], i))
            for i in range(m):
                z0 = z1 = z2 = z3 = lanes(0.0)
                for j in range(i + 1):
                    w = whiteners[q, i, j]
                    z0, z1 = z0 + w * x[j, 0], z1 + w * x[j, 1]
                    z2, z3 = z2 + w * x[j, 2], z3 + w * x[j, 3]
                z[i, 0], z[i, 1], z[i, 2], z[i, 3] = z0, z1, z2, z3
            for b in range(_BLOCKS):
                start, t = first + b * WIDTH, lanes(0.0)
                for i in range(m):
                    t += abs2(z[i, b])
                scatter(quadratic_forms, block(start, n_times), (problems[q],), t)
                clipped += keep_new(where(t > cutoffs[q], 1.0, lanes(0.0)), start, n_times)
                weight = keep_new(where(t > cutoffs[q], cutoffs[q] / t, 1.0), start, n_times)
                for i in range(m):
                    x[i, b] = weight * z[i, b]
            for i in range(m):
                x0, x1, x2, x3 = x[i, 0], x[i, 1], x[i, 2], x[i, 3]
                for j in range(i + 1):
                    entry = sums[i, j] + x0 * conj(z[j, 0]) + x1 * conj(z[j, 1])
                    sums[i, j] = entry + x2 * conj(z[j, 2]) + x3 * conj(z[j, 3])
        n_clipped[q] = total(clipped)
        for i in range(m):
            for j in range(i + 1):
                out[q, i, j] = total(sums[i, j])
                out[q, j, i] = out[q, i, j].conjugate()


@kernel
def whiten_further(updates: DenseOut, whiteners: DenseOut) -> None:
    """Replace each lower triangular W by L⁻¹W, where LL* is its update, which is destroyed.

    An update that is not positive definite gives a W that is not finite.
    """
    count, m, _ = updates.shape
    for q in range(count):
        update, whitener = updates[q], whiteners[q]
        # Gaussian elimination on the upper triangle, whose row operations W undergoes too.
        for k in range(m):
            pivot, pivot_row, leading = update[k, k].real, update[k], whitener[k]
            for i in range(k + 1, m):
                ratio, row, following = pivot_row[i].conjugate() / pivot, update[i, i:], whitener[i]
                source = pivot_row[i:]
                for j in range(m - i):
                    row[j] -= ratio * source[j]
                for j in range(k + 1):
                    following[j] -= ratio * leading[j]
            scale = 1 / pivot**0.5
            for j in range(k + 1):
                leading[j] *= scale
