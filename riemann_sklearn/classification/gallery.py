"""Familiarity as the distance to the nearest of some stored vectors."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.validation import validate_data

from .._base.estimator import StackEstimator, VectorInputMixin
from .._base.folds import held_out_groups
from .._base.matrices import spread_rows
from .._checks.groups import encode_groups
from .._checks.parameters import check_number
from ._limit import familiarity, fit_limit, nearest_squares


def _distinct(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows, in order, where each vector first occurs, and how often it does."""
    items = np.ascontiguousarray(vectors).view(f"V{vectors[0].nbytes}")
    _, first, counts = np.unique(items, return_index=True, return_counts=True)
    return np.sort(first), counts[first.argsort()]


class NearestGallery(VectorInputMixin, OutlierMixin, StackEstimator):
    """Tell how familiar vectors are, by their distance to the nearest training vector.

    The limit comes from the training vectors' own distances from those of other groups. A training
    vector that has no other within the limit is not kept, so `fit_predict` finds such outliers.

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
        The squared distance beyond which a sample is unfamiliar. It is infinite if there are
        too few samples to show how the distances vary.
    offset_ : float
        Zero: the score below which a sample is unfamiliar.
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
            Sound samples. Copies count once.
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
        distinct, n_copies = _distinct(vectors[rows])
        rows = rows[distinct]
        units = held_out_groups(np.zeros_like(rows), encode_groups(groups, len(vectors))[1][rows])
        vectors = vectors[rows]
        if not 1e-10 < np.ptp(vectors, axis=0).max() < 1e10:
            vectors = vectors.astype(float)  # Single precision could not hold the squares.

        held_out = nearest_squares(vectors, vectors, (units, units))
        limit = fit_limit(held_out, self.false_alarm_rate)
        far = np.flatnonzero((held_out > limit) & (n_copies == 1))
        is_kept = np.ones(len(rows), bool)
        is_kept[far] = nearest_squares(vectors[far], vectors, (far, np.arange(len(rows)))) <= limit
        self.gallery_, self.offset_ = vectors[is_kept], 0.0
        if not is_kept.all():  # Without the outliers, some samples lie farther out.
            held_out = nearest_squares(vectors, self.gallery_, (units, units[is_kept]))
            limit = fit_limit(held_out, self.false_alarm_rate)
        is_constant = len(rows) == 1 and n_copies[0] * self.false_alarm_rate >= 1
        self.distance_limit_ = float(np.finfo(np.float32).tiny) if is_constant else limit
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
        squares = nearest_squares(vectors, self.gallery_)
        return familiarity(squares.astype(float), self.distance_limit_)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute how far samples lie within the limit.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The samples.

        Returns
        -------
        ndarray of shape (n,)
            `score_samples` minus `offset_`, which is negative for unfamiliar samples.
        """
        return self.score_samples(X) - self.offset_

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
        return np.where(self.decision_function(X) < 0, -1, 1)
