"""Frequency bands and time delays of trials, from one Fourier transform."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from ._centring import centred, shifted

#: The seconds over which a trial fades in and out. Cut off sharply, it would leak mains hum
#: and slow waves into every band.
_FADE = 0.1


def taper(n_times: int, sfreq: float) -> np.ndarray:
    """Return a Tukey window whose ramps last `_FADE`, or a quarter of the trial if that is less."""
    from_edge = np.minimum(np.arange(n_times), np.arange(n_times)[::-1]) + 0.5
    return np.sin(np.pi / 2 * (from_edge / min(_FADE * sfreq, n_times / 4)).clip(max=1)) ** 2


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
        edges = np.array([[low], [high]]) * self.n_fft / self.sfreq
        # An edge is a ramp at least one bin wide. So a bin counts by the share of it that lies
        # in the band, no band is ever empty, and adjacent bands add up.
        widths = (transition * edges).clip(1)
        starts, stops = (edges - widths / 2).ravel(), (edges + widths / 2).ravel()
        bins = np.arange(max(int(starts[0]), 0), min(int(stops[1]) + 1, self.values.shape[-1]))
        steps = ((bins - edges) / widths + 0.5).clip(0, 1)
        shares = (steps[0] - steps[1]).clip(0)
        gains = np.sqrt(shares) * np.exp(-2j * np.pi / self.n_fft * np.outer(lags, bins))
        delayed = self.values[..., None, :, bins[0] : bins[-1] + 1] * gains[:, None]
        return int(bins[0]), delayed.reshape(*self.values.shape[:-2], -1, len(bins))

    def waveforms(self, first_bin: int, coefficients: np.ndarray, analytic: bool) -> np.ndarray:
        """Return the signals (..., times) of what `band` gave: real ones, or analytic ones."""
        padded = np.pad(coefficients, [(0, 0)] * (coefficients.ndim - 1) + [(first_bin, 0)])
        inverse, scale = (fft.ifft, 1.0) if analytic else (fft.irfft, 0.5)
        signals = inverse(padded, self.n_fft)[..., : self.n_times]
        return signals * np.sqrt(scale * self.n_times * self.n_fft)


def fourier_transform(signals: np.ndarray, sfreq: float, most_lag: int = 0) -> Spectra:
    """Detrend, taper and transform real signals (..., times), with room to delay them."""
    n_times = signals.shape[-1]
    n_fft = fft.next_fast_len(n_times + most_lag, real=True)
    ramp = np.arange(n_times) - (n_times - 1) / 2
    ramp /= np.linalg.norm(ramp) or 1
    window = taper(n_times, sfreq)
    rows = centred(signals).reshape(-1, n_times)
    rows -= np.outer(rows @ ramp, ramp)
    rows *= window * np.sqrt(2 / (n_fft * window @ window))
    return Spectra(fft.rfft(rows, n_fft).reshape(*signals.shape[:-1], -1), sfreq, n_times, n_fft)


def as_observations(coefficients: np.ndarray, analytic: bool = False) -> np.ndarray:
    """Return columns whose mean outer product is the band's covariance, or its cross-spectrum."""
    columns = coefficients if analytic else np.ascontiguousarray(coefficients).view(float)
    return columns * np.sqrt(columns.shape[-1])


def with_delays(signals: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """Stack delayed copies on the channels. They wrap around, which makes the result Toeplitz."""
    if len(lags) == 1:
        return signals
    return np.concatenate([np.roll(signals, lag, axis=-1) for lag in lags], axis=-2)


def decimation_matrix(n_times: int, count: int, sfreq: float) -> np.ndarray:
    """Return the map (n_times, count) that centres, tapers, and keeps the lowest cosine terms."""
    rows = fft.idct(fft.dct(np.eye(count), norm="ortho"), n=n_times, norm="ortho")
    rows *= taper(n_times, sfreq) * np.sqrt(count / n_times)
    rows -= rows.mean(axis=1, keepdims=True)
    return np.ascontiguousarray(rows.T)


def decimate(signals: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a `decimation_matrix` to real signals (..., times). Constant ones give exact zeros."""
    return (shifted(signals).reshape(-1, len(matrix)) @ matrix).reshape(*signals.shape[:-1], -1)
