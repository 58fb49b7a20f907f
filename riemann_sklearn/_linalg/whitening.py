"""Linear maps that leave a covariance white."""

from __future__ import annotations

import numpy as np

from .matrices import adjoint, diagonals, unit_diagonal

#: At unit diagonal, a direction with less variance than this holds only rounding noise.
_NULL = 1e-7


def whitener(covariance: np.ndarray, null: float = _NULL) -> np.ndarray:
    """Return rows W (rank, m) with W C W* = I, the strongest direction at unit diagonal first."""
    correlations, divisors = unit_diagonal(covariance)
    values, vectors = np.linalg.eigh(correlations)
    if not (kept := np.flatnonzero(values > null)[::-1]).size:
        raise ValueError("Every channel of X is flat.")
    rows = adjoint(vectors[:, kept] / np.sqrt(values[kept])) / np.sqrt(diagonals(divisors))
    return rows * (diagonals(covariance) > 0)


def matrix_power(matrices: np.ndarray, exponent: float) -> np.ndarray:
    """Raise positive definite matrices to a power."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors * values[..., None, :] ** exponent @ adjoint(vectors)
