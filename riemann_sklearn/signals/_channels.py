"""How the channels vary together: whitening, loud trials and flat channels."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._checks.errors import SampleError, sample_at
from .._linalg.chunks import chunks
from .._linalg.matrices import adjoint, diagonals, positive_median, unit_diagonal
from .._linalg.whitening import whitener
from ._centring import centred
from ._trials import Trials

#: A trial with more than this many times the median power holds an artefact.
LOUD = 4.0
#: A channel below this share of its usual variance has dropped out.
_FLAT = 1e-4
#: Units differ by 1,000 or more. Amplitudes that change by this factor have changed their unit.
_OTHER_UNIT = 300.0


def scatter(signals: np.ndarray, gains: np.ndarray | None = None) -> np.ndarray:
    """Sum xx* over the trials and times of signals (n, channels, times), each times its gain."""
    n, m, n_times = signals.shape
    weights = np.ones(n) if gains is None else gains.ravel() ** 2
    total = np.zeros((m, m), signals.dtype)
    for rows in chunks(n, 4 * m * (m + n_times), 1):
        total += np.einsum("n,nij->ij", weights[rows], signals[rows] @ adjoint(signals[rows]))
    return total


def mean_squares(signals: np.ndarray) -> np.ndarray:
    """Return the mean squares (n, channels) of real signals (n, channels, times)."""
    return np.einsum("nct,nct->nc", signals, signals) / signals.shape[-1]


def damping(powers: np.ndarray, most: float) -> np.ndarray:
    """Return gains (n, 1, 1): 1 up to the `most` power. Beyond it, louder trials end quieter."""
    gains = np.divide(most, powers, out=np.ones(len(powers)), where=powers > most)
    return gains[:, None, None]


def artefact_damping(variances: np.ndarray) -> np.ndarray:
    """Return the `damping` of loud trials, from their variances (n, channels) in any units."""
    usual = positive_median(variances)
    powers = variances @ (1 / np.where(usual > 0, usual, np.inf))
    return damping(powers, float(LOUD * positive_median(powers)))


def _gains(variances: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return the factor by which all of each trial's live channels have grown, or shrunk."""
    with np.errstate(all="ignore"):
        levels = np.sqrt(np.where(usual > 0, variances / usual, 0))
    # Artefacts make some channels large, and dropouts make some small. A unit moves them all.
    least, most = np.where(levels > 0, levels, np.inf).min(axis=1), levels.max(axis=1)
    return np.where((most > 0) & np.isfinite(most), np.clip(1, least, most), 1)


def check_units(trials: Trials, covariance: np.ndarray) -> None:
    """Apply `check_variances` to trials, given the training trials' covariance."""
    usual = diagonals(covariance)

    def variances(rows: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return mean_squares(centred(trials.read(rows)))

    # The first trial spares almost every batch a second reading.
    if not 0.1 < _gains(variances(np.arange(1)), usual)[0] < 10:
        check_variances(np.concatenate([variances(rows) for rows in trials.blocks()]), usual)


def check_variances(variances: np.ndarray, usual: np.ndarray) -> None:
    """Refuse trials (n, channels) of which most are far larger, or far smaller, than usual."""
    if usual[0] / 100 < variances[0, 0] < usual[0] * 100:
        return
    found = np.sort(_gains(variances, usual))
    gain = np.clip(1, found[(len(found) - 1) // 2], found[len(found) // 2])
    if not 1 / _OTHER_UNIT < gain < _OTHER_UNIT:
        raise ValueError(
            f"The amplitudes of X are about {gain:.0e} times those seen in fit. Give both in one "
            "unit: MNE's Epochs are in volts, and MOABB's arrays in microvolts. If the unit is "
            "right, the recording is broken; drop these trials."
        )


def check_not_flat(has_signal: np.ndarray) -> None:
    """Refuse a trial without signal, which a model would take for the absence of a response."""
    if not has_signal.all():
        raise SampleError(sample_at(int(has_signal.argmin())), "is flat on every channel. Drop it.")


def flat_channel_fillers(
    variances: np.ndarray, covariance: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield trials with the same flat channels, and the map (m, m) that fills them in.

    Each is replaced by its regression on the others. A spatial filter cancels noise between
    channels, so one that is missing would let it through.
    """
    usual = diagonals(covariance)
    alive = np.flatnonzero(usual)
    levels = variances[:, alive] / usual[alive]
    loudest = levels.max(axis=1, keepdims=True)
    if not (levels < _FLAT * loudest).any():
        return
    # An artefact on a few channels does not make the others flat.
    flat = levels < _FLAT * np.clip(1, np.quantile(levels, 0.25, axis=1, keepdims=True), loudest)
    for pattern in np.unique(flat[flat.any(axis=1)], axis=0):
        lost, good, filler = alive[pattern], alive[~pattern], np.eye(len(usual))
        white = whitener(covariance[np.ix_(good, good)])
        filler[lost] = 0
        filler[np.ix_(lost, good)] = covariance[np.ix_(lost, good)] @ white.T @ white
        yield np.flatnonzero((flat == pattern).all(axis=1)), filler


def fill_flat_channels(signals: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Apply the `flat_channel_fillers` in place. Offsets must be gone."""
    for rows, filler in flat_channel_fillers(mean_squares(signals), covariance):
        signals[rows] = filler @ signals[rows]
    return signals


def leading_axes(matrix: np.ndarray, count: int) -> np.ndarray:
    """Return as rows the conjugates of the eigenvectors with the largest eigenvalues."""
    return adjoint(np.linalg.eigh(matrix)[1])[::-1][:count]


def orient(filters: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return filters of unit variance and their patterns, each with its largest entry positive."""
    patterns = filters.conj() @ covariance.T
    signs = peak_signs(patterns / np.sqrt(diagonals(unit_diagonal(covariance)[1])))
    return filters * signs, patterns / signs


def peak_signs(rows: np.ndarray) -> np.ndarray:
    """Return, as a column, the sign or phase of each row's largest entry."""
    # Two channels often tie, and rounding must not choose between them.
    is_peak = np.abs(rows) >= 0.9999 * np.abs(rows).max(axis=1, keepdims=True)
    peaks = np.take_along_axis(rows, is_peak.argmax(axis=1)[:, None], axis=1)
    return peaks / np.abs(peaks)
