"""Covariances of trials with the sines and cosines of flickering stimuli.

A *line* is a stimulus's frequency or one of its harmonics. Its *band* lies around it, and shows
the background.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._linalg.matrices import adjoint, diagonals, hermitian_part
from ..._linalg.whitening import whitener
from .._centring import shifted
from .._channels import invert
from .._spectra import fourier_transform

#: The background of a line is taken from this many hertz on either side, but not from below
#: a third of its frequency, where slow waves would swamp it.
_FLANK = 12.0
#: Where they can, flanks stay below the mains, which recordings either hold or have notched out.
_BELOW_MAINS = 48.0
#: Chance correlations grow as a trial shortens. The threshold between rest and a response then
#: rises with the power 1/2 of that for a strong response, and 1 for a weak one.
_SHORTNESS = 0.75
#: The variance that stands in for a flat trial's, so that its matrices are positive definite.
_FLAT = 1e-4


class LineBands:
    """The bands of lines (harmonics, stimuli), in trials of one length.

    Trials are handled as real *columns* (b, channels, 2 * bins), their Fourier coefficients
    weighted so that their scatter is the mean covariance in the bands.
    """

    def __init__(
        self, lines: np.ndarray, sfreq: float, mains: np.ndarray, fade: float, n_times: int
    ) -> None:
        self._sfreq, self._fade, self._n_times = sfreq, fade, n_times
        centres = lines.ravel()
        ceilings = np.where(centres < _BELOW_MAINS, min(_BELOW_MAINS, sfreq / 2), sfreq / 2)
        lows = np.maximum(centres - _FLANK, centres / 3)
        highs = np.minimum(centres + _FLANK, ceilings)
        #: How many independent values of each band a trial holds.
        self._n_values = 2 * (highs - lows)[:, None] * n_times / sfreq

        spectra = fourier_transform(self._sinusoids(centres), sfreq, fade=fade)
        hertz = np.arange(spectra.values.shape[-1]) * sfreq / spectra.n_fft
        ones, shares = (
            replace(spectra, values=np.ones((1, len(hertz)))),
            np.zeros((lines.size, len(hertz))),
        )
        for line, band in enumerate(zip(lows, highs, strict=True)):
            first, (roots,) = ones.band(*band)
            shares[line, first : first + len(roots)] = abs(roots) ** 2
        self._bins = np.flatnonzero(shares.any(axis=0))
        shares, hertz = shares[:, self._bins], hertz[self._bins]
        in_bands = ((lows[:, None] <= hertz) & (hertz <= highs[:, None])).mean(axis=0)
        self._emphasis = np.sqrt(in_bands).clip(1e-12)  # Never zero, so that it can be undone.
        self._shares = shares / self._emphasis**2
        sinusoids = spectra.values.take(self._bins, axis=-1)
        weighted = sinusoids * shares[:, None]
        self._own = hermitian_part(weighted.view(float) @ adjoint(sinusoids.view(float)))
        self._references = (weighted / self._emphasis).view(float).reshape(2 * lines.size, -1).T

        hum = self._sinusoids(mains[mains < sfreq / 2]).reshape(-1, n_times)
        hum -= hum.mean(axis=1, keepdims=True)
        self._hum = whitener(hum @ hum.T) @ hum if len(hum) else hum

    def _sinusoids(self, hertz: np.ndarray) -> np.ndarray:
        """Return cosines and sines (frequencies, 2, times) of unit variance."""
        phases = 2 * np.pi / self._sfreq * np.outer(hertz, np.arange(self._n_times))
        return np.sqrt(2) * np.stack([np.cos(phases), np.sin(phases)], axis=1)

    def columns(self, signals: np.ndarray) -> np.ndarray:
        """Return the columns of trials (b, channels, times), without their hum."""
        rows = shifted(signals).reshape(-1, self._n_times)
        rows -= rows @ self._hum.T @ self._hum
        spectra = fourier_transform(rows.reshape(signals.shape), self._sfreq, fade=self._fade)
        return (spectra.values.take(self._bins, axis=-1) * self._emphasis).view(float)

    def amplitudes(self, columns: np.ndarray) -> np.ndarray:
        """Return the covariances (b, channels, lines, 2) with each line's cosine and sine."""
        products = columns.reshape(-1, columns.shape[-1]) @ self._references
        return products.reshape(*columns.shape[:2], -1, 2)

    def matrices(self, columns: np.ndarray, full_length: int) -> np.ndarray:
        """Return (b, lines, r + 2, r + 2), for a model trained on `full_length` time points."""
        count, r, _ = columns.shape
        by_bin = np.ascontiguousarray(columns.reshape(count, r, -1, 2).transpose(0, 2, 3, 1))
        scatters = (adjoint(by_bin) @ by_bin).reshape(count, -1, r * r)
        matrices = np.empty((count, len(self._shares), r + 2, r + 2))
        matrices[..., :r, :r] = (self._shares @ scatters).reshape(count, -1, r, r)
        matrices[..., :r, r:] = amplitudes = self.amplitudes(columns).swapaxes(1, 2)
        matrices[..., r:, :r] = adjoint(amplitudes)
        # A short trial holds few independent values of a band. Add as many of the whitened
        # background as there are components, which keeps every matrix positive definite.
        variances = diagonals(matrices)[..., :r]
        powers = variances.sum(axis=-1, keepdims=True)
        variances += np.where(powers > 0, powers / self._n_values, _FLAT)
        scale = (full_length / self._n_times) ** _SHORTNESS if full_length else 1.0
        matrices[..., r:, r:] = scale * self._own
        if scale < 1:  # What the signals explain of the sinusoids cannot shrink with the rest.
            explained = adjoint(amplitudes) @ invert(matrices[..., :r, :r]) @ amplitudes
            matrices[..., r:, r:] += (1 - scale) * hermitian_part(explained)
        return matrices


def by_length(
    lines: np.ndarray, sfreq: float, mains: np.ndarray, fade: float
) -> Callable[[int], LineBands]:
    """Return what gives the bands for a length. Blocks come sorted by it, so one is remembered."""
    return functools.lru_cache(1)(functools.partial(LineBands, lines, sfreq, mains, fade))
