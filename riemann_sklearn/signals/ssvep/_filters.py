"""The spatial filters that bring out responses to flicker."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from ..._linalg.matrices import diagonals
from ..._linalg.whitening import whitener
from .._channels import leading_axes, orient
from ._stimuli import is_on_mains

#: Shrinking the background's correlations this much keeps filters off its faintest directions.
_SHRINKAGE = 0.005


def weigh_lines(
    amplitudes: np.ndarray, covariance: np.ndarray, lines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights (n, lines) on the squares of amplitudes (n, m, lines, 2), and log-strengths.

    Each trial then counts alike however loud it is, and each line however strong its background.
    """
    whitened = whitener(covariance) @ amplitudes.reshape(*amplitudes.shape[:2], -1)
    powers = (whitened**2).sum(axis=1).reshape(len(whitened), -1, 2).sum(axis=2).clip(1e-100)
    weights = 1 / powers.mean(axis=1, keepdims=True)
    weights = weights / (weights * powers).mean(axis=0) * ~is_on_mains(lines)
    return weights, np.log((weights * powers).reshape(-1, *lines.shape).sum(axis=1))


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
    """Give the backgrounds, in place, what regression cannot restore of the `missing` signals.

    Without it, a trial that was filled in would look like another person's.
    """
    if not missing.any():
        return
    white, r = whitener(covariance), len(filters)
    directions = np.column_stack([white, white.sum(axis=1)])  # The channels', and the shared one.
    for row in np.flatnonzero(missing.any(axis=1)):
        lost = filters @ covariance @ white.T @ scipy.linalg.orth(directions[:, missing[row]])
        powers = diagonals(matrices[row])[:, :r].sum(axis=1) / max(r - (lost**2).sum(), 1)
        matrices[row, :, :r, :r] += powers[:, None, None] * (lost @ lost.T)
