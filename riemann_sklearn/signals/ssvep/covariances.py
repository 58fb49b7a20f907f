"""Covariance matrices that see a steady-state response to flicker."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..._base.estimator import MatrixOutputMixin
from ..._checks.parameters import check_choice, check_n_jobs, check_number
from ..._linalg.matrices import adjoint
from ...classification._labels import encode_classes
from .._base import TrialEstimator
from .._centring import shifted
from .._channels import check_not_flat, fill_flat_channels
from .._restoration import find_restoration
from .._settings import check_lengths, check_plain, find_sfreq, require_sfreq
from .._spectra import fourier_transform
from .._trials import Trials, read_trials
from ._filters import fit_flicker_filters
from ._lines import LineCovariances, find_lines


class SSVEPCovariances(MatrixOutputMixin, TrialEstimator, auto_wrap_output_keys=None):
    """Give each trial a matrix for every stimulus frequency and harmonic.

    The matrix is the covariance of the trial, within 12 Hz of that frequency, stacked on the
    frequency's cosine and sine. So it holds the background activity, and the amplitude and phase
    of the response on each component. The channels are first whitened and, if they are many,
    reduced to the components that respond most.

    Trials may be raw, and may differ in length. A flat channel is filled in from the others.
    Epochs are read as by :class:`SignalCovariances`.

    Parameters
    ----------
    frequencies : array-like of shape (stimuli,)
        The rates of flicker in Hz, in any order.
    sfreq : float, optional
        The sampling rate in Hz. Epochs state their own.
    n_harmonics : int or "auto", default="auto"
        How many multiples of each frequency to use, itself included; at most 10. "auto" takes up
        to three, while all stay below 90 Hz and half of `sfreq`.
    n_components : int or "auto", default="auto"
        The most spatial components, r. "auto" keeps up to 16 channels, and reduces more to 6.
    match_training : bool, default=True
        Whether each trial is brought to the gain and the reference of the training trials. One
        with another reference loses what all its channels have in common.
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
    covariance_ : ndarray of shape (channels, channels)
        The covariance of the training trials, averaged over the bands.
    misfit_limits_ : ndarray of shape (2,), or None
        With `match_training`, how loud and how predictable a trial's common signal may be
        before its reference counts as another.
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

    # The values are those of a model that was stored without these.
    match_training: bool = False
    misfit_limits_: np.ndarray | None = None

    def __init__(
        self,
        frequencies: ArrayLike | None = None,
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

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Find the spatial filters.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), list of trials, or mne.Epochs
            Real trials.
        y : array-like of shape (n,), optional
            Class labels, which make the filters better where the channels are reduced.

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
        labels = None if y is None else encode_classes(y, len(trials))[1]
        covariances = LineCovariances(lines, sfreq)
        found = fit_flicker_filters(trials, labels, covariances, self.n_components, self.n_jobs)
        self._note_layout(trials)
        self.sfreq_, self.lines_ = sfreq, lines
        starts = {start for start, _ in trials.windows}
        self.tmin_ = starts.pop() if len(starts) == 1 else None
        self.filters_, self.patterns_, self.covariance_ = found
        self.misfit_limits_ = None
        if self.match_training:
            spatial = trials.map(
                lambda signals: covariances.of_channels(fourier_transform(signals, sfreq)),
                self.n_jobs,
            )
            restoration = find_restoration(spatial, self.covariance_, self.filters_, None)
            self.misfit_limits_ = restoration.limits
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
        trials = self._read_as_fitted(X)
        find_sfreq(self.sfreq_, trials)
        for start, _ in trials.windows:
            if self.tmin_ is not None and abs(start - self.tmin_) > 1e-3:
                raise ValueError(
                    f"Some Epochs begin at {start:g} s, but the model's at {self.tmin_:g} s, which "
                    "shifts the responses' phases. Cut them all with one tmin. If the flicker has "
                    "no fixed phase, pass epochs.get_data()."
                )
        _check_trials(trials, self.lines_, self.sfreq_)
        covariances = LineCovariances(self.lines_, self.sfreq_)

        def compute(signals: np.ndarray) -> np.ndarray:
            if self.misfit_limits_ is None:
                filled = fill_flat_channels(shifted(signals), self.covariance_)
                return covariances(fourier_transform(self.filters_ @ filled, self.sfreq_))
            spectra = fourier_transform(signals, self.sfreq_)
            spatial = covariances.of_channels(spectra)
            found = find_restoration(spatial, self.covariance_, self.filters_, self.misfit_limits_)
            values = found.apply(spectra.values.view(float)).view(complex)
            kept = found.maps @ self.covariance_ @ adjoint(found.maps)
            return covariances(replace(spectra, values=values), np.eye(kept.shape[-1]) - kept)

        matrices = trials.map(compute, self.n_jobs)
        check_not_flat(matrices[:, 0, 0, 0] > 0)
        return matrices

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
