"""Multichannel signals as covariance matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin
from .._base.names import band_names, name_table
from .._checks.parameters import check_choice, check_n_jobs, check_number
from .._linalg.matrices import diagonals, positive_median
from ._base import TrialEstimator
from ._channels import check_variances
from ._estimation import ESTIMATORS, Estimation
from ._restoration import restore_matrices, typical_matrix
from ._settings import check_bands, check_lengths, find_lags, find_sfreq, require_sfreq
from ._trials import Trials, read_trials

#: This many trials show the unit.
_FEW = 9


class SignalCovariances(MatrixOutputMixin, TrialEstimator, auto_wrap_output_keys=None):
    """Estimate the covariance of each trial, real or complex, in bands and with delays if asked.

    Trials come as an array, as a list whose members may differ in length, or as MNE Epochs.
    Of Epochs it takes the data channels that are not marked as bad, and finds them again by
    name. One that has gone bad since `fit` is given as zeros, which a :class:`Regularizer`
    fills in.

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
        Whether `transform` refuses a batch whose trials are mostly hundreds of times larger or
        smaller than those of `fit` on every channel, as microvolts are beside volts.
    match_reference : bool, default=False
        For EEG: whether a trial with another reference than those of `fit` is brought to theirs.
        What all its channels have in common is then replaced by its regression on the rest.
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
    variances_ : ndarray of shape (F * m,)
        The typical diagonal of the first few training trials' matrices.
    average_ : ndarray of shape (m, m) or (F, m, m), or None
        With `match_reference`, the training trials' mean matrix.
    misfit_limits_ : ndarray of shape (2,), or None
        With `match_reference`, how loud and how predictable a trial's common signal may be
        before its reference counts as another.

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
    variances_: np.ndarray | None
    # The values are those of a transformer that was stored without these.
    match_reference: bool = False
    average_: np.ndarray | None = None
    misfit_limits_: np.ndarray | None = None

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
        check_choice("assume_centered", self.assume_centered, (False, True))
        check_choice("check_units", self.check_units, (False, True))
        check_choice("match_reference", self.match_reference, (False, True))
        check_number("quantile", self.quantile, 0, 0.999999, above=True)
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_n_jobs(self.n_jobs)

    def _learn(self, X: ArrayLike) -> Trials:
        self._check_parameters()
        trials = read_trials(X, self.time_axis)
        sfreq = find_sfreq(self.sfreq, trials)
        lags = find_lags(self.delays, trials, sfreq)
        if self.bands is not None:
            check_bands(self.bands, sfreq, trials, self.transition > 0)
        self._note_layout(trials)
        self.sfreq_ = None if self.bands is None and lags == [0] else sfreq
        self.lags_ = lags
        self._n_bands = math.prod(trials.shape[:-1])
        return trials

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Check the parameters and the trials, and note their channels.

        Parameters
        ----------
        X : array-like of shape (n, [F,] channels, times), list of trials, or mne.Epochs
            The trials.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        (trials := self._learn(X)).check_finite()
        self._note_usual(
            trials if self.match_reference else replace(trials, lengths=trials.lengths[:_FEW])
        )
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:  # type: ignore[override]
        """Fit and transform, reading the trials only once.

        Parameters
        ----------
        X : array-like of shape (n, [F,] channels, times), list of trials, or mne.Epochs
            The trials.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n, m, m) or (n, F, m, m)
            Positive semi-definite matrices.
        """
        return self._note_usual(self._learn(X))

    def _note_usual(self, trials: Trials) -> np.ndarray:
        """Learn what later trials are compared with, and return these trials' matrices."""
        matrices = self._estimate(trials)
        self.variances_ = positive_median(_variances(matrices[:_FEW]))
        self.average_ = self.misfit_limits_ = None
        if self.match_reference:
            self.average_ = typical_matrix(matrices)
            self.misfit_limits_ = restore_matrices(matrices, self.average_, trials.shape[-1], None)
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
        self._check_parameters()
        matrices = self._estimate(trials := self._read_as_fitted(X, self.time_axis))
        if self.check_units and self.variances_ is not None:
            check_variances(_variances(matrices), self.variances_)
        if self.average_ is not None:
            restore_matrices(matrices, self.average_, trials.shape[-1], self.misfit_limits_)
        return matrices

    def _estimate(self, trials: Trials) -> np.ndarray:
        find_sfreq(self.sfreq_, trials)
        check_lengths(trials, max(self.lags_) + 1, f"a delay of {max(self.lags_)} samples")
        estimation = Estimation(self.estimator, self.quantile, self.tol, self.max_iter)
        if self.bands is None:
            compute = partial(
                estimation.of_signals, lags=self.lags_, centre=not self.assume_centered
            )
        else:
            compute = partial(
                estimation.of_bands,
                lags=self.lags_,
                bands=check_bands(self.bands, self.sfreq_, trials, self.transition > 0),
                sfreq=require_sfreq(self.sfreq_, trials),
                transition=self.transition,
                analytic=self.cross_spectra,
            )
        return trials.map(compute, self.n_jobs, self._progress_label())

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the F matrices of a sample and, after Epochs or with delays, their rows.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (F,) or (F, 1 + m)
            Names such as ``8-13Hz`` for `bands`, and ``matrix0`` otherwise. Those of the rows,
            such as ``C3`` and ``C3-lag4``, follow each matrix's name.
        """
        self._check_fitted()
        names = band_names(None, self._n_bands)
        if self.bands is not None:
            edges = np.array(self.bands, dtype=float, ndmin=2)
            names = np.array([f"{low:g}-{high:g}Hz" for low, high in edges], dtype=object)
        if self.trial_shape_ is None or (self.ch_names_ is None and self.lags_ == [0]):
            return names
        channels = self.ch_names_ or name_table(names, self.trial_shape_[-1])[0, 1:]
        rows = [f"{name}-lag{lag}" if lag else name for lag in self.lags_ for name in channels]
        return np.array([[name, *rows] for name in names], dtype=object)


def _variances(matrices: np.ndarray) -> np.ndarray:
    return diagonals(matrices).reshape(len(matrices), -1)
