"""The spatial filters that bring out responses to flicker."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from ..._linalg.matrices import diagonals
from ..._linalg.whitening import whitener
from .._channels import leading_axes


def line_powers(amplitudes: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Return the filtered powers (n, harmonics, stimuli) of amplitudes (n, m, harmonics, ...)."""
    filtered = filters @ amplitudes.reshape(*amplitudes.shape[:2], -1)
    powers = np.einsum("nrc,nrc->nc", filtered, filtered)
    return (powers[:, ::2] + powers[:, 1::2]).reshape(-1, *amplitudes.shape[2:4]).clip(1e-100)


def levelled(amplitudes: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Make each trial count alike however loud it is, and each line however strong its noise."""
    powers = line_powers(amplitudes, white)
    weights = 1 / powers.mean(axis=(1, 2), keepdims=True)
    weights = weights / (weights * powers).mean(axis=0)
    return amplitudes * np.sqrt(weights)[:, None, ..., None]


def fit_filters(amplitudes: np.ndarray, looks_at: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Rotate the whitened channels, so that the strongest responses come first.

    `looks_at` (n, stimuli) tells which of the amplitudes (n, m, harmonics, stimuli, 2) hold one.
    """
    trials, stimuli = np.nonzero(looks_at)
    columns = amplitudes[trials, :, :, stimuli].swapaxes(0, 1).reshape(white.shape[1], -1)
    return leading_axes(white @ (columns @ columns.T) @ white.T, len(white)) @ white


def add_usual_residuals(
    matrices: np.ndarray, missing: np.ndarray, filters: np.ndarray, covariance: np.ndarray
) -> None:
    """Give the backgrounds, in place, what regression cannot restore of the `missing` signals.

    Without it, a trial that was filled in looks like another person's, which costs 16 points.
    """
    if not missing.any():
        return
    white, r = whitener(covariance), len(filters)
    directions = np.column_stack([white, white.sum(axis=1)])  # The channels', and the shared one.
    for row in np.flatnonzero(missing.any(axis=1)):
        lost = filters @ covariance @ white.T @ scipy.linalg.orth(directions[:, missing[row]])
        powers = diagonals(matrices[row])[:, :r].sum(axis=1) / max(r - (lost**2).sum(), 1)
        matrices[row, :, :r, :r] += powers[:, None, None] * (lost @ lost.T)
