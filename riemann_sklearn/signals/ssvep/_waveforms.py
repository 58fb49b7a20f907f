"""Evidence from the waveform that a flicker evokes if it starts in a fixed phase.

It is read by the matched filter. The prior on a class's waveform has one variance at each of the
class's own lines, and a smooth spectrum for the rest: the onset, and beats with the screen.
"""

from __future__ import annotations

import numpy as np

from ..._base.matrices import spread_rows
from ..._linalg.matrices import adjoint
from ...classification._calibration import Discriminants
from .._matched_filter import (
    LEAST_ENERGY,
    Whitening,
    eigenvalue_floor,
    fit_matched_filter,
    shrink,
    smoother,
)

#: Neighbouring lines overlap. A combination with less than this share of their variance is dropped.
_REDUNDANT = 0.01
#: The lines' overlaps are learnt from at most this many rows of amplitudes.
_MOST_ROWS = 1024
#: The spectrum beside the own lines is smoothed over this many hertz. It gains 4 to 17 points.
_SMOOTHING = 5.0
#: Random phases exceed this many standard errors in about one training set in a hundred.
_SIGNIFICANT = 2.5


def is_phase_locked(amplitudes: np.ndarray, labels: np.ndarray, looks_at: np.ndarray) -> bool:
    """Tell whether trials of one class have like amplitudes at its own lines.

    With random phases, the product of two trials' amplitudes is as often negative as positive.
    Each harmonic and component counts by its excess power, which is blind to the phases.
    """
    powers = np.einsum("n...,n...->...", amplitudes, amplitudes).mean(axis=3) / len(labels)
    by_class = [
        amplitudes[labels == k, :, :, stimulus] / np.sqrt(powers[..., stimulus, None]).clip(1e-100)
        for k, stimulus in np.argwhere(looks_at)
    ]
    excess = ((np.concatenate(by_class) ** 2).mean(axis=(0, 3))[..., None] - 1).clip(0)
    total = squares = 0.0
    for own in by_class:
        products = np.triu((own * excess).reshape(len(own), -1) @ own.reshape(len(own), -1).T, 1)
        total, squares = total + products.sum(), squares + (products**2).sum()
    return bool(total > _SIGNIFICANT * np.sqrt(squares))


def fit_waveforms(
    amplitudes: np.ndarray,
    lines: np.ndarray,
    stimuli: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
) -> Discriminants:
    """Fit amplitudes (n, harmonics, r, stimuli, 2). `stimuli` (classes,) index the lines' columns.

    The result's weights are for flattened amplitudes.
    """
    n, n_harmonics, r, n_stimuli, _ = amplitudes.shape
    rows = amplitudes.swapaxes(1, 2).reshape(n * r, -1)
    basis, hertz, mixing = _independent_terms(rows[spread_rows(n * r, _MOST_ROWS)], lines)
    own_lines = mixing.reshape(n_harmonics, n_stimuli, 2, -1)[:, stimuli]
    own_lines = own_lines.swapaxes(0, 1).reshape(len(stimuli), 2 * n_harmonics, -1)
    smooth = smoother(hertz / _SMOOTHING).T

    def denoise(responses: np.ndarray, whitening: Whitening) -> np.ndarray:
        axes = np.linalg.qr(adjoint(own_lines @ np.linalg.inv(whitening.temporal)))[0]
        own = responses @ axes
        others = responses - own @ adjoint(axes)
        by_harmonic = (own**2).reshape(len(own), -1, n_harmonics, 2).mean(axis=(1, 3))
        own_energies = (by_harmonic - 1).clip(LEAST_ENERGY).repeat(2, axis=1)
        noise = (1 - (axes**2).sum(axis=2).mean(axis=0)).clip(1e-9) @ smooth
        spectra = (others**2).mean(axis=(1, 2)) @ smooth / noise
        spectra = (spectra - 1).clip(LEAST_ENERGY)
        shrunk = shrink(np.concatenate([own, others], axis=-1), np.hstack([own_energies, spectra]))
        own, others = np.split(shrunk, [own.shape[-1]], axis=-1)
        return (own - others @ axes) @ adjoint(axes) + others

    terms = (rows @ basis).reshape(n, r, -1)
    spans = np.linalg.qr(adjoint(own_lines))[0]
    at_own_lines = terms[np.unique(labels, return_index=True)[1]] @ spans @ adjoint(spans)
    guesses = at_own_lines.reshape(len(stimuli), -1)
    identity = np.eye(len(hertz))
    model = fit_matched_filter(terms, identity, hertz, labels, weights, folds, denoise, guesses)
    coef = (model.coef.reshape(-1, len(hertz)) @ basis.T).reshape(len(stimuli), r, n_harmonics, -1)
    return model._replace(coef=coef.swapaxes(1, 2).reshape(len(stimuli), -1))


def _independent_terms(rows: np.ndarray, lines: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return a basis in which rows of amplitudes are white, and each term is narrow in frequency.

    Also return the terms' frequencies, and the amplitudes as combinations of the terms.
    """
    covariance = rows.T @ rows / len(rows)
    scales = np.sqrt(covariance.diagonal().reshape(len(lines), -1).mean(axis=1)).clip(1e-100)
    scales = scales.repeat(2 * lines.shape[1])
    variances, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    variances, axes = variances[variances > _REDUNDANT], axes[:, variances > _REDUNDANT]
    hertz, turn = np.linalg.eigh(axes.T * lines.repeat(2) @ axes)
    deviations = np.sqrt(variances + eigenvalue_floor(len(variances), len(rows)))
    return axes / deviations @ turn / scales[:, None], hertz, axes * deviations @ turn
