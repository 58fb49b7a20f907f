"""How the channels vary together: scatter, gains, loud trials and patterns."""

from __future__ import annotations

import numpy as np

from .._linalg.chunks import chunks
from .._linalg.coordinates import from_coordinates
from .._linalg.matrices import adjoint, diagonals, plain_median, positive_median, unit_diagonal
from .._linalg.operations import factors_and_margins, inverses

#: A trial with more than this many times the median power holds an artefact.
LOUD = 4.0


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


def trial_gains(whitened: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Return the gains (n, 1, 1) of trials ``white @ signals``, or 1 for a flat one.

    They are measured on the residuals, what the other channels leave unexplained of each. Their
    median is blind to a few noisy channels, and to a source that reaches many.
    """
    lengths = np.linalg.norm(white, axis=0)
    residuals = (white[:, lengths > 0] / lengths[lengths > 0]).T @ whitened
    levels = plain_median(mean_squares(residuals), axis=1)
    return np.sqrt(np.where(levels > 0, levels, 1))[..., None]


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the inverses and log-determinants of small, real, positive definite matrices.

    For many, this is several times faster than LAPACK.
    """
    m = matrices.shape[-1]
    factors = factors_and_margins(matrices.reshape(-1, 1, m, m))[0]
    log_determinants = 2 * np.log(diagonals(factors)).sum(axis=-1).reshape(matrices.shape[:-2])
    return from_coordinates(inverses(factors), m, False).reshape(matrices.shape), log_determinants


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
