"""Multichannel signals as covariance matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin
from .._base.names import band_names
from .._checks.levels import check_power_range, power_range
from .._checks.parameters import check_choice, check_n_jobs, check_number
from .._linalg.matrices import diagonals
from ..preprocessing import ChannelImputer
from ._base import TrialEstimator
from ._estimation import ESTIMATORS, Estimation, rough_mean
from ._settings import (
    OTHER_UNIT,
    UNIT_CURE,
    check_bands,
    check_lengths,
    find_lags,
    find_sfreq,
    require_sfreq,
)
from ._trials import Trials, read_trials


class SignalCovariances(MatrixOutputMixin, TrialEstimator, auto_wrap_output_keys=None):
    """Estimate the covariance of each trial, real or complex, in bands and with delays if asked.

    Trials come as an array, as a list whose members may differ in length, or as MNE Epochs.
    Of Epochs it takes the data channels that are not marked as bad, and finds them again by
    name. One that has gone bad since `fit` is given as zeros, which `fill_missing` or a later
    :class:`ChannelImputer` fills in.

    Parameters
    ----------
    estimator : {"scm", "oas", "lwf", "tyler", "huber"}, default="scm"
        "scm" is the mean of xx*. "oas" and "lwf" shrink its correlations towards zero by as
        much as the trial is short, and keep its variances, so units do not matter. The robust
        ones weigh an observation by its quadratic form t = x*M⁻¹x: "tyler" by m / t, with the
        scale then set by the median of t; "huber" by 1 up to a cut-off and in inverse
        proportion to t beyond it.
    bands : list of (low, high), optional
        Frequency bands in Hz, which give a sample one matrix each. They are cut from the
        Fourier transform of the real trial, after it has lost its linear trend and been faded
        in and out over 0.1 s.
    sfreq : float, optional
        The sampling rate in Hz, which `bands` need. Epochs state their own.
    delays : int, list of int or "auto", optional
        Stack delayed copies on the channels, which gives block-Toeplitz matrices that hold the
        signals' spectra too. A list gives the lags in samples, besides 0. An integer k stands
        for the lags 0 to k - 1. "auto" takes up to three copies, 25 ms apart, while they have
        at most 72 rows in all. Without `bands`, the copies wrap around.
    transition : float, default=0
        From 0 to 1: the width of the slope at each edge of a band, as a share of that edge's
        frequency. Half of the power passes at the edge itself. 0 is as sharp as the trial's
        length allows. Above 0, a band that reaches beyond half of `sfreq` ends there.
    cross_spectra : bool, default=False
        Whether `bands` give Hermitian matrices. Their real part is the band's covariance, and
        their imaginary part holds the phase lags between the channels.
    time_axis : int, optional
        The axis of X that holds time: 1 for (n, times, channels), and 2 for MOABB's
        (n, channels, times, bands). By default it is the last, and X is refused if that gives
        more than four times as many channels as time points.
    quantile : float, default=0.9
        For "huber": the share of Gaussian observations below the cut-off.
    assume_centered : bool, default=False
        Whether to take the signals' mean as zero. If not, each channel's mean is removed
        first; the robust estimators take it over the calmer half of the time points. `bands`
        always remove it.
    check_units : bool, default=True
        Whether `transform` refuses a trial that is hundreds of times larger or smaller than those
        of `fit` on every channel, as microvolts are beside volts.
    match_reference : bool, default=False
        For EEG: whether an average reference is matched, as by :class:`ChannelImputer`, if only
        the training trials or only a new trial has one.
    fill_missing : bool, default=False
        For EEG: whether a :class:`ChannelImputer` also fills in failed channels. Samples that were
        lost, and are NaN or a run of zeros, are then bridged. The time that a trial lacks beside
        the typical training trial is filled in with the training set's geometric mean, so a gap
        or a short window gives weaker evidence and no bias.
    tol : float, default=1e-8
        The relative change at which the robust estimators stop.
    max_iter : int, default=1000
        Their most iterations. A trial for which Tyler's estimate does not converge gets
        Huber's, and failing that the sample covariance, with a warning.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    trial_shape_ : tuple of int
        The shape of a trial without its time axis: (channels,) or (F, channels).
    n_features_in_ : int
        The first of those numbers.
    ch_names_ : list of str or None
        The channels in the order of the matrices' rows, if fitted on Epochs.
    sfreq_ : float or None
        The sampling rate, if `bands` or `delays` depend on it.
    lags_ : list of int
        The lag in samples of each block of rows. The matrices' size m is their number times
        that of the channels.
    power_range_ : ndarray of shape (2, F * m)
        The bounds that `check_units` sets on the matrices' diagonals.
    imputer_ : ChannelImputer or None
        With `match_reference` or `fill_missing`, what rewrites the matrices.
    full_length_ : int
        With `fill_missing`, the median number of time points in training. Otherwise 0.
    padding_ : ndarray of shape (m, m) or (F, m, m), or None
        With `fill_missing`, what stands in for the time that a shorter trial lacks.

    See Also
    --------
    Regularizer : Makes the singular matrices of signals of deficient rank usable.
    ERPCovariances : For evoked responses.
    SSVEPCovariances : For responses to flicker.

    References
    ----------
    .. [1] Y. Chen, A. Wiesel, Y. C. Eldar and A. O. Hero, "Shrinkage algorithms for MMSE covariance
       estimation", IEEE Transactions on Signal Processing 58(10), 2010.
    .. [2] O. Ledoit and M. Wolf, "A well-conditioned estimator for large-dimensional covariance
       matrices", Journal of Multivariate Analysis 88(2), 2004.
    .. [3] D. E. Tyler, "A distribution-free M-estimator of multivariate scatter", The Annals of
       Statistics 15(1), 1987.
    .. [4] R. A. Maronna, "Robust M-estimators of multivariate location and scatter", The Annals of
       Statistics 4(1), 1976.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SignalCovariances
    >>> trials = np.random.default_rng(0).normal(size=(1, 2, 5000))
    >>> trials[..., :10] *= 1000
    >>> SignalCovariances("tyler").fit_transform(trials)[0].diagonal().round(1)
    array([1., 1.])
    >>> bank = SignalCovariances(bands=[(8, 13), (13, 30)], sfreq=250, delays=3)
    >>> bank.fit_transform(trials).shape
    (1, 2, 6, 6)
    """

    sfreq_: float | None
    lags_: list[int]
    imputer_: ChannelImputer | None
    padding_: np.ndarray | None

    def __init__(
        self,
        estimator: str = "scm",
        bands: ArrayLike | None = None,
        sfreq: float | None = None,
        delays: int | Sequence[int] | str | None = None,
        *,
        transition: float = 0.0,
        cross_spectra: bool = False,
        time_axis: int | None = None,
        quantile: float = 0.9,
        assume_centered: bool = False,
        check_units: bool = True,
        match_reference: bool = False,
        fill_missing: bool = False,
        tol: float = 1e-8,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.bands = bands
        self.sfreq = sfreq
        self.delays = delays
        self.transition = transition
        self.cross_spectra = cross_spectra
        self.time_axis = time_axis
        self.quantile = quantile
        self.assume_centered = assume_centered
        self.check_units = check_units
        self.match_reference = match_reference
        self.fill_missing = fill_missing
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_choice("estimator", self.estimator, ESTIMATORS)
        check_number("time_axis", self.time_axis, -2, 3, integer=True, also=[None])
        check_number("transition", self.transition, 0, 1)
        check_choice("cross_spectra", self.cross_spectra, (False, True))
        if self.cross_spectra and self.bands is None:
            raise ValueError("cross_spectra needs bands, such as [(8, 13), (13, 30)].")
        for name in "assume_centered", "check_units", "match_reference", "fill_missing":
            check_choice(name, getattr(self, name), (False, True))
        check_number("quantile", self.quantile, 0, 0.999999, above=True)
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_n_jobs(self.n_jobs)

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Check the parameters and the trials, and note their channels.

        Parameters
        ----------
        X : array-like of shape (n, [F,] channels, times), list of trials, or mne.Epochs
            The trials.
        y : array-like of shape (n,), optional
            Class labels, by which `fill_missing` tells a class's signal from a failed channel.

        Returns
        -------
        self
            The fitted transformer.
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> np.ndarray:  # type: ignore[override]
        """Fit and transform, reading the trials only once.

        Parameters
        ----------
        X : array-like of shape (n, [F,] channels, times), list of trials, or mne.Epochs
            The trials.
        y : array-like of shape (n,), optional
            Class labels, by which `fill_missing` tells a class's signal from a failed channel.

        Returns
        -------
        ndarray of shape (n, m, m) or (n, F, m, m)
            Positive semi-definite matrices.
        """
        self._check_parameters()
        trials = read_trials(X, self.time_axis)
        sfreq = find_sfreq(self.sfreq, trials)
        lags = find_lags(self.delays, trials, sfreq)
        matrices, durations = self._estimate(trials, lags, sfreq)
        imputer = None
        if self.fill_missing or self.match_reference:
            imputer = ChannelImputer(n_copies=len(lags), n_jobs=self.n_jobs)
            if not self.fill_missing:
                imputer.set_params(tolerance=np.inf)
            imputer.fit(matrices, y)
        self._note_layout(trials)
        self.sfreq_ = None if self.bands is None and lags == [0] else sfreq
        self.lags_, self._n_bands = lags, math.prod(trials.shape[:-1])
        self.power_range_ = power_range(_variances(matrices), OTHER_UNIT**2)
        self.imputer_, self.full_length_, self.padding_ = imputer, 0, None
        if imputer is not None:
            matrices = imputer.transform(matrices)
            if self.fill_missing:
                self.full_length_ = int(np.median(trials.lengths))
                self.padding_ = rough_mean(matrices)
        return self._padded(matrices, durations)

    def _padded(self, matrices: np.ndarray, durations: np.ndarray) -> np.ndarray:
        for row in np.flatnonzero(durations < self.full_length_):
            share = durations[row] / self.full_length_
            matrices[row] = share * matrices[row] + (1 - share) * self.padding_
        return matrices

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Estimate the covariances.

        Parameters
        ----------
        X : array-like of shape (n, [F,] channels, times), list of trials, or mne.Epochs
            Trials with the channels seen in `fit`, of any lengths.

        Returns
        -------
        ndarray of shape (n, m, m) or (n, F, m, m)
            Positive semi-definite matrices.
        """
        matrices, durations = self._estimate_as_fitted(X)
        variances, (low, high) = _variances(matrices), self.power_range_
        if self.check_units and ((variances < low) | (variances > high)).any():
            check_power_range(
                variances,
                self.power_range_,
                f"{UNIT_CURE} If the unit is right, drop the trial or set check_units=False.",
            )
        return (
            matrices
            if self.imputer_ is None
            else self._padded(self.imputer_.transform(matrices), durations)
        )

    def find_missing(self, X: ArrayLike) -> np.ndarray:
        """Tell which channels `transform` fills in.

        Parameters
        ----------
        X : array-like of shape (n, [F,] channels, times), list of trials, or mne.Epochs
            Trials, as `transform` takes them.

        Returns
        -------
        bool ndarray of shape (n, channels)
            True for a failed channel.
        """
        matrices = self._estimate_as_fitted(X)[0]
        if self.imputer_ is None:
            raise ValueError("No channel is filled in unless fill_missing is True.")
        return self.imputer_.find_missing(matrices)

    def _estimate_as_fitted(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self._check_parameters()
        trials = self._read_as_fitted(X, self.time_axis)
        find_sfreq(self.sfreq_, trials)
        return self._estimate(trials, self.lags_, self.sfreq_)

    def _estimate(
        self, trials: Trials, lags: list[int], sfreq: float | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrices, and how many time points each trial holds."""
        check_lengths(trials, max(lags) + 1, f"a delay of {max(lags)} samples")
        estimation = Estimation(self.estimator, self.quantile, self.tol, self.max_iter)
        if self.bands is None:
            compute = partial(estimation.of_signals, lags=lags, centre=not self.assume_centered)
        else:
            compute = partial(
                estimation.of_bands,
                lags=lags,
                bands=check_bands(self.bands, sfreq, trials, self.transition > 0),
                sfreq=require_sfreq(sfreq, trials),
                transition=self.transition,
                analytic=self.cross_spectra,
            )
        if not self.fill_missing:
            return trials.map(compute, self.n_jobs, self._progress_label()), trials.lengths
        trials, shares = trials.bridged()
        matrices = trials.map(compute, self.n_jobs, self._progress_label())
        for row in np.flatnonzero(shares < 1):
            matrices[row] /= shares[row]
        return matrices, trials.lengths * shares

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the F matrices of a sample and, after Epochs or with delays, their rows.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (F,)
            Names such as ``8-13Hz`` for `bands`, and ``matrix0`` otherwise. Each lists those of
            its rows, such as ``C3`` and ``C3-lag4``, as its ``channels``.
        """
        self._check_fitted()
        names = band_names(None, self._n_bands)
        if self.bands is not None:
            edges = np.array(self.bands, dtype=float, ndmin=2)
            names = np.array([f"{low:g}-{high:g}Hz" for low, high in edges], dtype=object)
        if self.ch_names_ is None and self.lags_ == [0]:
            return names
        channels = self.ch_names_ or range(self.trial_shape_[-1] or 0)
        rows = [f"{name}-lag{lag}" if lag else str(name) for lag in self.lags_ for name in channels]
        return band_names([[name, *rows] for name in names], len(names))


def _variances(matrices: np.ndarray) -> np.ndarray:
    return diagonals(matrices).reshape(len(matrices), -1)
