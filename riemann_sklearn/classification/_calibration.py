"""The temperature that makes a classifier as confident as it is accurate."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import brentq

from .._base.matrices import spread_rows

#: The temperature stays within this factor of the gaps between the best two scores.
_RANGE = 1e3


#: How many samples give the accuracy to about three points.
ENOUGH = 256


def calibration_rows(count: int) -> np.ndarray:
    """Return enough training rows to know the accuracy to a point or two, at a small cost."""
    return spread_rows(count, min(max(count // 8, ENOUGH), 4 * ENOUGH))


def leave_one_out(shares: np.ndarray) -> np.ndarray:
    """Return how much a sample's squared distance to a mean grows once its share is taken out."""
    return (1 - np.minimum(shares, 0.5)) ** -2


def fit_temperature(scores: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> float:
    """Return the divisor of held-out log-scores (classes, n) for which confidence is accuracy.

    The log loss would serve on clean data, but one wild sample can outweigh all others in it.
    Half an error is added to the count, so a training set without any gives no certainty.
    """
    gaps = scores.max(axis=0) - scores
    runners_up = np.sort(gaps, axis=0)[1:2].ravel()
    if not len(runners_up := runners_up[(runners_up > 0) & (runners_up < np.inf)]):
        return 1.0
    total = counts.sum()
    accuracy = (counts @ (gaps[labels, np.arange(len(labels))] == 0) + 0.5) / (total + 1)

    def excess(log_temperature: float) -> float:
        odds = np.exp(np.maximum(gaps * -math.exp(-log_temperature), -50)).sum(axis=0)
        return float(counts @ (1 / odds) / total - accuracy)

    low, high = math.log(runners_up.min() / _RANGE), math.log(runners_up.max() * _RANGE)
    if excess(high) >= 0:
        return math.exp(high)
    return math.exp(low if excess(low) <= 0 else brentq(excess, low, high, xtol=1e-9))
