"""Covariances of trials with the sines and cosines of flickering stimuli.

A *line* is a stimulus's frequency or one of its harmonics. Its *band* lies around it, and shows
the background.

A line's matrix is the covariance of the components within its band, stacked on a cosine and a sine.
Those two may have any size, so their variances are chosen to state the line's frequency in Hz and
the trial's duration in seconds. A later step thus needs no settings that could disagree.
"""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._linalg.matrices import adjoint, diagonals
from ..._linalg.whitening import whitener
from .._centring import shifted
from .._spectra import fourier_transform

#: The background of a line is taken from this many hertz on either side, but not from below
#: a third of its frequency, where slow waves would swamp it.
_FLANK = 12.0
#: Where they can, flanks stay below the mains, which recordings either hold or have notched out.
_BELOW_MAINS = 48.0
#: The variance that stands in for a flat trial's, so that its matrices are positive definite.
_FLAT = 1e-4


class Responses(NamedTuple):
    """What the matrices of n trials hold."""

    #: (n, harmonics, r, r), averaged over the stimuli, whose bands nearly coincide.
    backgrounds: np.ndarray
    #: (n, harmonics, r, stimuli, 2), with sinusoids of unit variance.
    amplitudes: np.ndarray
    #: (n,), in seconds.
    durations: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Responses:
        """Return some of the trials."""
        return Responses(*(part[rows] for part in self))


def read_lines(matrices: np.ndarray, rates: np.ndarray, in_order: bool = False) -> np.ndarray:
    """Return the lines (harmonics, stimuli) that matrices state. They must be of these rates."""
    is_shaped = matrices.ndim == 4 and matrices.shape[-1] > 2 and matrices.dtype.kind != "c"
    if is_shaped and matrices.shape[1] % len(rates) == 0:
        stated = matrices[:, :, -2, -2].reshape(len(matrices), -1, len(rates))
        places = np.arange(len(rates)) if in_order else stated[0, 0].argsort().argsort()
        own = (rates if in_order else np.sort(rates))[places]
        lines = np.outer(np.arange(1, stated.shape[1] + 1), own)
        if np.allclose(stated, lines, rtol=1e-6, atol=0):
            return lines
    raise ValueError(
        f"X must come from SSVEPCovariances with the frequencies {rates.tolist()}, and nothing in "
        f"between; its matrices, of shape {matrices.shape}, do not. Give both steps the same "
        "frequencies, and fit them together."
    )


def split(matrices: np.ndarray, n_stimuli: int) -> Responses:
    """Take matrices (n, lines, r + 2, r + 2) apart."""
    by_line = matrices.reshape(len(matrices), -1, n_stimuli, *matrices.shape[2:])
    backgrounds = np.einsum("nhkij->nhij", by_line, dtype=float)[..., :-2, :-2] / n_stimuli
    amplitudes = by_line[..., -2:, :-2] / np.sqrt(diagonals(by_line)[..., -2:, None], dtype=float)
    return Responses(backgrounds, np.moveaxis(amplitudes, -1, 2).copy(), matrices[:, 0, -1, -1])


def shorten(matrices: np.ndarray, share: float) -> None:
    """Restate, in place, the matrices of a bridged trial as those of the share that it holds.

    The trial's gain was measured with its gaps, so the background is right as it is, and the
    amplitudes lack the root of that share.
    """
    matrices[:, :-2, -2] /= np.sqrt(share)
    matrices[:, -2, :-2] /= np.sqrt(share)
    matrices[:, -1, -1] *= share


class LineBands:
    """The bands of lines (harmonics, stimuli), in trials of one length.

    Trials are handled as real *columns* (b, channels, 2 * bins), their Fourier coefficients
    weighted so that their scatter is the mean covariance in the bands.
    """

    def __init__(
        self, lines: np.ndarray, sfreq: float, mains: np.ndarray, fade: float, n_times: int
    ) -> None:
        self._sfreq, self._fade, self._n_times = sfreq, fade, n_times
        self._hertz = centres = lines.ravel()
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
        self._shares = (shares / self._emphasis**2).reshape(*lines.shape, -1)
        #: The bins that each harmonic reaches. Products skip the others, which are most.
        self._reaches = [
            slice(bins[0], bins[-1] + 1) for bins in map(np.flatnonzero, self._shares.any(axis=1))
        ]
        sinusoids = spectra.values.take(self._bins, axis=-1)
        weighted = sinusoids * shares[:, None]
        #: The Cholesky factors (lines, 2, 2) of the covariances of each line's cosine and sine.
        self.roots = np.linalg.cholesky(weighted.view(float) @ adjoint(sinusoids.view(float)))
        orthonormal = np.linalg.inv(self.roots) @ (weighted / self._emphasis).view(float)
        self._references = adjoint(orthonormal.reshape(len(lines), 2 * lines.shape[1], -1)).copy()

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
        """Return the covariances (b, channels, lines, 2) with each line's orthonormal sinusoids."""
        rows = columns.reshape(-1, columns.shape[-1])
        products = np.empty((len(rows), *self._references[:, 0].shape))
        for harmonic, bins in enumerate(self._reaches):
            parts = slice(2 * bins.start, 2 * bins.stop)
            np.matmul(rows[:, parts], self._references[harmonic, parts], out=products[:, harmonic])
        return products.reshape(*columns.shape[:2], -1, 2)

    def matrices(self, columns: np.ndarray) -> np.ndarray:
        """Return (b, lines, r + 2, r + 2), in the layout that `split` reads."""
        count, r, _ = columns.shape
        by_bin = np.zeros((count, len(self._bins), 2, r + 2))
        by_bin[..., :r] = columns.reshape(count, r, -1, 2).transpose(0, 2, 3, 1)
        scatters = (np.ascontiguousarray(adjoint(by_bin)) @ by_bin).reshape(count, -1, (r + 2) ** 2)
        matrices = np.empty((count, *self._shares.shape[:2], (r + 2) ** 2))
        for harmonic, bins in enumerate(self._reaches):
            np.matmul(self._shares[harmonic, :, bins], scatters[:, bins], out=matrices[:, harmonic])
        matrices = matrices.reshape(count, -1, r + 2, r + 2)
        variances = diagonals(matrices)
        variances[..., r], variances[..., r + 1] = self._hertz, self._n_times / self._sfreq
        amplitudes = self.amplitudes(columns) * np.sqrt(variances[0, :, r:])
        matrices[..., :r, r:] = amplitudes.transpose(0, 2, 1, 3)
        matrices[..., r:, :r] = amplitudes.transpose(0, 2, 3, 1)
        # A short trial holds few independent values of a band. Add as many of the whitened
        # background as there are components, which keeps every matrix positive definite.
        powers = np.einsum("blr->bl", variances[..., :r])[..., None]
        variances[..., :r] += np.where(powers > 0, powers / self._n_values, _FLAT)
        return matrices


def line_bands(
    lines: np.ndarray, sfreq: float, mains: np.ndarray, fade: float, n_times: int
) -> LineBands:
    """Return `LineBands`. The latest is remembered, since trials come sorted by their length."""
    return _remembered_bands(tuple(map(tuple, lines)), sfreq, tuple(mains), fade, n_times)


@functools.lru_cache(maxsize=1)
def _remembered_bands(lines: Any, sfreq: float, mains: Any, fade: float, n_times: int) -> LineBands:
    return LineBands(np.array(lines), sfreq, np.array(mains), fade, n_times)
