"""Predictions and probabilities from per-class log-scores."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from ..stats._em import log_posteriors
from .base import MatrixEstimator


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
