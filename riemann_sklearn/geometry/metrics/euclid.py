"""The Euclidean metric."""

from __future__ import annotations

import numpy as np

from ..._linalg.coordinates import to_coordinates
from ..._linalg.samples import Batch
from .flat import FlatMetric

#: Beyond this factor from 1, squared distances could overflow or vanish.
RANGE = 1e140


class Euclidean(FlatMetric):
    """d(A, B) is the Frobenius norm of A - B."""

    has_units = True

    def points(self, batch: Batch) -> np.ndarray:
        points = to_coordinates(np.asarray(batch.matrices, self.dtype))
        if not 1 / RANGE < (largest := points[..., : self.m].max()) < RANGE:
            raise ValueError(
                f"Variances of {largest:.0e} cannot be squared in float64, as metric='euclid' "
                "needs. Change the units."
            )
        return points

    def matrices(self, points: np.ndarray) -> np.ndarray:
        return self._hermitian(points)

    def tangent_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return self._hermitian(vectors)

    def tangent_vectors(self, matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return to_coordinates(matrices)

    def units(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points, axis=-1)
