"""Finding the sensors that have failed in each sample.

Beyond what `_nulls` finds certain, a channel is judged by four ratios to what is usual:

- its *loudness* and its *faintness*, which are its variance and the inverse of that;
- its *misfit*, the variance that the training set's regression on the other channels leaves.
  Signals from a source reach several sensors, but a fault is a sensor's own, so this finds a
  channel that no longer follows its neighbours;
- its *F ratio*, the misfit over the level of the other channels without it. A channel's own noise
  raises every misfit where the channels are few and alike, and only this ratio then shows it.

The first three are relative to the sample's median channel. So the sample's gain does not matter.
The signal that all channels share is judged by the last two, as one more channel. It fails if the
reference electrode does, or is another.
"""

from __future__ import annotations

import numpy as np
import scipy.linalg

from .._linalg.matrices import congruence, diagonals, plain_median
from .._linalg.operations import factors_and_margins
from .._linalg.whitening import whitener
from ._filling import Filler, null_directions
from ._nulls import AVERAGED, find_certainly_missing, find_projection
from ._repair import holds_only_rounding

#: Tukey's far fence lies this many interquartile ranges above the upper quartile.
_FAR = 3
#: The F ratio's tolerance, as a share of the others'. By default it finds a channel that is
#: independent of the rest, once its own noise makes it about three times as loud.
_F_SHARE = 1 / 3
#: A direction with less than this share of the usual variance is absent. On PhysioNet's imagery it
#: has 0.01 to 0.2 once a strong ICA component is removed, and 0.6 to 1.3 after interpolation.
_ABSENT = 0.25
#: A class shows what is usual for it from this many samples on.
LEAST_OF_A_CLASS = 4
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
        #: Columns that give the misfits: of each channel, and of the signal that all share.
        self._probes = white.T @ self.filler.directions[:, 0]
        self._in_use = self.filler.directions[:, 0].any(axis=0)
        self._nulls = np.zeros((m, 0))
        if self.conforming is not None:
            roots = np.sqrt(scales)[:, None]
            self._nulls = scipy.linalg.null_space((colouring / roots).T, 1e-12) / roots

    def find_missing(
        self,
        samples: np.ndarray,
        missing: np.ndarray,
        limits: np.ndarray,
        faults: np.ndarray | None = None,
    ) -> np.ndarray:
        """Add to the mask of `find_certain` the channels whose `faults` exceed their limits.

        A failed channel spoils its neighbours' misfits too, so the worst is filled in before the
        rest are judged again. If over a third seem to fail, the fault is the recording's, and only
        the certain ones count. Even those must be a minority.
        """
        if limits.shape != (4, missing.shape[1]):
            raise ValueError("limits_ must hold four limits for each channel, and four more.")
        missing, rows = missing.copy(), np.arange(len(samples))
        channels, count = missing[:, :-1], self._in_use[:-1].sum()
        certain = channels.copy()
        faults = self.faults(samples, missing) if faults is None else faults
        while (has_fault := (is_beyond := faults > limits[:, None]).any(axis=(0, 2))).any():
            rows, is_beyond = rows[has_fault], is_beyond[:, has_fault]
            failed, worst = is_beyond[:2].any(axis=0), faults[2, has_fault].argmax(axis=1)
            # Another reference makes channels louder or fainter, but not by the square of a limit.
            is_rereferenced = is_beyond[..., -1].any(axis=0) & (worst == channels.shape[1])
            is_gross = (faults[:2, has_fault] > limits[:2, None] ** 2).any(axis=0)
            failed[is_rereferenced] = is_gross[is_rereferenced]
            # The worst misfit may be within its channel's wide limit, which its neighbours lack.
            failed[np.arange(len(rows)), worst] |= ~failed.any(axis=1)
            missing[rows] |= failed
            if not len(rows := rows[channels[rows].sum(axis=1) <= count / 3]):
                break
            faults = self.faults(samples[rows], missing[rows])
        np.copyto(channels, certain, where=channels.sum(axis=1, keepdims=True) > count / 3)
        channels[channels.sum(axis=1) >= count / 2] = False
        return missing

    def find_certain(self, samples: np.ndarray) -> np.ndarray:
        """Return the mask of flat and interpolated channels, and of a new average reference."""
        variances, of_sum = self._variances(samples), self._variance_of_sum(samples)
        is_flat = holds_only_rounding(variances[:, None], self._scales[None])[:, 0]
        missing = np.column_stack([is_flat, of_sum < AVERAGED * variances.sum(axis=1)])
        return (missing | self._find_dependent(samples)) & self._in_use

    def find_removed_sources(self, samples: np.ndarray, certain: np.ndarray) -> np.ndarray:
        """Tell which covariances lack a source, and take their live channels out of `certain`.

        An interpolated channel and a removed ICA component both leave a null direction. But a
        source reaches many channels, so the others still lack it once the blamed one is left out.
        """
        blamed = certain[:, :-1] & (diagonals(samples) > 0)
        lacks_source = np.zeros(len(samples), bool)
        for row in np.flatnonzero(blamed.any(axis=1)):
            lost = scipy.linalg.orth(self.filler.directions[:, 0, certain[row]], 1e-8)
            whitened = congruence(self.white, samples[row])
            nulls, level = null_directions(whitened)
            left, sines, _ = np.linalg.svd(nulls - lost @ (lost.T @ nulls), full_matrices=False)
            left = left[:, sines**2 > 1 - _ABSENT]
            lacks_source[row] = (
                np.linalg.eigvalsh(left.T @ whitened @ left) < _ABSENT * level
            ).any()
        certain[:, :-1] &= ~(blamed & lacks_source[:, None])
        return lacks_source

    def faults(self, samples: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Return the four ratios (4, n, channels + 1) once the `missing` are filled in.

        They are about 1 for a sound channel, and 0 for a missing one.
        """
        if missing.any():
            self.fill(samples := samples.copy(), missing)
        errors, totals = self._errors(samples)
        ratios = np.zeros((2, *errors.shape))
        ratios[0, :, :-1], ratios[1] = self._variances(samples) / self._scales, errors
        medians = plain_median(ratios[..., :-1][..., self._in_use[:-1]], axis=-1)
        loudness, misfits = ratios / medians.clip(_TINY)
        faintness = 1 / np.where(loudness > 0, loudness, np.inf)
        others = np.maximum(totals[:, None] - errors, 1e-12 * errors).clip(_TINY)
        f_ratios = (len(self.white) - 1) * errors / others
        return np.array([loudness, faintness, misfits, f_ratios]) * (~missing & self._in_use)

    def fill(self, samples: np.ndarray, missing: np.ndarray) -> None:
        """Fill in samples in place."""
        self.filler.fill(samples, missing)

    def _find_dependent(self, samples: np.ndarray) -> np.ndarray:
        margins = factors_and_margins(samples[:, None])[1][:, 0]
        return find_certainly_missing(samples, margins, self._scales, self._nulls, of_sensors=True)

    def _variances(self, samples: np.ndarray) -> np.ndarray:
        return diagonals(samples)

    def _variance_of_sum(self, samples: np.ndarray) -> np.ndarray:
        return abs(samples.sum(axis=(1, 2)))

    def _errors(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the variances (n, channels + 1) of the misfits, and the whitened powers (n,)."""
        n, m, _ = samples.shape
        products = (samples.reshape(-1, m) @ self._probes).reshape(n, m, -1)
        totals = samples.reshape(n, -1) @ self.precision.ravel()
        return np.einsum("nij,ij->nj", products, self._probes), totals


class SignalSensors(Sensors):
    """Judges real signals (n, channels, times) of mean zero, without their covariances.

    That misses an interpolated channel, which does a linear filter no harm.
    """

    def fill(self, samples: np.ndarray, missing: np.ndarray) -> None:
        self.filler.fill_signals(samples, missing)

    def _find_dependent(self, samples: np.ndarray) -> np.ndarray:
        return np.zeros(1, bool)

    def _variances(self, samples: np.ndarray) -> np.ndarray:
        return np.einsum("nct,nct->nc", samples, samples)

    def _variance_of_sum(self, samples: np.ndarray) -> np.ndarray:
        return self._variances(np.ones((1, samples.shape[1])) @ samples)[:, 0]

    def _errors(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        misfits = self._probes.T @ samples
        products = np.einsum("nct,nct->nc", misfits[:, :-1], samples)
        totals = products @ np.sqrt(diagonals(self.precision))
        return np.einsum("nct,nct->nc", misfits, misfits), totals


def fit_limits(faults: np.ndarray, labels: np.ndarray, tolerance: float) -> np.ndarray:
    """Return the limits (4, channels + 1), from the training set's `Sensors.faults`.

    A limit is `tolerance`, or Tukey's far fence where a channel varies more. That is at most the
    square of `tolerance`, since the channel may also have failed that often. What three quarters
    of a class show is no failure, however rare the class is, and the tolerance counts from there.
    """
    logs = np.log(np.where(faults > 0, faults, 1))
    least = tolerance * np.array([[1], [1], [1], [_F_SHARE]])
    lower, upper = _quartiles(logs)
    limits = np.exp(upper + _FAR * (upper - lower)).clip(least, tolerance**2)
    for label in np.flatnonzero(np.bincount(labels) >= LEAST_OF_A_CLASS):
        usual = np.exp(_quartiles(logs[:, labels == label])[0])
        limits = np.maximum(limits, least * usual)
    return limits


def _quartiles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered, quarter = np.sort(values, axis=1), values.shape[1] // 4
    return ordered[:, quarter], ordered[:, -1 - quarter]
