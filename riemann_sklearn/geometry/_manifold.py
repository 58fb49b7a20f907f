"""What a distance must provide, and what the centroid solver needs of a metric.

Each works on *points*: whatever form of the matrices suits it, such as Cholesky factors, with
the leading axes (n, F). *Vectors* (n, F, p) are tangent vectors in an orthonormal frame that
varies smoothly from point to point. Methods take a centre for each sample, or one for all.
Nothing is validated.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .._linalg.chunks import chunk_length, map_rows
from .._linalg.groups import Groups, Partition
from .._linalg.matrices import dimension
from .._linalg.samples import Batch, Samples
from .._linalg.sums import N_STATISTICS, Trial, sum_log_maps
from .._parallel import map_in_threads


@dataclass(frozen=True)
class Distance(ABC):
    """A distance between m by m matrices."""

    m: int
    hermitian: bool

    #: The least side of the tiles in which all pairs of a set are compared.
    tile_side = 16

    @property
    def p(self) -> int:
        """The dimension of the manifold."""
        return dimension(self.m, self.hermitian)

    @property
    def dtype(self) -> type:
        """The type of the matrices' entries."""
        return complex if self.hermitian else float

    def points(self, batch: Batch) -> np.ndarray:
        """Return the samples as points."""
        return batch.factors

    def kept_points(self, batch: Batch, n_jobs: int | None = None) -> np.ndarray:
        """Return `points` of a large batch, which keeps them for the next pass."""
        if type(self).points is Distance.points:
            return batch.factors
        return batch.derived(
            self,
            lambda: map_rows(
                lambda rows: self.points(batch[rows]), len(batch), batch.matrices[0].size, n_jobs
            ),
        )

    @abstractmethod
    def squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the squared distances (n, F)."""

    def distances(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the distances (n, F)."""
        return np.sqrt(self.squares(points, centres))

    def all_squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the squared distances (K, F, n) to each of K centres."""
        return np.array([self.squares(points, centre[None]).T for centre in centres])

    def summed_squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the squared distances (K, n) in the product of the F manifolds."""
        squares = self.all_squares(points, centres)
        return squares[:, 0] if squares.shape[1] == 1 else squares.sum(axis=1)


class Manifold(Distance):
    """A distance with log and exp maps."""

    #: The longest step that the solver may take, in `units`.
    longest_step = math.inf
    #: Whether distances depend on the matrices' scale, so that `units` is needed.
    has_units = False

    @abstractmethod
    def matrices(self, points: np.ndarray) -> np.ndarray:
        """Return the points as matrices (n, F, m, m)."""

    @abstractmethod
    def log(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the vectors that lead from the centres to the points."""

    @abstractmethod
    def exp(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Invert `log`."""

    def units(self, points: np.ndarray) -> np.ndarray:
        """Return the length (n, F) that tolerances near these points are relative to."""
        return np.ones(points.shape[:2])

    def exact_means(
        self, samples: Samples, partition: Partition, n_jobs: int | None
    ) -> np.ndarray | None:
        """Return the groups' means as points, if a formula gives them."""
        return None

    def step(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return `exp`, or anything cheaper that agrees with it on short vectors."""
        return self.exp(vectors, centres)

    def _piece_sums(
        self, points: np.ndarray, groups: Groups, pieces: np.ndarray, trial: Trial
    ) -> np.ndarray:
        return sum_log_maps(self.log, points, groups, pieces, trial, (self.m, self.p))

    def log_sums(
        self, batch: Batch, groups: Groups, trial: Trial, n_jobs: int | None = None
    ) -> np.ndarray:
        """Return each group's weighted sum of log maps and its statistics, (K, F, p + 4)."""
        points = self.kept_points(batch, n_jobs)
        chosen = [k for k, bands in enumerate(trial.active.tolist()) if any(bands)]
        tasks = groups.tasks(chunk_length(points[0].size), chosen)
        if len(tasks) == 1 and len(tasks[0]) == len(groups):
            return self._piece_sums(points, groups, tasks[0], trial)
        out = np.zeros((len(groups), points.shape[1], self.p + N_STATISTICS))
        for first in range(0, len(tasks), 64):  # Their results must not pile up.
            some = tasks[first : first + 64]
            found = map_in_threads(
                lambda t: self._piece_sums(points, groups, t, trial), some, n_jobs
            )
            for task, sums in zip(some, found, strict=True):
                out[task[:, 0]] += sums
        return out
