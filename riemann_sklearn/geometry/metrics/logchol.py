"""The log-Cholesky metric."""

from __future__ import annotations

import math

import numpy as np

from ..._linalg import operations
from ..._linalg.coordinates import lower_entries
from ..._linalg.matrices import adjoint, diagonals, from_factors
from ..._linalg.samples import Batch
from .flat import FlatMetric


class LogCholesky(FlatMetric):
    """A point holds the logarithms of a Cholesky factor's diagonal, then the entries below it."""

    has_units = True

    def _from_lower(self, lower: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        vectors = lower_entries(lower)
        vectors[..., : self.m] = diagonal
        return vectors

    def _to_lower(self, vectors: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        lower = np.tril(self._hermitian(vectors)) * math.sqrt(2)
        diagonals(lower)[...] = diagonal
        return lower

    def _factors(self, points: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self._to_lower(points, np.exp(points[..., : self.m]))

    def points(self, batch: Batch) -> np.ndarray:
        return self._from_lower(batch.factors, np.log(diagonals(batch.factors)))

    def matrices(self, points: np.ndarray) -> np.ndarray:
        return from_factors(self._factors(points))

    def tangent_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        factors = self._factors(centres)
        change = self._to_lower(vectors, vectors[..., : self.m] * diagonals(factors))
        half = change @ adjoint(factors)
        return half + adjoint(half)

    def tangent_vectors(self, matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
        # L⁻¹VL⁻* is Z + Z*, where Z is lower triangular and the factor changes by LZ.
        factors = self._factors(centres)
        white = operations.whitened(matrices, factors)
        rates = white[..., : self.m] / 2
        return self._from_lower(factors @ self._to_lower(white * math.sqrt(0.5), rates), rates)

    def units(self, points: np.ndarray) -> np.ndarray:
        return np.maximum(np.linalg.norm(points[..., self.m :], axis=-1), 1)
