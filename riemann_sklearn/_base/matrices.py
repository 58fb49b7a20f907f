"""What the estimators of matrices share."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from .._checks.arrays import as_samples
from .._checks.matrices import check_batch, map_samples
from .._checks.parameters import check_n_jobs, check_weights
from .._linalg.factors import Batch
from ..geometry._core import summed_squares
from .estimator import StackEstimator


class MatrixEstimator(StackEstimator):
    """An estimator of positive definite matrices (n, m, m) or (n, F, m, m)."""

    n_jobs: int | None

    def _reference(self) -> np.ndarray:
        """Return a fitted matrix with the shape and dtype of one training sample."""
        raise NotImplementedError

    def _check_training_set(
        self, X: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Batch, np.ndarray, tuple[int, ...]]:
        """Return the samples, their weights, and the shape of one sample."""
        check_n_jobs(self.n_jobs)
        samples = as_samples(X)
        weights = check_weights(sample_weight, len(samples))
        return check_batch(samples, n_jobs=self.n_jobs), weights, samples.shape[1:]

    def _map_samples(
        self,
        X: ArrayLike,
        compute: Callable[[Batch], np.ndarray],
        n_centres: int = 1,
        label: str | None = None,
    ) -> np.ndarray:
        """Validate X against the training set and stack `compute`, chunk by chunk."""
        return map_samples(X, self._reference(), compute, n_centres, self.n_jobs, label)


class CentroidEstimator(TransformerMixin, MatrixEstimator):
    """An estimator that compares samples with K centroids, whose factors it keeps."""

    _factors: np.ndarray

    def _map_squares(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Stack `reduce` of the squared distances (K, n)."""
        self._check_fitted()
        centres = self._factors
        return self._map_samples(
            X, lambda batch: reduce(summed_squares(batch.factors, centres)), len(centres)
        )

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the distances (n, K) to the centroids."""
        return self._map_squares(X, lambda squares: np.sqrt(squares.T))


def without_weightless(batch: Batch, weights: np.ndarray) -> tuple[Batch, np.ndarray]:
    """Leave out the samples that weigh nothing."""
    if weights.all():
        return batch, weights
    return batch.take(np.flatnonzero(weights)), weights[weights > 0]
