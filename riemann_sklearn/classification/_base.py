"""What the classifiers share: labels in, and predictions and probabilities out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._base.matrices import MatrixEstimator
from ..stats._em import log_posteriors


class ScoringClassifier(ClassifierMixin, MatrixEstimator):
    """A classifier that gives each class a log-score, known up to a constant per sample."""

    classes_: np.ndarray

    @abstractmethod
    def _map_scores(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Stack `reduce` of the scores (classes, n), chunk by chunk."""

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Classify samples.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (n,)
            Labels from `classes_`.
        """
        return self._map_scores(X, lambda scores: self.classes_[scores.argmax(axis=0)])

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log-probabilities (n, classes), which do not underflow."""
        return self._map_scores(X, lambda scores: log_posteriors(scores).T)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probabilities (n, classes), in the order of `classes_`."""
        return self._map_scores(X, lambda scores: np.exp(log_posteriors(scores)).T)


def encode_labels(y: ArrayLike, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes that have any weight, and each sample's index among them."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    if np.ma.is_masked(y):
        raise ValueError("y has masked labels. Leave those samples out of X and y.")
    labels = np.asarray(y)
    if labels.ndim != 1 or labels.dtype.kind not in "biuSU":  # Those are always valid, and common.
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
    if len(labels) != len(weights):
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {len(weights)} and {len(labels)}."
        )
    classes = np.unique(labels if weights.all() else labels[weights > 0])
    return classes, classes.searchsorted(labels).clip(max=len(classes) - 1)
