"""The kernel classifier that `SceneClassifier` uses by default."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import linalg
from sklearn.utils.validation import check_consistent_length, validate_data

from .._base.estimator import VectorInputMixin
from .._checks.parameters import RandomStateLike, check_number, draw_seed
from .._linalg.chunks import chunks
from ..classification._base import BaseClassifier, Reducer
from ..classification._calibration import fit_temperature
from ..classification._labels import encode_labels, memberships

#: The penalties that "auto" tries.
_PENALTIES = 0.01 * 5.0 ** np.arange(5)
#: One below this number over that of the samples must cut the held-out error to a third, since a
#: few held-out samples favour a light penalty by luck.
_LIGHT_PENALTY, _HANDICAP = 20, 3
#: The most folds that groups are dealt into.
_FOLDS = 5


class LandmarkClassifier(VectorInputMixin, BaseClassifier):
    """Kernel ridge regression on class indicators, through a sample of landmarks.

    It takes vectors. Each feature is scaled by how well it separates the classes, and each class
    weighs the same however many samples it has. The kernel is ``(1 + gamma * d**2 / v)**-2``,
    where v is the mean squared distance between training samples. Its long tail gives an answer
    far from the training set too. Held-out samples choose the ridge, and the temperature of the
    probabilities.

    Parameters
    ----------
    n_landmarks : int, default=1200
        The most training samples that are kept. Predicting takes time in proportion.
    gamma : float, default=1
        Larger values let the boundaries between classes bend more.
    alpha : float or "auto", default="auto"
        The strength of the ridge. "auto" takes the one that predicts held-out samples best.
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
    temperature_ : float
        The divisor that turns the scores into log-probabilities.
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
        gamma: float = 1.0,
        alpha: float | str = "auto",
        random_state: RandomStateLike = None,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.gamma = gamma
        self.alpha = alpha
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Draw the landmarks and solve for their weights.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The samples.
        y : array-like of shape (n,)
            Their labels.
        groups : array-like of shape (n,), optional
            Samples of one group, such as the pixels of a field, are held out together.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._fit(X, y, groups)
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None) -> np.ndarray:
        """Fit, and return each sample's squared error when it is held out."""
        check_number("n_landmarks", self.n_landmarks, 1, 10_000, integer=True)
        check_number("gamma", self.gamma, 0, 1e4, above=True)
        check_number("alpha", self.alpha, 0, above=True, also=["auto"])
        samples = validate_data(self, X, dtype=float)
        self.classes_, codes = encode_labels(y, np.ones(len(samples)))
        check_consistent_length(samples, groups)
        counts = np.bincount(codes)
        self._learn_metric(samples, codes)

        targets = memberships(codes) - 1 / len(counts)
        # Small classes get more than their share of landmarks.
        drawn = self._draw_landmarks(samples, targets, counts[codes] ** -0.5)
        kernel = self._take_landmarks(samples, drawn)

        if groups is None:
            folds = codes.argsort(kind="stable").argsort() % _FOLDS
        else:
            folds = np.unique(groups, return_inverse=True)[1] % _FOLDS
        penalties = _PENALTIES if isinstance(self.alpha, str) else np.array([self.alpha])
        weights = len(codes) / (len(counts) * counts[codes])
        self.dual_coef_, held_out = _best_ridge(
            kernel, targets, weights, folds, _roughness(kernel, drawn), penalties
        )
        # The only sample of a class cannot be held out.
        scores = np.where(counts[codes, None] > 1, held_out, kernel @ self.dual_coef_)
        self.temperature_ = fit_temperature(scores.T, codes, weights)
        return np.square(held_out - targets).sum(axis=1)

    def _learn_metric(self, samples: np.ndarray, codes: np.ndarray) -> None:
        members = [samples[codes == k] for k in range(len(self.classes_))]
        within = np.mean([own.var(axis=0) for own in members], axis=0)
        between = np.var([own.mean(axis=0) for own in members], axis=0)
        # The floors keep a feature that is constant, in a class or in all, from taking over.
        within += 1e-3 * between + 1e-3 * (within + between).mean() + 1e-30
        scale = np.sqrt(between / (between + within) / within)
        self.mean_ = samples.mean(axis=0)
        self.scale_ = scale * np.sqrt(self.gamma / (2 * samples.var(axis=0) @ scale**2 + 1e-30))

    def _draw_landmarks(
        self, samples: np.ndarray, targets: np.ndarray, chances: np.ndarray
    ) -> np.ndarray:
        """Draw half of the landmarks by `chances`, and the rest where those fit worst."""
        if len(samples) <= self.n_landmarks:
            return np.arange(len(samples))
        rng, half = np.random.default_rng(draw_seed(self.random_state)), -(-self.n_landmarks // 2)
        first = rng.choice(len(samples), half, False, chances / chances.sum())
        kernel = self._take_landmarks(samples, first)
        gram = kernel.T @ kernel + _PENALTIES[0] * _roughness(kernel, first)
        errors = kernel @ np.linalg.solve(gram, kernel.T @ targets) - targets
        chances = chances * (np.square(errors).sum(axis=1) + 1e-12)
        chances[first] = 0
        rest = rng.choice(len(samples), self.n_landmarks - half, False, chances / chances.sum())
        return np.append(first, rest)

    def _take_landmarks(self, samples: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        """Make some of the samples the landmarks, and return the kernel (n, landmarks) of all."""
        self.landmarks_ = (samples[drawn] - self.mean_) * self.scale_
        return self._kernel(samples, self._lifted(float)).T

    def _lifted(self, dtype: DTypeLike) -> np.ndarray:
        """Return the matrix whose product with (x, |x|², 1) is 1 + d² for each landmark."""
        squares = np.square(self.landmarks_).sum(axis=1)
        columns = [-2 * self.landmarks_, np.ones_like(squares), 1 + squares]
        return np.column_stack(columns).astype(dtype)

    def _kernel(self, samples: np.ndarray, lifted: np.ndarray) -> np.ndarray:
        """Return the kernel (landmarks, n), in the precision of `lifted`."""
        columns = np.ones((lifted.shape[1], len(samples)), lifted.dtype)
        scaled = np.subtract(samples.T, self.mean_.astype(lifted.dtype)[:, None], out=columns[:-2])
        scaled *= self.scale_.astype(lifted.dtype)[:, None]
        scaled.clip(-1e6, 1e6, out=scaled)
        columns[-2] = np.einsum("ji,ji->i", scaled, scaled)
        values = lifted @ columns
        return np.square(np.reciprocal(values, out=values), out=values)

    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        self._check_fitted()
        samples = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        lifted = self._lifted(samples.dtype)  # Single precision is kept, and twice as fast.
        weights = (self.dual_coef_.T / self.temperature_).astype(samples.dtype)
        scores = np.empty((len(weights), len(samples)), samples.dtype)
        for rows in chunks(len(samples), 2 * len(lifted)):
            scores[:, rows] = weights @ self._kernel(samples[rows], lifted)
        return reduce(scores)


def _roughness(kernel: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Return the matrix of the ridge: the kernel among the landmarks, kept definite."""
    return kernel[drawn] + 1e-3 * np.eye(len(drawn))


def _best_ridge(
    kernel: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    roughness: np.ndarray,
    penalties: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients (landmarks, K) and held-out scores (n, K) of the best penalty.

    The normal equations are sums over samples, so those of a fold are simply taken out.
    """
    masks, roots = [folds == fold for fold in np.unique(folds)], np.sqrt(weights)[:, None]
    designs = [roots[own] * kernel[own] for own in masks]
    grams = np.array([design.T @ design for design in designs])
    moments = np.array([kernel[own].T @ (weights[own, None] * targets[own]) for own in masks])

    def solve(gram: np.ndarray, moment: np.ndarray, penalty: float) -> np.ndarray:
        return linalg.cho_solve(linalg.cho_factor(gram + penalty * roughness), moment)

    held_out = np.empty((len(penalties), *targets.shape))
    total_gram, total_moment = grams.sum(axis=0), moments.sum(axis=0)
    for own, gram, moment in zip(masks, total_gram - grams, total_moment - moments, strict=True):
        held_out[:, own] = kernel[own] @ np.array([solve(gram, moment, p) for p in penalties])
    losses = np.square(held_out - targets).sum(axis=2) @ weights
    best = np.where(penalties < _LIGHT_PENALTY / len(targets), _HANDICAP * losses, losses).argmin()
    return solve(total_gram, total_moment, penalties[best]), held_out[best]
