"""Trials at a lower sampling rate."""

from __future__ import annotations

import functools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from ..._base.estimator import MatrixOutputMixin
from ..._checks.limits import MAX_DECIMATION
from ..._checks.parameters import check_choice, check_n_jobs, check_number
from .._base import TimeLockedEstimator
from .._centring import shifted
from .._settings import require_sfreq
from .._spectra import taper
from .._trials import Trials

#: No evoked response is over in fewer seconds than this.
_BRIEFEST = 0.2
#: "auto" keeps this many time points, as a P300 of 0.8 s has at 40 Hz. Brief responses are fast:
#: from 0.3 s, the codes of the benchmark gain 11 points at 80 Hz. Beyond that, hum would pass.
_AUTO_POINTS, _AUTO_RATES = 32, (40.0, 80.0)


class Decimator(MatrixOutputMixin, TimeLockedEstimator, auto_wrap_output_keys=None):
    """Keep the slow part of raw trials, where evoked responses lie, at a lower sampling rate.

    Each channel loses its mean and fades in and out over 0.1 s, which keeps mains hum out.
    Everything above half of the new rate is removed, with no shift in time. Lost samples are
    bridged, and Epochs are read, as by :class:`SignalCovariances`.

    Parameters
    ----------
    sfreq : float, optional
        The sampling rate in Hz. Epochs state their own.
    new_sfreq : float or "auto", default=40
        The rate of the output, to the nearest whole number of time points. Trials that are
        sampled more slowly keep their rate. "auto" is 40 for trials of 0.8 s or more, and rises to
        80 for those of 0.4 s or less.
    keep_mean : bool, default=False
        Whether each channel gets its mean back, which holds a slow potential.
    n_jobs : int, optional
        Number of threads.

    Attributes
    ----------
    sfreq_ : float
        The sampling rate of the input.
    n_times_ : int
        The length of the input trials.
    n_times_out_ : int
        The length of the output trials.
    window_ : tuple of float or None
        The input's first and last time in seconds, if fitted on Epochs.
    trial_shape_ : tuple of int
        (channels,).
    n_features_in_ : int
        The number of channels.
    ch_names_ : list of str or None
        The channels in the order of the output, if fitted on Epochs.

    See Also
    --------
    ERPClassifier : Classifies the output.
    ERPCovariances : Turns it into matrices.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import Decimator
    >>> Decimator(sfreq=500).fit_transform(np.zeros((10, 8, 400))).shape
    (10, 8, 32)
    """

    def __init__(
        self,
        sfreq: float | None = None,
        new_sfreq: float | str = 40.0,
        *,
        keep_mean: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.sfreq = sfreq
        self.new_sfreq = new_sfreq
        self.keep_mean = keep_mean
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Note the trials' channels, length and sampling rate.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Real trials.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._fit(X).check_finite()
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:  # type: ignore[override]
        """Fit, and resample the same trials, which are then read only once.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Real trials.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n, channels, fewer times)
            The trials, in their own units.
        """
        return self._resample(self._fit(X))

    def _fit(self, X: ArrayLike) -> Trials:
        check_number("new_sfreq", self.new_sfreq, 0, 1e12, above=True, also=["auto"])
        check_choice("keep_mean", self.keep_mean, (False, True))
        check_n_jobs(self.n_jobs)
        trials = self._read_first(X)
        sfreq = require_sfreq(self.sfreq, trials)
        n_times = int(trials.lengths[0])
        if trials.shape[0] > 4 * n_times and n_times < _BRIEFEST * sfreq and not trials.sfreq:
            raise ValueError(
                f"X reads as {trials.shape[0]} channels of only {n_times} time points. Put time on "
                "the last axis. For EEGLAB's (channels, times, n), pass np.moveaxis(X, -1, 0)."
            )
        rate: Any = self.new_sfreq
        if rate == "auto":
            rate = np.clip(_AUTO_POINTS * sfreq / n_times, *_AUTO_RATES)
        count = min(max(round(n_times * rate / sfreq), 1), n_times)
        if n_times * count > MAX_DECIMATION:
            raise ValueError(
                f"The trials are too long: {n_times} time points would become {count}, and the "
                f"limit of their product is {MAX_DECIMATION}. Check sfreq, or cut them shorter."
            )
        self._note_layout(trials)
        self.sfreq_, self.n_times_out_ = sfreq, count
        return trials

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Resample trials.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Trials with the channels and the length seen in `fit`.

        Returns
        -------
        ndarray of shape (n, channels, fewer times)
            The trials, in their own units.
        """
        return self._resample(self._read_as_fitted(X))

    def _resample(self, trials: Trials) -> np.ndarray:
        matrix = _decimation_matrix(self.n_times_, self.n_times_out_, self.sfreq_)
        matrix = matrix + self.keep_mean / self.n_times_

        def compute(signals: np.ndarray) -> np.ndarray:
            # Offsets go first. So a constant channel gives zeros, and the input's precision serves.
            precision = np.result_type(signals, np.float32)
            rows = shifted(signals, precision).reshape(-1, self.n_times_)
            waves = (rows @ matrix.astype(precision, copy=False)).astype(float, copy=False)
            waves = waves.reshape(*signals.shape[:-1], -1)
            waves += self.keep_mean * signals[..., :1].astype(float)
            return waves

        return trials.map(compute, self.n_jobs)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the output's channels.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (channels,)
            The names that Epochs gave in `fit`, or else ``channel0`` and so on.
        """
        self._check_fitted()
        names = self.ch_names_ or [f"channel{k}" for k in range(self.n_features_in_)]
        return np.array(names, dtype=object)


@functools.lru_cache(maxsize=1)
def _decimation_matrix(n_times: int, count: int, sfreq: float) -> np.ndarray:
    """Return the map (n_times, count) that centres, tapers and keeps the lowest cosine terms."""
    rows = fft.idct(fft.dct(np.eye(count), norm="ortho"), n=n_times, norm="ortho")
    rows *= taper(n_times, sfreq) * np.sqrt(count / n_times)
    return np.ascontiguousarray(rows.T - rows.mean(axis=1))
