"""Smaller matrices, of the components that matter."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .. import geometry
from .._base.estimator import MatrixOutputMixin, StackEstimator
from .._base.names import input_names, name_table, note_names
from .._checks.arrays import as_samples, check_same_space
from .._checks.errors import Namer, sample_namer
from .._checks.matrices import check_batch, check_hermitian, map_unchecked
from .._checks.parameters import check_choice, check_n_jobs, check_number, check_weights
from .._linalg.factors import factors_and_margins, sure_margin
from .._linalg.matrices import (
    congruence,
    diagonals,
    from_factors,
    hermitian_part,
    transformed,
    with_bands,
)
from .._linalg.whitening import whitener
from ..classification._labels import check_labels, encode_classes, memberships
from ._channels import orient
from ._contrasts import check_measurements, choose_method, contrast_filters, pair_filters, sides

#: Centroids this close give filters far better than the samples determine them.
_TOL = 1e-6
#: Filtered matrices with no smaller eigenvalue at unit diagonal need no check of their samples.
_WELL_CONDITIONED = 1e-5


class SpatialFilter(MatrixOutputMixin, StackEstimator, auto_wrap_output_keys=None):
    """Reduce matrices to the few spatial components that matter: by CSP, SPoC or PCA.

    A matrix C becomes ``filters_ @ C @ filters_.conj().T``. The filters come from Huber
    centroids, so artefacts among the training samples hardly move them, and by default
    they depend on neither the order nor the units of the channels. Each of a sample's F matrices
    gets its own.

    Parameters
    ----------
    n_components : int, default=6
        The most components to keep, r.
    method : {"auto", "csp", "spoc", "pca"}, default="auto"
        "csp" keeps the components whose power differs most between classes, and "spoc" those
        whose power follows a continuous target. "pca" keeps the strongest, with every channel
        scaled to unit variance. "auto" takes "pca" if there is no y. It takes "spoc" if y has
        fractions, and else "csp". More than 12 different whole numbers, such as ages, are refused
        unless they number classes of about equal size.
    threshold : float or "auto", default="auto"
        As in :func:`riemann_sklearn.geometry.huber_centroid`; ``inf`` takes means.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The centroids' geometry. "euclid" with ``threshold=inf`` gives the textbook CSP.
    log : bool, default=False
        Whether to return the components' log-variances, as vectors, in place of matrices.
    n_jobs : int, optional
        Number of threads.

    Attributes
    ----------
    filters_ : ndarray of shape (r, m) or (F, r, m)
        One filter a row, the most useful first.
    patterns_ : ndarray of shape (r, m) or (F, r, m)
        How each component shows on the channels. Draw these, not the filters.
    method_ : str
        The method that was used.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of shape (F,) or (F, 1 + m)
        The names that X carried, as it does in a pipeline that is set to output data frames.

    See Also
    --------
    Regularizer : Goes first if the matrices may be singular.
    spatial_patterns : Takes patterns back through earlier steps to the sensors.

    References
    ----------
    .. [1] H. Ramoser, J. Müller-Gerking and G. Pfurtscheller, "Optimal spatial filtering of single
       trial EEG during imagined hand movement", IEEE Transactions on Rehabilitation Engineering
       8(4), 2000.
    .. [2] S. Dähne and others, "SPoC: a novel framework for relating the amplitude of neuronal
       oscillations to behaviorally relevant parameters", NeuroImage 86, 2014.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SpatialFilter
    >>> X = [np.diag([1, 1, 4]), np.diag([1, 1, 0.25])]
    >>> csp = SpatialFilter(1).fit(X, ["left", "right"])
    >>> csp.patterns_.round(6) + 0
    array([[0., 0., 1.]])
    >>> csp.transform(X).ravel().round(6)
    array([4.  , 0.25])
    """

    def __init__(
        self,
        n_components: int = 6,
        method: str = "auto",
        *,
        threshold: float | str = "auto",
        metric: str = "riemann",
        log: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.threshold = threshold
        self.metric = metric
        self.log = log
        self.n_jobs = n_jobs

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Find the filters.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : array-like of shape (n,), optional
            Class labels, or a continuous target.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_number("n_components", self.n_components, 1, integer=True)
        check_choice("method", self.method, ("auto", "csp", "spoc", "pca"))
        check_choice("log", self.log, (False, True))
        check_n_jobs(self.n_jobs)
        samples = as_samples(X)
        weights = check_weights(sample_weight, len(samples))
        method, groups = self._weigh_groups(y, weights)
        found = []
        for centroids in self._centroids(samples, groups).swapaxes(0, 1):
            if method == "pca":
                filters, centre = whitener(centroids[0], null=0), centroids[0]
            elif len(centroids) == 2:
                filters, centre = pair_filters(*centroids)
            else:
                centre = geometry.mean(centroids)
                filters = contrast_filters(centroids, centre, self.n_components)
            found.append(orient(filters[: self.n_components], centre))
        shape = (*samples.shape[1:-2], -1, samples.shape[-1])
        self.filters_, self.patterns_ = (
            np.reshape(part, shape) for part in zip(*found, strict=True)
        )
        self.n_features_in_, self.method_ = samples.shape[1], method
        note_names(self, X)
        return self

    def _centroids(self, samples: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return the centroid (groups, F, m, m) under each row of weights."""
        if self.metric == "euclid" and self.threshold == np.inf:
            # Factorising the samples would cost far more than their means, so check only those.
            with np.errstate(all="ignore"):
                totals = (
                    groups / groups.sum(axis=1, keepdims=True) @ samples.reshape(len(samples), -1)
                )
            means = with_bands(totals.reshape(-1, *samples.shape[1:]))
            if factors_and_margins(means)[1].min() > sure_margin(samples.dtype, samples.shape[-1]):
                return hermitian_part(means)
        # Here, and not in each group, so that an error gives the sample's place in X.
        matrices = check_batch(samples, n_jobs=self.n_jobs).matrices
        return np.array(
            [
                geometry.huber_centroid(
                    matrices[group > 0],
                    self.threshold,
                    sample_weight=group[group > 0],
                    tol=_TOL,
                    metric=self.metric,
                    n_jobs=self.n_jobs,
                )
                for group in groups
            ]
        )

    def _weigh_groups(self, y: Any, weights: np.ndarray) -> tuple[str, np.ndarray]:
        """Return the method, and each sample's weight (groups, n) in the centroids to contrast."""
        if self.method == "pca" or (self.method == "auto" and y is None):
            return "pca", weights[None]
        used = weights > 0
        method = self.method
        if method == "auto":
            method = choose_method(y)
        if method == "spoc":
            shares = sides(check_measurements(y, len(weights))[used], weights[used])
        else:
            labels = check_labels(y, len(weights))[used]
            shares = memberships(encode_classes(labels, len(labels))[1]).T
        groups = np.zeros((len(shares), len(weights)))
        groups[:, used] = shares * weights[used]
        return method, groups

    def _square(self, size: int) -> np.ndarray:
        """Return a sample of identities of this size, with the fitted field and bands."""
        return np.tile(np.eye(size, dtype=self.filters_.dtype), (*self.filters_.shape[:-2], 1, 1))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Apply the filters.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`.

        Returns
        -------
        ndarray of shape (n, r, r) or (n, F, r, r), or (n, F * r) if `log`
            The components' covariances, or their log-variances.
        """
        self._check_fitted()
        *bands, r, m = self.filters_.shape

        def compute(matrices: np.ndarray, namer: Namer) -> np.ndarray:
            with np.errstate(all="ignore"):
                reduced = transformed(self.filters_, matrices)
            if factors_and_margins(reduced)[1].min() > _WELL_CONDITIONED:
                reduced = hermitian_part(reduced)
            else:  # Name the sample at fault; if there is none, factors keep more digits.
                reduced = from_factors(self.filters_ @ check_batch(matrices, namer).factors)
            if self.log:
                return np.log(diagonals(reduced)).reshape(len(matrices), -1)
            return reduced.reshape(len(matrices), *bands, r, r)

        return map_unchecked(X, self._square(m), compute, math.prod(bands) * m * m, self.n_jobs)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return what the components contribute to the channels' covariances.

        Parameters
        ----------
        X : array-like of shape (n, r, r) or (n, F, r, r), or (n, F * r) if `log`
            As from `transform`. Log-variances are taken as those of uncorrelated components.

        Returns
        -------
        ndarray of shape (n, m, m) or (n, F, m, m)
            Matrices of rank r.
        """
        self._check_fitted()
        *bands, r, _ = self.filters_.shape
        if self.log:
            variances = np.exp(check_array(X))
            if variances.shape[1] != math.prod(bands) * r:
                raise ValueError(f"X must have {math.prod(bands) * r} features.")
            X = variances.reshape(-1, *bands, r, 1) * np.eye(r)
        samples = check_same_space(as_samples(X), self._square(r))
        check_hermitian(with_bands(samples), sample_namer(samples))
        return congruence(self.patterns_.swapaxes(-1, -2), samples)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the F matrices, or their components if `log`.

        Parameters
        ----------
        input_features : array-like of shape (F,) or (F, 1 + m), optional
            Names of the F matrices, or a row for each with its name and then its channels'.

        Returns
        -------
        ndarray of shape (F,), or (F * r,) if `log`
            Names such as ``matrix0``, or ``matrix0_component2``.
        """
        self._check_fitted()
        *bands, r, m = self.filters_.shape
        names = name_table(input_names(self, input_features, math.prod(bands)), m)[:, 0]
        if not self.log:
            return names
        return np.array([f"{name}_component{k}" for name in names for k in range(r)], dtype=object)
