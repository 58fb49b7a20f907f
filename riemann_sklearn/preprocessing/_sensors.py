"""Finding the sensors that have failed in each sample.

Beyond what `_nulls` finds certain, a channel is judged by three ratios to what is usual:

- its *loudness* and its *faintness*, which are its variance and the inverse of that;
- its *misfit*, the variance that the training set's regression on the other channels leaves.
  Signals from a source reach several sensors, but a fault is a sensor's own, so this finds a
  channel that no longer follows its neighbours.

Each is relative to the sample's median channel, so the sample's gain does not matter.
"""

from __future__ import annotations

import numpy as np
import scipy.linalg

from .._linalg.matrices import congruence, diagonals, plain_median
from .._linalg.operations import factors_and_margins
from .._linalg.whitening import whitener
from ._filling import Filler
from ._nulls import AVERAGED, find_certainly_missing, find_projection
from ._repair import holds_only_rounding

#: Tukey's far fence lies this many interquartile ranges above the upper quartile.
_FAR = 3
_TINY = np.finfo(float).tiny


class Sensors:
    """Judges real covariances (n, channels, channels) by the training set's average one.

    `scales` are the channels' typical variances.
    """

    def __init__(self, average: np.ndarray, scales: np.ndarray) -> None:
        projection = find_projection(average[None], np.ones(1), average, scales, of_sensors=True)[1]
        white = whitener(congruence(projection, average), null=1e-12) @ projection
        colouring, m = average @ white.T, len(average)
        self.filler = Filler(white, colouring, np.eye(m)[:, None])
        #: What gives signals the reference and the rank of the training set, unless that is full.
        self.conforming = None if len(white) == m else colouring @ white
        self.white, self.precision, self._scales = white, white.T @ white, scales
        *self._in_use, self._has_common = self.filler.directions[:, 0].any(axis=0)
        self._nulls = np.zeros((m, 0))
        if self.conforming is not None:
            roots = np.sqrt(scales)[:, None]
            self._nulls = scipy.linalg.null_space((colouring / roots).T, 1e-12) / roots

    def find_missing(
        self, samples: np.ndarray, limits: np.ndarray, faults: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the mask (n, channels + 1) of `Filler`, given limits (3, channels) on `faults`.

        A failed channel spoils its neighbours' misfits too, so the worst is filled in before the
        rest are judged again. If over a third seem to fail, the fault is the recording's, and only
        the certain ones count. Even those must be a minority.
        """
        missing, rows = self.find_certain(samples), np.arange(len(samples))
        channels, count = missing[:, :-1], sum(self._in_use)
        certain = channels.copy()
        faults = self.faults(samples, missing) if faults is None else faults
        while (has_fault := (is_beyond := faults > limits[:, None]).any(axis=(0, 2))).any():
            rows, failed = rows[has_fault], is_beyond[:2, has_fault].any(axis=0)
            # The worst misfit may be within its channel's wide limit, which its neighbours lack.
            worst = faults[2, has_fault].argmax(axis=1)
            failed[np.arange(len(rows)), worst] |= ~failed.any(axis=1)
            channels[rows] |= failed
            if not len(rows := rows[channels[rows].sum(axis=1) <= count / 3]):
                break
            faults = self.faults(samples[rows], missing[rows])
        np.copyto(channels, certain, where=channels.sum(axis=1, keepdims=True) > count / 3)
        channels[channels.sum(axis=1) >= count / 2] = False
        return missing

    def find_certain(self, samples: np.ndarray) -> np.ndarray:
        """Return the mask of flat and interpolated channels, and of a new average reference."""
        variances, of_sum = self._variances(samples)
        is_flat = holds_only_rounding(variances[:, None], self._scales[None])[:, 0]
        missing = np.column_stack([is_flat, of_sum < AVERAGED * variances.sum(axis=1)])
        return (missing | self._find_dependent(samples)) & [*self._in_use, self._has_common]

    def faults(self, samples: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Return loudness, faintness and misfit (3, n, channels) once the `missing` are filled in.

        They are about 1 for a sound channel, and 0 for a missing one.
        """
        if missing.any():
            self.fill(samples := samples.copy(), missing)
        levels = self._variances(samples)[0] / self._scales
        ratios = np.array([levels, self._errors(samples) / diagonals(self.precision).clip(_TINY)])
        loudness, misfits = ratios / plain_median(ratios[..., self._in_use], axis=-1).clip(_TINY)
        faintness = 1 / np.where(loudness > 0, loudness, np.inf)
        return np.array([loudness, faintness, misfits]) * (~missing[:, :-1] & self._in_use)

    def fill(self, samples: np.ndarray, missing: np.ndarray) -> None:
        """Fill in samples in place."""
        self.filler.fill(samples, missing)

    def _find_dependent(self, samples: np.ndarray) -> np.ndarray:
        margins = factors_and_margins(samples[:, None])[1][:, 0]
        return find_certainly_missing(samples, margins, self._scales, self._nulls, of_sensors=True)

    def _variances(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the channels' variances (n, channels), and that (n,) of their sum."""
        return diagonals(samples), abs(samples.sum(axis=(1, 2)))

    def _errors(self, samples: np.ndarray) -> np.ndarray:
        """Return the variances (n, channels) of the signals times the precision."""
        products = samples.reshape(-1, len(self.precision)) @ self.precision
        return np.einsum("nij,ij->nj", products.reshape(samples.shape), self.precision)


class SignalSensors(Sensors):
    """Judges real signals (n, channels, times) of mean zero, without their covariances.

    That misses an interpolated channel, which does a linear filter no harm.
    """

    def fill(self, samples: np.ndarray, missing: np.ndarray) -> None:
        self.filler.fill_signals(samples, missing)

    def _find_dependent(self, samples: np.ndarray) -> np.ndarray:
        return np.zeros(1, bool)

    def _variances(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = np.ones(samples.shape[1]) @ samples
        return np.einsum("nct,nct->nc", samples, samples), np.einsum("nt,nt->n", sums, sums)

    def _errors(self, samples: np.ndarray) -> np.ndarray:
        errors = self.precision @ samples
        return np.einsum("nct,nct->nc", errors, errors)


def fit_limits(faults: np.ndarray, tolerance: float) -> np.ndarray:
    """Return each channel's limits (3, channels), from the training set's `Sensors.faults`.

    A limit is `tolerance`, or Tukey's far fence where a channel varies more, as it does if it tells
    the class. It is at most the square of `tolerance`, since it may also have failed that often.
    """
    logs = np.sort(np.log(np.where(faults > 0, faults, 1)), axis=1)
    lower, upper = logs[:, logs.shape[1] // 4], logs[:, -1 - logs.shape[1] // 4]
    return np.exp(upper + _FAR * (upper - lower)).clip(tolerance, tolerance**2)
