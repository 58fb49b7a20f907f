"""Checking class labels, and numbering them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets


def check_labels(y: ArrayLike, count: int) -> np.ndarray:
    """Return one valid label for each sample."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    if np.ma.is_masked(y):
        raise ValueError("y has masked labels. Leave those samples out of X and y.")
    labels = np.asarray(y)
    if labels.ndim != 1 or labels.dtype.kind not in "biuSU":  # Those are always valid, and common.
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
    if len(labels) != count:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {count} and {len(labels)}."
        )
    return labels


def encode_labels(y: ArrayLike, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes that have any weight, and each sample's index among them."""
    labels = check_labels(y, len(weights))
    # Asked for counts, NumPy sorts, which for numbers is ten times as fast as its hashing.
    classes = np.unique(labels if weights.all() else labels[weights > 0], return_counts=True)[0]
    return classes, classes.searchsorted(labels).clip(max=len(classes) - 1)


def encode_classes(y: Any, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes, of which there must be two or more, and each sample's index in them."""
    classes, labels = np.unique(check_labels(y, n_samples), return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has 1 class, {classes[0]}; at least 2 are needed.")
    return classes, labels


def memberships(labels: np.ndarray) -> np.ndarray:
    """Return an array (n, classes) that is 1 at each sample's class."""
    return np.eye(labels.max() + 1)[labels]
