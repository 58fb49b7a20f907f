"""Covariance M-estimators of zero-mean signals, real or complex: sample, Tyler and Huber."""

from __future__ import annotations

import warnings

import numpy as np
from scipy.special import chdtr, chdtri
from sklearn.exceptions import ConvergenceWarning

from .._kernels import reweighting
from .._matrices import adjoint, diagonals, hermitian_part, rank_tolerance, unit_diagonal

ESTIMATORS = ("scm", "tyler", "huber")

#: A cut-off far below any observation turns Huber's weight into Tyler's, up to a factor.
_TYLER_CUTOFF = 1e-30
#: With most observations in one subspace, an estimate collapses onto it. Stop at this ratio.
_COLLAPSED = 1e-8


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
    """
    sample = hermitian_part(signals @ adjoint(signals) / signals.shape[-1])
    if estimator == "scm":
        return sample
    correlations, divisors = unit_diagonal(sample)
    scales = np.sqrt(diagonals(divisors))[..., None]
    variances, axes = np.linalg.eigh(correlations)
    spanned = variances > rank_tolerance(sample.dtype, sample.shape[-1]) * variances[:, -1:]
    roots = np.sqrt(np.where(spanned, variances, 1))[:, None]
    white = adjoint(axes * spanned[:, None] / roots / scales) @ signals
    shapes = _fixed_point(white, spanned, estimator, quantile, tol, max_iter)
    colouring = scales * axes * spanned[:, None] * roots
    return hermitian_part(colouring @ shapes @ adjoint(colouring))


def _fixed_point(
    signals: np.ndarray,
    spanned: np.ndarray,
    estimator: str,
    quantile: float,
    tol: float,
    max_iter: int,
) -> np.ndarray:
    """Solve M = mean of u(x*M⁻¹x) xx* for whitened signals, which are zero outside `spanned`."""
    count, m, n_times = signals.shape
    beta, ranks = 1 + np.iscomplexobj(signals), np.maximum(spanned.sum(axis=1), 1)
    present = signals.any(axis=1)
    if estimator == "huber":
        # For Gaussian signals βt follows a χ² law; the gain makes their estimate consistent.
        cutoffs = chdtri(beta * ranks, 1 - quantile) / beta
        consistency = chdtr(beta * ranks + 2, beta * cutoffs) + cutoffs * (1 - quantile) / ranks
        gains = 1 / (consistency * np.maximum(present.sum(axis=1), 1))
    else:
        cutoffs = np.full(count, _TYLER_CUTOFF)
    identity = np.eye(m, dtype=signals.dtype)
    factors, forms = np.tile(identity, (count, 1, 1)), np.zeros((count, n_times))
    by_time, active = signals.transpose(2, 0, 1), np.flatnonzero(spanned.any(axis=1))
    for _ in range(max_iter):
        if not len(active):
            break
        # The update is the next estimate, whitened by the current one.
        whiteners, inside = np.linalg.inv(factors[active]), spanned[active]
        update = np.empty_like(whiteners)
        reweighting.reweighted_scatter(by_time, active, whiteners, cutoffs[active], forms.T, update)
        gain = gains[active] if estimator == "huber" else ranks[active] / diagonals(update).sum(1)
        update = update * gain[:, None, None] + identity * ~inside[:, None]
        factors[active] = factors[active] @ np.linalg.cholesky(update)
        pivots = diagonals(factors[active])
        is_whole = pivots.min(axis=1) > _COLLAPSED * (pivots * inside).max(axis=1)
        active = active[is_whole & (np.abs(update - identity).max(axis=(1, 2)) > tol)]
    shapes = factors @ adjoint(factors)
    if len(active):
        warnings.warn(
            f"The {estimator} covariance did not converge in {max_iter} iterations. There may be "
            "too few observations for the number of channels.",
            ConvergenceWarning,
            stacklevel=2,
        )
    if estimator == "tyler":
        # It has no scale of its own: match the median of t to that of Gaussian signals.
        ordered, skipped = np.sort(forms, axis=1), n_times - present.sum(axis=1, keepdims=True)
        middle = np.minimum((n_times + skipped - [1, 0]) // 2, n_times - 1)
        medians = np.take_along_axis(ordered, middle, axis=1).mean(axis=1)
        shapes *= (medians * beta / chdtri(beta * ranks, 0.5))[:, None, None]
    return shapes
