"""Distances from a training set, and the one rule for the limit that they are judged by."""

from __future__ import annotations

import math

import numpy as np

from .._linalg.chunks import map_rows


def nearest_squares(
    points: np.ndarray, gallery: np.ndarray, groups: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """Return the squared distance from each point (n, p) to the nearest of a gallery (k, p).

    `groups` (n,) and (k,) hold points out: none is compared with the gallery of its own group.
    """
    norms = np.einsum("kp,kp->k", gallery, gallery)

    def compute(rows: slice) -> np.ndarray:
        squares = points[rows] @ gallery.T
        squares *= -2
        squares += norms
        if groups is not None:
            squares[groups[0][rows, None] == groups[1]] = np.inf
        return squares.min(axis=1) + np.einsum("np,np->n", points[rows], points[rows])

    return map_rows(compute, len(points), len(gallery), None).clip(0)


def _quantiles(values: np.ndarray, counts: np.ndarray, levels: list[float]) -> np.ndarray:
    """Return NumPy's quantiles of values that are each repeated `counts` times."""
    order = values.argsort()
    ends, counts = counts[order].cumsum(), counts[order]
    ranks = np.column_stack([ends - counts, ends - counts.clip(max=1)]).ravel()
    return np.interp(np.multiply(levels, ranks[-1]), ranks, values[order].repeat(2))


def fit_limit(
    held_out: np.ndarray,
    rate: float = 0.01,
    counts: np.ndarray | None = None,
    levels: tuple[float, float] = (0.5, 0.9),
) -> float:
    """Return the squared distance that a share `rate` of samples like these would exceed.

    The logarithms' tail is taken as exponential, through their quantiles at two `levels`. So thirty
    samples can set the limit for one in a hundred, and a few spoilt ones cannot raise it. Samples
    that show no spread set no limit.
    """
    counts = np.ones(held_out.shape) if counts is None else counts
    if not (is_usable := (held_out > 0) & np.isfinite(held_out)).any():
        return math.inf
    low, high = _quantiles(np.log(held_out[is_usable]), counts[is_usable], list(levels))
    if high - low < 1e-9:
        return math.inf
    tail = 1 - levels[0]
    return float(
        np.exp(low + (high - low) * math.log(tail / rate) / math.log(tail / (1 - levels[1])))
    )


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
