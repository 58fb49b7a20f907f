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
from .._linalg.chunks import map_rows
from ._limit import familiarity, fit_limit, nearest

#: The share of the mean spread that is added to each. A blank background has no spread of its own.
_LEAST_SPREAD = 0.05


def _distinct(samples: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return those of the rows where a sample first occurs, and how often it does among them."""
    items = np.ascontiguousarray(samples[rows]).view(f"V{samples[0].nbytes}")
    _, first, counts = np.unique(items, return_index=True, return_counts=True)
    return rows[np.sort(first)], counts[first.argsort()]


def _spreads(vectors: np.ndarray, groups: np.ndarray, n_neighbors: int) -> np.ndarray:
    """Return each vector's mean squared distance from its nearest neighbours in other groups."""
    centred = vectors - vectors.mean(axis=0)
    norms = np.einsum("kp,kp->k", centred, centred)
    count = min(n_neighbors, len(groups) - int(np.bincount(groups).max()))

    def compute(rows: slice) -> np.ndarray:
        squares = -2 * centred[rows] @ centred.T + norms
        squares[groups[rows, None] == groups] = np.inf
        squares.partition(count - 1, axis=1)
        return squares[:, :count].mean(axis=1) + norms[rows]

    spreads = map_rows(compute, len(vectors), len(vectors), None).clip(0).astype(float)
    return spreads + _LEAST_SPREAD * spreads.mean()


class NearestGallery(VectorInputMixin, OutlierMixin, StackEstimator):
    """Tell how familiar vectors are, by their distance to the nearest training vector.

    The limit comes from the training vectors' own distances from those of other groups. A training
    vector that has no other within the limit is not kept, so `fit_predict` finds such outliers.

    Parameters
    ----------
    false_alarm_rate : float, default=0.05
        The share of sound samples that lie beyond the limit.
    n_neighbors : int, optional
        If given, each squared distance is divided by the local spread of the gallery: the mean
        squared distance from the match to so many of its neighbours, as in [2]_. Then a kind of
        sample that varies much does not set the limit for one that varies little.
    n_leading : int, optional
        If given, the match is sought by so many of the first features, and only then measured by
        all. That is quicker, and suits principal components.
    max_samples : int, default=3000
        The most training vectors that are kept.

    Attributes
    ----------
    gallery_ : ndarray of shape (k, p)
        The kept vectors.
    spreads_ : ndarray of shape (k,)
        Their local spreads, which are 1 without `n_neighbors`.
    held_out_familiarity_ : ndarray of shape (n,)
        Each training sample's score while its group was left out of the gallery.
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
    .. [2] L. Zelnik-Manor and P. Perona, "Self-tuning spectral clustering", NIPS, 2004.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import NearestGallery
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> NearestGallery().fit(X).predict([[0, 0, 0], [9, 0, 0]])
    array([ 1, -1])
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    n_features_in_: int

    def __init__(
        self,
        false_alarm_rate: float = 0.05,
        *,
        n_neighbors: int | None = None,
        n_leading: int | None = None,
        max_samples: int = 3000,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.n_neighbors = n_neighbors
        self.n_leading = n_leading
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
        for name in "n_neighbors", "n_leading":
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1, integer=True)
        samples = validate_data(self, X, dtype=[np.float64, np.float32])
        units = encode_groups(groups, len(samples))[1]
        rows, n_copies = _distinct(samples, spread_rows(len(samples), self.max_samples))
        if not np.ptp(units[rows]):  # Runs of the kept rows stand in, and take the rows between.
            runs = held_out_groups(np.zeros_like(rows))
            units = runs[rows[:-1].searchsorted(np.arange(len(samples)))]
        vectors, own = samples[rows], units[rows]
        if not 1e-10 < np.ptp(vectors, axis=0).max() < 1e10:
            vectors = vectors.astype(float)  # Single precision could not hold the squares.
        spreads = np.ones(len(rows))
        if self.n_neighbors and np.ptp(own):
            spreads = _spreads(vectors, own, self.n_neighbors)
        self.gallery_, self.spreads_, self.offset_ = vectors, spreads, 0.0
        matches, held_out = self._nearest(samples, (units, own))
        limit = fit_limit(held_out[rows], self.false_alarm_rate)

        # Drop the vectors that even their own group does not bring within the limit.
        far = np.flatnonzero((held_out[rows] > limit) & (n_copies == 1))
        is_kept = np.ones(len(rows), bool)
        is_kept[far] = self._nearest(vectors[far], (far, np.arange(len(rows))))[1] <= limit
        self.gallery_, self.spreads_ = vectors[is_kept], spreads[is_kept]
        moved = ~is_kept[matches]
        held_out[moved] = self._nearest(samples[moved], (units[moved], own[is_kept]))[1]

        self.distance_limit_ = fit_limit(held_out[rows], self.false_alarm_rate)
        if len(rows) == 1 and n_copies[0] * self.false_alarm_rate >= 1:  # They never vary.
            self.distance_limit_ = float(np.finfo(np.float32).tiny)
        self.held_out_familiarity_ = familiarity(held_out, self.distance_limit_)
        return self

    def _nearest(
        self, vectors: np.ndarray, groups: tuple[np.ndarray, np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each vector's match, and its squared distance over the spread there."""
        matches, squares = nearest(vectors, self.gallery_, groups, self.n_leading)
        spreads = self.spreads_[matches] if self.n_neighbors else 1
        return matches, np.divide(squares, spreads, dtype=float)

    def squared_distances(self, X: ArrayLike) -> np.ndarray:
        """Measure how far samples lie from the gallery.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The samples.

        Returns
        -------
        ndarray of shape (n,)
            The squared distance to the nearest kept vector, over the local spread there.
        """
        self._check_fitted()
        vectors = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return self._nearest(vectors)[1]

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
        return familiarity(self.squared_distances(X), self.distance_limit_)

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
