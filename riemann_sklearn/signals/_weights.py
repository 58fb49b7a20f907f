"""Which trials a classifier of responses learns from, and how much each counts."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._checks.parameters import check_weights
from ..classification._labels import check_labels, encode_classes


def weigh_trials(
    y: ArrayLike, sample_weight: ArrayLike | None, has_signal: np.ndarray
) -> tuple[np.ndarray | slice, np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows that count, their classes and labels, and their weights, of mean 1."""
    targets = check_labels(y, len(has_signal))
    weights = check_weights(sample_weight, len(targets)) * has_signal
    if not weights.any():
        raise ValueError("Every trial of X is flat, or has no weight.")
    rows = slice(None) if weights.all() else np.flatnonzero(weights)
    weights = weights[rows]
    return rows, *encode_classes(targets[rows], len(weights)), weights / weights.mean()
