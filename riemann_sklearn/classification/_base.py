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
from .._checks.parameters import check_number
from .._linalg.matrices import first_largest
from ..stats._mixture import log_posteriors


class ScoringClassifier(ClassifierMixin, MatrixEstimator):
    """A classifier that gives each class a log-score, known up to a constant per sample."""

    classes_: np.ndarray
    temperature: float | str
    temperature_: float

    def _migrate_from_format_1(self) -> None:
        super()._migrate_from_format_1()
        if self.__sklearn_is_fitted__():
            self.temperature_ = 1.0

    def _check_temperature(self) -> None:
        check_number("temperature", self.temperature, 0, 1e300, above=True, also=["auto"])

    def _log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        check_number("temperature_", self.temperature_, 0, above=True)
        return log_posteriors((scores - scores.max(axis=0)) / self.temperature_).T

    @abstractmethod
    def _map_scores(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Stack `reduce` of the scores (classes, n), chunk by chunk."""

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Classify samples.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n,)
            Labels from `classes_`.
        """
        return self._map_scores(X, lambda scores: self.classes_[first_largest(scores)])

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the logarithms of the probabilities, which do not underflow.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n, classes)
            The logarithms, in the order of `classes_`.
        """
        return self._map_scores(X, self._log_probabilities)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the probabilities of the classes.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n, classes)
            The probabilities, in the order of `classes_`.
        """
        return self._map_scores(X, lambda scores: np.exp(self._log_probabilities(scores)))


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
