"""Matrices as real vectors."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import check_array

from .._base.estimator import band_names
from .._base.matrices import MatrixEstimator
from .._checks.errors import from_row, sample_at
from .._linalg.chunks import map_rows
from .._linalg.factors import trusted_factors
from .._linalg.matrices import dimension_of
from ..geometry._core import exp_matrices, log_vectors, tangent_basis
from ..geometry._groups import Groups
from ..geometry._robust import check_loss, find_centroids


class TangentSpace(TransformerMixin, MatrixEstimator):
    """Turn matrices into real vectors for any stock estimator, by the log map at a centroid.

    A vector's norm is the sample's distance to the reference. Matrices are whitened by the
    reference's Cholesky factor, so the vectors do not depend on the channels' units. Each
    matrix gives p = m(m + 1)/2 features if real, and m² if complex.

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

    Attributes
    ----------
    reference_ : ndarray of shape (m, m) or (F, m, m)
        The point of tangency.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import TangentSpace
    >>> TangentSpace().fit_transform([np.diag([np.e, 1]), np.diag([1 / np.e, 1])]).round(6) + 0
    array([[ 1.,  0.,  0.],
           [-1.,  0.,  0.]])
    """

    def __init__(
        self,
        threshold: float | str = np.inf,
        loss: str = "huber",
        n_jobs: int | None = None,
        *,
        verbose: bool = False,
    ) -> None:
        self.threshold = threshold
        self.loss = loss
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _reference(self) -> np.ndarray:
        return self.reference_

    def _centre(self) -> np.ndarray:
        self._check_fitted()
        return trusted_factors(self.reference_[None])

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the reference.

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
            The fitted transformer.
        """
        check_loss(self.threshold, self.loss)
        batch, weights, shape = self._check_training_set(X, sample_weight)
        groups = Groups.from_weights(weights[None])
        found = find_centroids(batch, groups, self.threshold, self.loss, n_jobs=self.n_jobs)
        self.n_features_in_, self.reference_ = shape[0], found.matrices.reshape(shape)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the tangent vectors (n, F * p) of matrices shaped as in `fit`."""
        centre = self._centre()
        return self._map_samples(
            X,
            lambda b: log_vectors(b.factors, centre).reshape(len(b), -1),
            label=self._progress_label(),
        )

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return the matrices (n, m, m) or (n, F, m, m) of tangent vectors (n, F * p)."""
        centre, flat = self._centre(), check_array(X, dtype=np.float64, input_name="X")
        shape = (centre.shape[1], dimension_of(centre))
        if flat.shape[1] != shape[0] * shape[1]:
            raise ValueError(f"X must have {shape[0] * shape[1]} features; got {flat.shape[1]}.")

        def compute(rows: slice) -> np.ndarray:
            namer = from_row(rows.start, lambda row, band: sample_at(row))
            return exp_matrices(flat[rows].reshape(-1, *shape), centre, namer)

        matrices = map_rows(compute, len(flat), 2 * centre.size, self.n_jobs)
        return matrices.reshape(-1, *self.reference_.shape)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name each feature after its matrix, and its row and column there.

        Parameters
        ----------
        input_features : array-like of shape (F,), optional
            Names of the F matrices.

        Returns
        -------
        ndarray of shape (F * p,)
            Names such as ``matrix0_2_1``, which end in ``_imag`` for imaginary parts.
        """
        centre = self._centre()
        names = band_names(input_features, centre.shape[1])
        basis = tangent_basis(centre.shape[-1], centre.dtype.kind == "c")
        entries = [f"{i}_{j}{'_imag' if unit == 1j else ''}" for i, j, unit in basis]
        return np.array([f"{name}_{entry}" for name in names for entry in entries], dtype=object)
