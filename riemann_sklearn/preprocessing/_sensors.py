"""Finding the sensors that have failed in each sample.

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

from .._linalg.matrices import diagonals, plain_median
from .._linalg.operations import factors_and_margins, inverses
from .._linalg.whitening import whitener
from ._filling import Filler
from ._nulls import AVERAGED, is_average_referenced
from ._repair import holds_only_rounding

#: This share of each channel's variance makes the covariance of a short trial invertible.
_RIDGE = 1e-9
#: Tukey's far fence lies this many interquartile ranges above the upper quartile.
_FAR = 3
_TINY = np.finfo(float).tiny


class Sensors:
    """Judges real covariances (n, channels, channels) by the training set's average one."""

    def __init__(self, average: np.ndarray) -> None:
        self.is_alive = alive = diagonals(average) > 0
        self.is_averaged = bool(is_average_referenced(average))
        #: The map that takes the average reference of the channels that were alive.
        self.referencing = (np.eye(len(alive)) - alive / alive.sum()) * alive[:, None]
        white = whitener(average) @ self.referencing if self.is_averaged else whitener(average)
        self._rank, self._precision = len(white), white.T @ white
        self._scales = np.where(alive, diagonals(average), np.inf)
        self._average = average
        self.filler = Filler(white, average @ white.T, np.eye(len(alive))[:, None])

    def find_missing(
        self, samples: np.ndarray, limits: np.ndarray, faults: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the mask (n, channels + 1) of `Filler`, given limits (2, channels) on `faults`.

        A failed channel spoils its neighbours' residuals too, so the worst is filled in before the
        rest are judged again. A sample lacks no channel if half of them or more seem to fail.
        """
        missing, rows = self.find_certain(samples), np.arange(len(samples))
        channels, half = missing[:, :-1], self.is_alive.sum() / 2
        faults = self.faults(samples, missing) if faults is None else faults
        while (has_fault := (faults > limits[:, None]).any(axis=(0, 2))).any():
            # The cause may be a channel with wide limits, which only its neighbours exceed.
            blame = (faults[:, has_fault] / limits.min(axis=1)[:, None, None]).max(axis=0)
            channels[rows := rows[has_fault], blame.argmax(axis=1)] = True
            if not len(rows := rows[channels[rows].sum(axis=1) < half]):
                break
            faults = self.faults(samples[rows], missing[rows])
        channels[channels.sum(axis=1) >= half] = False
        return missing

    def find_certain(self, samples: np.ndarray) -> np.ndarray:
        """Return the mask of the channels of zeros, and of a new average reference."""
        variances, of_sum = self._variances(samples)
        is_flat = holds_only_rounding(variances[:, None], self._scales[None])[:, 0]
        lacks_common = (of_sum < AVERAGED * variances.sum(axis=1)) & (not self.is_averaged)
        return np.column_stack([is_flat & self.is_alive, lacks_common])

    def faults(self, samples: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Return the misfits and silences (2, n, channels) once the `missing` are filled in.

        They are about 1 for a sound channel, and 0 for a missing one.
        """
        if missing.any():
            self.fill(samples := samples.copy(), missing)
        powers, errors, silences = self._residuals(samples)
        misfits = errors / diagonals(self._precision).clip(_TINY)
        faults = np.array([misfits, silences]) * self.is_alive
        usual = plain_median(faults[..., self.is_alive], axis=-1) + np.zeros(faults.shape)
        # A very loud channel raises the median misfit too, but not the power in other directions.
        elsewhere = (powers[:, None] - misfits).clip(_RIDGE * misfits) / max(self._rank - 1, 1)
        np.minimum(usual[0], elsewhere, out=usual[0])
        return faults / usual.clip(_TINY) * ~missing[:, :-1] * (self._rank > 2)

    def fill(self, samples: np.ndarray, missing: np.ndarray) -> None:
        """Fill in samples in place."""
        self.filler.fill(samples, missing)

    def _variances(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the channels' variances (n, channels), and that (n,) of their sum."""
        return diagonals(samples), abs(samples.sum(axis=(1, 2)))

    def _residuals(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the whitened powers (n,), the variances after the precision, and the silences."""
        n, m, _ = samples.shape
        products = (samples.reshape(-1, m) @ self._precision).reshape(n, m, m)
        powers = diagonals(products).sum(axis=1)
        # What the average lacks, such as the common signal, is made up so that there is an inverse.
        scales = np.where(self.is_alive, self._scales, 1)
        lacking = np.eye(m) - self._average @ self._precision
        padding = lacking * scales @ lacking.T + _RIDGE * np.diag(scales)
        gains = self._rank / np.where(powers > 0, powers, np.inf)
        matrices = np.concatenate([self._average[None], samples * gains[:, None, None]]) + padding
        factors, margins = factors_and_margins(matrices[:, None])
        factors[margins == 0] = factors[0]
        precisions = inverses(factors)[:, 0, :m]
        errors = np.einsum("nij,ij->nj", products, self._precision)
        return powers, errors, precisions[1:] / precisions[0]


class SignalSensors(Sensors):
    """Judges real signals (n, channels, times) of mean zero, which need no covariances.

    They may be too short for a regression of their own, so silence is the inverse of the variance.
    That misses an interpolated channel, which does a linear filter no harm.
    """

    def fill(self, samples: np.ndarray, missing: np.ndarray) -> None:
        self.filler.fill_signals(samples, missing)

    def _variances(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = np.ones(samples.shape[1]) @ samples
        return np.einsum("nct,nct->nc", samples, samples), np.einsum("nt,nt->n", sums, sums)

    def _residuals(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        errors = self._precision @ samples
        levels = np.einsum("nct,nct->nc", samples, samples) / self._scales
        return (
            np.einsum("nct,nct->n", samples, errors),
            np.einsum("nct,nct->nc", errors, errors),
            1 / np.where(levels > 0, levels, np.inf),
        )


def fit_limits(faults: np.ndarray, tolerance: float) -> np.ndarray:
    """Return each channel's limits (2, channels), from the training set's `Sensors.faults`.

    They lie at `tolerance`, or at its square for the silence, which varies more by chance. They
    are raised to Tukey's far fence where a channel varies much, as it does if it tells the class.
    """
    logs = np.sort(np.log(np.where(faults > 0, faults, 1)), axis=1)
    lower, upper = logs[:, logs.shape[1] // 4], logs[:, -1 - logs.shape[1] // 4]
    return np.maximum(np.exp(upper + _FAR * (upper - lower)), [[tolerance], [tolerance**2]])
