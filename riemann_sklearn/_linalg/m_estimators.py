"""Covariance M-estimators of zero-mean signals, real or complex: sample, Tyler and Huber."""

from __future__ import annotations

import warnings

import numpy as np
from scipy.special import chdtr, chdtri
from sklearn.exceptions import ConvergenceWarning

from .._kernels import reweighting
from .factors import rank_tolerance
from .matrices import (
    adjoint,
    diagonals,
    from_factors,
    positive_median,
    unit_diagonal,
)

ESTIMATORS = ("scm", "tyler", "huber")

#: Neither robust estimate exists when too many observations lie in one subspace, as repeated
#: ones do. Huber's bears far more of them than Tyler's.
_FALLBACKS = {"tyler": "huber", "huber": "scm"}
#: There, the iteration collapses onto that subspace. This ratio of pivots tells it.
_COLLAPSED = 1e-8
#: A cut-off far below any observation turns Huber's weight into Tyler's, up to a factor.
_TYLER_CUTOFF = 1e-30


def estimate_covariances(
    signals: np.ndarray,
    estimator: str,
    quantile: float = 0.9,
    tol: float = 1e-8,
    max_iter: int = 1000,
) -> np.ndarray:
    """Return the covariances (b, m, m) of signals (b, m, times) in double precision.

    The robust estimators work in the span of the observations, so singular signals give
    singular estimates. They skip observations that are exactly zero, which have no direction.
    Signals that are not finite give an estimate that is not.
    """
    with np.errstate(all="ignore"):
        half = signals @ adjoint(signals) * (0.5 / signals.shape[-1])
        sample = half + adjoint(half)
    if estimator == "scm" or not np.isfinite(sample).all():
        return sample
    correlations, divisors = unit_diagonal(sample)
    scales = np.sqrt(diagonals(divisors))[..., None]
    variances, axes = np.linalg.eigh(correlations)
    spanned = variances > rank_tolerance(sample.dtype, sample.shape[-1]) * variances[:, -1:]
    roots = np.sqrt(np.where(spanned, variances, 1))[:, None]
    white = adjoint(axes * spanned[:, None] / roots / scales) @ signals
    # For Gaussian signals, βt follows a χ² law with β times the rank as degrees of freedom.
    beta, ranks = 1 + np.iscomplexobj(signals), np.maximum(spanned.sum(axis=1), 1)
    if estimator == "huber":
        cutoffs = chdtri(beta * ranks, 1 - quantile) / beta
        consistency = chdtr(beta * ranks + 2, beta * cutoffs) + cutoffs * (1 - quantile) / ranks
        gains = 1 / (consistency * np.maximum(white.any(axis=1).sum(axis=1), 1))
        factors, _, failed = _fixed_point(white, spanned, cutoffs, gains, tol, max_iter)
    else:
        cutoffs = np.full(len(white), _TYLER_CUTOFF)
        factors, forms, failed = _fixed_point(white, spanned, cutoffs, None, tol, max_iter)
        # Tyler's has no scale of its own: match the median of t to that of Gaussian signals.
        factors *= np.sqrt(positive_median(forms.T) * beta / chdtri(beta * ranks, 0.5))[
            :, None, None
        ]
    estimates = from_factors((scales * axes * spanned[:, None] * roots) @ factors)
    if failed.any():
        warnings.warn(
            f"The {estimator} covariance did not converge in {max_iter} steps, so some samples "
            f"get the {_FALLBACKS[estimator]} one. The usual causes are clipped or constant "
            "stretches, and too few observations for the number of channels.",
            ConvergenceWarning,
            stacklevel=2,
        )
        options = (_FALLBACKS[estimator], quantile, tol, max_iter)
        estimates[failed] = estimate_covariances(signals[failed], *options)
    return estimates


def _fixed_point(
    signals: np.ndarray,
    spanned: np.ndarray,
    cutoffs: np.ndarray,
    gains: np.ndarray | None,
    tol: float,
    max_iter: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Solve M = gain Σ min(1, cutoff / t) xx*, with t = x*M⁻¹x; with no gains, up to scale.

    The signals are whitened, and zero outside `spanned`. Returns the Cholesky factors of M,
    the values of t, and which problems failed.
    """
    count, m, n_times = signals.shape
    identity = np.eye(m, dtype=signals.dtype)
    whiteners, forms = np.tile(identity, (count, 1, 1)), np.zeros((count, n_times))
    by_time, failed = signals.transpose(2, 0, 1), spanned.any(axis=1)
    active = np.flatnonzero(failed)
    for _ in range(max_iter):
        if not len(active):
            break
        current, inside = whiteners[active], spanned[active]
        update, n_clipped = np.empty_like(current), np.empty(len(active))
        reweighting.reweighted_scatter(
            by_time, active, current, cutoffs[active], forms.T, update, n_clipped
        )
        # The next estimate, whitened by the current one, is size * (I + change).
        ranks = inside.sum(axis=1)
        sizes = diagonals(update).sum(axis=1) / ranks
        change = update / sizes[:, None, None]
        diagonals(change)[...] -= inside
        if gains is None:
            sizes = clipped = np.ones(len(active))
        else:
            sizes, clipped = (
                gains[active] * sizes,
                gains[active] * cutoffs[active] * n_clipped / ranks,
            )
        largest = np.abs(change).max(axis=(1, 2))
        is_settled = largest + np.abs(sizes - 1) <= tol
        sizes, steps = _accelerate(sizes, clipped, largest, ranks, signals.dtype.kind == "c")
        change *= (sizes * steps)[:, None, None]
        diagonals(change)[...] += np.where(inside, sizes[:, None], 1)
        reweighting.whiten_further(change, current)
        whiteners[active] = current
        pivots = 1 / diagonals(current)
        is_whole = pivots.min(axis=1) > _COLLAPSED * (pivots * inside).max(axis=1)
        failed[active[is_whole & is_settled]] = False
        whiteners[active[~is_whole]] = identity
        active = active[is_whole & ~is_settled]
    return np.linalg.inv(whiteners), forms, failed


def _accelerate(
    sizes: np.ndarray, clipped: np.ndarray, largest: np.ndarray, ranks: np.ndarray, is_complex: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return Newton's next size, and the multiple of the change of shape to take.

    The observations beyond the cut-off, whose part of the size is `clipped`, grow with the
    estimate, so a plain step goes only part of the way. The slope in the shape is that of
    elliptical data; a step below twice the plain one converges for any other too.
    """
    slopes = np.minimum(clipped, 0.8 * np.minimum(sizes, 1))
    steps = 1 / (1 - 2 * clipped.clip(max=1) / ((1 + is_complex) * ranks + 2)).clip(0.55)
    # Far from the answer, a longer step could leave the positive definite matrices.
    return (sizes - slopes) / (1 - slopes), np.where(largest * ranks < 0.5, steps, 1)
