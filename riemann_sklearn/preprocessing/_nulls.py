"""What is certainly missing: channels of zeros, and directions that are singular.

An interpolated channel, an average reference and a removed ICA component each leave a direction
that is singular to working precision. A channel that is merely faint is data, and is left alone.

Sensors have noise of their own. So in matrices `of_sensors`, a direction also counts as singular
if it is tiny and lies far below the next, as after saving an interpolated channel in 16 bits.
"""

from __future__ import annotations

import numpy as np
import scipy.linalg

from .._linalg.factors import factors_and_margins, rank_tolerances, spectrum_exceeds
from .._linalg.matrices import adjoint, congruence, diagonals, unit_diagonal
from ._repair import NULL, holds_only_rounding

#: No rounding leaves an eigenvalue at unit diagonal above this, so only smaller ones are examined.
_SUSPECT = 1e-5
#: Of sensors, such a one is singular if the next is this many times larger.
_GAP = 1000
#: Channels have an average reference if their sum has this share of their variances.
AVERAGED = 1e-6
#: How exactly a null vector must be constant to be that of an average reference.
_CONSTANT = 1e-2


def _is_average_referenced(matrices: np.ndarray) -> np.ndarray:
    """Tell which matrices (..., m, m) are of channels that sum to zero, up to rounding."""
    return abs(matrices.sum(axis=(-2, -1))) < AVERAGED * diagonals(matrices).sum(axis=-1)


def find_projection(
    matrices: np.ndarray,
    weights: np.ndarray,
    average: np.ndarray,
    scales: np.ndarray,
    of_sensors: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the channels to keep of matrices (n, m, m), and the projection (rank, m) onto them.

    One channel is dropped for each direction that all the matrices lack. Under an average
    reference, the projection also takes that reference again, over the sound channels.
    """
    roots, m = np.sqrt(scales), len(scales)
    if 0 < (twins := _find_twins(average[None], of_sensors)[0]).sum() < m / 2:
        # Taking the reference again without them leaves them plainly dead.
        redone = (np.eye(m) - 1 / (m - twins.sum())) * np.outer(~twins, ~twins)
        matrices, average = congruence(redone, matrices), congruence(redone, average)
    values, vectors = np.linalg.eigh(average / np.outer(roots, roots))
    projection = np.eye(m)
    if not (weak := vectors[:, values < _SUSPECT]).size:
        return np.arange(m), projection
    # A weak direction is null if the samples' variances along it are zero, or rounding errors of
    # either sign. If they are small but consistently positive, it is signal.
    axes = weak / roots[:, None]
    variances = np.einsum("ik,nik->kn", axes.conj(), matrices @ axes).real * weights
    is_null = (variances < rank_tolerances(matrices).clip(NULL)).mean(axis=1) > 0.25
    is_null[: _nullity(values, NULL, of_sensors)] = True
    nulls = weak[:, is_null]
    dropped = np.flatnonzero(diagonals(average) <= NULL * scales)
    if (count := nulls.shape[1] - len(dropped)) > 0:
        alive = np.delete(np.arange(m), dropped)
        blamed, is_referenced = _blame(np.linalg.svd(nulls[alive])[0][:, :count], roots[alive])
        dropped = np.r_[dropped, alive[blamed]]
        if is_referenced:
            sound = np.delete(np.arange(m), dropped[:-1])
            projection[:, sound] -= 1 / len(sound)
    channels = np.delete(np.arange(m), dropped)
    return channels, projection[channels]


def find_certainly_missing(
    matrices: np.ndarray,
    margins: np.ndarray,
    scales: np.ndarray,
    shared_nulls: np.ndarray,
    of_sensors: bool = False,
) -> np.ndarray:
    """Tell (n, m + 1) which channels each matrix lacks, and whether it lacks their average.

    `scales` are the training set's typical variances, and `shared_nulls` (m, k) its null vectors,
    which need no filling. A matrix lacks nothing unless its sound channels are a clear majority.
    """
    n, m, _ = matrices.shape
    missing, rank = np.zeros((n, m + 1), bool), m - shared_nulls.shape[1]
    missing[:, :m] = holds_only_rounding(diagonals(matrices)[:, None], scales[None])[:, 0]
    if not len(rows := np.flatnonzero(margins < _SUSPECT)) and not missing.any():
        return missing
    twins = _find_twins(matrices[rows], of_sensors)
    missing[rows] |= np.column_stack([twins, twins.any(axis=1)])
    rows = rows[~_has_only(shared_nulls, matrices[rows])]

    correlations, divisors = unit_diagonal(matrices[rows])
    is_alive, levels = ~missing[rows, :m], rank_tolerances(matrices[rows]).clip(NULL)
    correlations *= is_alive[:, None] & is_alive[:, :, None]
    diagonals(correlations)[...] = 1
    for k in np.flatnonzero(~spectrum_exceeds(correlations, _SUSPECT if of_sensors else levels)):
        values, vectors = np.linalg.eigh(correlations[k])
        deviations, alive = np.sqrt(diagonals(divisors[k])), np.flatnonzero(is_alive[k])
        known = shared_nulls * (deviations * is_alive[k])[:, None]
        nulls = _outside(vectors[:, : _nullity(values, levels[k], of_sensors)], known)
        # Many null directions are due to a short trial, and negative ones to no channel either.
        if 0 < nulls.shape[1] <= (rank + 2) // 3 and values[0] > -_SUSPECT:
            blamed, is_referenced = _blame(nulls[alive], deviations[alive])
            missing[rows[k], alive[blamed[:-1] if is_referenced else blamed]] = True
            missing[rows[k], m] |= is_referenced
    n_missing = missing[:, :m].sum(axis=1)
    return missing & (2 * n_missing + 1 < m)[:, None] & (m > 3)


def _nullity(values: np.ndarray, level: float, of_sensors: bool) -> int:
    """Count the ascending eigenvalues at unit diagonal that are no signal."""
    floored = abs(values).clip(level)
    ends_gap = (values[:-1] < _SUSPECT) & (floored[1:] > _GAP * floored[:-1]) & of_sensors
    return int(np.flatnonzero((values[:-1] <= level) | ends_gap).max(initial=-1)) + 1


def _blame(nulls: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the channels that orthonormal null vectors (m, k) at unit diagonal are due to.

    Also tell whether the last of them only stands in for an average reference.
    """
    order = scipy.linalg.qr(adjoint(nulls), mode="r", pivoting=True, check_finite=False)[1]
    blamed, vectors = order[: nulls.shape[1]], nulls / deviations[:, None]
    # Column j says how the blamed channel j follows from the rest, in the channels' own units.
    rest = np.delete(vectors @ np.linalg.inv(vectors[blamed]), blamed, axis=0)
    # The reference was taken after the other channels were interpolated, or before.
    return blamed, any(abs(v - 1).max() < _CONSTANT for v in (rest.sum(axis=1), rest[:, -1]))


def _find_twins(matrices: np.ndarray, of_sensors: bool) -> np.ndarray:
    """Tell (n, m) which channels equal another under an average reference, as two dead ones do."""
    twins, rows = np.zeros(matrices.shape[:2], bool), _is_average_referenced(matrices)
    averaged = matrices[rows]
    sums = diagonals(averaged)[:, None] + diagonals(averaged)[:, :, None]
    levels = rank_tolerances(averaged).clip(10 * _SUSPECT if of_sensors else NULL)[:, None, None]
    twins[rows] = (sums - 2 * averaged.real < levels * sums).sum(axis=2) > 1
    return twins


def _has_only(nulls: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Tell which matrices have these null vectors (m, k), and are sound apart from them."""
    if not nulls.size or not len(matrices):
        return np.zeros(len(matrices), bool)
    correlations, divisors = unit_diagonal(matrices)
    bases = np.linalg.qr(nulls * np.sqrt(diagonals(divisors))[..., None])[0]
    leaks = np.einsum("nik,nik->n", bases.conj(), correlations @ bases).real
    margins = factors_and_margins((correlations + bases @ adjoint(bases))[:, None])[1][:, 0]
    return (leaks < _SUSPECT) & (margins >= _SUSPECT)


def _outside(vectors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the part of the orthonormal vectors' span that lies outside that of the others."""
    others = others[:, others.any(axis=0)]
    if not vectors.size or not others.size:
        return vectors
    basis = scipy.linalg.orth(others / np.linalg.norm(others, axis=0), 1e-8)
    turn, cosines, _ = np.linalg.svd(adjoint(vectors) @ basis)
    return (vectors @ turn)[:, np.count_nonzero(cosines > 1 - _SUSPECT) :]
