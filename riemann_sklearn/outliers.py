"""Finding the samples that do not belong."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from ._base.matrices import MatrixEstimator
from ._base.online import Held, check_forgetting, check_new_samples, forget, hold
from ._checks.errors import Namer
from ._checks.matrices import check_semidefinite_chunk, map_unchecked
from ._checks.parameters import check_number
from ._linalg.matrices import with_bands
from ._linalg.samples import Batch, Samples
from .geometry.metrics import Metric, find_metric
from .stats._outliers import Boundary, Spread, find_boundary, follow_boundary

#: How many samples `partial_fit` holds. A quartile needs more than a centroid does.
_WARM_UP = 128
#: The distance of a singular matrix. scikit-learn's scorers would refuse an infinite one.
_FARTHEST = float(np.finfo(np.float32).max)


class OutlierDetector(OutlierMixin, MatrixEstimator):
    """Flag matrices that lie far from the sound ones, even if nearly half of all are bad.

    The centre is the mean of the half of the training set that is nearest to it. The distances to
    it are taken as log-normal, with a scale measured below their median, where no outlier lies.
    It is widened if the sound samples themselves lean upwards. A new sample that is singular, as a
    window with flat channels is, lies infinitely far away and is always flagged.

    Parameters
    ----------
    contamination : float or "auto", default="auto"
        The share of the training set to flag, up to 0.5. "auto" sets the limit for about 1% of
        false alarms, however many outliers there are, and widens it for a small training set.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    forgetting : float, default=0
        For `partial_fit`: the share of their weight that earlier samples lose with each new
        one. The model follows a drift, with a memory of about ``1 / forgetting`` samples.
    n_jobs : int, optional
        Number of threads.

    Attributes
    ----------
    center_ : ndarray of shape (m, m) or (F, m, m)
        The centre of the sound samples.
    offset_ : float
        Minus the distance beyond which a sample is an outlier.
    n_samples_seen_ : float
        The number of samples so far, less what was forgotten.
    n_features_in_ : int
        The length of the second axis of X.

    See Also
    --------
    HuberCentroidClassifier : Classifies despite outliers, without removing them.
    ChannelImputer : Repairs samples in which only a channel has failed.

    References
    ----------
    .. [1] A. Barachant, A. Andreev and M. Congedo, "The Riemannian Potato: an automatic and
       adaptive artifact detection method for online experiments using Riemannian geometry", TOBI
       Workshop IV, 2013.
    .. [2] P. Rousseeuw and K. Van Driessen, "A fast algorithm for the minimum covariance
       determinant estimator", Technometrics 41, 1999.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import OutlierDetector
    >>> from riemann_sklearn.stats import Wishart
    >>> X = Wishart(np.eye(4), 100).rvs(100, random_state=0)
    >>> X[:45] *= 10
    >>> flags = OutlierDetector().fit_predict(X)
    >>> print((flags[:45] == -1).sum(), (flags[45:] == -1).sum())
    45 0
    """

    #: All samples so far, while `partial_fit` still fits them exactly.
    _first: Held | None
    offset_: float
    n_samples_seen_: float

    def __init__(
        self,
        contamination: float | str = "auto",
        *,
        metric: str = "riemann",
        forgetting: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.contamination = contamination
        self.metric = metric
        self.forgetting = forgetting
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        check_number("contamination", self.contamination, 0, 0.5, above=True, also=["auto"])
        check_forgetting(self.forgetting)

    def _centre(self) -> tuple[np.ndarray, Metric, np.ndarray]:
        """Return the centre, its metric, and its point."""
        matrices, metric, point = self._fitted_points("center_", self.metric, stacked=False)
        return matrices[0], metric, point

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find the centre and the limit.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        return self._fit_samples(*self._check_training_set(X, None))

    def _fit_samples(self, samples: Samples, weights: np.ndarray, shape: tuple[int, ...]) -> Self:
        metric = find_metric(self.metric, samples.matrices)
        self._first = None
        return self._store(
            find_boundary(metric, samples, weights, self.contamination, self.n_jobs), shape
        )

    def _store(self, boundary: Boundary, shape: tuple[int, ...]) -> Self:
        self.n_features_in_, self.center_ = shape[0], boundary.centre.reshape(shape)
        self.offset_, self.n_samples_seen_ = -boundary.limit, boundary.seen
        self._spread = tuple(boundary.spread)
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Move the centre and the limit towards more samples, in constant memory.

        The first 128 samples are kept and fitted exactly. Outliers may be among the new samples.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        reference = self._centre()[0] if self.__sklearn_is_fitted__() else None
        batch, weights, shape = check_new_samples(self, X, None, reference)
        if reference is None or self._first is not None:
            first = hold(
                None if reference is None else self._first, batch, weights, self.forgetting
            )
            self._fit_samples(Batch(first[0]), first[1], shape)
            self._first = first if len(first[1]) < _WARM_UP else None
            return self
        _, metric, point = self._centre()
        seen, weights = forget(self.n_samples_seen_, weights, self.forgetting)
        old = Boundary(with_bands(reference[None])[0], -self.offset_, Spread(*self._spread), seen)
        return self._store(
            follow_boundary(metric, old, point, batch, weights, self.contamination), shape
        )

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Compute minus the distance to the centre, so that lower is more abnormal.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive semi-definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n,)
            The scores.
        """
        reference, metric, centre = self._centre()

        def compute(matrices: np.ndarray, namer: Namer) -> np.ndarray:
            batch, is_singular = check_semidefinite_chunk(matrices, namer, reference)
            distances = np.sqrt(metric.summed_squares(metric.points(batch), centre)[0])
            return -np.where(is_singular, _FARTHEST, distances)

        return map_unchecked(X, reference, compute, reference.size, self.n_jobs)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute how far samples lie within the limit.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive semi-definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n,)
            `score_samples` minus `offset_`, which is negative for outliers.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Tell outliers from sound samples.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive semi-definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n,)
            -1 for an outlier, and 1 for a sound sample.
        """
        return 1 - 2 * (self.decision_function(X) < 0)
