"""Distances and kernels for scikit-learn's estimators that take them precomputed."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from .._base.matrices import MatrixEstimator, spread_rows
from .._checks.arrays import as_lazy_samples, as_samples
from .._checks.limits import check_distance_count
from .._checks.matrices import check_batch
from .._checks.parameters import check_choice, check_n_jobs, check_number
from .._linalg.matrices import positive_median
from .._linalg.samples import Batch
from .._linalg.streams import is_dask
from ..geometry import pairwise_distances
from ..geometry.metrics import Distance, find_distance

#: How many training samples the automatic width is measured on.
_MOST_MEASURED = 128


class PairwiseDistances(TransformerMixin, MatrixEstimator):
    """Describe each sample by its distances, or its similarities, to the training samples.

    The next step of the pipeline is an estimator with ``metric="precomputed"``, such as nearest
    neighbours, t-SNE or HDBSCAN, or one with ``kernel="precomputed"``, such as an SVM or kernel
    ridge regression.

    Parameters
    ----------
    metric : str, default="riemann"
        Any that :func:`riemann_sklearn.geometry.distance` takes.
    kernel : {None, "rbf"}, default=None
        "rbf" gives exp(-d² / 2w²) for the width w. It is sure to be a positive definite kernel
        for "logeuclid", "logchol" and "euclid". For "riemann", "wasserstein" and "logdet" it
        nearly always is in practice, and for "kullback_sym" it is not.
    width : float or "auto", default="auto"
        "auto" is half the median distance between distinct training samples. That is a robust
        form of scikit-learn's ``gamma="scale"``, and suits any size, unit and spread of matrices.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    samples_ : ndarray of shape (n_train, m, m) or (n_train, F, m, m)
        A copy of the training samples.
    width_ : float or None
        The kernel's width.
    n_features_in_ : int
        The length of the second axis of X.

    See Also
    --------
    riemann_sklearn.geometry.pairwise_distances : The same as a function.
    TangentSpace : Features for linear models, whose cost does not grow with the training set.

    References
    ----------
    .. [1] S. Jayasumana, R. Hartley, M. Salzmann, H. Li and M. Harandi, "Kernel methods on
       Riemannian manifolds with Gaussian RBF kernels", IEEE Transactions on Pattern Analysis and
       Machine Intelligence 37, 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import SVC
    >>> from riemann_sklearn import PairwiseDistances
    >>> X = np.array([1, 2, 30, 40])[:, None, None] * np.eye(2)
    >>> model = make_pipeline(PairwiseDistances(kernel="rbf"), SVC(kernel="precomputed"))
    >>> model.fit(X, [0, 0, 1, 1]).predict([3 * np.eye(2)])
    array([0])
    """

    def __init__(
        self,
        metric: str = "riemann",
        kernel: str | None = None,
        *,
        width: float | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.metric = metric
        self.kernel = kernel
        self.width = width
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Keep the training samples, and find the kernel's width.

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
        if self.kernel is not None:
            check_choice("kernel", self.kernel, (None, "rbf"))
        check_number("width", self.width, 0, 1e300, above=True, also=["auto"])
        check_n_jobs(self.n_jobs)
        samples = as_samples(X)
        find_distance(self.metric, samples)
        check_batch(samples, n_jobs=self.n_jobs)
        width = None if self.kernel is None else self.width
        if width == "auto":
            some = samples[spread_rows(len(samples), _MOST_MEASURED)]
            distances = pairwise_distances(some, metric=self.metric, n_jobs=self.n_jobs)
            width = float(positive_median(distances.ravel())) / 2 or 1.0
        self.n_features_in_, self.samples_ = samples.shape[1], np.array(samples)
        self.width_ = None if width is None else float(width)
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:  # type: ignore[override]
        """Fit, and compare the training samples with each other, each pair once.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n, n)
            Distances or similarities, exactly symmetric.
        """
        self.fit(X)
        options: dict[str, Any] = {"metric": self.metric, "squared": True, "n_jobs": self.n_jobs}
        return self._from_squares(pairwise_distances(self.samples_, **options))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Compare samples with the training samples.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n, n_train)
            Distances, whose squares add over the F matrices, or similarities.
        """

        def derive(batch: Batch) -> tuple[Distance, np.ndarray]:
            metric = find_distance(self.metric, batch.matrices)
            return metric, metric.kept_points(batch, self.n_jobs)

        samples, (metric, points) = self._derived("samples_", derive, self.metric)
        if not is_dask(X):
            check_distance_count(len(as_lazy_samples(X)) * len(points))

        def compute(batch: Batch) -> np.ndarray:
            return self._from_squares(metric.summed_squares(metric.points(batch), points).T)

        return self._map_samples(X, samples[0], compute, len(points), self._progress_label())

    def _from_squares(self, squares: np.ndarray) -> np.ndarray:
        if self.width_ is None:
            return np.sqrt(squares, out=squares)
        squares /= -2 * self.width_
        with np.errstate(over="ignore"):
            squares /= self.width_
        return np.exp(squares, out=squares)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (n_train,)
            A name for each training sample.
        """
        self._check_fitted()
        kind = "distance" if self.width_ is None else "similarity"
        return np.array([f"{kind}_to_sample{i}" for i in range(len(self.samples_))], dtype=object)
