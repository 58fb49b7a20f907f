"""The losses that a centroid can minimise."""

from __future__ import annotations

from .compiler.jit import helper
from .compiler.lanes import Lanes, lanes, sqrt, where

#: Each loss, with the share of Gaussian samples that its automatic threshold leaves outside.
#: Tukey's gives no weight at all out there, so it must reach far to stay efficient.
LOSSES = {"huber": 0.25, "convex": 0.25, "tukey": 1e-6}
_HUBER, _CONVEX = (list(LOSSES).index(name) for name in ("huber", "convex"))

#: A sample closer than this to the median counts as lying on it.
COINCIDENT = 1e-9


@helper
def cost_and_weight(loss: int, threshold: float, d2: Lanes) -> tuple[Lanes, Lanes]:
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
    share = where(d > threshold, 1.0, d2 / threshold**2)  # Tukey's biweight.
    cost = threshold**2 / 6 * share * (3.0 + share * (share - 3.0))
    return cost, (1.0 - share) * (1.0 - share)
