"""The one centroid solver: the mean, the median and Huber centroids differ in their loss."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._kernels import descent, manifold
from .._kernels.losses import LOSSES
from .._linalg.chunks import chunk_length
from .._linalg.matrices import dimension_of
from .._parallel import map_in_threads
from ._core import exp_factors
from ._groups import Groups

_HISTORY_DEPTH = 6


@dataclass(frozen=True)
class Objective:
    """The cost of K by F centres, for groups of samples given by their Cholesky factors."""

    samples: np.ndarray
    groups: Groups
    thresholds: np.ndarray | float = np.inf
    loss: str = "huber"
    n_jobs: int | None = None

    def rough_centres(self) -> np.ndarray:
        """Return a cheap start: an average of Cholesky factors is itself one."""
        count = 32
        return self.samples[self.groups.representatives(count)].sum(axis=1) / count


class Descent:
    """Minimises an objective from the factors `start` (K, F, m, m), all centres at once."""

    def __init__(self, objective: Objective, start: np.ndarray, tol: float) -> None:
        self._objective, self._tol = objective, float(tol)
        self._thresholds = np.full(start.shape[:2], objective.thresholds, float)
        self._length = chunk_length(start[0].size)
        self._pieces = objective.groups.pieces(self._length)
        self._accepted_centres, self._trial = start.copy(), start
        count, p = self._thresholds.size, dimension_of(start)
        self._sums = np.zeros((count, p + manifold.N_STATISTICS))
        self._sums[:, manifold.COST] = np.inf
        self._steps = np.zeros((count, p))
        self._history = np.empty((count, _HISTORY_DEPTH, 2, p + 1))
        self._counts = np.zeros(count, np.intp)
        #: Which centres (K, F) have yet to converge.
        self.active = np.ones(start.shape[:2], bool)

    @property
    def centres(self) -> np.ndarray:
        """The best factors so far; none costs more than its start."""
        return np.where(self.active[..., None, None], self._accepted_centres, self._trial)

    @property
    def masses(self) -> np.ndarray:
        """The sums (K, F) of the loss's weights, infinite where a median lies on a sample."""
        on_sample = self._sums[:, manifold.COINCIDENT_WEIGHT] > 0
        return np.where(on_sample, np.inf, self._sums[:, manifold.MASS]).reshape(self.active.shape)

    def log_sums(self, centres: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Return `manifold.log_sums` per group, (K, F, p + 4), where `active` is set."""
        objective, pieces = self._objective, self._pieces
        groups, loss = objective.groups, list(LOSSES).index(objective.loss)
        out = np.zeros((len(pieces), centres.shape[1], self._sums.shape[1]))
        data = (objective.samples, groups.members, groups.weights)

        def add_up(part: slice) -> None:
            at = (centres, active, loss, self._thresholds)
            manifold.log_sums(*data, pieces[part], *at, out[part])

        if len(groups.members) <= self._length:
            add_up(slice(None))
            return out
        map_in_threads(add_up, [slice(i, i + 1) for i in range(len(pieces))], objective.n_jobs)
        return np.add.reduceat(out, pieces[:, 0].searchsorted(np.arange(len(groups))))

    def run(self, n_passes: int) -> Descent:
        """Go on for at most that many passes over the samples."""
        accepted = np.empty((*self.active.shape, 1, 1), bool)
        state = (self._sums, self._steps, self._history, self._counts)
        flags = (self.active.ravel(), accepted.ravel())
        steps = self._steps.reshape(*self.active.shape, -1)
        for _ in range(n_passes):
            if not np.count_nonzero(self.active):
                break
            sums = self.log_sums(self._trial, self.active).reshape(self._sums.shape)
            descent.advance(sums, self._trial.shape[-1], self._tol, *state, *flags)
            np.copyto(self._accepted_centres, self._trial, where=accepted)
            self._trial = exp_factors(steps, self._accepted_centres)
        return self

    def settle(self, k: int, band: int, factor: np.ndarray) -> None:
        """Declare one centre final."""
        self._trial[k, band], self.active[k, band] = factor, False
