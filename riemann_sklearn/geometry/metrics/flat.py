"""What the metrics share that are Euclidean in some coordinates, which are their points."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from ..._linalg.groups import Partition
from ..._linalg.samples import Batch, Samples
from .base import Metric

#: A squared distance below this share of the squared norms has lost too many digits to them.
_CANCELLED = 1e-4


class FlatMetric(Metric):
    """Subclasses map matrices to points (n, F, p) and back, and velocities likewise."""

    tile_side = 256  # Pairs are cheap here, and tiles are not.

    def squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return _squared_norms(points - centres)

    def all_squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        if len(centres) <= 2:
            return super().all_squares(points, centres)
        near, far = points - centres[0], centres - centres[0]
        norms = _squared_norms(far)[..., None] + _squared_norms(near).T
        squares = (-2 * far.swapaxes(0, 1) @ near.transpose(1, 2, 0)).swapaxes(0, 1) + norms
        norms *= _CANCELLED
        doubtful = squares < norms
        for k in np.flatnonzero(doubtful.any(axis=(1, 2))):
            bands, rows = np.nonzero(doubtful[k])
            squares[k, bands, rows] = _squared_norms(points[rows, bands] - centres[k, bands])
        return squares

    def exact_means(self, samples: Samples, partition: Partition, n_jobs: int | None) -> np.ndarray:
        return samples.total(self._weighted_sums, lambda rows: (partition.within(rows), n_jobs))

    def _weighted_sums(self, batch: Batch, partition: Partition, n_jobs: int | None) -> np.ndarray:
        points, groups = self.kept_points(batch, n_jobs), partition.groups
        shares = csr_array(
            (groups.weights, groups.members, groups.bounds), (len(groups), len(points))
        )
        return (shares @ points.reshape(len(points), -1)).reshape(-1, *points.shape[1:])

    def log(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return points - centres

    def exp(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return centres + vectors

    def carrier(self, starts: np.ndarray, ends: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        return lambda matrices: self.tangent_matrices(self.tangent_vectors(matrices, starts), ends)


def _squared_norms(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...p,...p->...", vectors, vectors)
