"""Frequency bands and time delays of trials, from one Fourier transform."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.linalg import blas

#: The seconds over which a trial fades in and out. Cut off sharply, it would leak mains hum
#: and slow waves into every band.
FADE = 0.1


def taper(n_times: int, sfreq: float, fade: float = FADE) -> np.ndarray:
    """Return a Tukey window whose ramps last `fade`, or a quarter of the trial if that is less."""
    from_edge = np.minimum(np.arange(n_times), np.arange(n_times)[::-1]) + 0.5
    return np.sin(np.pi / 2 * (from_edge / min(fade * sfreq, n_times / 4)).clip(max=1)) ** 2


@dataclass(frozen=True)
class Spectra:
    """Fourier coefficients, scaled so that their squares over a band sum to its variance."""

    #: (..., channels, bins), from 0 Hz up to half of the sampling rate.
    values: np.ndarray
    sfreq: float
    n_times: int
    #: The length that the trials were padded to.
    n_fft: int

    def band(
        self, low: float, high: float, lags: Sequence[int] = (0,), transition: float = 0.0
    ) -> tuple[int, np.ndarray]:
        """Return a band's first bin, and its coefficients (..., lags * channels, bins)."""
        first, gains = _band_gains(low, high, tuple(lags), transition, self.n_fft, self.sfreq)
        delayed = self.values[..., None, :, first : first + gains.shape[1]] * gains[:, None]
        return first, delayed.reshape(*self.values.shape[:-2], -1, gains.shape[1])

    def waveforms(self, first_bin: int, coefficients: np.ndarray, analytic: bool) -> np.ndarray:
        """Return the signals (..., times) of what `band` gave: real ones, or analytic ones."""
        padded = np.pad(coefficients, [(0, 0)] * (coefficients.ndim - 1) + [(first_bin, 0)])
        inverse, scale = (fft.ifft, 1.0) if analytic else (fft.irfft, 0.5)
        signals = inverse(padded, self.n_fft)[..., : self.n_times]
        return signals * np.sqrt(scale * self.n_times * self.n_fft)


@functools.lru_cache(maxsize=256)
def _band_gains(
    low: float, high: float, lags: tuple[int, ...], transition: float, n_fft: int, sfreq: float
) -> tuple[int, np.ndarray]:
    """Return a band's first bin, and the factors (lags, bins) that cut it out and delay it."""
    edges = np.array([[low], [high]]) * n_fft / sfreq
    # An edge is a ramp at least one bin wide. So a bin counts by the share of it that lies in the
    # band, no band is ever empty, and adjacent bands add up.
    widths = (transition * edges).clip(1)
    starts, stops = (edges - widths / 2).ravel(), (edges + widths / 2).ravel()
    bins = np.arange(max(int(starts[0]), 0), min(int(stops[1]), n_fft // 2) + 1)
    steps = ((bins - edges) / widths + 0.5).clip(0, 1)
    shares = (steps[0] - steps[1]).clip(0)
    return int(bins[0]), np.sqrt(shares) * np.exp(-2j * np.pi / n_fft * np.outer(lags, bins))


@functools.lru_cache(maxsize=4)
def _window_and_trends(
    n_times: int, n_fft: int, sfreq: float, fade: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scaled taper (n_fft,), and an orthonormal constant and ramp (2, n_fft)."""
    window, trends = np.zeros(n_fft), np.zeros((2, n_fft))
    window[:n_times] = taper(n_times, sfreq, fade)
    ramp = np.arange(n_times) - (n_times - 1) / 2
    trends[0, :n_times], trends[1, :n_times] = n_times**-0.5, ramp / (np.linalg.norm(ramp) or 1)
    return window * np.sqrt(2 / (n_fft * window @ window)), trends


def fourier_transform(
    signals: np.ndarray, sfreq: float, most_lag: int = 0, fade: float = FADE
) -> Spectra:
    """Detrend, taper and transform real signals (..., times), with room to delay them."""
    n_times = signals.shape[-1]
    n_fft = fft.next_fast_len(n_times + most_lag, real=True)
    window, trends = _window_and_trends(n_times, n_fft, sfreq, fade)
    padded = np.zeros((*signals.shape[:-1], n_fft))
    padded[..., :n_times] = signals
    rows = padded.reshape(-1, n_fft)
    rows -= rows[:, :1].copy()  # This leaves a constant channel exactly zero.
    rows = blas.dgemm(-1.0, trends.T, trends @ rows.T, 1.0, rows.T, overwrite_c=True).T
    rows *= window
    return Spectra(fft.rfft(rows).reshape(*signals.shape[:-1], -1), sfreq, n_times, n_fft)


def as_observations(coefficients: np.ndarray, analytic: bool = False) -> np.ndarray:
    """Return columns whose mean outer product is the band's covariance, or its cross-spectrum.

    The coefficients are overwritten.
    """
    columns = coefficients if analytic else np.ascontiguousarray(coefficients).view(float)
    columns *= np.sqrt(columns.shape[-1])
    return columns


def with_delays(signals: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """Stack delayed copies on the channels. They wrap around, which makes the result Toeplitz."""
    if len(lags) == 1:
        return signals
    return np.concatenate([np.roll(signals, lag, axis=-1) for lag in lags], axis=-2)
