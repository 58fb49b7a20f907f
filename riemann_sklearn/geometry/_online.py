"""Moving a centroid as new samples arrive, with none of the old ones at hand."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._kernels.losses import MASS
from .._linalg.matrices import follow_median
from .._linalg.sums import weigh_vectors
from ._manifold import Manifold
from ._solver import threshold_ratio


class Moved(NamedTuple):
    """A centroid (F, m, m), its thresholds and masses (F,), and the new samples' d² (n, F)."""

    matrices: np.ndarray
    thresholds: np.ndarray
    masses: np.ndarray
    squares: np.ndarray


def move_centroid(
    metric: Manifold,
    centre: np.ndarray,
    state: tuple[np.ndarray, np.ndarray, float],
    points: np.ndarray,
    weights: np.ndarray,
    threshold: float | str,
    loss: str,
) -> Moved:
    """Move the point `centre` (1, F, ...) towards new points.

    `state` has its thresholds and masses, and the weight of the earlier samples. Their pulls
    cancel at the centre, and they resist its move as a spring would.
    """
    thresholds, masses, seen = state
    vectors = metric.log(points, centre)
    squares = np.einsum("nfp,nfp->nf", vectors, vectors)
    if threshold == "auto":
        ratio = threshold_ratio(metric.p, loss)
        thresholds = ratio * follow_median(thresholds / ratio, seen, np.sqrt(squares), weights)
    units = metric.units(centre)[0] if metric.has_units else 1.0
    relative = squares / units**2, 0 * squares, weights, loss, thresholds / units
    pulls = weigh_vectors(*relative, metric.m, metric.p)[..., MASS]
    if threshold == 0:
        pulls = pulls / units  # A median's weights are inverse distances.
    new, added = pulls.sum(axis=0), weights.sum()
    # A median that lies on a sample has no finite mass, and borrows the new samples'.
    total = new + seen * np.where(masses < np.inf, masses, new / added) + 1e-300
    steps = np.einsum("nf,nfp->fp", pulls / total, vectors)
    matrices = metric.matrices(metric.step(steps[None], centre))[0]
    return Moved(matrices, thresholds, total / (seen + added), squares)
