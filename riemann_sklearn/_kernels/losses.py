"""The losses that a centroid can minimise."""

from __future__ import annotations

from .compiler.jit import In, Out, helper, vector_kernel
from .compiler.lanes import WIDTH, Lanes, lanes, sqrt, where
from .compiler.memory import block, gather, scatter

#: Each loss, with the share of Gaussian samples that its automatic threshold leaves outside.
#: Tukey's gives no weight at all out there, so it must reach far to stay efficient.
LOSSES = {"huber": 0.25, "convex": 0.25, "tukey": 1e-6}
_HUBER, _CONVEX = (list(LOSSES).index(name) for name in ("huber", "convex"))

#: A sample closer than this to the median counts as lying on it.
COINCIDENT = 1e-9

#: The statistics that follow a weighted sum of log maps, as negative indices. The mass is the sum
#: of the loss's weights. The stiffness estimates the cost's curvature along directions that keep
#: the determinant. The coincident weight is that of the samples which lie on a median.
COST, MASS, STIFFNESS, COINCIDENT_WEIGHT = range(-4, 0)
N_STATISTICS = 4


@helper
def _cost_and_weight(loss: int, threshold: float, d2: Lanes) -> tuple[Lanes, Lanes]:
    """Return the cost ρ(d) of a squared distance, and the weight ρ'(d) / d of its log map."""
    if threshold > 1e100:
        return 0.5 * d2, lanes(1.0)
    d = sqrt(d2)
    if threshold < COINCIDENT:
        return d, where(d < COINCIDENT, 0.0, 1.0 / d)
    if loss == _HUBER:
        cost, weight = 0.5 * threshold * d, 0.5 * threshold / d
        return where(d > threshold, cost, 0.5 * d2), where(d > threshold, weight, 1.0)
    if loss == _CONVEX:
        cost, weight = threshold * (d - 0.5 * threshold), threshold / d
        return where(d > threshold, cost, 0.5 * d2), where(d > threshold, weight, 1.0)
    share = where(d > threshold, 1.0, d2 / threshold**2.0)  # Tukey's biweight.
    cost = threshold**2.0 / 6 * share * (3.0 + share * (share - 3.0))
    return cost, (1.0 - share) * (1.0 - share)


@helper
def weigh(
    loss: int, threshold: float, share: Lanes, d2: Lanes, shear: Lanes, m: int, p: int
) -> tuple[Lanes, ...]:
    """Return the four statistics of samples with these weights and squared distances.

    `shear` is the part of d2 that bends the cost: that of the log map without its trace, and
    zero in a flat geometry.
    """
    cost, weight = _cost_and_weight(loss, threshold, d2)
    weight *= share
    # The Hessian of d²/2 has eigenvalues x coth x ≈ √(1 + 2x²/3), x = (rᵢ - rⱼ)/2, in the
    # directions off the diagonal.
    curvature = sqrt(1.0 + shear * (1 / max(3 * m - 3, 1)))
    stiffness = weight * (1.0 + (p - m) / max(p - 1, 1) * (curvature - 1.0))
    return share * cost, weight, stiffness, where(d2 < COINCIDENT**2.0, share - weight, 0.0)


@vector_kernel
def weigh_samples(
    squares: In, shears: In, shares: In, loss: int, thresholds: In, m: int, p: int, out: Out
) -> None:
    """Fill `out` (n, F, 4) with `weigh` of `squares` and `shears` (n, F), and `shares` (n,)."""
    for f in range(len(thresholds)):
        for start in range(0, len(shares), WIDTH):
            rows = block(start, len(shares))
            d2, shear = gather(squares, rows, (f,)), gather(shears, rows, (f,))
            terms = weigh(loss, thresholds[f], gather(shares, rows, ()), d2, shear, m, p)
            for i in range(N_STATISTICS):
                scatter(out, rows, (f, i), terms[i])
