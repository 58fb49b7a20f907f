"""Channels that are interpolated, dead or at their noise floor: finding them."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from .._linalg.factors import factors_and_margins, rank_tolerances, spectrum_exceeds
from .._linalg.matrices import adjoint, diagonals, unit_diagonal, weighted_median
from .._linalg.operations import inverses
from ._repair import NULL

#: An eigenvalue at unit diagonal below this, and this many times below the next, is no signal.
#: It is what saving an interpolated channel in 16 bits or in single precision leaves.
NEARLY_NULL, _GAP = 1e-5, 1000
#: A channel with this share of its usual variance, beside the others, is dead; and below the
#: second it is suspect.
_DEAD, _SUSPECT = 1e-10, 1e-2
#: A channel is predictable if the others leave no more than this share of its variance.
PREDICTABLE = 0.25
#: Two channels are one if their difference has this share of their variance.
_ALIKE = 1e-4
#: How exactly a null vector must be constant to be that of an average reference.
_CONSTANT = 1e-2


def is_sensor_array(matrices: np.ndarray) -> bool:
    """Tell whether there are enough channels to tell a lost one from a weak one.

    Tensors have three. Radar has up to six complex ones, and there a weak channel is signal.
    """
    return matrices.shape[-1] > (6 if matrices.dtype.kind == "c" else 3)


def unexplained_shares(matrices: np.ndarray) -> np.ndarray:
    """Return the share (n, m) of each channel's variance that the others do not explain."""
    correlations = unit_diagonal(matrices)[0]
    diagonals(correlations)[...] = 1 + NEARLY_NULL
    factors, margins = factors_and_margins(correlations[:, None])
    factors[margins == 0] = np.eye(matrices.shape[-1])  # An indefinite matrix explains nothing.
    return 1 / inverses(factors)[:, 0, : matrices.shape[-1]]


def nullity(values: np.ndarray, level: float) -> int:
    """Count the ascending eigenvalues at unit diagonal that are no signal."""
    floored = np.maximum(np.abs(values), level)
    ends = (values[:-1] <= level) | (
        (values[:-1] < NEARLY_NULL) & (floored[1:] > _GAP * floored[:-1])
    )
    return int(np.flatnonzero(ends).max(initial=-1)) + 1


def blame(nulls: np.ndarray, deviations: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the channels that orthonormal null vectors (m, k) at unit diagonal are due to.

    Also tell whether the last one only stands in for an average reference.
    """
    count = nulls.shape[1]
    pivots = scipy.linalg.qr(adjoint(nulls), mode="r", pivoting=True, check_finite=False)[1][:count]
    # These vectors say how each pivot channel follows from the rest, in the channels' own units.
    vectors = nulls / deviations[:, None]
    rest = np.delete(vectors @ np.linalg.inv(vectors[pivots]), pivots, axis=0)
    # The reference was taken after the interpolation, or before.
    is_referenced = any(np.abs(v - 1).max() < _CONSTANT for v in (rest.sum(axis=1), rest[:, -1]))
    return pivots, is_referenced


def find_missing(
    matrices: np.ndarray,
    margins: np.ndarray,
    scales: np.ndarray,
    usual_shares: np.ndarray,
    shared_nulls: np.ndarray,
) -> np.ndarray:
    """Tell (n, m + 1) which channels each matrix (n, m, m) lacks, and if it lacks their average.

    `scales` and `usual_shares` describe the training set. Its null vectors (m, k) need no filling.
    """
    n, m, _ = matrices.shape
    missing = np.zeros((n, m + 1), bool)
    missing[:, :m] = _find_silent(matrices, scales, usual_shares)
    suspects = np.flatnonzero(margins < NEARLY_NULL)
    twins = find_twins(matrices[suspects])
    missing[suspects] |= np.column_stack([twins, twins.any(axis=1)])
    suspects = suspects[~_has_only(shared_nulls, matrices[suspects])]
    correlations, divisors = unit_diagonal(matrices[suspects])
    alive = ~missing[suspects, :m]
    correlations *= alive[:, None] & alive[:, :, None]
    diagonals(correlations)[...] = 1
    is_left = ~spectrum_exceeds(correlations, NEARLY_NULL)
    suspects, deviations_left = suspects[is_left], np.sqrt(diagonals(divisors)[is_left])
    levels = rank_tolerances(matrices[suspects]).clip(NULL)
    spectra = zip(*np.linalg.eigh(correlations[is_left]), deviations_left, levels, strict=True)
    for row, (values, vectors, deviations, level) in zip(suspects, spectra, strict=True):
        if values[0] < -NEARLY_NULL:
            continue
        nulls = _without(
            vectors[:, : nullity(values, level)],
            shared_nulls * (deviations * ~missing[row, :m])[:, None],
        )
        # More than that are due to a short trial, not to channels.
        if 0 < nulls.shape[1] <= (m - shared_nulls.shape[1] + 2) // 3:
            kept = np.flatnonzero(~missing[row, :m])
            pivots, is_referenced = blame(nulls[kept], deviations[kept])
            missing[row, kept[pivots[: len(pivots) - is_referenced]]] = True
            missing[row, m] |= is_referenced
    return missing


def find_twins(matrices: np.ndarray) -> np.ndarray:
    """Tell (n, m) which channels equal another under an average reference, as two dead ones do."""
    variances, twins = diagonals(matrices), np.zeros(matrices.shape[:2], bool)
    rows = np.flatnonzero(np.abs(matrices.sum(axis=(1, 2))) < NEARLY_NULL * variances.sum(axis=1))
    sums = variances[rows, None] + variances[rows, :, None]
    twins[rows] = (sums - 2 * matrices[rows].real < _ALIKE * sums).sum(axis=2) > 1
    return twins


def _find_silent(matrices: np.ndarray, scales: np.ndarray, usual_shares: np.ndarray) -> np.ndarray:
    """Tell (n, m) which channels are dead or at their noise floor, now or throughout training."""
    levels = diagonals(matrices) / scales
    silent = np.zeros(levels.shape, bool)
    rows = np.flatnonzero(levels.min(axis=1) <= _SUSPECT * levels.max(axis=1))
    levels = levels[rows] / np.quantile(
        levels[rows], 0.5, axis=1, keepdims=True, method="higher"
    ).clip(1e-300)
    if not len(rows):
        return silent
    shares = unexplained_shares(matrices[rows])
    # A weak signal still follows its neighbours. Noise does not.
    fell = (levels < _SUSPECT) & (usual_shares < PREDICTABLE) & (shares > np.sqrt(usual_shares))
    woke = (
        (levels > 1 / _SUSPECT)
        & (shares < PREDICTABLE)
        & (usual_shares > np.sqrt(shares).clip(0.5))
    )
    silent[rows] = (levels < _DEAD) | fell | woke
    return silent


def _has_only(nulls: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Tell which matrices have these null vectors (m, k), and are sound apart from them."""
    if not nulls.size or not len(matrices):
        return np.zeros(len(matrices), bool)
    correlations, divisors = unit_diagonal(matrices)
    bases = np.linalg.qr(nulls * np.sqrt(diagonals(divisors))[..., None])[0]
    leaks = np.einsum("nik,nik->n", bases.conj(), correlations @ bases).real
    margins = factors_and_margins((correlations + bases @ adjoint(bases))[:, None])[1][:, 0]
    return (leaks < NEARLY_NULL) & (margins >= NEARLY_NULL)


def _without(nulls: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the part of the orthonormal vectors' span that lies outside that of the others."""
    others = others[:, others.any(axis=0)]
    if not nulls.size or not others.size:
        return nulls
    turn, cosines, _ = np.linalg.svd(
        adjoint(nulls) @ scipy.linalg.orth(others / np.linalg.norm(others, axis=0), 1e-8)
    )
    return (nulls @ turn)[:, np.count_nonzero(cosines > 1 - NEARLY_NULL) :]


def usual_unexplained_shares(matrices: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return each channel's median `unexplained_shares` over the matrices in which it is alive."""
    levels = diagonals(matrices) / scales
    is_alive = levels > _SUSPECT * np.median(levels, axis=1, keepdims=True)
    return np.where(
        is_alive.any(axis=0), weighted_median(unexplained_shares(matrices), is_alive), 1
    )
