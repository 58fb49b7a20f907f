"""Backgrounds that differ from the training set's: each trial's own, and a new person's.

Eyes, muscles and rhythms come and go, and differ between people. With an inverse Wishart prior
around the training set's covariance, a trial X has the expected covariance K = (1 - s) I + s XX'/t
where that is white. The best linear test for a weak response then reads K⁻¹X in place of X.
"""

from __future__ import annotations

import numpy as np

from ..._linalg.matrices import adjoint, diagonals
from ..._linalg.whitening import matrix_power
from ...preprocessing import ChannelImputer

#: The prior is worth this many trials, beyond the one time point for each channel that it needs.
_PRIOR_TRIALS = 2
#: A new person's background counts half as much as it finally will after this many trials.
_FEW_TRIALS = 10
#: Less shrinkage than this is not worth a second whitener.
_NEGLIGIBLE = 0.01


def fit_background(waves: np.ndarray) -> ChannelImputer:
    """Return an imputer of centred trials (n, m, t), whose average is fit to whiten new ones.

    Its correlations are shrunk as the channels near the time points in number, as in MEG.
    """
    imputer, (n, m, n_times) = ChannelImputer()._fit_signals(waves), waves.shape
    if (share := min(m / (n * (n_times - 1)), 1) ** 2) > _NEGLIGIBLE:
        target, sensors = np.diag(diagonals(imputer.average_)), imputer._sensors()[1]
        if sensors.is_averaged:
            target = sensors.referencing @ target @ sensors.referencing.T
        imputer.average_ = (1 - share) * imputer.average_ + share * target
    return imputer


def against_own_background(trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return K⁻¹X of whitened trials (n, m, t), and K's squared distance from the identity.

    That is Jeffreys's divergence, tr K + tr K⁻¹ less twice the size.
    """
    _, m, n_times = trials.shape
    share = n_times / ((1 + _PRIOR_TRIALS) * n_times + m)
    # X'X has the eigenvalues of XX' that are not zero, so the smaller of the two serves.
    rows = trials if m <= n_times else adjoint(trials)
    backgrounds = rows @ adjoint(rows)
    backgrounds *= share / n_times
    diagonals(backgrounds)[...] += 1 - share
    inverses = np.linalg.inv(backgrounds)
    squares = (diagonals(backgrounds) + diagonals(inverses) - 2).sum(axis=1)
    return inverses @ trials if m <= n_times else trials @ inverses, squares


def blend_with_pool(own: ChannelImputer, pool: ChannelImputer, count: int) -> None:
    """Move an imputer, fitted on `count` trials of a new person, at least halfway to the pool's.

    Without labels the filter remains the pool's, and cancels the background that the pool had.
    """
    white, share = pool._whitener(), count / (count + _FEW_TRIALS) / 2
    power = (white @ own.average_ * white).sum() / len(white)
    own.average_ = share * own.average_ / power + (1 - share) * pool.average_
    own.limits_ = np.maximum(own.limits_, pool.limits_)


def carry_over(coef: np.ndarray, covariance: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Return the weights on trials that `white` whitens, from weights that suit `covariance`.

    They are carried along the geodesic between the two backgrounds, as `Recenter` would.
    """
    old = white @ covariance @ white.T
    old += 1e-9 * old.trace() * np.eye(len(old))
    return matrix_power(old, -0.5) @ white @ covariance @ coef
