"""What the estimators of matrices share."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from .._checks.arrays import as_lazy_samples, as_numbers
from .._checks.errors import Namer, Place, sample_namer
from .._checks.matrices import check_batch, check_training_samples, map_samples
from .._checks.parameters import check_n_jobs, check_weights
from .._linalg.groups import golden_steps
from .._linalg.matrices import with_bands
from .._linalg.samples import Batch, Samples
from .._linalg.streams import as_stream
from ..geometry.metrics import Metric, find_metric
from .estimator import StackEstimator

#: What was last derived from each estimator's fitted matrices, with a copy to tell if they changed.
_DERIVED: weakref.WeakKeyDictionary[Any, dict[Any, tuple[Any, ...]]] = weakref.WeakKeyDictionary()


def remembered(
    estimator: Any, name: Any, array: np.ndarray, derive: Callable[[], Any], key: Any = None
) -> Any:
    """Return what `derive` gave last under this name, if the fitted array and `key` are the same.

    Users may edit fitted attributes, so those are the only truth.
    """
    memory = _DERIVED.setdefault(estimator, {})
    content = key, array.shape, array.dtype, array.tobytes()
    if (entry := memory.get(name)) is None or entry[0] != content:
        entry = memory[name] = content, derive()
    return entry[1]


class MatrixEstimator(StackEstimator):
    """An estimator of positive definite matrices (n, m, m) or (n, F, m, m)."""

    n_jobs: int | None

    def _check_training_set(
        self, X: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Samples, np.ndarray, tuple[int, ...]]:
        """Return the samples, their weights, and the shape of one sample."""
        check_n_jobs(self.n_jobs)
        given = as_lazy_samples(X)
        weights = check_weights(sample_weight, len(given))
        return check_training_samples(given, self.n_jobs), weights, given.shape[1:]

    def _derived(
        self, name: str, derive: Callable[[Batch], Any], key: Any = None, *, stacked: bool = True
    ) -> tuple[np.ndarray, Any]:
        """Return the fitted matrices `name` as a stack, and `derive` of them once validated."""
        self._check_fitted()
        matrices = as_numbers(getattr(self, name), name)
        matrices = matrices if stacked else matrices[None]
        found = remembered(
            self, name, matrices, lambda: derive(check_fitted_matrices(matrices, name)), key
        )
        return matrices, found

    def _fitted_points(
        self, name: str, metric_name: str, *, stacked: bool = True
    ) -> tuple[np.ndarray, Metric, np.ndarray]:
        """Return the fitted matrices `name` as a stack, their metric, and their points."""

        def derive(batch: Batch) -> tuple[Metric, np.ndarray]:
            metric = find_metric(metric_name, batch.matrices)
            return metric, metric.points(batch)

        matrices, (metric, points) = self._derived(name, derive, metric_name, stacked=stacked)
        return matrices, metric, points

    def _map_samples(
        self,
        X: ArrayLike,
        reference: np.ndarray,
        compute: Callable[[Batch], np.ndarray],
        n_centres: int = 1,
        label: str | None = None,
    ) -> np.ndarray:
        """Validate X against one fitted sample, and stack `compute`, chunk by chunk."""
        return map_samples(X, reference, compute, n_centres, self.n_jobs, label)


def check_fitted_matrices(matrices: np.ndarray, name: str) -> Batch:
    """Validate a fitted attribute (K, m, m) or (K, F, m, m)."""
    if matrices.ndim not in (3, 4) or matrices.shape[-1] != matrices.shape[-2] or not matrices.size:
        raise ValueError(f"{name} must hold square matrices, as after fit; got {matrices.shape}.")
    return check_batch(matrices.copy(), lambda row, band: Place(row, f"Matrix {row} of {name}"))


class CentroidEstimator(TransformerMixin, MatrixEstimator):
    """An estimator that compares samples with K centroids in its `metric`."""

    metric: str
    #: The fitted attribute that holds the centroids.
    _centroids_name: str

    def _centroids(self) -> tuple[np.ndarray, Metric, np.ndarray]:
        return self._fitted_points(self._centroids_name, self.metric)

    def _map_squares(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Stack `reduce` of the squared distances (K, n)."""
        matrices, metric, centres = self._centroids()

        def compute(batch: Batch) -> np.ndarray:
            return reduce(metric.summed_squares(metric.points(batch), centres))

        return self._map_samples(X, matrices[0], compute, len(centres))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Compute the distances to the centroids.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n, K)
            The distances. Their squares add over the F matrices.
        """
        return self._map_squares(X, lambda squares: np.sqrt(squares.T))


def without_weightless(samples: Samples, weights: np.ndarray) -> tuple[Samples, np.ndarray]:
    """Leave out the samples that weigh nothing."""
    if weights.all():
        return samples, weights
    return samples.subset(np.flatnonzero(weights)), weights[weights > 0]


def as_counts(weights: np.ndarray) -> np.ndarray:
    """Return weights that can count as evidence, which shares of 1 cannot."""
    return weights / min(weights.sum() / np.count_nonzero(weights), 1)


def spread_rows(count: int, most: int) -> np.ndarray:
    """Return all rows, or `most` of them in ascending order, picked the same way each time."""
    if count <= most:
        return np.arange(count)
    return np.unique((golden_steps(most) * count).astype(np.intp))


def read_spread(samples: Any, most: int) -> tuple[np.ndarray, Namer]:
    """Return up to `most` of lazy samples as unchecked matrices (n, F, m, m), and their namer."""
    matrices, namer, rows = (
        with_bands(samples),
        sample_namer(samples),
        spread_rows(len(samples), most),
    )
    if (stream := as_stream(matrices, None)) is not None:
        matrices = stream.take(rows).matrices
    elif len(rows) < len(matrices):
        matrices = matrices[rows]
    return matrices, lambda row, band: namer(int(rows[row]), band)
