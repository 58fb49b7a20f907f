"""Tangent vectors that survive a change of gain."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from .._base.names import note_names
from .._checks.arrays import as_samples
from .._linalg.matrices import with_bands
from ..preprocessing import TangentSpace

#: The usual levels lie between these quantiles of the training set's, widened by this factor.
_QUANTILES, _MARGIN = (0.01, 0.99), 1.25
#: Levels tell the classes if their means differ by this factor, and by more than chance. A few
#: sources among many channels move the level less, and show in the rest of the vector as well.
_TELLING, _BY_CHANCE = 1.5, 1e-3
#: In a batch of at least this size, more than this share of unusual levels are no artefacts.
_BATCH, _MOST_UNUSUAL = 10, 1 / 3


class LevelledTangentSpace(TangentSpace):
    """A :class:`TangentSpace` that first scales a sample of unusual level to the typical one.

    A sample's level is the geometric mean of its eigenvalues. Among the levels of the training
    set it may tell the class, so it stays. Beyond them it is due to another gain, and a linear
    model would take it for overwhelming evidence. Behind a :class:`Recenter`, no gain shows.

    If the levels do tell the classes, scaling loses that. Then a batch of ten or more samples is
    refused when over a third of them are unusual.

    Parameters
    ----------
    threshold : float or "auto", default=inf
        As in :class:`TangentSpace`.
    loss : {"huber", "convex", "tukey"}, default="huber"
        As in :class:`TangentSpace`.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether `transform` shows a progress bar.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        As in :class:`TangentSpace`.

    Attributes
    ----------
    levels_ : ndarray of shape (3,)
        The lowest level that stays, the typical one, and the highest that stays.
    levels_tell_classes_ : bool
        Whether the training set's classes differ much in level.
    reference_ : ndarray of shape (m, m) or (F, m, m)
        The point of tangency.
    whitening_ : {"symmetric"}
        The root that matrices are whitened by.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of shape (F,) or (F, 1 + m)
        The names that X carried, as it does in a pipeline that is set to output data frames.

    See Also
    --------
    make_eeg_classifier : Uses it for "imagery".

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.signals.levelling import LevelledTangentSpace
    >>> X = np.array([1 / 2, 1, 2])[:, None, None] * np.eye(2)
    >>> LevelledTangentSpace().fit(X).transform([2 * np.eye(2), 9 * np.eye(2)]).round(3) + 0
    array([[0.693, 0.693, 0.   ],
           [0.   , 0.   , 0.   ]])
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Find the usual levels and the reference.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : array-like of shape (n,), optional
            Class labels, which show whether the levels matter.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, for the reference.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._learn(super().fit, X, y, sample_weight)
        return self

    def _learn(
        self, fit: Callable[..., Any], X: ArrayLike, y: Any, sample_weight: ArrayLike | None
    ) -> Any:
        """Return what `fit` gives for the levelled samples."""
        levels = _levels(samples := as_samples(X))
        with np.errstate(all="ignore"):  # `fit` refuses what has no level.
            low, high = np.quantile(levels, _QUANTILES)
            usual = np.array([low / _MARGIN, np.median(levels), high * _MARGIN])
            levelled = _levelled(samples, levels, usual)
        result = fit(levelled, None, sample_weight)
        self.levels_, self.levels_tell_classes_ = usual, _tell_classes(np.log(levels), y)
        note_names(self, X)
        return result

    def fit_transform(  # type: ignore[override]
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and map the same matrices.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : array-like of shape (n,), optional
            Class labels, which show whether the levels matter.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, for the reference.

        Returns
        -------
        ndarray of shape (n, F * p)
            The tangent vectors.
        """
        return self._learn(super().fit_transform, X, y, sample_weight)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Level matrices, and map them to the tangent space.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (n, F * p)
            The tangent vectors.
        """
        self._check_fitted()
        levels = _levels(samples := as_samples(X))
        vectors = super().transform(_levelled(samples, levels, self.levels_))
        is_shifted = len(levels) >= _BATCH and _unusual(levels, self.levels_).mean() > _MOST_UNUSUAL
        if is_shifted and self.levels_tell_classes_:
            raise ValueError(
                f"The amplitudes of X are about {np.sqrt(np.median(levels) / self.levels_[1]):.2g} "
                "times those seen in fit, where the classes differed in overall power, so the gain "
                "would pass for a class. Give both one gain, or put a Recenter before this step."
            )
        return vectors


def _levels(samples: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # What is not positive definite is refused afterwards.
        return np.exp(np.linalg.slogdet(with_bands(samples))[1].mean(axis=1) / samples.shape[-1])


def _unusual(levels: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return (levels > 0) & np.isfinite(levels) & ((levels < usual[0]) | (levels > usual[2]))


def _levelled(samples: np.ndarray, levels: np.ndarray, usual: np.ndarray) -> np.ndarray:
    if not (is_odd := _unusual(levels, usual)).any():
        return samples
    factors = usual[1] / np.where(is_odd, levels, usual[1])
    return samples * factors.reshape(-1, *[1] * (samples.ndim - 1))


def _tell_classes(values: np.ndarray, y: Any) -> bool:
    """Analyse the variance of the values by class."""
    if np.shape(y) != values.shape or not (total := values.var()):
        return False
    labels = np.unique(y, return_inverse=True)[1]
    between, within = labels.max(), len(labels) - labels.max() - 1  # Degrees of freedom.
    means = np.bincount(labels, values) / np.bincount(labels)
    if np.ptp(means) < np.log(_TELLING) or not within:
        return False
    share = means[labels].var() / total
    ratio = share / max(1 - share, 1e-12) * within / between
    return bool(fdtrc(between, within, ratio) < _BY_CHANCE)
