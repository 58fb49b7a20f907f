"""The log-Euclidean metric."""

from __future__ import annotations

import numpy as np

from ..._kernels.spectrum import LOG_OF_QUOTIENT
from ..._linalg import operations
from ..._linalg.coordinates import to_coordinates
from ..._linalg.matrices import adjoint, hermitian_part
from ..._linalg.samples import Batch
from .flat import FlatMetric


class LogEuclidean(FlatMetric):
    """d(A, B) is the Frobenius norm of log A - log B."""

    def points(self, batch: Batch) -> np.ndarray:
        identity = self.identity(batch.factors.shape[1])
        return operations.spectral_vectors(batch.factors, identity, LOG_OF_QUOTIENT)

    def matrices(self, points: np.ndarray) -> np.ndarray:
        matrices = operations.exp_matrices(points, self.identity(points.shape[1]))
        if np.isnan(matrices).any():
            raise ValueError(
                "The matrices' eigenvalues span over 22 decades, which metric='logeuclid' cannot "
                "average in float64. Put the channels in like units, or use metric='riemann'."
            )
        return matrices

    def exp_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.exp_matrices(centres + vectors, self.identity(centres.shape[1]))

    def _differential(self, matrices: np.ndarray, centres: np.ndarray, power: int) -> np.ndarray:
        """Apply the derivative of the matrix exponential at the centres, or its inverse."""
        logs, axes = np.linalg.eigh(self._hermitian(centres))
        first, second = logs[..., :, None], logs[..., None, :]
        gaps = np.maximum(np.abs(first - second), 1e-300)
        slopes = np.exp(np.maximum(first, second)) * (-np.expm1(-gaps) / gaps)
        return axes @ (adjoint(axes) @ matrices @ axes * slopes**power) @ adjoint(axes)

    def tangent_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return hermitian_part(self._differential(self._hermitian(vectors), centres, 1))

    def tangent_vectors(self, matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return to_coordinates(self._differential(matrices, centres, -1))
