"""The symmetric Kullback-Leibler divergence between two Gaussian laws of zero mean."""

from __future__ import annotations

import numpy as np

from ..._linalg import operations
from ..._linalg.coordinates import to_coordinates
from ..._linalg.samples import Batch
from .._manifold import Distance


class SymmetricKullback(Distance):
    """d(A, B) = ½ tr (A - B)(B⁻¹ - A⁻¹), a form in which nothing cancels.

    A point (2, p) holds the coordinates of the matrix and of its inverse.
    """

    def points(self, batch: Batch) -> np.ndarray:
        matrices = np.asarray(batch.matrices, self.dtype)
        return np.stack([to_coordinates(matrices), operations.inverses(batch.factors)], axis=2)

    def squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        gaps = points - centres
        return np.square(np.einsum("nfp,nfp->nf", gaps[:, :, 0], gaps[:, :, 1]) / 2)
