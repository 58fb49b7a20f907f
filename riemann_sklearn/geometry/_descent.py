"""The one descent: in any metric, the mean, the median and Huber centroids differ in their loss."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from .._kernels import descent
from .._kernels.losses import COINCIDENT_WEIGHT, COST, MASS, N_STATISTICS
from .._linalg.chunks import chunk_length
from .._linalg.groups import Partition
from .._linalg.samples import Batch, Samples
from .._linalg.sums import Trial, map_pieces
from .._parallel import map_in_threads, with_progress
from ._manifold import Manifold

_HISTORY_DEPTH = 6
_REPRESENTATIVES = 32


@dataclass(frozen=True)
class Objective:
    """The groups of samples that K by F centres are sought for."""

    metric: Manifold
    samples: Samples
    partition: Partition
    loss: str = "huber"
    n_jobs: int | None = None
    #: Heads a progress bar, which counts the passes over the samples.
    label: str | None = None

    def points_at(self, rows: np.ndarray) -> np.ndarray:
        """Return the points of the samples with these indices, in the shape of `rows`."""
        if isinstance(self.samples, Batch):
            return self.metric.kept_points(self.samples, self.n_jobs).take(rows, axis=0)
        points = self.metric.points(self.samples.take(rows.ravel()))
        return points.reshape(*rows.shape, *points.shape[1:])

    @functools.cached_property
    def _start_and_units(self) -> tuple[np.ndarray, np.ndarray | None]:
        starts, units = [], []
        for rows in self.partition.groups.representatives(_REPRESENTATIVES):
            points = self.points_at(rows)
            if self.metric.has_units:
                lengths = self.metric.units(points)
                # Here one wild sample could put the average hopelessly far from the others.
                units.append(np.median(lengths, axis=0))
                shares = np.minimum(units[-1] / lengths, 1)
                points = points * (shares / shares.mean(axis=0)).reshape(
                    *shares.shape, *[1] * (points.ndim - 2)
                )
            starts.append(points.sum(axis=0) / _REPRESENTATIVES)
        return np.array(starts), np.array(units) if units else None

    def rough_centres(self) -> np.ndarray:
        """Return a cheap start: in every metric, an average of points is itself a point."""
        return self._start_and_units[0]

    @functools.cached_property
    def units(self) -> np.ndarray | None:
        """The lengths (K, F) that tolerances are relative to, if distances have units."""
        return self._start_and_units[1] if self.metric.has_units else None

    def log_sums(self, trial: Trial) -> np.ndarray:
        """Return `Manifold.log_sums` over all samples."""
        return self.samples.total(
            _log_sums, lambda rows: (self.metric, self.partition.within(rows), trial, self.n_jobs)
        )

    def distances(self, centres: np.ndarray) -> np.ndarray:
        """Return the distances (n, F) from each sample of positive weight to its group's centre."""
        return self.samples.stack(
            _distances,
            lambda rows: (self.metric, self.partition.within(rows), centres, self.n_jobs),
        )


def _log_sums(
    batch: Batch, metric: Manifold, partition: Partition, trial: Trial, n_jobs: int | None
) -> np.ndarray:
    return metric.log_sums(batch, partition.groups, trial, n_jobs)


def _distances(
    batch: Batch, metric: Manifold, partition: Partition, centres: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    points, groups = metric.kept_points(batch, n_jobs), partition.groups
    distances = np.zeros(points.shape[:2])

    def fill(pieces: np.ndarray) -> None:
        found = map_pieces(metric.distances, points, groups, pieces, centres, metric.m)
        for (_, start, stop), some in zip(pieces.tolist(), found, strict=True):
            distances[groups.members[start:stop]] = some

    map_in_threads(fill, groups.tasks(chunk_length(points[0].size), range(len(groups))), n_jobs)
    return distances


class Descent:
    """Minimises an objective from the points `start` (K, F, ...), all centres at once."""

    def __init__(
        self,
        objective: Objective,
        start: np.ndarray,
        tol: float,
        thresholds: np.ndarray | float = np.inf,
    ) -> None:
        self._objective, self._tol = objective, tol
        self._units = 1.0 if objective.units is None else objective.units
        self._thresholds = np.full(start.shape[:2], thresholds / self._units, float)
        self._accepted_centres, self._trial = start.copy(), start
        count, p = self._thresholds.size, objective.metric.p
        self._sums = np.zeros((count, p + N_STATISTICS))
        self._sums[:, COST] = np.inf
        self._steps = np.zeros((count, p))
        self._history = np.empty((count, _HISTORY_DEPTH, 2, p + 1))
        self._counts = np.zeros(count, np.intp)
        #: Which centres (K, F) have yet to converge.
        self.active = np.ones(start.shape[:2], bool)

    def _like_points(self, flags: np.ndarray) -> np.ndarray:
        return flags.reshape(*flags.shape, *[1] * (self._trial.ndim - 2))

    @property
    def centres(self) -> np.ndarray:
        """The best points so far; none costs more than its start."""
        return np.where(self._like_points(self.active), self._accepted_centres, self._trial)

    @property
    def masses(self) -> np.ndarray:
        """The means (K, F) of the loss's weights, infinite where a median lies on a sample."""
        on_sample = self._sums[:, COINCIDENT_WEIGHT] > 0
        return np.where(on_sample, np.inf, self._sums[:, MASS]).reshape(self.active.shape)

    def log_sums(self, centres: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Return the sums (K, F, p + 4) at any centres, where `active` is set."""
        objective = self._objective
        trial = Trial(centres, active, objective.loss, self._thresholds, objective.units)
        return objective.log_sums(trial)

    def run(self, n_passes: int) -> Descent:
        """Go on for at most that many passes over the samples."""
        metric, units = self._objective.metric, self._objective.units
        accepted = np.empty(self.active.shape, bool)
        limits = (metric.m, self._tol, metric.longest_step)
        state = (self._sums, self._steps, self._history, self._counts)
        flags, moved = (self.active.ravel(), accepted.ravel()), self._like_points(accepted)
        steps = self._steps.reshape(*self.active.shape, -1)
        for _ in with_progress(iter(range(n_passes)), self._objective.label):
            if not np.count_nonzero(self.active):
                break
            sums = self.log_sums(self._trial, self.active).reshape(self._sums.shape)
            descent.advance(sums, *limits, *state, *flags)
            np.copyto(self._accepted_centres, self._trial, where=moved)
            self._trial = metric.step(
                steps if units is None else steps * units[..., None], self._accepted_centres
            )
        return self

    def settle(self, k: int, band: int, point: np.ndarray) -> None:
        """Declare one centre final."""
        self._trial[k, band], self.active[k, band] = point, False
