"""Finding the sensors that have failed, from the covariances (n, channels, channels) of samples.

Signals from a source reach several sensors, but a fault is a sensor's own. So each channel is
judged by its *residual*, the part that the other channels do not explain, in two ways:

- Its *misfit* is the residual under the training set's regression. It is large for a loud channel,
  and for one that no longer follows its neighbours.
- Its *silence* is the inverse of the residual under the sample's own regression. It is large for a
  faint channel, and for one that was interpolated.

Both are relative to the sample's other channels, so its gain does not matter.
"""

from __future__ import annotations

import numpy as np

from .._linalg.matrices import adjoint, congruence, diagonals, plain_median
from .._linalg.whitening import whitener
from ._filling import Filler
from ._nulls import is_average_referenced
from ._repair import holds_only_rounding

#: This share of a sample's power, added in all directions, makes a short trial invertible.
_RIDGE = 1e-6
#: Tukey's far fence lies this many interquartile ranges above the upper quartile.
_FAR = 3


class Sensors:
    """The sensors as the training set's average covariance describes them."""

    def __init__(self, average: np.ndarray) -> None:
        self._variances = diagonals(average)
        self.is_alive = self._variances > 0
        self.is_averaged = bool(is_average_referenced(average))
        self._whitening = whitener(average)
        if self.is_averaged:
            self._whitening = self._whitening @ self.referencing()
        colouring = average @ adjoint(self._whitening)
        self.filler = Filler(self._whitening, colouring, np.eye(len(average))[:, None])

    def referencing(self) -> np.ndarray:
        """Return the map that takes the average reference of the channels that were alive."""
        return (np.eye(len(self.is_alive)) - self.is_alive / self.is_alive.sum()) * self.is_alive[
            :, None
        ]

    def find_missing(self, covariances: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return the mask (n, channels + 1) of `Filler`, given limits (2, channels) on `faults`.

        A failed channel spoils its neighbours' residuals too, so the worst is filled in before the
        rest are judged again. A sample lacks no channel if half of them or more seem to fail.
        """
        missing, rows = self.find_certain(covariances), np.arange(len(covariances))
        channels, half = missing[:, :-1], self.is_alive.sum() / 2
        while len(rows := rows[channels[rows].sum(axis=1) < half]):
            faults = self.faults(covariances[rows], missing[rows])
            has_fault = (faults > limits[:, None]).any(axis=(0, 2))
            # The cause may be a channel with wide limits, which only its neighbours exceed.
            blame = (faults / limits.min(axis=1)[:, None, None]).max(axis=0)
            rows = rows[has_fault]
            channels[rows, blame[has_fault].argmax(axis=1)] = True
        channels[channels.sum(axis=1) >= half] = False
        return missing

    def find_certain(self, covariances: np.ndarray) -> np.ndarray:
        """Return the mask of the channels of zeros, and of a new average reference."""
        scales = np.where(self.is_alive, self._variances, np.inf)
        is_flat = holds_only_rounding(diagonals(covariances)[:, None], scales[None])[:, 0]
        lacks_common = is_average_referenced(covariances) & (not self.is_averaged)
        return np.column_stack([is_flat & self.is_alive, lacks_common])

    def faults(self, covariances: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Return the misfits and silences (2, n, channels) once the missing are filled in.

        They are about 1 for a sound channel, and 0 for a missing one.
        """
        self.filler.fill(filled := covariances.copy(), missing)
        white, axes = congruence(self._whitening, filled), self.filler.directions[:, 0, :-1]
        rank, total = len(axes), diagonals(white).sum(axis=1).clip(np.finfo(float).tiny)
        white *= (rank / total)[:, None, None] if rank > 1 else 0
        diagonals(white)[...] += _RIDGE
        residuals = np.einsum("rc,knrc->knc", axes, np.array([white, np.linalg.inv(white)]) @ axes)
        usual = plain_median(residuals[..., self.is_alive], axis=-1) + np.zeros(residuals.shape)
        # A very loud channel raises the median misfit too, but not the power in other directions.
        np.minimum(usual[0], (rank - residuals[0]).clip(_RIDGE) / max(rank - 1, 1), out=usual[0])
        return residuals / usual * ~missing[:, :-1]


def fit_limits(faults: np.ndarray, tolerance: float) -> np.ndarray:
    """Return each channel's limits (2, channels), from the training set's `Sensors.faults`.

    They lie at `tolerance`, or at its square for the silence, which varies more by chance. They
    are raised to Tukey's far fence where a channel varies much, as it does if it tells the class.
    """
    logs = np.log(np.where(faults > 0, faults, 1))
    lower, upper = np.quantile(logs, [0.25, 0.75], axis=1)
    return np.maximum(np.exp(upper + _FAR * (upper - lower)), [[tolerance], [tolerance**2]])
