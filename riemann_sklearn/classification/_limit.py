"""Distances from a training set, and the one rule for the limit that they are judged by."""

from __future__ import annotations

import math

import numpy as np

from .._linalg.chunks import map_rows

#: Distances that differ by less than this share are equal but for rounding.
_ROUNDING = 1e-6


def nearest(
    points: np.ndarray,
    gallery: np.ndarray,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
    n_leading: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row of a gallery (k, p) nearest to each point (n, p), and the squared distance.

    `groups` (n,) and (k,) hold points out: none is compared with the gallery of its own group.
    The search reads only the `n_leading` first features, if given. The distance is over all.
    """
    # The search expands |x - g|² into products, in which an offset would cancel the digits.
    centre = gallery[:, :n_leading].mean(axis=0)
    centred = gallery[:, :n_leading] - centre
    # One product gives x·g - |g|² / 2, if x gets a last feature of 1.
    factors = np.vstack([centred.T, np.einsum("kp,kp->k", centred, centred) / -2])
    matches = np.empty(len(points), np.intp)

    def compute(rows: slice) -> np.ndarray:
        leading = points[rows, :n_leading] - centre
        closeness = np.hstack([leading, np.ones_like(leading[:, :1])]) @ factors
        if groups is not None:
            closeness[groups[0][rows, None] == groups[1]] = -np.inf
        matches[rows] = closeness.argmax(axis=1)
        gaps = points[rows] - gallery[matches[rows]]
        return np.einsum("np,np->n", gaps, gaps)

    with np.errstate(over="ignore", invalid="ignore"):  # Such a point is infinitely far.
        squares = map_rows(compute, len(points), max(gallery.shape), None)
    if groups is not None:
        squares[groups[0] == groups[1][matches]] = np.inf
    return matches, squares


def nearest_squares(
    points: np.ndarray, gallery: np.ndarray, groups: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """Return only the squared distances (n,) of `nearest`."""
    return nearest(points, gallery, groups)[1]


def _quantiles(values: np.ndarray, counts: np.ndarray, levels: list[float]) -> np.ndarray:
    """Return the "weibull" quantiles of values that are each repeated `counts` times.

    The k-th smallest of n is at the level k / (n + 1): the chance that a new value is smaller.
    """
    order = values.argsort()
    ends, counts = counts[order].cumsum(), counts[order]
    ranks = np.column_stack([ends - counts + counts.clip(max=1), ends]).ravel()
    return np.interp(np.multiply(levels, ends[-1] + 1), ranks, values[order].repeat(2))


def fit_limit(held_out: np.ndarray, rate: float = 0.01, counts: np.ndarray | None = None) -> float:
    """Return the squared distance that a share `rate` of samples like these would exceed.

    With enough samples this is their quantile. The largest √n / 2 are too few to go by, and may be
    spoilt. So beyond them the tail is taken as Pareto's (Weissman, 1978), through the quantile
    there and the one that four times as many exceed. Zeros and infinities are left out, and a few
    samples that show no spread set no limit.
    """
    counts = np.ones(held_out.shape) if counts is None else counts
    is_usable = (held_out > 0) & np.isfinite(held_out) & (counts > 0)
    logs, counts = np.log(held_out[is_usable], dtype=float), counts[is_usable]
    n = counts.sum()
    if n < 2 or (n * rate < 1 and np.ptp(logs) < _ROUNDING):
        return math.inf
    # The shares of samples beyond the two quantiles.
    outer = max(rate, max(math.sqrt(n) / 2, 1) / (n + 1))
    # The lowest values say nothing of the tail. With them, ten samples give a third of the rate.
    inner = min(4 * outer, 0.7)
    high, low = _quantiles(logs, counts, [1 - outer, 1 - inner])
    slope = (high - low) / math.log(inner / outer)
    return float(np.exp(high + slope * math.log(outer / rate) + _ROUNDING))


def fit_limit_around_means(held_out: np.ndarray, counts: np.ndarray | None = None) -> float:
    """Return `fit_limit` of squared distances from a mean, or twice their median if that is more.

    With many features these distances hardly vary, and the drift of minutes would pass their
    limit. So a sample may always lie as far from the mean as two samples do from each other.
    """
    counts = np.ones(len(held_out)) if counts is None else counts
    return max(fit_limit(held_out, counts=counts), 2 * _quantiles(held_out, counts, [0.5])[0])


def familiarity(squares: np.ndarray, limit: float) -> np.ndarray:
    """Return the finite familiarities of samples at these squared distances, which may be inf."""
    extremes = np.finfo(squares.dtype)
    log_limit = math.log(min(limit, float(extremes.max) / 2))
    return log_limit - np.log(squares.clip(extremes.tiny, extremes.max))
