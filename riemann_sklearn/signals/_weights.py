"""Which trials a classifier of responses learns from, and how much each counts."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._checks.parameters import check_weights


def weigh_trials(
    sample_weight: ArrayLike | None, has_signal: np.ndarray
) -> tuple[np.ndarray | slice, np.ndarray]:
    """Return the rows that count, and their weights, of mean 1."""
    weights = check_weights(sample_weight, len(has_signal)) * has_signal
    if not weights.any():
        raise ValueError("Every trial of X is flat, or has no weight.")
    rows = slice(None) if weights.all() else np.flatnonzero(weights)
    return rows, weights[rows] / weights[rows].mean()
