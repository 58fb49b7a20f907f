"""Holding out specimens or images, to make a classifier as confident as it is accurate."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._base.matrices import spread_rows
from ..classification._calibration import ENOUGH, fit_temperature
from ..classification._limit import familiarity, fit_limit
from ..classification.familiarity import FamiliarityMixin

#: A class with more groups than this leaves out several at a time.
MAX_FOLDS = 5
#: This share of the copies stays familiar, so that another camera does not make a texture unknown.
_FAMILIAR_COPIES = 0.9
#: A temperature rests on the held-out errors. So many move it halfway from the classifier's own.
_FEW_ERRORS = 5


class TrainingSet(NamedTuple):
    """The vectors of `n_images` images and then of their copies, and what else a fit takes."""

    n_images: int
    vectors: np.ndarray
    labels: np.ndarray
    sources: np.ndarray  #: Each vector's image.
    conditions: np.ndarray
    background: np.ndarray | None
    params: dict[str, Any]  #: The user's, for the images alone.

    def fit(self, classifier: Any, rows: np.ndarray | slice = slice(None)) -> Any:
        """Fit the classifier to some of the vectors."""
        params = dict(self.params)
        for name, value in self.params.items():
            if np.shape(value)[:1] == (self.n_images,):
                params[name] = np.asarray(value)[self.sources[rows]]
        if has_fit_parameter(classifier, "conditions"):
            params |= {"conditions": self.conditions[rows], "background": self.background}
        return classifier.fit(self.vectors[rows], self.labels[rows], **params)


def _assign_folds(data: TrainingSet, classes: np.ndarray, groups: Any) -> np.ndarray:
    """Return each vector's fold, or -1 if it cannot be held out.

    Fold k holds each class's k-th group. A class of one group is split by its images, and one of
    a single image by its copies.
    """
    folds, everything = np.full(len(classes), -1), np.arange(len(classes))
    groupings = [data.sources, everything]
    groupings = groupings if groups is None else [np.asarray(groups)[data.sources], *groupings]
    for label in range(classes.max() + 1):
        for grouping in groupings:
            rows = np.flatnonzero(classes == label)
            rows = rows[1:] if grouping is everything else rows  # The only image always stays.
            if (ranks := np.unique(grouping[rows], return_inverse=True)[1]).any():
                # Neighbouring images are often alike, so they stay together. Copies come sorted
                # by condition, so they take turns.
                count = int(ranks.max()) + 1
                in_runs = ranks * min(count, MAX_FOLDS) // count
                folds[rows] = ranks % MAX_FOLDS if grouping is everything else in_runs
                break
    return folds


def _test_folds(
    classifier: Any, data: TrainingSet, classes: np.ndarray, folds: np.ndarray, enough: int
) -> list[np.ndarray]:
    """Return held-out rows, their scores (classes, n) and their squared distances.

    Each fold is tested on a clone that is fitted to the others, until `enough` rows are tested.
    """
    results = []
    for fold in range(folds.max() + 1):
        is_kept = folds != fold
        rows = np.flatnonzero(~is_kept)[spread_rows(np.sum(~is_kept), 2 * enough)]
        for name in np.unique(data.conditions):  # A fold may hold all of a class's few such copies.
            if len(np.unique(classes[is_kept & (data.conditions == name)])) <= classes.max():
                is_kept &= data.conditions != name
        results.append((rows, *data.fit(clone(classifier), is_kept)._evaluate(data.vectors[rows])))
        if sum(len(result[0]) for result in results) >= enough:
            break
    return [np.hstack(parts) for parts in zip(*results, strict=True)]


def _temperature(scores: np.ndarray, truth: np.ndarray, counts: np.ndarray) -> float:
    n_errors = counts @ (scores.argmax(axis=0) != truth)
    evidence = n_errors / (n_errors + _FEW_ERRORS)
    return float(fit_temperature(scores, truth, counts) ** evidence) if n_errors else 1.0


def _limit(real: np.ndarray, copies: np.ndarray, default: float) -> float:
    """Return the limit for these held-out squared distances, or `default` if they set none."""
    # The experts' distances are bounded, so a fitted tail overshoots. It serves for few images.
    limits = [np.quantile(real, 0.99, method="higher") if len(real) >= 100 else fit_limit(real)]
    limits += [np.quantile(copies, _FAMILIAR_COPIES)] if len(copies) else []
    return float(max(filter(np.isfinite, limits), default=default))


def calibrate_on_folds(
    classifier: Any, data: TrainingSet, groups: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Set a fitted classifier's temperature and limit, if it has them.

    Returns the images' held-out probabilities (n, classes) and familiarities (n,), or NaN. Without
    `groups`, only as many are held out as the temperature needs.
    """
    names, classes = np.unique(data.labels, return_inverse=True)
    probabilities = np.full((len(classes), len(names)), np.nan)
    familiarities, folds = np.full(len(classes), np.nan), _assign_folds(data, classes, groups)
    if isinstance(classifier, FamiliarityMixin) and folds.max() >= 0:
        enough = ENOUGH if groups is None else len(classes)
        rows, scores, squares = _test_folds(classifier, data, classes, folds, enough)
        is_real, truth = rows < data.n_images, classes[rows]
        # Copies of lookalikes are meant to be mistaken for each other, so they do not count.
        is_distinct = getattr(classifier, "lookalikes_", np.eye(len(names))).sum(axis=0) == 1
        temperature = _temperature(scores, truth, (is_real | is_distinct[truth]).astype(float))
        _divide_scores(classifier, temperature)
        limit = _limit(squares[is_real], squares[~is_real], classifier.distance_limit_)
        classifier.distance_limit_ = limit
        probabilities[rows] = softmax(scores.T / temperature, axis=1)
        familiarities[rows] = familiarity(squares, limit)
    return probabilities[: data.n_images].copy(), familiarities[: data.n_images].copy()


def _divide_scores(classifier: Any, temperature: float) -> None:
    if hasattr(classifier, "temperature_"):
        classifier.temperature_ *= temperature
    else:  # A linear model holds its temperature in its weights.
        classifier.coef_ /= temperature
        classifier.intercept_ /= temperature
