"""Holding out specimens or images, to make a classifier as confident as it is accurate."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.matrices import spread_rows
from ..classification._calibration import fit_temperature
from ..classification.familiarity import fit_limit

#: A class with more groups than this leaves out several at a time.
MAX_FOLDS = 5
#: This share of the copies stays familiar, so that another camera does not make a texture unknown.
_FAMILIAR_COPIES = 0.9
#: A temperature rests on the held-out errors. So many move it halfway from the classifier's own.
_FEW_ERRORS = 5


class HeldOut(NamedTuple):
    """Samples' rows, and the scores (classes, n) and squared distances that they got unseen."""

    rows: np.ndarray
    scores: np.ndarray
    squares: np.ndarray


def assign_folds(classes: np.ndarray, groupings: list[np.ndarray]) -> np.ndarray:
    """Return each sample's fold, or -1 if it cannot be held out.

    Each class is split by the first of the groupings that divides it. Fold k holds its k-th group.
    """
    folds = np.full(len(classes), -1)
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        for groups in groupings:
            if (ranks := np.unique(groups[rows], return_inverse=True)[1]).any():
                folds[rows] = ranks % MAX_FOLDS
                break
    return folds


def hold_out(
    fit_clone: Callable[[np.ndarray], Any], vectors: np.ndarray, folds: np.ndarray, enough: int
) -> HeldOut:
    """Test each fold on a clone that is fitted to the others, until `enough` samples are tested."""
    parts: list[HeldOut] = []
    for fold in range(folds.max() + 1):
        rows = np.flatnonzero(folds == fold)
        rows = rows[spread_rows(len(rows), 2 * enough)]
        parts.append(HeldOut(rows, *fit_clone(folds != fold)._evaluate(vectors[rows])))
        if sum(len(part.rows) for part in parts) >= enough:
            break
    return HeldOut(*(np.hstack(field) for field in zip(*parts, strict=True)))


def calibrate_to(held: HeldOut, classifier: Any, truth: np.ndarray, is_real: np.ndarray) -> float:
    """Set a classifier's temperature and limit, and return the factor by which the first rose.

    `truth` holds the held-out samples' classes, and `is_real` tells images from their copies.
    """
    # Copies of lookalikes are meant to be mistaken for each other.
    lookalikes = getattr(classifier, "lookalikes_", np.eye(len(held.scores)))
    counts = is_real | (lookalikes.sum(axis=0) == 1)[truth]
    temperature = 1.0
    if n_errors := int(np.sum(counts & (held.scores.argmax(axis=0) != truth))):
        fitted = fit_temperature(held.scores, truth, counts.astype(float))
        temperature = fitted ** (n_errors / (n_errors + _FEW_ERRORS))
    if hasattr(classifier, "temperature_"):
        classifier.temperature_ *= temperature
    else:  # A linear model holds its temperature in its weights.
        classifier.coef_ /= temperature
        classifier.intercept_ /= temperature
    real, copies = held.squares[is_real], held.squares[~is_real]
    # The experts' distances are bounded, so a fitted tail overshoots. It serves for few images.
    limits = [np.quantile(real, 0.99, method="higher") if len(real) >= 100 else fit_limit(real)]
    limits += [np.quantile(copies, _FAMILIAR_COPIES)] if len(copies) else []
    classifier.distance_limit_ = max(
        filter(np.isfinite, limits), default=classifier.distance_limit_
    )
    return temperature
