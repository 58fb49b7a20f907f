"""Centroids of groups for any threshold: where to start, when to stop, which threshold."""

from __future__ import annotations

import functools
import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri
from sklearn.exceptions import ConvergenceWarning

from .._kernels.losses import COINCIDENT, COINCIDENT_WEIGHT, LOSSES, N_STATISTICS
from .._linalg.groups import Partition
from .._linalg.matrices import hermitian_part, weighted_median
from .._linalg.samples import Samples
from ._descent import Descent, Objective
from ._manifold import Manifold

TOL = 1e-9
MAX_ITER = 500

#: The tolerance, in each coordinate, of a median that only serves as a start.
_START_TOL = 1e-6
#: The most numbers in the selection of samples that a start is found from.
_MOST_SELECTED = 2**19
#: Passes between two tests of whether a slow median is heading for a sample.
_PASSES_PER_ROUND = 16


@dataclass(frozen=True)
class Centroids:
    """Centroids (K, F, m, m), their thresholds (K, F), and the means of their loss's weights."""

    matrices: np.ndarray
    thresholds: np.ndarray
    masses: np.ndarray


def find_centroids(
    metric: Manifold,
    samples: Samples,
    partition: Partition,
    threshold: float | str = np.inf,
    loss: str = "huber",
    *,
    start: np.ndarray | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    label: str | None = None,
) -> Centroids:
    """Find each group's centroid in each band, from the points `start` if given."""
    if (
        threshold == np.inf
        and (means := metric.exact_means(samples, partition, n_jobs)) is not None
    ):
        return _as_means(metric, means)
    objective = Objective(metric, samples, partition, loss, n_jobs, label)
    start = (
        _warm_start(objective, np.inf if threshold == np.inf else 0.0) if start is None else start
    )
    shape, units = start.shape[:2], 1.0 if objective.units is None else objective.units
    if threshold == np.inf:
        descent = Descent(objective, start, tol).run(max_iter)
        _warn_if_active(descent, max_iter)
        return _as_means(metric, descent.centres)

    # The paper's loss and Tukey's have local minima; the median lies in the right basin.
    start_tol = max(tol, _START_TOL * metric.p**0.5)
    is_start = threshold == "auto" or np.all(float(threshold) > start_tol * units)
    descent = Descent(objective, start, start_tol if is_start else tol, 0.0)
    samples_hit = _run_to_medians(descent, objective, max_iter)
    _warn_if_active(descent, max_iter)
    centres, masses = descent.centres, descent.masses / units
    if threshold == "auto":
        thresholds = median_distances(objective, centres) * threshold_ratio(metric.p, loss)
    else:
        thresholds = np.full(shape, float(threshold))
    is_median = thresholds < COINCIDENT * units
    if not is_median.all():
        descent = Descent(objective, centres, tol, thresholds)
        descent.active[is_median] = False
        _warn_if_active(descent.run(max_iter), max_iter)
        centres, masses = descent.centres, np.where(is_median, masses, descent.masses)
    matrices = metric.matrices(centres)
    if exact := {place: row for place, row in samples_hit.items() if is_median[place]}:
        given = samples.take(np.array(list(exact.values()))).matrices
        for (k, band), sample in zip(exact, given, strict=True):
            matrices[k, band] = hermitian_part(sample[band])
    return Centroids(matrices, thresholds, masses)


def _as_means(metric: Manifold, points: np.ndarray) -> Centroids:
    return Centroids(
        metric.matrices(points), np.full(points.shape[:2], np.inf), np.ones(points.shape[:2])
    )


def _warm_start(objective: Objective, threshold: float) -> np.ndarray:
    """Return rough centres. With many samples, those of a selection save a pass over all."""
    start, samples, n_groups = (
        objective.rough_centres(),
        objective.samples,
        len(objective.partition),
    )
    count = min(len(samples) // 16, _MOST_SELECTED // start[0].size) // n_groups
    if count < 128:
        return start
    rows, owners = (
        objective.partition.groups.representatives(count, staggered=True),
        np.arange(n_groups).repeat(count),
    )
    some = replace(
        objective,
        samples=samples.take(rows.ravel()),
        partition=Partition.of(owners, np.ones(rows.size)),
        label=None,
    )
    return Descent(some, start, 1e-2, threshold).run(3).centres


def _warn_if_active(descent: Descent, max_iter: int) -> None:
    if descent.active.any():
        warnings.warn(
            f"A centroid did not converge in {max_iter} iterations. Raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=5,
        )


def _run_to_medians(
    descent: Descent, objective: Objective, max_iter: int
) -> dict[tuple[int, int], int]:
    """Finish the descent. Return the row of each median (group, band) that is a sample.

    Descent only creeps towards such a median, so the nearest sample is tested outright: it
    is the median if it outweighs the pull of all the others.
    """
    samples_hit: dict[tuple[int, int], int] = {}
    for done in range(0, max_iter, _PASSES_PER_ROUND):
        descent.run(min(_PASSES_PER_ROUND, max_iter - done))
        suspects = descent.active | (descent.masses > 1e3)
        if suspects.any():
            nearest, distances = descent.centres, objective.distances(descent.centres)
            rows, bands = np.zeros(suspects.shape, np.intp), np.arange(suspects.shape[1])
            for k in np.flatnonzero(suspects.any(axis=1)).tolist():
                members = objective.partition.groups[k][0]
                rows[k] = members[distances[members].argmin(axis=0)]
                nearest[k] = objective.points_at(rows[k])[bands, bands]
            sums = descent.log_sums(nearest, suspects)
            pulls = np.linalg.norm(sums[..., :-N_STATISTICS], axis=-1)
            holds = pulls <= sums[..., COINCIDENT_WEIGHT] * (1 + 1e-12)
            for k, band in np.argwhere(suspects & holds):
                descent.settle(k, band, nearest[k, band])
                samples_hit[k, band] = rows[k, band]
        if not descent.active.any():
            break
    return samples_hit


def median_distances(objective: Objective, centres: np.ndarray) -> np.ndarray:
    """Return the median distances (K, F) from the groups' samples to their centres."""
    distances, groups = objective.distances(centres), objective.partition.groups
    members = (groups[k] for k in range(len(groups)))
    return np.array(
        [weighted_median(distances.take(rows, axis=0), shares[:, None]) for rows, shares in members]
    )


@functools.cache
def threshold_ratio(p: int, loss: str) -> float:
    """Return the automatic threshold over the median distance, for distances of a χ law."""
    return float(np.sqrt(chdtri(p, LOSSES[loss]) / chdtri(p, 0.5)))
