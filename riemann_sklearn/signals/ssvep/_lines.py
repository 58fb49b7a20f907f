"""Covariances of trials with the sines and cosines of flickering stimuli."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._checks.limits import MAX_FREQUENCIES
from ..._linalg.matrices import adjoint, diagonals, hermitian_part
from .._spectra import Spectra, fourier_transform

#: The background of a line is taken from this many hertz on either side, but not from below
#: a third of its frequency, where slow waves would swamp it.
_FLANK = 12.0
#: Where they can, flanks stay below the mains, which recordings either hold or have notched out.
_BELOW_MAINS = 48.0
#: "auto" takes up to this many harmonics, and none above the frequency where responses fade out.
_MOST_HARMONICS, _HIGHEST_RESPONSE = 3, 90.0


def check_frequencies(frequencies: Any) -> np.ndarray:
    """Return the rates of flicker as an array."""
    problem = (
        f"frequencies must be the stimuli's distinct rates in Hz, at most {MAX_FREQUENCIES} of "
        f"them; got {frequencies!r}. A rest class has none."
    )
    try:
        rates = np.array(frequencies, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    is_list = rates.ndim == 1 and 0 < len(np.unique(rates)) == len(rates) <= MAX_FREQUENCIES
    if not (is_list and (rates > 0).all() and np.isfinite(rates).all()):
        raise ValueError(problem)
    return rates


def find_lines(frequencies: Any, n_harmonics: int | str, sfreq: float) -> np.ndarray:
    """Return the frequencies (harmonics, stimuli) at which responses are sought."""
    rates = check_frequencies(frequencies)
    if n_harmonics == "auto":
        below = np.ceil(min(_HIGHEST_RESPONSE, sfreq / 2) / rates.max()) - 1
        n_harmonics = int(np.clip(below, 1, _MOST_HARMONICS))
    if int(n_harmonics) * rates.max() >= sfreq / 2:
        raise ValueError(
            f"{n_harmonics} x {rates.max():g} Hz is not below half of sfreq, {sfreq:g}. Check "
            "frequencies and sfreq, or lower n_harmonics."
        )
    return np.outer(np.arange(1, int(n_harmonics) + 1), rates)


def _bands(lines: np.ndarray, sfreq: float) -> np.ndarray:
    """Return the band (lines, 2) around each line."""
    centres = lines.ravel()
    ceilings = np.where(centres < _BELOW_MAINS, min(_BELOW_MAINS, sfreq / 2), sfreq / 2)
    lows = np.maximum(centres - _FLANK, centres / 3)
    return np.column_stack([lows, np.minimum(centres + _FLANK, ceilings)])


def _references(lines: np.ndarray, n_times: int, sfreq: float) -> Spectra:
    """Return the spectra (lines, 2, bins) of each line's cosine and sine, of unit variance."""
    phases = 2 * np.pi / sfreq * np.outer(lines, np.arange(n_times))
    return fourier_transform(np.sqrt(2) * np.stack([np.cos(phases), np.sin(phases)], 1), sfreq)


class LineCovariances:
    """Computes matrices (b, lines, r + 2, r + 2) from the spectra of filtered trials."""

    def __init__(self, lines: np.ndarray, sfreq: float) -> None:
        self.lines, self.sfreq, self.bands = lines, sfreq, _bands(lines, sfreq)
        self._latest: tuple[int, list[np.ndarray]] = (0, [])

    def references(self, n_times: int) -> list[np.ndarray]:
        """Return each line's sinusoids within its band. Blocks come sorted by their length."""
        if (latest := self._latest)[0] != n_times:
            spectra = _references(self.lines, n_times, self.sfreq)
            bands = [spectra.band(*band)[1][line].copy() for line, band in enumerate(self.bands)]
            self._latest = latest = n_times, [band.view(float) for band in bands]
        return latest[1]

    def of_channels(self, spectra: Spectra) -> np.ndarray:
        """Return the channels' covariances (b, m, m), averaged over the lines' bands."""
        hertz = np.arange(spectra.values.shape[-1]) * self.sfreq / spectra.n_fft
        shares = ((self.bands[:, :1] <= hertz) & (hertz <= self.bands[:, 1:])).mean(axis=0)
        bins = np.flatnonzero(shares)
        columns = (spectra.values.take(bins, axis=-1) * np.sqrt(shares[bins])).view(float)
        return columns @ adjoint(columns)

    def __call__(self, spectra: Spectra, lacking: np.ndarray | None = None) -> np.ndarray:
        """`lacking` (b, r, r) is the share of the whitened background that each trial has lost."""
        (count, r, _), n_times = spectra.values.shape, spectra.n_times
        matrices = np.empty((count, len(self.bands), r + 2, r + 2))
        for line, reference in enumerate(self.references(n_times)):
            band = spectra.band(*self.bands[line])[1].view(float)
            both = np.concatenate([band, np.broadcast_to(reference, (count, *reference.shape))], 1)
            matrices[:, line] = both @ adjoint(both)
        if lacking is not None:
            powers = diagonals(matrices)[..., :r].sum(axis=-1)
            powers /= r - diagonals(lacking).sum(axis=-1, keepdims=True)
            matrices[..., :r, :r] += powers[..., None, None] * lacking[:, None]
        # A short trial holds few independent values of a band. Add as many of the whitened
        # background as there are components, which keeps every matrix positive definite.
        n_values = 2 * np.diff(self.bands) * n_times / self.sfreq
        variances = diagonals(matrices)
        variances[..., :r] += variances[..., :r].sum(axis=-1, keepdims=True) / n_values
        return hermitian_part(matrices)
