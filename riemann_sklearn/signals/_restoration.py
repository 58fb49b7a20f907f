"""Undoing another gain or reference than the training trials had, one trial at a time.

A gain scales the whole trial, so dividing by the trial's own level removes it. In imagery that
level may tell the class, so there it is left to `levelling`.

A reference adds one signal to all channels, so it moves a trial along one direction only, the
*common* one. Dropping that always would lose what it says, which for evoked responses is much. So
a trial loses it only if it behaves there as the training trials did not. The work is done where
those are white.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.matrices import spread_rows
from .._linalg.matrices import adjoint, diagonals, fill_by_regression, positive_median
from .._linalg.whitening import whitener
from ._channels import flat_channel_fillers

#: Channels have an average reference if their sum has this share of their variances.
_AVERAGED = 1e-6
#: A misfit is due to the reference beyond this multiple of this quantile of the training trials'.
_MARGIN, _QUANTILE = 2.0, 0.99
#: This many training trials show the usual misfits.
_MOST_JUDGED = 256
#: This share of a trial's power, added in all directions, makes its covariance invertible.
_RIDGE = 1e-3


class Restoration(NamedTuple):
    """What takes trials to the reference of the training trials."""

    #: Maps (n or 1, r, m) from the channels to where the training trials are white.
    maps: np.ndarray
    #: The trials' covariances (n, r, r) after those.
    whitened: np.ndarray
    #: Whether each trial's reference is another.
    is_moved: np.ndarray
    #: The limits (2,) that told this.
    limits: np.ndarray

    def apply(self, signals: np.ndarray) -> np.ndarray:
        """Return signals (n, m, times) whitened, and at the level of the training trials."""
        # What the other channels leave unexplained of each one. A median is blind to a noisy few.
        errors = np.einsum("...rm,...rm->...m", self.maps, self.whitened @ self.maps).clip(0)
        expected = np.einsum("nrm,nrm->nm", self.maps, self.maps)
        levels = positive_median((errors / np.where(expected > 0, expected, np.inf)).T)
        restored = self.maps @ signals
        restored /= np.sqrt(np.where(levels > 0, levels, 1))[:, None, None]
        return restored


def find_restoration(
    spatial: np.ndarray, covariance: np.ndarray, white: np.ndarray, limits: np.ndarray | None
) -> Restoration:
    """Compare the trials' covariances (n, m, m) with the training set's, which `white` whitens.

    Without `limits` these are the training trials, and set them.
    """
    has_reference = _has_its_reference(spatial, covariance)  # That channel needs no filling in.
    variances = np.where(has_reference[:, None], diagonals(covariance), diagonals(spatial))
    maps = _whiteners(variances, covariance, white)
    whitened = maps @ spatial @ adjoint(maps)
    common = np.broadcast_to(_common_directions(maps), whitened.shape[:2])
    # Short trials are singular anyway, so the commonest other reference is also told by its sum.
    is_moved = (_is_averaged(spatial) != _is_averaged(covariance)) & spatial.any(axis=(1, 2))
    is_moved |= has_reference
    if limits is None:
        rows = spread_rows(len(spatial), _MOST_JUDGED)
        usual = np.quantile(_misfits(whitened[rows], common[rows]), _QUANTILE, axis=0)
        limits = _MARGIN * usual.clip(1)
    else:
        is_moved |= (_misfits(whitened, common) > limits).any(axis=1)
    if is_moved.any():
        lost = (common * is_moved[:, None])[..., None]
        maps = maps - lost * (adjoint(lost) @ maps)
        whitened = maps @ spatial @ adjoint(maps)
    return Restoration(maps, whitened, is_moved, limits)


def _is_averaged(covariances: np.ndarray) -> np.ndarray:
    """Tell which covariances (..., m, m) are of channels that sum to zero."""
    return covariances.sum(axis=(-2, -1)) < _AVERAGED * diagonals(covariances).sum(axis=-1)


def _has_its_reference(spatial: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Tell which trials have one channel of zeros that is more likely their reference than dead."""
    alive = diagonals(covariance) > 0
    is_zero = (diagonals(spatial) == 0) & alive
    found = is_zero.sum(axis=1) == 1
    if not found.any() or len(white := whitener(covariance)) < 2:
        return np.zeros(len(spatial), bool)
    trials, precision, rank = spatial[found], white.T @ white, alive.sum() - 1
    is_averaged = _is_averaged(covariance)

    def deviance(lost: np.ndarray) -> np.ndarray:
        """Return that of a Gaussian of any scale, if what lies along `lost` (n, m) is unknown."""
        # An average reference says what that is. Otherwise it is found by regression.
        weights = np.broadcast_to(alive, lost.shape) if is_averaged else lost @ precision
        norms = (weights * lost).sum(axis=1)
        maps = white - (lost @ white.T)[:, :, None] * (weights / norms[:, None])[:, None]
        powers = (maps @ trials * maps).sum(axis=(1, 2)).clip(np.finfo(float).tiny)
        return rank * np.log(powers) + (2 if is_averaged else 1) * np.log(norms)

    axes = 1.0 * is_zero[found]
    found[found] = deviance(np.broadcast_to(1.0 * alive, axes.shape)) < deviance(axes)
    return found


def _whiteners(variances: np.ndarray, covariance: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Return maps (n or 1, r, m) that fill in flat channels, take any average reference, whiten."""
    if _is_averaged(covariance):
        alive = diagonals(covariance) > 0
        white = white - np.outer(white.sum(axis=1), alive / alive.sum())
    fillers = list(flat_channel_fillers(variances, covariance))
    maps = np.repeat(white[None], len(variances) if fillers else 1, axis=0)
    for rows, filler in fillers:
        maps[rows] = white @ filler
    return maps


def _common_directions(maps: np.ndarray) -> np.ndarray:
    """Return unit vectors (n, r), or zeros where no reference matters or nothing else is left."""
    sums = maps.sum(axis=2)
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    matters = lengths > 1e-9 * np.abs(maps).max(axis=(1, 2))[:, None]
    has_others = np.count_nonzero(maps.any(axis=1), axis=1)[:, None].clip(max=maps.shape[1]) > 1
    return sums / np.where(matters & has_others, lengths, np.inf)


def _misfits(whitened: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return, as (n, 2), how loud each trial is in its direction, and how predictable.

    A noisier reference makes it loud. One that is made of the channels, or lies near them, makes
    it follow from the other directions.
    """
    r, columns = whitened.shape[-1], directions[..., None]
    along = (adjoint(columns) @ whitened @ columns)[:, 0, 0]
    others = (diagonals(whitened).sum(axis=1) - along) / max(r - 1, 1)
    others = np.maximum(others, 1e-9 * along).clip(np.finfo(float).tiny)
    ridged = whitened / others[:, None, None] + _RIDGE * np.eye(r)
    precisions = (adjoint(columns) @ np.linalg.solve(ridged, columns))[:, 0, 0]
    return np.column_stack([along / others, along / others * precisions])


def restore_waves(
    waves: np.ndarray, covariance: np.ndarray, white: np.ndarray, limits: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return centred trials (n, m, times) whitened and restored, and the limits."""
    found = find_restoration(waves @ adjoint(waves) / waves.shape[-1], covariance, white, limits)
    return found.apply(waves), found.limits


def typical_matrix(matrices: np.ndarray) -> np.ndarray:
    """Return the mean of samples (n, [F,] m, m), in which none outweighs another."""
    variances = diagonals(matrices).reshape(len(matrices), -1)
    usual = positive_median(variances)
    powers = variances @ (1 / np.where(usual > 0, usual, np.inf))
    weights = positive_median(powers) / np.where(powers > 0, powers, np.inf)
    return np.tensordot(weights / len(matrices), matrices, 1)


def restore_matrices(
    matrices: np.ndarray, average: np.ndarray, m: int, limits: np.ndarray | None
) -> np.ndarray:
    """Restore in place the reference of m channels with any bands and delays. Return the limits."""

    def of_channels(samples: np.ndarray) -> np.ndarray:
        return samples.reshape(len(samples), -1, *average.shape[-2:])[..., :m, :m].real.mean(axis=1)

    (covariance,) = of_channels(average[None])
    white = whitener(covariance)
    found = find_restoration(of_channels(matrices), covariance, white, limits)
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(found.is_moved).tolist():
        alike.setdefault(found.maps[row].tobytes(), []).append(row)
    copies, colouring = np.eye(average.shape[-1] // m), covariance @ white.T
    for rows in alike.values():
        one = found.maps[rows[0]]
        kept, axes = np.linalg.eigh(one @ covariance @ one.T)
        restorer, lost = (np.kron(copies, colouring @ part) for part in (one, axes[:, kept < 0.5]))
        for band in np.ndindex(average.shape[:-2]):
            moved = restorer @ matrices[rows, *band] @ restorer.T
            matrices[rows, *band] = _filled(moved, average[band], lost)
    return found.limits


def _filled(matrices: np.ndarray, average: np.ndarray, lost: np.ndarray) -> np.ndarray:
    """Replace what lies along the columns of `lost` by its regression and residual in `average`."""
    white = whitener(average)
    basis = np.linalg.qr(white @ lost)[0]
    return fill_by_regression(matrices, white, average @ adjoint(white), basis)
