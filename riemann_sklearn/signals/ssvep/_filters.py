"""The spatial filters that bring out responses to flicker."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from ..._linalg.matrices import diagonals
from ..._linalg.whitening import whitener
from .._channels import leading_axes, orient

#: Shrinking the background's correlations this much keeps filters off its faintest directions.
_SHRINKAGE = 0.005


def line_powers(amplitudes: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the powers (n, lines) of amplitudes (n, channels, lines, 2), once whitened."""
    whitened = whitener(covariance) @ amplitudes.reshape(*amplitudes.shape[:2], -1)
    return (whitened**2).sum(axis=1).reshape(len(whitened), -1, 2).sum(axis=2)


def fit_filters(
    amplitudes: np.ndarray, covariance: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` filters and patterns, the one with the strongest amplitudes first."""
    white = whitener(covariance)
    noise = covariance + _SHRINKAGE * np.diag(diagonals(covariance))
    shrunk = whitener(white @ noise @ white.T) @ white
    responses = shrunk @ amplitudes.swapaxes(0, 1).reshape(len(covariance), -1)
    axes = leading_axes(responses @ responses.T, count) @ shrunk
    return orient(np.linalg.inv(np.linalg.cholesky(axes @ covariance @ axes.T)) @ axes, covariance)


def add_usual_residuals(
    matrices: np.ndarray, missing: np.ndarray, filters: np.ndarray, covariance: np.ndarray
) -> None:
    """Give the backgrounds, in place, what regression cannot restore of the `missing` channels.

    Without it, a trial that was filled in would look like another person's.
    """
    if not missing.any():
        return
    white, r = whitener(covariance), len(filters)
    for row in np.flatnonzero(missing.any(axis=1)):
        lost = filters @ covariance @ white.T @ scipy.linalg.orth(white[:, missing[row]])
        powers = diagonals(matrices[row])[:, :r].sum(axis=1) / max(r - (lost**2).sum(), 1)
        matrices[row, :, :r, :r] += powers[:, None, None] * (lost @ lost.T)
