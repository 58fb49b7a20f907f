"""What a metric offers to estimators. `_manifold` explains points and vectors."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._checks.errors import Namer, SampleError
from ..._linalg.coordinates import from_coordinates
from ..._linalg.factors import factors_and_margins
from ..._linalg.groups import Partition
from ..._linalg.samples import Samples
from .._descent import Descent, Objective
from .._manifold import Manifold
from .._online import move_centroid
from .._solver import find_centroids, median_distances


class Chart(NamedTuple):
    """The two directions between points and the features that estimators hand to users."""

    features: Callable[[np.ndarray], np.ndarray]
    matrices: Callable[[np.ndarray], np.ndarray]


class Metric(Manifold):
    """A Riemannian metric, with transport, charts and centroids."""

    @abstractmethod
    def tangent_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the vectors as velocities: Hermitian matrices (n, F, m, m)."""

    @abstractmethod
    def tangent_vectors(self, matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Invert `tangent_matrices`."""

    @abstractmethod
    def carrier(self, starts: np.ndarray, ends: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return the parallel transport of tangent matrices along these geodesics."""

    def identity(self, n_bands: int) -> np.ndarray:
        """Return one sample (1, F, m, m) of identity matrices, which are their own factors."""
        return np.broadcast_to(np.eye(self.m, dtype=self.dtype), (1, n_bands, self.m, self.m))

    def exp_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return `exp` as matrices."""
        return self.matrices(self.exp(vectors, centres))

    def chart(self, centre: np.ndarray, whitening: str = "symmetric") -> Chart:
        """Return the log map at one centre, and its inverse. A metric may ignore `whitening`."""
        return Chart(
            lambda points: self.log(points, centre),
            lambda vectors: self.exp_matrices(vectors, centre),
        )

    def _hermitian(self, vectors: np.ndarray) -> np.ndarray:
        return from_coordinates(vectors, self.m, self.hermitian)

    #: Each group's centroid in each band, and one centroid moved towards new samples.
    centroids = find_centroids
    moved_centroid = move_centroid

    def median_distances(
        self, samples: Samples, partition: Partition, centres: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """Return the median distances (K, F) from the groups' samples to their centres."""
        return median_distances(Objective(self, samples, partition, n_jobs=n_jobs), centres)

    def rough_means(
        self, samples: Samples, partition: Partition, start: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """Move the points `start` most of the way to the groups' means."""
        return (
            Descent(Objective(self, samples, partition, n_jobs=n_jobs), start, 0.1).run(4).centres
        )


def check_reached(matrices: np.ndarray, namer: Namer) -> np.ndarray:
    """Return the ends of geodesics, or refuse one that has left the positive definite matrices."""
    if not (margins := factors_and_margins(matrices)[1]).all():
        raise SampleError(
            namer(*np.argwhere(margins == 0)[0]),
            "leads so far that the result is not positive definite in float64, or is lost to "
            "rounding. Shorten it, and check the channels' units.",
        )
    return matrices
