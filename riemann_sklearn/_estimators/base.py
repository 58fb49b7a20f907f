"""What the estimators share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .._matrices import Batch
from .._parameters import check_n_jobs, check_weights
from .._validation import (
    as_samples,
    check_batch,
    map_samples,
)
from ..geometry._core import summed_squares


class StackEstimator(BaseEstimator):
    """An estimator whose samples are arrays, not rows of a table."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _check_fitted(self) -> None:
        # ``check_is_fitted`` builds the tags, which takes as long as a small prediction.
        if not any(name.endswith("_") for name in vars(self)):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _progress_label(self) -> str | None:
        return type(self).__name__ if getattr(self, "verbose", False) else None


class MatrixOutputMixin(TransformerMixin, auto_wrap_output_keys=None):
    """A transformer that returns matrices, which no data frame can hold."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept an output container and ignore it, so that whole pipelines can be given one.

        Parameters
        ----------
        transform : str, optional
            Ignored: the output stays an array.

        Returns
        -------
        self
            The transformer.
        """
        return self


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


def band_names(input_features: ArrayLike | None, n_bands: int) -> np.ndarray:
    """Return the names of a sample's F matrices, as given or by default."""
    if input_features is None:
        return np.array([f"matrix{band}" for band in range(n_bands)], dtype=object)
    if np.shape(input_features) != (n_bands,):
        raise ValueError(f"input_features must name the {n_bands} matrices of a sample.")
    return np.asarray(input_features, dtype=object)
