"""One fixed-point step of a covariance M-estimator, one observation per lane."""

from __future__ import annotations

from .compiler.jit import In, Out, kernel
from .compiler.lanes import WIDTH, abs2, conj, lanes, total, where
from .compiler.memory import block, gather, scatter, scratch
from .elementary import keep_first


@kernel
def reweighted_scatter(
    signals: In, problems: In, whiteners: In, cutoffs: In, quadratic_forms: Out, out: Out
) -> None:
    """Fill `out` with Σ min(1, cutoff / t) zz*, where z = Wx and t = |z|².

    `signals` is (times, all problems, m) and `quadratic_forms`, which receives t, is (times,
    all problems). The lower triangular `whiteners`, `cutoffs` and `out` have a row for each
    of the `problems`.
    """
    n_times, _, m = signals.shape
    x, z, sums = scratch(signals, (m,)), scratch(signals, (m,)), scratch(signals, (m, m))
    for q in range(len(problems)):
        for i in range(m):
            for j in range(i + 1):
                sums[i, j] = 0.0
        for start in range(0, n_times, WIDTH):
            rows, t = block(start, n_times), lanes(0.0)
            for i in range(m):
                x[i] = gather(signals, rows, (problems[q], i))
                entry = lanes(0.0)
                for j in range(i + 1):
                    entry += whiteners[q, i, j] * x[j]
                z[i] = entry
                t += abs2(entry)
            scatter(quadratic_forms, rows, (problems[q],), t)
            weight = keep_first(where(t > cutoffs[q], cutoffs[q] / t, 1.0), n_times - start)
            for i in range(m):
                weighted = weight * z[i]
                for j in range(i + 1):
                    sums[i, j] += weighted * conj(z[j])
        for i in range(m):
            for j in range(i + 1):
                out[q, i, j] = total(sums[i, j])
                out[q, j, i] = out[q, i, j].conjugate()
