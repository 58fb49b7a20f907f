"""From a block of trials to its covariance matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import geometry
from .._base.matrices import spread_rows
from .._linalg import m_estimators
from .._linalg.matrices import (
    diagonals,
    double_dtype,
    unit_diagonal,
    with_bands,
)
from ..preprocessing._repair import shrink, typical_variances
from ._centring import centred
from ._spectra import as_observations, fourier_transform, with_delays

SHRINKAGES = ("oas", "lwf")
ESTIMATORS = (*m_estimators.ESTIMATORS, *SHRINKAGES)
#: The imagery recipe's shrinkage, which keeps the faintest directions of delayed copies in check.
RECIPE_SHRINKAGE = 0.002
#: A rough mean is of at most this many matrices.
_MOST_AVERAGED = 256


@dataclass(frozen=True)
class Estimation:
    """One of `ESTIMATORS`, with the settings of the robust ones."""

    name: str
    quantile: float = 0.9
    tol: float = 1e-8
    max_iter: int = 1000

    @property
    def is_robust(self) -> bool:
        return self.name not in ("scm", *SHRINKAGES)

    def of_observations(self, columns: np.ndarray, count: float | None = None) -> np.ndarray:
        """Estimate from zero-mean columns (b, m, k), which are worth `count` independent ones."""
        if self.name in SHRINKAGES:
            return _shrunk_covariances(columns, self.name, count or columns.shape[-1])
        options = (self.name, self.quantile, self.tol, self.max_iter)
        return m_estimators.estimate_covariances(columns, *options)

    def of_signals(self, signals: np.ndarray, lags: Sequence[int], centre: bool) -> np.ndarray:
        """Estimate from signals (..., channels, times) and their delayed copies."""
        flat = signals.reshape(-1, *signals.shape[-2:])
        flat = centred(flat, self.is_robust) if centre else np.asarray(flat, double_dtype(flat))
        found = self.of_observations(with_delays(flat, lags))
        return found.reshape(*signals.shape[:-2], *found.shape[1:])

    def of_bands(
        self,
        signals: np.ndarray,
        lags: Sequence[int],
        bands: np.ndarray,
        sfreq: float,
        transition: float,
        analytic: bool,
    ) -> np.ndarray:
        """Estimate (b, F, m, m) from signals (b, channels, times), one band at a time."""
        spectra = fourier_transform(signals, sfreq, max(lags))

        def of_band(low: float, high: float) -> np.ndarray:
            first_bin, coefficients = spectra.band(low, high, lags, transition)
            if self.is_robust:  # Outliers stand out in time, not in frequency.
                return self.of_observations(spectra.waveforms(first_bin, coefficients, analytic))
            # A band of B hertz holds BT independent complex values in T seconds.
            count = (high - low) * spectra.n_times / sfreq * (1 if analytic else 2)
            return self.of_observations(as_observations(coefficients, analytic), max(count, 1))

        return np.stack([of_band(low, high) for low, high in bands], axis=1)


def _shrunk_covariances(columns: np.ndarray, rule: str, count: float) -> np.ndarray:
    """Shrink the correlations towards zero, and keep the variances, so that units do not matter.

    The rules are scikit-learn's, on standardised channels. Flat channels take no part.
    """
    sample = m_estimators.estimate_covariances(columns, "scm")
    variances = diagonals(sample).copy()
    m = np.count_nonzero(variances, axis=-1)
    squares = (np.abs(unit_diagonal(sample)[0]) ** 2).sum(axis=(-2, -1))
    if rule == "oas":
        error = (squares + m**2) / (count + 1)
    else:
        precisions = 1 / np.where(variances > 0, variances, np.inf)
        norms = precisions[:, None] @ (columns * columns.conj()).real
        error = ((norms**2).mean(axis=(-2, -1)) - squares).clip(0) / count
    shrinkages = error / np.maximum(squares - m, error).clip(np.finfo(float).tiny)
    sample *= 1 - shrinkages[:, None, None]
    diagonals(sample)[...] = variances
    return sample


def rough_mean(matrices: np.ndarray) -> np.ndarray:
    """Return about the geometric mean of matrices that may be singular.

    They are shrunk meanwhile as the imagery recipe shrinks them, so that both find one centre.
    """
    samples = with_bands(matrices[spread_rows(len(matrices), _MOST_AVERAGED)])
    targets = typical_variances(diagonals(samples))[..., None] * np.eye(samples.shape[-1])
    centre = geometry.mean(shrink(samples, targets, RECIPE_SHRINKAGE), tol=np.inf)
    undone = shrink(centre[None], targets, RECIPE_SHRINKAGE / (RECIPE_SHRINKAGE - 1))
    return (undone * diagonals(samples).any(axis=0)[..., None]).reshape(matrices.shape[1:])
