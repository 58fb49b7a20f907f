"""The one base of all classifiers: scores in, and labels and probabilities out."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from .._base.estimator import StackEstimator
from .._linalg.matrices import first_largest
from ..stats._mixture import log_posteriors

#: Turns the scores (classes, n) of a chunk of samples into a result with a row for each.
Reducer = Callable[[np.ndarray], np.ndarray]


class BaseClassifier(ClassifierMixin, StackEstimator):
    """A classifier that gives each class a log-probability, up to a constant for each sample."""

    classes_: np.ndarray

    @abstractmethod
    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        """Stack `reduce` of the scores (classes, n), chunk by chunk."""

    def _log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return log_posteriors(scores).T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Classify samples.

        Parameters
        ----------
        X : array-like
            Samples, in the form that `fit` takes.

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
        X : array-like
            Samples, in the form that `fit` takes.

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
        X : array-like
            Samples, in the form that `fit` takes.

        Returns
        -------
        ndarray of shape (n, classes)
            The probabilities, in the order of `classes_`.
        """
        return self._map_scores(X, lambda scores: np.exp(self._log_probabilities(scores)))


class DecisionMixin(BaseClassifier):
    """Shows the scores. scikit-learn's meta-estimators then prefer them to the probabilities."""

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Score samples.

        Parameters
        ----------
        X : array-like
            Samples, in the form that `fit` takes.

        Returns
        -------
        ndarray of shape (n,) or (n, classes)
            With two classes, the log-odds of the second. Otherwise the log-probabilities, less
            their mean over the classes.
        """
        return self._map_scores(X, _decisions)


def _decisions(scores: np.ndarray) -> np.ndarray:
    return scores[1] - scores[0] if len(scores) == 2 else (scores - scores.mean(axis=0)).T
