"""Matrices as real vectors."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import check_array

from .._base.matrices import MatrixEstimator
from .._base.names import input_names, name_table, note_names
from .._checks.arrays import as_lazy_samples
from .._checks.errors import from_row, sample_at
from .._checks.parameters import check_choice, check_loss, check_number
from .._linalg.chunks import map_rows
from .._linalg.coordinates import coordinate_entries
from .._linalg.groups import Partition
from .._linalg.matrices import diagonals
from .._linalg.samples import Batch, Samples
from ..geometry.metrics import Metric, find_metric
from ..geometry.metrics.base import Chart, check_reached


class TangentSpace(TransformerMixin, MatrixEstimator):
    """Turn matrices into real vectors for any stock estimator, by the log map at a centroid.

    A vector's norm is the sample's distance to the reference. Each matrix gives p = m(m + 1)/2
    features if real, and m² if complex. In the affine-invariant metric, matrices are whitened by
    the reference's symmetric root at unit diagonal. So the vectors do not depend on the channels'
    units, and reordering the channels only reorders the features.

    Parameters
    ----------
    threshold : float or "auto", default=inf
        ``inf`` takes the mean of the training set as reference, anything else a Huber centroid.
    loss : {"huber", "convex", "tukey"}, default="huber"
        As in :func:`riemann_sklearn.geometry.huber_centroid`.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether `transform` shows a progress bar.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    excess_level : {"keep", "drop", "split"}, default="keep"
        A sample's level is the geometric mean of its eigenvalues. A linear model takes one far
        beyond the training levels, as after a change of gain, for overwhelming evidence. "drop"
        scales such a sample back to the nearest usual level. "split" does too, and puts the
        distance that it was moved in one more feature, the last. That is zero for almost all
        training samples, so it changes no label, but it shows that the sample is unfamiliar.
    tol : float, default=1e-9
        How near the reference must come to the centroid. ``inf`` takes a single step from the
        arithmetic mean, which is enough for a linear model.

    Attributes
    ----------
    reference_ : ndarray of shape (m, m) or (F, m, m)
        The point of tangency.
    whitening_ : {"symmetric", "cholesky"}
        The root that matrices are whitened by. `fit` takes the symmetric one.
    level_range_ : ndarray of shape (2,), or None
        The logarithms of the lowest and highest usual level: the whiskers of a box plot of the
        training set's. None if `excess_level` is "keep".
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of shape (F,) or (F, 1 + m)
        The names that X carried, as it does in a pipeline that is set to output data frames.

    See Also
    --------
    Recenter : Removes the differences between sessions first.
    riemann_sklearn.geometry.log_map : Tangent vectors as matrices.

    References
    ----------
    .. [1] A. Barachant, S. Bonnet, M. Congedo and C. Jutten, "Multiclass brain-computer interface
       classification by Riemannian geometry", IEEE Transactions on Biomedical Engineering 59, 2012.
    .. [2] X. Pennec, P. Fillard and N. Ayache, "A Riemannian framework for tensor computing",
       International Journal of Computer Vision 66, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import TangentSpace
    >>> TangentSpace().fit_transform([np.diag([np.e, 1]), np.diag([1 / np.e, 1])]).round(6) + 0
    array([[ 1.,  0.,  0.],
           [-1.,  0.,  0.]])
    """

    level_range_: np.ndarray | None

    def __init__(
        self,
        threshold: float | str = np.inf,
        loss: str = "huber",
        n_jobs: int | None = None,
        *,
        verbose: bool = False,
        metric: str = "riemann",
        excess_level: str = "keep",
        tol: float = 1e-9,
    ) -> None:
        self.threshold = threshold
        self.loss = loss
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.metric = metric
        self.excess_level = excess_level
        self.tol = tol

    def _chart(self) -> tuple[np.ndarray, Metric, Chart]:
        """Return the reference, its metric, and the chart around it."""

        def derive(batch: Batch) -> tuple[Metric, Chart]:
            metric = find_metric(self.metric, batch.matrices)
            return metric, metric.chart(metric.points(batch), self.whitening_)

        self._check_fitted()
        key = self.metric, self.whitening_
        references, (metric, chart) = self._derived("reference_", derive, key, stacked=False)
        return references[0], metric, chart

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the reference.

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
            The fitted transformer.
        """
        self._fit(X, sample_weight)
        return self

    def _fit(self, X: ArrayLike, sample_weight: ArrayLike | None) -> Samples:
        check_loss(self.threshold, self.loss)
        check_number("tol", self.tol, 0)
        check_choice("excess_level", self.excess_level, ("keep", "drop", "split"))
        samples, weights, shape = self._check_training_set(X, sample_weight)
        metric, whole, start = (
            find_metric(self.metric, samples.matrices),
            Partition.whole(weights),
            None,
        )
        if self.tol == np.inf:  # The solver's own start depends on the order of the channels.
            means = find_metric("euclid", samples.matrices).centroids(samples, whole)
            start = metric.points(Batch(means.matrices))
        found = metric.centroids(
            samples, whole, self.threshold, self.loss, start=start, tol=self.tol, n_jobs=self.n_jobs
        )
        self.n_features_in_, self.reference_ = shape[0], found.matrices.reshape(shape)
        self.whitening_, self.level_range_ = "symmetric", None
        if self.excess_level != "keep":
            self.level_range_ = _whiskers(samples.stack(_log_levels, lambda rows: ())[weights > 0])
        note_names(self, X)
        return samples

    def fit_transform(  # type: ignore[override]
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Find the reference, and map the same matrices.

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
        ndarray of shape (n, F * p)
            The tangent vectors.
        """
        if len(as_lazy_samples(X)) == 1:
            raise ValueError(
                "X has 1 sample, which would be its own reference and give a vector of zeros. Fit "
                "on a training set, and call transform on new samples."
            )
        if not isinstance(samples := self._fit(X, sample_weight), Batch):
            return self.transform(X)
        reference, metric, chart = self._chart()
        metric.kept_points(samples)  # Those of the fit, which its parts then share.
        return map_rows(
            lambda rows: self._features(samples[rows], metric, chart),
            len(samples),
            reference.size,
            self.n_jobs,
            self._progress_label(),
        )

    def _features(self, batch: Batch, metric: Metric, chart: Chart) -> np.ndarray:
        if self.level_range_ is None:
            return chart.features(metric.kept_points(batch)).reshape(len(batch), -1)
        levels = _log_levels(batch)
        excess = (levels - levels.clip(*self.level_range_))[:, None]
        if excess.any():
            gains = np.exp(-excess)[..., None, None]
            batch = Batch(gains * batch.matrices, np.sqrt(gains) * batch.factors)
        vectors = chart.features(metric.kept_points(batch)).reshape(len(batch), -1)
        if self.excess_level != "split":
            return vectors
        return np.hstack([vectors, excess * np.sqrt(batch.factors.shape[1] * metric.m)])

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Map matrices to the tangent space.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n, F * p)
            The tangent vectors, in the order of `get_feature_names_out`.
        """
        reference, metric, chart = self._chart()
        return self._map_samples(
            X,
            reference,
            lambda batch: self._features(batch, metric, chart),
            label=self._progress_label(),
        )

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Map tangent vectors back to matrices.

        Parameters
        ----------
        X : array-like of shape (n, F * p)
            Tangent vectors.

        Returns
        -------
        ndarray of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        """
        reference, metric, chart = self._chart()
        flat = check_array(X, dtype=np.float64, input_name="X")
        shape = (reference.size // metric.m**2, metric.p)
        width = shape[0] * shape[1]
        if flat.shape[1] != (expected := width + (self.excess_level == "split")):
            raise ValueError(f"X must have {expected} features; got {flat.shape[1]}.")

        def compute(rows: slice) -> np.ndarray:
            with np.errstate(all="ignore"):
                matrices = chart.matrices(flat[rows, :width].reshape(-1, *shape))
                if self.excess_level == "split":
                    matrices *= np.exp(
                        flat[rows, -1, None, None, None] / np.sqrt(shape[0] * metric.m)
                    )
            return check_reached(matrices, from_row(rows.start, lambda row, band: sample_at(row)))

        matrices = map_rows(compute, len(flat), 2 * reference.size, self.n_jobs)
        return matrices.reshape(-1, *reference.shape)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name each feature after its matrix and its two channels.

        Parameters
        ----------
        input_features : array-like of shape (F,) or (F, 1 + m), optional
            Names of the F matrices, or a row for each with its name and then its channels'.
            Channels are numbered by default.

        Returns
        -------
        ndarray of shape (F * p,)
            Names such as ``matrix0_2_1``, which end in ``_imag`` for imaginary parts.
        """
        reference, metric, _ = self._chart()
        names = input_names(self, input_features, reference.size // metric.m**2)
        entries = list(zip(*coordinate_entries(metric.m, metric.hermitian), strict=True))
        features = [
            f"{matrix}_{channels[i]}_{channels[j]}{'_imag' if is_imaginary else ''}"
            for matrix, *channels in name_table(names, metric.m)
            for i, j, is_imaginary in entries
        ]
        return np.array(features + ["excess_level"] * (self.excess_level == "split"), dtype=object)


def _log_levels(batch: Batch) -> np.ndarray:
    return 2 * np.log(diagonals(batch.factors)).mean(axis=(1, 2))


def _whiskers(values: np.ndarray) -> np.ndarray:
    """Return the extremes of the values within one and a half interquartile ranges of the box."""
    lower, upper = np.quantile(values, [0.25, 0.75])
    usual = values[abs(values - (lower + upper) / 2) <= 2 * (upper - lower)]
    return np.array([usual.min(initial=lower), usual.max(initial=upper)])
