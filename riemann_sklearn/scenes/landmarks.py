"""The kernel classifier that `SceneClassifier` uses by default."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks.parameters import RandomStateLike, check_number, draw_seed
from .._linalg.chunks import chunks

#: Turns scores, which aim at 1 for the right class and 0 for the others, into log-odds.
_LOG_ODDS = 8.0


class LandmarkClassifier(ClassifierMixin, BaseEstimator):
    """Kernel ridge regression on class indicators, through a sample of landmarks.

    It takes vectors. Each feature is scaled by how well it separates the classes, and each class
    weighs the same however many samples it has. The kernel is ``(1 + gamma * d**2 / v)**-2``,
    where v is the mean squared distance between training samples. Its long tail gives an answer
    far from the training set too.

    Parameters
    ----------
    n_landmarks : int, default=1200
        The most training samples that are kept. Predicting takes time in proportion.
    gamma : float, default=3
        Larger values let the boundaries between classes bend more.
    alpha : float, default=0.01
        The strength of the ridge.
    random_state : int, RandomState or Generator, optional
        Draws the landmarks.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
        The labels.
    mean_ : ndarray of shape (n_features,)
        What is taken from the features.
    scale_ : ndarray of shape (n_features,)
        What they are then multiplied by.
    landmarks_ : ndarray of shape (n_landmarks, n_features)
        The kept samples, so scaled.
    dual_coef_ : ndarray of shape (n_landmarks, K)
        Each landmark's weight in each class's score.
    n_features_in_ : int
        The number of features.

    See Also
    --------
    SceneClassifier : Uses this classifier unless it is given another.

    References
    ----------
    .. [1] C. Williams and M. Seeger, "Using the Nyström method to speed up kernel machines",
       Advances in Neural Information Processing Systems 13, 2001.

    Examples
    --------
    >>> from riemann_sklearn.scenes.landmarks import LandmarkClassifier
    >>> LandmarkClassifier().fit([[0], [1], [5], [6]], [1, 1, 2, 2]).predict([[2], [9]])
    array([1, 2])
    """

    def __init__(
        self,
        n_landmarks: int = 1200,
        *,
        gamma: float = 3.0,
        alpha: float = 0.01,
        random_state: RandomStateLike = None,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.gamma = gamma
        self.alpha = alpha
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Draw the landmarks and solve for their weights.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The samples.
        y : array-like of shape (n,)
            Their labels.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_number("n_landmarks", self.n_landmarks, 1, 10_000, integer=True)
        check_number("gamma", self.gamma, 0, 1e4, above=True)
        check_number("alpha", self.alpha, 0, above=True)
        samples, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        members = [samples[codes == k] for k in range(len(counts))]
        within = np.mean([own.var(axis=0) for own in members], axis=0)
        between = np.var([own.mean(axis=0) for own in members], axis=0)
        # The floors keep a feature that is constant, in a class or in all, from taking over.
        within += 1e-3 * between + 1e-3 * (within + between).mean() + 1e-30
        scale = np.sqrt(between / (between + within) / within)
        self.mean_ = samples.mean(axis=0)
        self.scale_ = scale * np.sqrt(self.gamma / (2 * samples.var(axis=0) @ scale**2 + 1e-30))

        chances = counts[codes] ** -0.5  # Small classes get more than their share of landmarks.
        rng, count = np.random.default_rng(draw_seed(self.random_state)), self.n_landmarks
        drawn = rng.choice(len(codes), min(count, len(codes)), False, chances / chances.sum())
        self.landmarks_ = (samples[drawn] - self.mean_) * self.scale_

        roots = np.sqrt(len(codes) / (len(counts) * counts[codes]))[:, None]
        design = roots * self._kernel(samples, self._lifted(float))
        targets = roots * (np.eye(len(counts))[codes] - 1 / len(counts))
        penalty = self.alpha * (design[drawn] / roots[drawn] + 1e-3 * np.eye(len(drawn)))
        factor = linalg.cho_factor(design.T @ design + penalty)
        self.dual_coef_ = linalg.cho_solve(factor, design.T @ targets)
        return self

    def _lifted(self, dtype: type) -> np.ndarray:
        """Return the matrix whose product with (x, |x|², 1) is 1 + d² for each landmark."""
        squares = np.square(self.landmarks_).sum(axis=1)
        return np.vstack([-2 * self.landmarks_.T, np.ones_like(squares), 1 + squares]).astype(dtype)

    def _kernel(self, samples: np.ndarray, lifted: np.ndarray) -> np.ndarray:
        rows = np.ones((len(samples), len(lifted)), lifted.dtype)
        rows[:, :-2] = scaled = ((samples - self.mean_) * self.scale_).clip(-1e6, 1e6)
        rows[:, -2] = np.einsum("ij,ij->i", scaled, scaled)
        values = rows @ lifted
        return np.square(np.divide(1, values, out=values), out=values)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The samples. Single precision is kept, and twice as fast.

        Returns
        -------
        ndarray of shape (n, K)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        samples = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        lifted, weights = self._lifted(samples.dtype), self.dual_coef_.astype(samples.dtype)
        scores = np.empty((len(self.classes_), len(samples)), samples.dtype)
        for rows in chunks(len(samples), 2 * len(weights)):
            scores[:, rows] = (self._kernel(samples[rows], lifted) @ weights).T
        odds = np.exp(_LOG_ODDS * (scores - scores.max(axis=0)))
        return (odds / odds.sum(axis=0)).T

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the likeliest class.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The samples.

        Returns
        -------
        ndarray of shape (n,)
            The labels.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]
