"""Covariance matrices that see a steady-state response to flicker."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._base.estimator import MatrixOutputMixin
from ..._checks.parameters import check_choice, check_n_jobs, check_number
from ..._linalg.matrices import adjoint, congruence
from ..._linalg.whitening import whitener
from ...classification._labels import encode_classes
from ...preprocessing import ChannelImputer
from .._base import TrialEstimator
from .._channels import orient, trial_gains
from .._settings import check_lengths, check_plain, find_sfreq, require_sfreq
from .._spectra import FADE
from .._trials import Trials, read_trials
from ._filters import add_usual_residuals, fit_filters, levelled, line_powers
from ._lines import LineBands, line_bands, shorten
from ._stimuli import class_rates, find_lines, find_mains, is_on_mains

#: "auto" keeps up to this many components. On 19 channels, 8 cost 4 points and all gain nothing.
_MOST_COMPONENTS = 16
#: A list of rates is paired with the labels on so few, since the others only add noise.
_PAIRING_COMPONENTS = 4
#: A fade keeps slow waves out, but costs a short trial dearly. It takes at most this share of one.
_FADING_SHARE = 0.025


class SSVEPCovariances(MatrixOutputMixin, TrialEstimator, auto_wrap_output_keys=None):
    """Give each trial a matrix for every stimulus frequency and harmonic.

    The matrix is the covariance of the trial, within 12 Hz of that frequency, stacked on the
    frequency's cosine and sine. So it holds the background activity, and the amplitude and phase
    of the response on each component. The components are the whitened channels, in the order of
    their response. The cosine's variance is the frequency in Hz, and the sine's is the trial's
    duration in seconds, which is how :class:`SSVEPClassifier` knows both.

    Trials may be raw, and may differ in length. Hum at 50 and 60 Hz is removed, lost samples are
    bridged, and a dead or loud channel is filled in from the others. Epochs are read as by
    :class:`SignalCovariances`.

    Parameters
    ----------
    frequencies : dict or array-like
        The rates of flicker in Hz, as for :class:`SSVEPClassifier`. Each distinct rate is a
        stimulus.
    sfreq : float, optional
        The sampling rate in Hz. Epochs state their own.
    n_harmonics : int or "auto", default="auto"
        How many multiples of each frequency to use, itself included; at most 10. "auto" takes those
        up to 65 Hz, but three to five, while all stay below 90 Hz and half of `sfreq`.
    n_components : int or "auto", default="auto"
        The most spatial components, r. "auto" keeps up to 16.
    match_training : bool, default=True
        Whether each trial is brought to the gain of the training trials.
    n_jobs : int, optional
        Number of threads.

    Attributes
    ----------
    lines_ : ndarray of shape (harmonics, stimuli)
        The frequency of each matrix; a sample's matrices follow its rows.
    filters_ : ndarray of shape (r, channels)
        The spatial filters.
    patterns_ : ndarray of shape (r, channels)
        How each filter's output shows on the channels.
    imputer_ : ChannelImputer
        What finds and fills in failed channels.
    mains_ : ndarray of shape (k,)
        The frequencies of hum that are removed: 50 and 60 Hz, unless a stimulus flickers there.
    fade_ : float
        The seconds over which a trial fades in and out.
    tmin_ : float or None
        When the trials begin, in seconds from the event, if fitted on Epochs that agree on it.
    sfreq_ : float
        The sampling rate.
    trial_shape_ : tuple of int
        (channels,).
    n_features_in_ : int
        The number of channels.
    ch_names_ : list of str or None
        The channels' names, if fitted on Epochs.

    See Also
    --------
    SSVEPClassifier : Classifies these matrices.
    SignalCovariances : Gives plain filter-bank covariances.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SSVEPCovariances
    >>> trials = np.random.default_rng(0).normal(size=(20, 4, 512))
    >>> SSVEPCovariances([13, 17, 21], sfreq=256).fit_transform(trials).shape
    (20, 9, 6, 6)
    """

    def __init__(
        self,
        frequencies: Mapping[Any, float | None] | ArrayLike | None = None,
        sfreq: float | None = None,
        *,
        n_harmonics: int | str = "auto",
        n_components: int | str = "auto",
        match_training: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.frequencies = frequencies
        self.sfreq = sfreq
        self.n_harmonics = n_harmonics
        self.n_components = n_components
        self.match_training = match_training
        self.n_jobs = n_jobs

    @property
    def covariance_(self) -> np.ndarray:
        """The covariance (channels, channels) of the training trials, averaged over the bands."""
        return self.imputer_.average_

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Find the spatial filters.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), list of trials, or mne.Epochs
            Real trials.
        y : array-like of shape (n,), optional
            Class labels, which make the filters better.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_number("n_harmonics", self.n_harmonics, 1, 10, integer=True, also=["auto"])
        check_number("n_components", self.n_components, 1, integer=True, also=["auto"])
        check_choice("match_training", self.match_training, (False, True))
        check_n_jobs(self.n_jobs)
        trials = read_trials(X)
        sfreq = require_sfreq(self.sfreq, trials)
        lines = find_lines(self.frequencies, self.n_harmonics, sfreq)
        _check_trials(trials, lines, sfreq)
        trials = trials.bridged()[0]
        mains, (m,) = find_mains(lines[0]), trials.shape
        length = int(np.median(trials.lengths))
        fade = min(FADE, _FADING_SHARE * length / sfreq)

        def compute(signals: np.ndarray) -> np.ndarray:
            bands = line_bands(lines, sfreq, mains, fade, signals.shape[-1])
            columns = bands.columns(signals)
            amplitudes = bands.amplitudes(columns).reshape(len(signals), m, -1)
            return np.concatenate([columns @ adjoint(columns), amplitudes], axis=2)

        spatial, amplitudes = np.split(trials.map(compute, self.n_jobs), [m], axis=2)
        imputer = ChannelImputer().fit(spatial, y)
        conforming = imputer.conforming_
        covariance = congruence(conforming, imputer.average_)
        white = whitener(covariance)
        amplitudes = amplitudes.reshape(len(trials), m, *lines.shape, 2)
        amplitudes[:, :, is_on_mains(lines)] = 0
        amplitudes = levelled(amplitudes, white)
        # Without labels, each trial is taken to look at its strongest stimulus.
        powers = line_powers(amplitudes, white).sum(axis=1)
        filters = fit_filters(amplitudes, powers == powers.max(axis=1, keepdims=True), white)
        if y is not None:
            classes, labels = encode_classes(y, len(trials))
            snrs = np.log(line_powers(amplitudes, filters[:_PAIRING_COMPONENTS]).sum(axis=1))
            rates = class_rates(self.frequencies, classes, labels, snrs, lines[0])
            filters = fit_filters(amplitudes, rates[labels, None] == lines[0], white)
        count = _MOST_COMPONENTS if self.n_components == "auto" else int(self.n_components)

        self._note_layout(trials)
        filters, self.patterns_ = orient(filters[:count], covariance)
        self.filters_ = filters @ conforming
        self.sfreq_, self.lines_, self.imputer_ = sfreq, lines, imputer
        self.mains_, self.fade_ = mains, fade
        starts = {start for start, _ in trials.windows}
        self.tmin_ = starts.pop() if len(starts) == 1 else None
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Estimate the covariances.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), list of trials, or mne.Epochs
            Trials with the channels seen in `fit`, of any lengths.

        Returns
        -------
        ndarray of shape (n, harmonics * stimuli, r + 2, r + 2)
            Positive definite matrices, whose last two rows are the cosine's and the sine's.
        """
        trials, shares = self._read_in_phase(X).bridged()

        def compute(signals: np.ndarray) -> np.ndarray:
            bands = self._bands(signals)
            columns = bands.columns(signals)
            missing = self.imputer_.fill_signals(columns)
            columns = self.filters_ @ columns
            if self.match_training:  # A variance is the sum of these squares, not their mean.
                columns /= trial_gains(columns, self.filters_) * np.sqrt(columns.shape[-1])
            matrices = bands.matrices(columns)
            add_usual_residuals(matrices, missing, self.filters_, self.covariance_)
            return matrices

        matrices = trials.map(compute, self.n_jobs)
        for row in np.flatnonzero(shares < 1):
            shorten(matrices[row], shares[row])
        return matrices

    def find_missing(self, X: ArrayLike) -> np.ndarray:
        """Tell which channels are filled in.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Trials like those of `fit`.

        Returns
        -------
        bool ndarray of shape (n, channels)
            True for a failed channel.
        """
        trials = self._read_in_phase(X).bridged()[0]
        trials.check_finite()

        def compute(signals: np.ndarray) -> np.ndarray:
            return self.imputer_.fill_signals(self._bands(signals).columns(signals))

        return trials.map(compute, self.n_jobs)[:, :-1]

    def _bands(self, signals: np.ndarray) -> LineBands:
        return line_bands(self.lines_, self.sfreq_, self.mains_, self.fade_, signals.shape[-1])

    def _read_in_phase(self, X: ArrayLike) -> Trials:
        trials = self._read_as_fitted(X)
        find_sfreq(self.sfreq_, trials)
        for start, _ in trials.windows:
            if self.tmin_ is not None and not trials.is_same_time(start, self.tmin_):
                raise ValueError(
                    f"Some Epochs begin at {start:g} s, but the model's at {self.tmin_:g} s, which "
                    "shifts the responses' phases. Cut them all with one tmin. If the flicker has "
                    "no fixed phase, pass epochs.get_data()."
                )
        _check_trials(trials, self.lines_, self.sfreq_)
        return trials

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name a sample's matrices after their stimulus and harmonic.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (harmonics * stimuli,)
            Names such as ``13Hzx2``.
        """
        self._check_fitted()
        harmonics = range(1, len(self.lines_) + 1)
        return np.array([f"{f:g}Hzx{h}" for h in harmonics for f in self.lines_[0]], dtype=object)


def _check_trials(trials: Trials, lines: np.ndarray, sfreq: float) -> None:
    check_plain(trials, "SSVEPCovariances")
    check_lengths(trials, math.ceil(sfreq / lines.min()), f"one period of {lines.min():g} Hz")
