"""Checking class labels, and numbering them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from .._base.matrices import spread_rows
from .._checks.errors import SampleError, sample_at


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


def weigh_classes(
    class_weight: Any, classes: np.ndarray, labels: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return the samples' counts times their classes' weights, with the total that they had."""
    totals = np.bincount(labels, counts, len(classes))
    if isinstance(class_weight, dict):
        gains = compute_class_weight(class_weight, classes=classes, y=classes)
        if not (np.isfinite(gains) & (gains > 0)).all():
            raise ValueError(f"class_weight must hold positive numbers; got {class_weight!r}.")
    elif class_weight is None:
        return counts
    elif isinstance(class_weight, str) and class_weight == "balanced":
        gains = 1 / np.where(totals > 0, totals, 1)
    else:
        raise ValueError(f"class_weight must be a dict, 'balanced' or None; got {class_weight!r}.")
    return counts * gains[labels] * totals.sum() / (gains @ totals)


def index_labels(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's index among the classes that a model already has."""
    places = {label: k for k, label in enumerate(classes.tolist())}
    indices = np.array([places.get(label, -1) for label in labels.tolist()])
    if (unknown := indices < 0).any():
        row = int(unknown.argmax())
        raise SampleError(
            sample_at(row, "y"),
            f"is {labels.tolist()[row]!r}, which is not among the classes {classes.tolist()}. A "
            "model takes its classes from fit, or from the first call to partial_fit.",
        )
    return indices


def fair_shares(sizes: np.ndarray, total: int) -> np.ndarray:
    """Share out `total` evenly, giving no class more than its size, and each at least 1."""
    ascending = np.sort(sizes)
    left = total - (ascending.cumsum() - ascending)
    return sizes.clip(max=max((left // np.arange(len(sizes), 0, -1)).max(), 1))


def thinned(labels: np.ndarray, most: int) -> np.ndarray | slice:
    """Return about `most` rows, spread evenly over each class, or all if there are no more."""
    if len(labels) <= most:
        return slice(None)
    members = (np.flatnonzero(labels == k) for k in range(labels.max() + 1))
    pairs = zip(members, fair_shares(np.bincount(labels), most), strict=True)
    return np.sort(np.concatenate([rows[spread_rows(len(rows), count)] for rows, count in pairs]))
