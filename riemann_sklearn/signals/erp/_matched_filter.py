"""The linear filter, in space and time, that tells evoked responses apart.

It is linear discriminant analysis with both of its parts regularised by their structure. The
noise is taken as stationary, so that its covariance is block-Toeplitz. The class means are
denoised by a Gaussian prior whose spread over time, frequency and space is learnt from them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..._linalg.chunks import chunks
from ..._linalg.matrices import adjoint
from ..._linalg.whitening import matrix_power, whitener
from ...classification._calibration import Discriminants
from ...classification._labels import memberships
from .._channels import scatter

_N_FOLDS = 5
#: Before any evidence, responses are expected to lie mostly below this many hertz.
_SLOW = 8.0
#: The responses' energy is smoothed over this many time points, and as many cosine terms.
_SMOOTHING = 2.0
#: The prior gives every part of a response this many standard errors of energy, so that weak
#: evidence shapes it little.
_BENEFIT_OF_DOUBT = 3.0
#: The least that the responses' mean energy is taken to be, as a share of their noise.
_LEAST_ENERGY = 0.05


@dataclass(frozen=True)
class _Whitening:
    """Three linear maps that together leave the noise white."""

    spatial: np.ndarray
    temporal: np.ndarray
    #: A symmetric inverse root of the cross-spectrum at each frequency.
    spectral: np.ndarray

    def _convolve(self, waves: np.ndarray) -> np.ndarray:
        n_times = waves.shape[-1]
        spectra = self.spectral @ fft.rfft(waves, 2 * n_times).T
        return fft.irfft(spectra.T, 2 * n_times)[..., :n_times]

    def apply(self, waves: np.ndarray) -> np.ndarray:
        """Whiten waves (k, channels, times)."""
        return self._convolve(self.spatial @ waves @ self.temporal)

    def transpose(self, weights: np.ndarray) -> np.ndarray:
        """Turn weights on whitened waves into weights on the waves themselves."""
        return self.spatial.T @ self._convolve(weights) @ self.temporal


def _fit_whitening(noise: np.ndarray) -> _Whitening:
    n, m, n_times = noise.shape
    # Drift and the trials' edges are not stationary. One matrix for all channels removes them.
    rows = noise.reshape(n * m, n_times)
    values, vectors = np.linalg.eigh(rows.T @ rows / len(rows))
    floor = 3 * np.median(values).clip(0) * n_times / len(rows) + 1e-6 * values.mean() + 1e-12
    temporal = vectors / np.sqrt(values + floor) @ vectors.T

    lagged = _lagged_covariances(noise, temporal)
    spatial = whitener(lagged[0] + 1e-5 * np.eye(m))
    # Long lags rest on few products, so a triangular window tapers them.
    window = np.abs(np.arange(-n_times, n_times)) / n_times
    spectra = fft.rfft(spatial @ lagged @ spatial.T * window[:, None, None], axis=0)
    shrinkage = m / (m + n) * np.eye(m)
    return _Whitening(spatial, temporal, matrix_power(spectra + shrinkage, -0.5))


def _lagged_covariances(waves: np.ndarray, temporal: np.ndarray) -> np.ndarray:
    """Return the covariances (2 * times, m, m) of ``waves @ temporal``, negative lags last."""
    n, m, n_times = waves.shape
    # One product applies `temporal` and a padded Fourier transform, and puts frequency first.
    # Whitened waves need no more than single precision, which is twice as fast.
    transform = fft.rfft(temporal, 2 * n_times).view(float).T.astype(np.float32)
    real, imaginary = np.zeros((2, n_times + 1, m, m))
    for rows in chunks(n, waves[0].size):
        columns = waves[rows].astype(np.float32).reshape(-1, n_times).T
        halves = (transform @ columns).reshape(n_times + 1, 2, -1, m)
        both = halves.reshape(n_times + 1, -1, m)
        real += adjoint(both) @ both
        imaginary += adjoint(halves[:, 1]) @ halves[:, 0]
    spectra = real + 1j * (imaginary - adjoint(imaginary))
    return fft.irfft(spectra, 2 * n_times, axis=0) / (n * n_times)


def _profile(energies: np.ndarray, count: float, shape: np.ndarray | float = 1.0) -> np.ndarray:
    """Return prior variances of mean 1, from means of `count` squares whose noise is 1."""
    excess = (energies - 1).clip(0) + _BENEFIT_OF_DOUBT * np.sqrt(2 / count) * shape
    return excess / excess.mean()


def _denoise(responses: np.ndarray, sfreq: float) -> np.ndarray:
    """Return the posterior means of responses (classes, m, times) in white noise of variance 1."""
    n_classes, m, n_times = responses.shape
    steps, n_contrasts = np.arange(n_times), n_classes - 1
    smoother = np.exp(-0.5 * ((steps[:, None] - steps) / _SMOOTHING) ** 2)
    smoother /= smoother.sum(axis=1, keepdims=True)
    count = n_contrasts * m / (smoother[n_times // 2] ** 2).sum()
    cosines = fft.dct(np.eye(n_times), norm="ortho")
    slow = 1 / (1 + (steps * sfreq / (2 * n_times) / _SLOW) ** 4)
    by_time = _profile(smoother @ (responses**2).mean(axis=(0, 1)), count)
    spectrum = smoother @ ((responses @ cosines) ** 2).mean(axis=(0, 1))
    by_frequency = _profile(spectrum, count, slow / slow.mean())
    root = np.sqrt(by_time)[:, None] * cosines * np.sqrt(by_frequency)
    in_time, time_axes = np.linalg.eigh(root @ root.T)
    in_time = in_time.clip(0) * max((responses**2).mean() - 1, _LEAST_ENERGY)

    rotated, trust = responses @ time_axes, in_time / (1 + in_time)
    energies, space_axes = np.linalg.eigh(scatter(rotated * np.sqrt(trust / trust.sum())))
    # Eigenvalues spread more widely than energies along fixed axes, hence half of the count.
    count = n_contrasts * trust.sum() ** 2 / (trust**2).sum() / 2
    prior = np.outer(_profile(energies / n_classes, count), in_time)
    return space_axes @ (space_axes.T @ rotated * prior / (1 + prior)) @ time_axes.T


def fit_matched_filter(waves: np.ndarray, labels: np.ndarray, sfreq: float) -> Discriminants:
    """Fit spatially whitened trials (n, m, times). The weights are for flattened trials."""
    members, flat = memberships(labels), waves.reshape(len(waves), -1)
    # Neighbouring trials overlap in time, so each fold is one stretch of each class.
    ranks = ((members.cumsum(axis=0) - 0.5) / members.sum(axis=0))[np.arange(len(flat)), labels]
    folds = [np.flatnonzero((ranks * _N_FOLDS).astype(int) == k) for k in range(_N_FOLDS)]
    fold_sums = np.array([members[rows].T @ flat[rows] for rows in folds])
    sums, counts = fold_sums.sum(axis=0), members.sum(axis=0)
    noise = (sums / counts[:, None])[labels]
    whitening = _fit_whitening(np.subtract(flat, noise, out=noise).reshape(waves.shape))

    def fit(sums: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre, divisors = sums.sum(axis=0) / counts.sum(), counts.clip(1)[:, None]
        # The standard error of each class's mean less the mean of all, or 0 if it has none.
        errors = np.sqrt(1 / divisors - 1 / counts.sum()) * (counts > 0)[:, None]
        contrasts = (sums / divisors - centre) / np.where(errors > 0, errors, np.inf)
        responses = whitening.apply(contrasts.reshape(-1, *waves.shape[1:]))
        coef = whitening.transpose(_denoise(responses, sfreq)).reshape(len(sums), -1) * errors
        return coef, -coef @ centre

    held_out = np.zeros(members.shape)
    for rows, left_out in zip(folds, fold_sums, strict=True):
        coef, intercept = fit(sums - left_out, counts - members[rows].sum(axis=0))
        held_out[rows] = flat[rows] @ coef.T + intercept
    return Discriminants(*fit(sums, counts), held_out)
