"""The law of the likelihood ratio of Wishart matrices that have one mean."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

#: With more looks than this, the scenes count as free of speckle.
MAX_LOOKS = 1e5
#: The share of unchanged pixels, the most alike, from which the looks are estimated. For one
#: band of 4 looks, 0.6 gives 3.4 and this 3.9; 0.9 breaks down once 45% of the scene has changed.
_TRUSTED = 0.8


@dataclass(frozen=True)
class NullLaw:
    """The law of W = -log Q without change, for independent blocks of these `sizes`.

    The moments of Q are ratios of gamma functions. The saddlepoint formula of Lugannani and Rice
    turns them into tail probabilities, which hold for few looks and far into the tail, where the
    usual chi-squared series fails.
    """

    sizes: tuple[int, ...]
    is_complex: bool

    @functools.lru_cache(maxsize=256)  # noqa: B019 (A law is a few numbers, so nothing leaks.)
    def table(self, looks: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Return rising values of W per look, and the normal deviates with the same tails."""
        half = 1.0 if self.is_complex else 0.5
        shapes = half * np.array([*looks, sum(looks)])[:, None, None]
        signs = np.array([1] * len(looks) + [-1])[:, None, None]
        offsets = half * np.arange(max(self.sizes))[:, None]
        repeats = np.array([sum(size > row for size in self.sizes) for row in range(len(offsets))])
        # E[Q**(s - 1)] is finite for s above `least`. The formula is 0 / 0 at s = 1.
        least = offsets.max() / shapes.min()
        s = least + (1 - least) * np.exp(np.linspace(8, -8, 800))

        def total(terms: np.ndarray) -> np.ndarray:
            return repeats @ (signs * terms).sum(axis=0)

        gammas, logs = shapes * s - offsets, np.log(shapes)
        cumulant = total(
            special.gammaln(gammas) - special.gammaln(shapes - offsets) - (s - 1) * shapes * logs
        )
        values = total(shapes * (logs - special.digamma(gammas)))
        curvature = total(shapes**2 * special.polygamma(1, gammas))
        root = np.sign(1 - s) * np.sqrt(2 * ((1 - s) * values - cumulant))
        deviates = root + np.log((1 - s) * np.sqrt(curvature) / root) / root
        kept = abs(root) > 0.1  # Nearer the middle, rounding takes over; interpolation does not.
        return values[kept] / shapes[-1, 0, 0], deviates[kept]

    def p_values(self, statistics: np.ndarray, looks: tuple[float, ...]) -> np.ndarray:
        """Return the chance of a larger W per look."""
        return special.ndtr(-np.interp(statistics, *self.table(looks), -np.inf, np.inf))

    def estimate_looks(self, statistics: np.ndarray, n_dates: int) -> float:
        """Return the looks, the same on all dates, that explain the smaller statistics.

        Changed pixels have large ones. So the looks are those for which, of the statistics below
        a quantile of the null law, the median is where that law has it.
        """
        ordered, bounds = np.sort(statistics), np.log([0.05, MAX_LOOKS])
        fewest = max(self.sizes) - 1

        def quantile(share: float, log_excess: float) -> float:
            values, deviates = self.table((fewest + np.exp(log_excess),) * n_dates)
            return float(np.interp(special.ndtri(share), deviates, values))

        def matching(value: float) -> float:
            def gap(log_excess: float) -> float:
                return quantile(_TRUSTED / 2, log_excess) - value

            if gap(bounds[0]) <= 0 or gap(bounds[1]) >= 0:
                return bounds[int(gap(bounds[1]) >= 0)]
            return optimize.brentq(gap, *bounds, xtol=1e-4)

        count = int(_TRUSTED * len(ordered))
        for _ in range(30):
            log_excess, previous = matching(ordered[count // 2]), count
            count = int(ordered.searchsorted(quantile(_TRUSTED, log_excess)))
            if abs(count - previous) <= 2e-3 * count:
                break
        return fewest + float(np.exp(log_excess))
