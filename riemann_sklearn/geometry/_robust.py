"""Centroids of groups for any threshold: where to start, when to stop, which threshold."""

from __future__ import annotations

import functools
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import chdtri
from sklearn.exceptions import ConvergenceWarning

from .._checks.parameters import check_choice, check_number
from .._kernels import manifold
from .._kernels.losses import COINCIDENT, LOSSES
from .._linalg.factors import Batch, from_factors
from .._linalg.matrices import dimension_of, hermitian_part
from ._core import squared_distances
from ._groups import Groups
from ._solver import Descent, Objective

TOL = 1e-9
MAX_ITER = 500

#: The tolerance of a median that only serves as a start.
_START_TOL = 1e-6
#: Passes between two tests of whether a slow median is heading for a sample.
_PASSES_PER_ROUND = 16


@dataclass(frozen=True)
class Centroids:
    """Centroids (K, F, m, m) and the thresholds (K, F) that they were found with."""

    matrices: np.ndarray
    thresholds: np.ndarray


def check_loss(threshold: Any, loss: Any) -> None:
    """Validate the two parameters that choose a centroid."""
    check_number("threshold", threshold, 0, also=["auto"])
    check_choice("loss", loss, LOSSES)


def find_centroids(
    batch: Batch,
    groups: Groups,
    threshold: float | str = np.inf,
    loss: str = "huber",
    *,
    start: np.ndarray | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
) -> Centroids:
    """Find each group's centroid in each band, from the factors `start` if given."""
    objective = Objective(batch.factors, groups, np.inf, loss, n_jobs)
    start = objective.rough_centres() if start is None else start
    if threshold == np.inf:
        descent = Descent(objective, start, tol).run(max_iter)
        _warn_if_active(descent, max_iter)
        return Centroids(from_factors(descent.centres), np.full(start.shape[:2], np.inf))

    # The paper's loss and Tukey's have local minima; the median lies in the right basin.
    is_start = threshold == "auto" or float(threshold) > _START_TOL
    median_tol = max(tol, _START_TOL) if is_start else tol
    descent = Descent(replace(objective, thresholds=0.0), start, median_tol)
    samples_hit = _run_to_medians(descent, objective, max_iter)
    _warn_if_active(descent, max_iter)
    centres = descent.centres
    if threshold == "auto":
        thresholds = _median_distances(objective, centres) * _threshold_ratio(
            dimension_of(centres), loss
        )
    else:
        thresholds = np.full(start.shape[:2], float(threshold))
    is_median = thresholds < COINCIDENT
    if not is_median.all():
        descent = Descent(replace(objective, thresholds=thresholds), centres, tol)
        descent.active[is_median] = False
        _warn_if_active(descent.run(max_iter), max_iter)
        centres = descent.centres
    matrices = from_factors(centres)
    for (k, band), row in samples_hit.items():
        if is_median[k, band]:
            matrices[k, band] = hermitian_part(batch.matrices[row, band])
    return Centroids(matrices, thresholds)


def _warn_if_active(descent: Descent, max_iter: int) -> None:
    if descent.active.any():
        warnings.warn(
            f"A centroid did not converge in {max_iter} iterations. Raise max_iter or tol.",
            ConvergenceWarning,
            stacklevel=4,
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
            centres, rows = descent.centres, np.zeros(suspects.shape, np.intp)
            for k in np.flatnonzero(suspects.any(axis=1)).tolist():
                members = objective.groups[k][0]
                rows[k] = members[_distances(objective, centres, k).argmin(axis=1)]
            nearest = objective.samples[rows, np.arange(rows.shape[1])]
            sums = descent.log_sums(nearest, suspects)
            pulls = np.linalg.norm(sums[..., : -manifold.N_STATISTICS], axis=-1)
            holds = pulls <= sums[..., manifold.COINCIDENT_WEIGHT] * (1 + 1e-12)
            for k, band in np.argwhere(suspects & holds):
                descent.settle(k, band, nearest[k, band])
                samples_hit[k, band] = rows[k, band]
        if not descent.active.any():
            break
    return samples_hit


def _distances(objective: Objective, centres: np.ndarray, k: int) -> np.ndarray:
    """Return the distances (F, members) from group k's members to its centre."""
    samples = objective.samples.take(objective.groups[k][0], axis=0)
    return np.sqrt(squared_distances(samples, centres[k : k + 1], objective.n_jobs)[0])


def _median_distances(objective: Objective, centres: np.ndarray) -> np.ndarray:
    groups = objective.groups
    return np.array(
        [_median(_distances(objective, centres, k), groups[k][1]) for k in range(len(groups))]
    )


def _median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each row's median, as if values were repeated in proportion to their weights."""
    if weights.min() == weights.max():
        ordered, count = np.sort(values, axis=1), len(weights)
        return 0.5 * (ordered[:, (count - 1) // 2] + ordered[:, count // 2])
    order = values.argsort(axis=1)
    below = weights[order].cumsum(axis=1)
    ranks = np.stack([(below < 0.5 + slack).sum(axis=1) for slack in (-1e-12, 1e-12)], axis=1)
    return np.take_along_axis(values, np.take_along_axis(order, ranks, 1), 1).mean(axis=1)


@functools.cache
def _threshold_ratio(p: int, loss: str) -> float:
    """Return the threshold over the median distance, for distances that follow a χ law."""
    return float(np.sqrt(chdtri(p, LOSSES[loss]) / chdtri(p, 0.5)))
