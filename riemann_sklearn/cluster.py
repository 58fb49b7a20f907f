"""Clustering with mean or Huber centroids."""

from __future__ import annotations

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from ._base.matrices import CentroidEstimator, without_weightless
from ._checks.arrays import as_samples
from ._checks.errors import sample_namer
from ._checks.matrices import check_batch
from ._checks.parameters import RandomStateLike, check_number, check_weights, draw_seed
from ._linalg.factors import from_factors, trusted_factors
from ._linalg.matrices import double_dtype
from ._parallel import with_progress
from .geometry._robust import check_loss
from .stats._kmeans import KMeans


class RiemannianKMeans(ClusterMixin, CentroidEstimator):
    """k-means in the Riemannian metric, from a k-means++ start.

    Parameters
    ----------
    n_clusters : int, default=8
        Number of clusters.
    threshold : float or "auto", default=inf
        ``inf`` gives centres of mass. Anything else gives Huber centroids, and starts that
        outliers attract less.
    loss : {"huber", "convex", "tukey"}, default="huber"
        As in :func:`riemann_sklearn.geometry.huber_centroid`.
    init : array-like of shape (K, m, m) or (K, F, m, m), optional
        Centres to make one run from, in place of k-means++.
    n_init : int, default=3
        Number of k-means++ starts; the best is kept.
    max_iter : int, default=300
        The most iterations in one run.
    tol : float, default=1e-4
        Stop when at most this share of the samples changes cluster.
    random_state : int, RandomState or Generator, optional
        Seeds the starts.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (K, m, m) or (K, F, m, m)
        The centroids.
    labels_ : ndarray of shape (n,)
        The cluster of each training sample.
    inertia_ : float
        The weighted sum of squared distances to the nearest centroid.
    n_iter_ : int
        Iterations of the best run.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import RiemannianKMeans
    >>> X = np.array([1, 4, 100, 400])[:, None, None] * np.eye(2)
    >>> np.sort(RiemannianKMeans(2, random_state=0).fit(X).cluster_centers_[:, 0, 0])
    array([  2., 200.])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        threshold: float | str = np.inf,
        loss: str = "huber",
        *,
        init: ArrayLike | None = None,
        n_init: int = 3,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.threshold = threshold
        self.loss = loss
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _reference(self) -> np.ndarray:
        return self.cluster_centers_[0]

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_loss(self.threshold, self.loss)
        for name in ("n_clusters", "n_init", "max_iter"):
            check_number(name, getattr(self, name), 1, integer=True)
        check_number("tol", self.tol, 0)
        batch, weights, shape = self._check_training_set(X, sample_weight)
        kmeans = KMeans(*without_weightless(batch, weights), self.threshold, self.loss, self.n_jobs)
        if self.n_clusters > len(kmeans.batch):
            raise ValueError(
                f"n_clusters={self.n_clusters} is above n_samples={len(kmeans.batch)}. Lower it."
            )
        starts = with_progress(self._starts(kmeans, shape), self._progress_label())
        runs = (kmeans.run(start, self.max_iter, self.tol, exact=True) for start in starts)
        best = min(runs, key=lambda run: kmeans.costs(run.squares).sum())
        if not best.converged:
            warnings.warn(
                f"k-means did not converge in {self.max_iter} iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        if (found := np.count_nonzero(np.bincount(best.labels))) < self.n_clusters:
            warnings.warn(
                f"Only {found} of n_clusters={self.n_clusters} are in use: X has duplicates.",
                ConvergenceWarning,
                stacklevel=2,
            )
        self.n_features_in_, self.n_iter_ = shape[0], best.n_iter
        self.cluster_centers_ = from_factors(best.centres).reshape(-1, *shape)
        self._factors = trusted_factors(self.cluster_centers_)
        self.inertia_ = float(kmeans.weights @ best.squares)
        self.labels_ = best.labels if weights.all() else self.predict(X)
        return self

    def _starts(self, kmeans: KMeans, shape: tuple[int, ...]) -> list[np.ndarray]:
        if self.init is None:
            return kmeans.starts(draw_seed(self.random_state), self.n_init, self.n_clusters)
        centres, dtype = as_samples(self.init, "init"), double_dtype(kmeans.batch.factors)
        if centres.shape != (self.n_clusters, *shape) or double_dtype(centres) not in (
            float,
            dtype,
        ):
            raise ValueError(
                f"init must have shape {(self.n_clusters, *shape)}, and be real if X is; got "
                f"{centres.shape} of {centres.dtype}."
            )
        return [check_batch(centres, sample_namer(centres, "init"), dtype).factors]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the nearest cluster (n,) of each sample."""
        return self._map_squares(X, lambda squares: squares.argmin(axis=0))

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return minus the inertia of X, so that higher is better."""
        nearest = self._map_squares(X, lambda squares: squares.min(axis=0))
        return -float(check_weights(sample_weight, len(nearest)) @ nearest)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of `transform`, one per cluster."""
        self._check_fitted()
        names = [f"distance_to_cluster{k}" for k in range(len(self.cluster_centers_))]
        return np.array(names, dtype=object)
