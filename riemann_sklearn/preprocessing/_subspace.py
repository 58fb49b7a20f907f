"""The null space that all training samples share, and the channels to drop for it."""

from __future__ import annotations

import numpy as np

from .._linalg.factors import rank_tolerances
from .._linalg.matrices import adjoint, congruence
from ._missing import NEARLY_NULL, blame, find_twins, is_sensor_array, nullity
from ._repair import NULL


def find_projection(
    matrices: np.ndarray, weights: np.ndarray, average: np.ndarray, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the channels to keep of matrices (n, m, m), and the projection (rank, m) onto them.

    The projection just picks those channels. Under an average reference it also takes that
    again, over the sound channels, so that no new sample brings in the others through it.
    """
    roots, m = np.sqrt(scales), len(scales)
    if is_sensor_array(matrices) and 0 < (twins := find_twins(average[None])[0]).sum() < m / 2:
        # Taking the reference again without them leaves them plainly dead.
        redone = (np.eye(m) - 1 / (m - twins.sum())) * np.outer(~twins, ~twins)
        matrices, average = congruence(redone, matrices), congruence(redone, average)
    values, vectors = np.linalg.eigh(average / np.outer(roots, roots))
    # A weak direction is null if the samples' variances along it are zero, or rounding errors
    # of either sign. If they are small but consistently positive, it is signal, unless it lies
    # far below all others.
    weak = adjoint(vectors[:, values < NEARLY_NULL]) / roots
    along = (
        np.einsum("kni,ki->kn", (matrices @ adjoint(weak)).transpose(2, 0, 1), weak).real * weights
    )
    is_null = (
        (along < rank_tolerances(matrices).clip(NULL)).mean(axis=1) > 0.25
        if len(weak)
        else np.zeros(0, bool)
    )
    if is_sensor_array(matrices):
        is_null[: nullity(values, NULL)] = True
    projection = np.eye(m)
    if not is_null.any():
        return np.arange(m), projection
    dead = np.flatnonzero(average.diagonal().real <= NULL * scales)
    alive, nulls = np.delete(np.arange(m), dead), vectors[:, np.flatnonzero(is_null)]
    dropped = dead
    if count := nulls.shape[1] - len(dead):
        pivots, is_referenced = blame(np.linalg.svd(nulls[alive])[0][:, :count], roots[alive])
        dropped = np.r_[dead, alive[pivots]]
        if is_referenced:
            sound = np.delete(np.arange(m), dropped[:-1])
            projection[:, sound] -= 1 / len(sound)
    channels = np.delete(np.arange(m), dropped)
    return channels, projection[channels]
