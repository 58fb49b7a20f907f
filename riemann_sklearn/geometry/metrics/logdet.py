"""The log-det distance, which is the root of Stein's divergence."""

from __future__ import annotations

import numpy as np

from ..._linalg.factors import trusted_factors
from ..._linalg.matrices import diagonals
from ..._linalg.samples import Batch
from .._manifold import Distance


class LogDet(Distance):
    """d²(A, B) = log det (A + B)/2 - ½ log det AB.

    A point is half the matrix, with the diagonal of the matrix's factor as a further row.
    """

    def points(self, batch: Batch) -> np.ndarray:
        points: np.ndarray = np.empty((*batch.factors.shape[:2], self.m + 1, self.m), self.dtype)
        np.multiply(batch.matrices, 0.5, out=points[..., :-1, :], dtype=self.dtype)
        points[..., -1, :] = diagonals(batch.factors)
        return points

    def squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        pivots = diagonals(trusted_factors(points[..., :-1, :] + centres[..., :-1, :]))
        # Pivot by pivot, so that the units cancel before the logarithm is taken.
        logs = np.log(pivots / points[..., -1, :].real) + np.log(pivots / centres[..., -1, :].real)
        return np.maximum(logs @ np.ones(self.m), 0)
