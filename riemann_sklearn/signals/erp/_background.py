"""Backgrounds that differ from the training set's: each trial's own, and a new person's.

Eyes, muscles and rhythms come and go, and differ between people. With an inverse Wishart prior
around the training set's covariance, a trial X has the expected covariance K = (1 - s) I + s XX'/t
where that is white. The best linear test for a weak response then reads K⁻¹X in place of X.
"""

from __future__ import annotations

import numpy as np

from ..._base.folds import splits
from ..._linalg.matrices import adjoint, diagonals
from ..._linalg.operations import factors_and_margins
from ..._linalg.whitening import matrix_power
from ...preprocessing._nulls import AVERAGED
from .._channels import invert, mean_squares, scatter

#: The prior is worth this many trials, beyond the one time point for each channel that it needs.
_PRIOR_TRIALS = 2
#: A direction below this share of a trial's mean power counts as absent, as one may be by chance.
_FAINTEST = 0.01
#: Less shrinkage than this would only blur the directions that a recording lacks.
_NEGLIGIBLE = 0.01


def shrunk(covariance: np.ndarray, n_values: int) -> np.ndarray:
    """Shrink correlations as the channels near the time points in number, as they do in MEG."""
    share, target = min(len(covariance) / n_values, 1) ** 2, np.diag(diagonals(covariance))
    if share < _NEGLIGIBLE:
        return covariance
    reference = referencing(covariance)
    return (1 - share) * covariance + share * reference @ target @ reference.T


def referencing(covariance: np.ndarray) -> np.ndarray:
    """Return the map that takes the live channels' average reference, if the covariance has it."""
    is_alive, identity = diagonals(covariance) > 0, np.eye(len(covariance))
    if abs(covariance.sum()) >= AVERAGED * covariance.trace():
        return identity
    return (identity - is_alive / is_alive.sum()) * is_alive[:, None]


def against_own_background(
    trials: np.ndarray, n_filled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return K⁻¹X of whitened trials (n, m, t), and their squared distances from being white.

    The `n_filled` (n,) directions that each trial lost by being filled in do not count for those.
    """
    _, m, n_times = trials.shape
    share = n_times / ((1 + _PRIOR_TRIALS) * n_times + m)
    # X'X has the eigenvalues of XX' that are not zero, so the smaller of the two serves.
    rows = trials if m <= n_times else adjoint(trials)
    backgrounds = rows @ adjoint(rows)
    squares = _sphericities(backgrounds, (m - n_filled).clip(1, n_times))
    backgrounds *= share / n_times
    diagonals(backgrounds)[...] += 1 - share
    precisions = invert(backgrounds)[0]
    return precisions @ trials if m <= n_times else trials @ precisions, squares


def _sphericities(matrices: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Return the log-ratio of the eigenvalues' arithmetic and geometric means, as Mauchly did.

    It is 0 for a multiple of the identity, and near that half of the mean squared log-eigenvalue.
    Only the `ranks` largest eigenvalues count, and the others must be zero.
    """
    powers = diagonals(matrices).sum(axis=1) / ranks
    shapes = matrices / np.where(powers > 0, powers, np.inf)[:, None, None]
    diagonals(shapes)[...] += _FAINTEST
    factors = factors_and_margins(shapes[:, None])[0][:, 0]
    logs = 2 * np.log(diagonals(factors)).sum(axis=1) - (len(shapes[0]) - ranks) * np.log(_FAINTEST)
    return np.log(1 + _FAINTEST) - logs / ranks


def held_out_sphericities(
    trials: np.ndarray, n_filled: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Return the squared distances of trials (n, m, t) from the covariance of the other folds."""
    squares, (_, m, n_times) = np.zeros(len(trials)), trials.shape
    gains = 1 / np.sqrt(mean_squares(trials).mean(axis=1))
    for train, test in splits(folds):
        if len(train) and len(test):
            others = shrunk(scatter(trials[train], gains[train]), len(train) * (n_times - 1))
            white = matrix_power(others / others.trace() + 1e-9 * np.eye(m), -0.5)
            squares[test] = against_own_background(white @ trials[test], n_filled[test])[1]
    return squares


def carry_over(coef: np.ndarray, covariance: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Return the weights on trials that `white` whitens, from weights that suit `covariance`.

    They are carried along the geodesic between the two backgrounds, as `Recenter` would.
    """
    old = white @ covariance @ white.T
    old += 1e-9 * old.trace() * np.eye(len(old))
    return matrix_power(old, -0.5) @ white @ covariance @ coef
