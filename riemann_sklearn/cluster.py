"""Clustering with mean or Huber centroids."""

from __future__ import annotations

import itertools
import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from ._base.matrices import CentroidEstimator, without_weightless
from ._base.online import (
    WARM_UP,
    Held,
    RunningCentroids,
    by_group,
    check_forgetting,
    check_new_samples,
    hold,
)
from ._checks.arrays import as_samples
from ._checks.errors import sample_namer
from ._checks.matrices import check_batch
from ._checks.parameters import RandomStateLike, check_loss, check_number, check_weights, draw_seed
from ._linalg.matrices import double_dtype, first_largest
from ._linalg.samples import Batch, Samples
from ._parallel import with_progress
from .geometry.metrics import find_metric
from .stats._kmeans import KMeans


class RiemannianKMeans(ClusterMixin, CentroidEstimator):
    """Cluster matrices by k-means in a Riemannian metric, from a k-means++ start.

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
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    forgetting : float, default=0
        For `partial_fit`: the share of their weight that earlier samples lose with each new
        one. The model follows a drift, with a memory of about ``1 / forgetting`` samples.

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
    thresholds_ : ndarray of shape (K,) or (K, F)
        The thresholds of the centroids.
    n_samples_seen_ : ndarray of shape (K,)
        Each cluster's weight so far, less what was forgotten.
    n_features_in_ : int
        The length of the second axis of X.

    See Also
    --------
    RiemannianGaussianMixture : Soft clusters, and their number.
    PairwiseDistances : Distances for scikit-learn's other clusterings.

    References
    ----------
    .. [1] D. Arthur and S. Vassilvitskii, "k-means++: the advantages of careful seeding", SODA,
       2007.
    .. [2] I. Ilea, H. Hajri, S. Said, L. Bombrun, C. Germain and Y. Berthoumieu, "An M-estimator
       for robust centroid estimation on the manifold of covariance matrices: performance analysis
       and application to image classification", EUSIPCO, 2016.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import RiemannianKMeans
    >>> X = np.array([1, 4, 100, 400])[:, None, None] * np.eye(2)
    >>> np.sort(RiemannianKMeans(2, random_state=0).fit(X).cluster_centers_[:, 0, 0])
    array([  2., 200.])
    """

    _centroids_name = "cluster_centers_"
    cluster_centers_: np.ndarray
    #: All samples so far, while `partial_fit` still fits them exactly.
    _first: Held | None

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
        metric: str = "riemann",
        forgetting: float = 0.0,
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
        self.metric = metric
        self.forgetting = forgetting

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : None
            Ignored.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        given, weights, shape = self._check_training_set(X, sample_weight)
        samples, positive = without_weightless(given, weights)
        if self.n_clusters > len(samples):
            raise ValueError(
                f"n_clusters={self.n_clusters} is above n_samples={len(samples)}. Lower it."
            )
        self._fit_samples(samples, positive, shape, self.n_clusters)
        if samples is not given:
            self.labels_ = np.asarray(self.predict(X))
        if (found := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            warnings.warn(
                f"Only {found} of n_clusters={self.n_clusters} are in use: X has duplicates.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Move each centroid towards the new samples that are nearest to it, in constant memory.

        The first 16 samples for each cluster are kept and fitted exactly. `labels_` and
        `inertia_` are then those of X alone.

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
        self._check_parameters()
        is_fitted = self.__sklearn_is_fitted__()
        reference = self._centroids()[0][0] if is_fitted else None
        batch, weights, shape = check_new_samples(self, X, sample_weight, reference)
        if not is_fitted or self._first is not None:
            first = hold(self._first if is_fitted else None, batch, weights, self.forgetting)
            self._fit_samples(Batch(first[0]), first[1], shape, min(self.n_clusters, len(first[1])))
            self._first = first if len(first[1]) < WARM_UP * self.n_clusters else None
        else:
            matrices, metric, centres = self._centroids()
            state = RunningCentroids.copy_of(self, matrices)
            labels = metric.summed_squares(metric.kept_points(batch), centres).argmin(axis=0)
            for k, part, shares in by_group(labels, batch, weights):
                state.add(self, metric, k, part, shares, centres[k : k + 1])
            state.store(self, "cluster_centers_", shape)
        squares = self._map_squares(X, np.transpose)
        self.labels_, self.inertia_ = squares.argmin(axis=1), float(weights @ squares.min(axis=1))
        return self

    def _check_parameters(self) -> None:
        check_loss(self.threshold, self.loss)
        for name in ("n_clusters", "n_init", "max_iter"):
            check_number(name, getattr(self, name), 1, integer=True)
        check_number("tol", self.tol, 0)
        check_forgetting(self.forgetting)

    def _fit_samples(
        self, samples: Samples, weights: np.ndarray, shape: tuple[int, ...], count: int
    ) -> None:
        metric = find_metric(self.metric, samples.matrices)
        kmeans = KMeans(metric, samples, weights, self.threshold, self.loss, self.n_jobs)
        starts = with_progress(self._starts(kmeans, shape, count), self._progress_label())
        runs = (kmeans.run(start, self.max_iter, self.tol) for start in starts)
        best = next(runs)
        for run in runs:
            # Restarts often find the same clusters. Rounding must not pick their numbering.
            if kmeans.costs(run.squares).sum() < (1 - 1e-8) * kmeans.costs(best.squares).sum():
                best = run
        if not best.converged:
            warnings.warn(
                f"k-means did not converge in {self.max_iter} iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        assert best.exact is not None  # An exact run ends with exact centroids.
        RunningCentroids.of(*best.exact).store(self, "cluster_centers_", shape)
        self.labels_, self.inertia_ = best.labels.astype(np.intp), float(weights @ best.squares)
        self.n_iter_ = best.n_iter
        self._first = None

    def _starts(self, kmeans: KMeans, shape: tuple[int, ...], count: int) -> list[np.ndarray]:
        if self.init is None:
            rngs = np.random.default_rng(draw_seed(self.random_state)).spawn(self.n_init)
            return [np.array(list(itertools.islice(kmeans.seeds(rng), count))) for rng in rngs]
        centres, dtype = as_samples(self.init, "init"), kmeans.metric.dtype
        if centres.shape != (self.n_clusters, *shape) or double_dtype(centres) not in (
            float,
            dtype,
        ):
            raise ValueError(
                f"init must have shape {(self.n_clusters, *shape)}, and be real if X is; got "
                f"{centres.shape} of {centres.dtype}."
            )
        return [
            kmeans.metric.points(check_batch(centres, sample_namer(centres, "init"), dtype))[:count]
        ]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Find each sample's nearest centroid.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n,)
            Indices of clusters.
        """
        return self._map_squares(X, lambda squares: first_largest(-squares))

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Compute minus the inertia, so that higher is better.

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
        float
            Minus the weighted sum of the squared distances to the nearest centroids.
        """
        nearest = self._map_squares(X, lambda squares: squares.min(axis=0))
        return -float(check_weights(sample_weight, len(nearest)) @ nearest)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (K,)
            A name for each cluster.
        """
        self._check_fitted()
        names = [f"distance_to_cluster{k}" for k in range(len(self.cluster_centers_))]
        return np.array(names, dtype=object)
