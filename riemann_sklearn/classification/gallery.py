"""Familiarity as the distance to the nearest of some stored vectors."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.validation import validate_data

from .._base.estimator import StackEstimator, VectorInputMixin
from .._base.folds import make_folds
from .._base.matrices import spread_rows
from .._checks.parameters import check_number
from ._limit import familiarity, fit_limit, nearest_squares


class NearestGallery(VectorInputMixin, OutlierMixin, StackEstimator):
    """Tell how familiar vectors are, by their distance to the nearest training vector.

    Parameters
    ----------
    false_alarm_rate : float, default=0.05
        The share of sound samples that lie beyond the limit.
    max_samples : int, default=3000
        The most training vectors that are kept.

    Attributes
    ----------
    gallery_ : ndarray of shape (k, p)
        The kept vectors.
    distance_limit_ : float
        The squared distance beyond which a sample is unfamiliar.
    n_features_in_ : int
        The number of features, p.

    See Also
    --------
    OutlierDetector : Finds unusual matrices, by their distance from one centre.

    References
    ----------
    .. [1] S. Ramaswamy, R. Rastogi and K. Shim, "Efficient algorithms for mining outliers from
       large data sets", SIGMOD, 2000.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import NearestGallery
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> NearestGallery().fit(X).predict([[0, 0, 0], [9, 0, 0]])
    array([ 1, -1])
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(self, false_alarm_rate: float = 0.05, *, max_samples: int = 3000) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.max_samples = max_samples

    def fit(self, X: ArrayLike, y: None = None, groups: ArrayLike | None = None) -> Self:
        """Keep some vectors, and set the limit on held-out ones.

        Parameters
        ----------
        X : array-like of shape (n, p)
            Sound samples.
        y : None
            Ignored.
        groups : array-like of shape (n,), optional
            Samples of one group are held out together. By default, runs of rows are.

        Returns
        -------
        self
            The fitted gallery.
        """
        check_number("false_alarm_rate", self.false_alarm_rate, 0, 0.5, above=True)
        check_number("max_samples", self.max_samples, 2, integer=True)
        vectors = validate_data(self, X, dtype=[np.float64, np.float32])
        rows = spread_rows(len(vectors), self.max_samples)
        folds = make_folds(np.zeros(len(vectors), int), groups)[rows]
        self.gallery_ = vectors[rows]
        held_out = nearest_squares(self.gallery_, self.gallery_, (folds, folds))
        self.distance_limit_ = fit_limit(held_out, self.false_alarm_rate)
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Tell how familiar each sample is.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The samples.

        Returns
        -------
        ndarray of shape (n,)
            The logarithm of the limit over the squared distance: negative beyond the limit.
        """
        self._check_fitted()
        vectors = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return familiarity(nearest_squares(vectors, self.gallery_), self.distance_limit_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Tell which samples lie within the limit.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The samples.

        Returns
        -------
        ndarray of shape (n,)
            1 for a familiar sample, and -1 for an unfamiliar one.
        """
        return np.where(self.score_samples(X) < 0, -1, 1)
