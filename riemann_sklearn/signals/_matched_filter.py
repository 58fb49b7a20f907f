"""The linear filter that tells time-locked responses apart, whether evoked or to a flicker.

It is linear discriminant analysis on the trials' coefficients in a basis of sinusoids, with both
of its parts regularised by their structure. The noise is a mixture of sources, each with its own
spectrum. The class means are denoised by a Gaussian prior, whose spread in space is learnt here.
The two kinds of response differ only in the prior on their waveforms.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from .._base.folds import splits
from .._base.matrices import spread_rows
from .._linalg.matrices import adjoint, plain_median
from ..classification._calibration import Discriminants
from ..classification._labels import memberships

#: The noise is learnt from at most this many trials.
_MOST_TRIALS = 1024
#: This share of the average is added to each spectrum, since the noise will not stay as it was.
#: That gains 8 points on the slow potentials of the benchmark.
_DRIFT = 0.5
#: The prior gives every part of a response this many standard errors of energy, so that weak
#: evidence shapes it little.
_PRIOR_ENERGY = 1.0
#: The least that the responses' mean energy is taken to be, as a share of their noise.
LEAST_ENERGY = 0.05


class Whitening(NamedTuple):
    """Three linear maps that together leave the noise of trials (..., m, columns) white."""

    #: (columns, terms), for what all channels share: drift, the trials' edges, overlapping terms.
    temporal: np.ndarray
    #: (m, m), from the channels to the sources.
    spatial: np.ndarray
    #: (m, terms), which flatten each source's spectrum.
    gains: np.ndarray

    def apply(self, trials: np.ndarray) -> np.ndarray:
        """Whiten trials."""
        return self.spatial @ _times(trials, self.temporal) * self.gains

    def transpose(self, weights: np.ndarray) -> np.ndarray:
        """Turn weights on whitened trials into weights on the trials themselves."""
        return _times(self.spatial.T @ (weights * self.gains), self.temporal.T)


def _times(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return ``stack @ matrix`` by one call to BLAS."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)


#: Returns the posterior means of whitened responses (fits, classes, m, terms).
Denoiser = Callable[[np.ndarray, Whitening], np.ndarray]


def _fit_whitening(noise: np.ndarray, basis: np.ndarray, frequencies: np.ndarray) -> Whitening:
    """Fit noise (n, m, columns). Spectra are smoothed over one unit of the terms' frequencies."""
    n, m, n_terms = noise.shape
    rows = noise.reshape(m * n, -1)
    covariance = basis.T @ (rows.T @ rows / len(rows)) @ basis
    values, vectors = np.linalg.eigh(covariance)
    typical = plain_median(covariance.diagonal(), axis=0)
    floored = values + typical * eigenvalue_floor(n_terms, len(rows)) + 1e-6 * values.mean() + 1e-12
    temporal = basis @ (vectors / np.sqrt(floored)) @ vectors.T
    by_term = (temporal.T @ rows.T).reshape(n_terms, n, m)
    covariances = adjoint(by_term) @ by_term

    # Sources with different spectra are uncorrelated under any weighing of the frequencies.
    tilted, plain = np.tensordot(frequencies, covariances, 1), covariances.mean(axis=0) / n
    spatial = scipy.linalg.eigh(tilted, plain + 1e-5 * np.eye(m), check_finite=False)[1].T
    spectra = np.einsum("tms,sm->st", _times(covariances, spatial.T), spatial) / n
    gains = (spectra @ smoother(frequencies).T + _DRIFT + m / (m + n)) ** -0.5
    # Scale to a variance of 1 in each direction that the noise has.
    rank = max((values / floored).sum(), 1)
    gains *= np.sqrt(m * rank / max((spectra * gains**2).sum(), 1e-12))
    return Whitening(temporal, spatial, gains)


def eigenvalue_floor(size: int, count: int) -> float:
    """Return what to add to the eigenvalues of a correlation matrix from `count` observations.

    They spread by about the root of size / count (Marchenko and Pastur, 1967), so few observations
    give small ones that cannot be believed.
    """
    return 3 * size / count


def smoother(places: np.ndarray) -> np.ndarray:
    """Return the matrix whose rows average over a Gaussian window of width 1 around each place."""
    windows = np.exp(-0.5 * (places[:, None] - places) ** 2)
    return windows / windows.sum(axis=1, keepdims=True)


def profile(energies: np.ndarray, count: np.ndarray | float) -> np.ndarray:
    """Return prior variances (..., k) of mean 1, from means of `count` squares whose noise is 1."""
    excess = (energies - 1).clip(0) + _PRIOR_ENERGY * np.sqrt(2 / count)
    return excess / excess.mean(axis=-1, keepdims=True)


def shrink(responses: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the posterior means of responses (fits, classes, m, terms) in noise of variance 1.

    The terms are independent, with prior `variances` (fits, terms) in the mean over the sources.
    """
    n_fits, n_classes, m, _ = responses.shape
    reliability = variances / (1 + variances)
    reliability /= reliability.sum(axis=1, keepdims=True)
    weighted = (
        (responses * np.sqrt(reliability)[:, None, None]).swapaxes(1, 2).reshape(n_fits, m, -1)
    )
    energies, axes = _principal_axes(weighted / np.sqrt(n_classes))
    # Eigenvalues spread more widely than energies along fixed axes, hence half of the count.
    count = (n_classes - 1) / (reliability**2).sum(axis=1, keepdims=True) / 2
    spatial = profile(np.pad(energies, [(0, 0), (m - axes.shape[-1], 0)]), count)
    prior = spatial[:, None, -axes.shape[-1] :, None] * variances[:, None, None]
    return axes[:, None] @ (adjoint(axes)[:, None] @ responses * (prior / (1 + prior)))


def _principal_axes(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and eigenvectors of XX', or only as many as X has columns."""
    if columns.shape[-2] <= columns.shape[-1]:
        return np.linalg.eigh(columns @ adjoint(columns))
    energies, mixtures = np.linalg.eigh(adjoint(columns) @ columns)
    return energies, columns @ mixtures / np.sqrt(energies.clip(1e-9))[:, None]


def fit_matched_filter(
    trials: np.ndarray,
    basis: np.ndarray,
    frequencies: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    denoise: Denoiser,
    guesses: np.ndarray | float = 0.0,
) -> Discriminants:
    """Fit roughly white trials (n, m, columns). The result's weights are for flattened trials.

    The orthogonal `basis` (columns, terms) holds waveforms of these `frequencies`.
    A trial that is in none of the `folds` gets held-out scores of 0. The lone trial of a class has
    no mean to tell its noise by, so that is what it holds beyond the `guesses` (classes, p).
    """
    flat, is_member = trials.reshape(len(trials), -1), memberships(labels)
    # One fit leaves out each fold, and the last leaves out nothing.
    members = (folds != np.arange(folds.max() + 2)[:, None])[:, None] * is_member.T * weights
    totals = members.sum(axis=2, keepdims=True)
    in_class = members / np.where(totals > 0, totals, 1)
    in_all = members.sum(axis=1, keepdims=True) / totals.sum(axis=1, keepdims=True).clip(1e-300)
    means = (in_class.reshape(-1, len(flat)) @ flat).reshape(*members.shape[:2], -1)
    centres = in_all[:, 0] @ flat
    # The standard error of each class's mean less the mean of all, or 0 if it has none.
    errors = np.linalg.norm(in_class - in_all, axis=2, keepdims=True) * (totals > 0)

    rows = spread_rows(len(flat), _MOST_TRIALS)
    sizes = np.bincount(labels)
    expected = np.where(sizes[:, None] > 1, means[-1], centres[-1] + guesses)
    noise = flat[rows]
    noise -= expected[labels[rows]]
    noise *= np.sqrt(weights * (sizes / (sizes - 1).clip(1))[labels])[rows, None]
    whitening = _fit_whitening(noise.reshape(-1, *trials.shape[1:]), basis, frequencies)

    contrasts = (means - centres[:, None]) / np.where(errors > 1e-9, errors, np.inf)
    responses = whitening.apply(contrasts.reshape(*means.shape[:2], *trials.shape[1:]))
    templates = denoise(responses, whitening) * errors[..., None]
    coef = whitening.transpose(templates).reshape(means.shape)
    intercepts = -np.einsum("fkp,fp->fk", coef, centres) - (templates**2).sum(axis=(2, 3)) / 2
    held_out = np.zeros(is_member.shape)
    for fold, (_, test) in enumerate(splits(folds)):
        held_out[test] = flat[test] @ coef[fold].T + intercepts[fold]
    return Discriminants(coef[-1], intercepts[-1], held_out)
