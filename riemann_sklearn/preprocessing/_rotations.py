"""Procrustes rotations, which align the class means of groups that are already centred."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._linalg.groups import Partition
from .._linalg.matrices import adjoint, congruence, polar_ascent
from .._linalg.samples import Samples
from ..geometry import log_map
from ..geometry.metrics import Metric

_MOST_STEPS, _SETTLED = 300, 1e-9


def find_rotations(
    metric: Metric,
    samples: Samples,
    groups: np.ndarray,
    y: ArrayLike | None,
    whiteners: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Return each group's rotations (groups, F, m, m) onto the group with the most labels."""
    given = y if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
    if given.shape != groups.shape or np.ma.getmaskarray(given).all():
        raise ValueError(
            f"rotate=True needs y, with a label for each of {len(groups)} samples. Mask those that "
            "are unknown: np.ma.masked_array(y, unknown)."
        )
    is_known = ~np.ma.getmaskarray(given)
    labels = np.unique(np.ma.getdata(given)[is_known], return_inverse=True)[1]
    n_classes, cells = labels.max() + 1, np.zeros(len(groups), np.intp)
    codes, cells[is_known] = np.unique(groups[is_known] * n_classes + labels, return_inverse=True)
    partition, (owners, classes) = Partition.of(cells, 1.0 * is_known), np.divmod(codes, n_classes)
    means = congruence(
        whiteners[owners], metric.centroids(samples, partition, n_jobs=n_jobs).matrices
    )
    rotations = np.zeros_like(whiteners) + np.eye(metric.m)
    logs = np.zeros((len(whiteners), n_classes, *means.shape[1:]), means.dtype)
    logs[owners, classes] = log_map(means, rotations[0])
    counts = np.zeros(logs.shape[:2])
    counts[owners, classes] = partition.totals
    anchor = counts.sum(axis=1).argmax()
    for group, band in np.ndindex(rotations.shape[:2]):
        if group != anchor and (weights := np.minimum(counts[group], counts[anchor])).any():
            rotations[group, band] = _find_rotation(
                logs[group, :, band], logs[anchor, :, band], weights
            )
    return rotations


def _find_rotation(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the unitary Q that minimises Σ w‖QSQ* - T‖² over Hermitian matrices (classes, m, m).

    There are local minima. The descent starts from no rotation, and from the one that aligns the
    eigenvectors of the strongest class.
    """
    sources, targets = (np.sqrt(weights)[:, None, None] * part for part in (sources, targets))
    strongest = np.linalg.norm(targets, axis=(1, 2)).argmax()
    before, after = (np.linalg.eigh(part[strongest])[1] for part in (sources, targets))
    # Each eigenvector's sign or phase is free. The other classes fix them where they can, and
    # else the result stays as near to no rotation as it can.
    agreement = (
        adjoint(after) @ targets @ after * (adjoint(before) @ sources @ before).conj()
    ).sum(axis=0)
    np.fill_diagonal(agreement, 0)
    overlaps = np.diagonal(adjoint(after) @ before)
    agreement += 1e-6 * np.linalg.norm(targets) ** 2 * np.outer(overlaps, overlaps.conj())
    phases = np.angle(np.linalg.eigh(agreement)[1][:, -1])
    turns = np.exp(1j * phases) if sources.dtype.kind == "c" else np.cos(phases).round()
    starts = np.eye(len(before), dtype=sources.dtype), after * turns @ adjoint(before)
    ends = [_descend(start, sources, targets) for start in starts]
    return min(ends, key=lambda Q: np.linalg.norm(Q @ sources @ adjoint(Q) - targets))


def _descend(rotation: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    # Shifted to be positive, the agreement tr TQSQ* is convex in Q.
    sources, targets = (
        part - np.linalg.eigvalsh(part)[:, :1, None] * np.eye(len(rotation))
        for part in (sources, targets)
    )
    stay = 1e-9 * np.linalg.norm(sources) * np.linalg.norm(targets) + 1e-300
    return polar_ascent(
        lambda Q: (targets @ Q @ sources).sum(axis=0) + stay * Q, rotation, _MOST_STEPS, _SETTLED
    )
