"""Tangent vectors that survive a change of gain."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.names import note_names
from .._checks.arrays import as_samples
from .._linalg.matrices import with_bands
from ..preprocessing import TangentSpace

#: The usual levels lie between these quantiles of the training set's, widened by this factor.
_QUANTILES, _MARGIN = (0.01, 0.99), 1.25


class LevelledTangentSpace(TangentSpace):
    """A :class:`TangentSpace` that first scales a sample of unusual level to the typical one.

    A sample's level is the geometric mean of its eigenvalues. Among the levels of the training
    set it may tell the class, so it stays. Beyond them it is due to another gain, and a linear
    model would take it for overwhelming evidence. Behind a :class:`Recenter`, no gain shows.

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

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the usual levels and the reference.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, for the reference.

        Returns
        -------
        self
            The fitted transformer.
        """
        matrices, levels = _levelled(X, None)
        super().fit(matrices, y, sample_weight)
        self.levels_ = levels
        note_names(self, X)
        return self

    def fit_transform(  # type: ignore[override]
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and map the same matrices.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, for the reference.

        Returns
        -------
        ndarray of shape (n, F * p)
            The tangent vectors.
        """
        matrices, levels = _levelled(X, None)
        vectors = super().fit_transform(matrices, y, sample_weight)
        self.levels_ = levels
        note_names(self, X)
        return vectors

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
        return super().transform(_levelled(X, self.levels_)[0])


def _levelled(X: ArrayLike, usual: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Scale the samples beyond the `usual` levels, or beyond their own. Also return those."""
    samples = as_samples(X)
    with np.errstate(all="ignore"):  # What is no positive definite matrix is refused afterwards.
        levels = np.exp(np.linalg.slogdet(with_bands(samples))[1].mean(axis=1) / samples.shape[-1])
        if usual is None:
            low, high = np.quantile(levels, _QUANTILES)
            usual = np.array([low / _MARGIN, np.median(levels), high * _MARGIN])
        is_odd = (levels > 0) & np.isfinite(levels) & ((levels < usual[0]) | (levels > usual[2]))
        factors = np.where(is_odd, usual[1] / levels, 1).reshape(-1, *[1] * (samples.ndim - 1))
        return samples * factors if is_odd.any() else samples, usual
