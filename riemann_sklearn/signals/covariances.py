"""Multichannel signals as covariance matrices."""

from __future__ import annotations

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin, band_names
from .._checks.parameters import check_choice, check_n_jobs, check_number
from .._linalg.m_estimators import ESTIMATORS, estimate_covariances
from .._linalg.matrices import double_dtype
from ._base import TrialEstimator
from ._centring import centred
from ._trials import Trials, read_trials


class SignalCovariances(MatrixOutputMixin, TrialEstimator, auto_wrap_output_keys=None):
    """Estimate the covariance of each trial, real or complex, robustly if asked.

    Trials come as an array, as a list whose members may differ in length, or as MNE Epochs.
    Of Epochs it takes the data channels that are not marked as bad, and finds them again by
    name. One that has gone bad since `fit` is given as zeros, which a :class:`Regularizer`
    fills in.

    Parameters
    ----------
    estimator : {"scm", "tyler", "huber"}, default="scm"
        "scm" is the mean of xx*. The others weigh an observation by its quadratic form
        t = x*M⁻¹x: "tyler" by m / t, with the scale then set by the median of t; "huber" by 1
        up to a cut-off and in inverse proportion to t beyond it.
    time_axis : int, optional
        The axis of X that holds time: 1 for (n, times, channels), and 2 for MOABB's
        (n, channels, times, bands). By default it is the last, and X is refused if that gives
        more than four times as many channels as time points.
    quantile : float, default=0.9
        For "huber": the share of Gaussian observations below the cut-off.
    assume_centered : bool, default=False
        Whether to take the signals' mean as zero. If not, each channel's mean is removed
        first; the robust estimators take it over the calmer half of the time points.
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

    See Also
    --------
    Regularizer : Makes the singular matrices of signals of deficient rank usable.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SignalCovariances
    >>> trials = np.random.default_rng(0).normal(size=(1, 2, 5000))
    >>> trials[..., :10] *= 1000
    >>> SignalCovariances("tyler").fit_transform(trials)[0].diagonal().round(1)
    array([1., 1.])
    """

    def __init__(
        self,
        estimator: str = "scm",
        *,
        time_axis: int | None = None,
        quantile: float = 0.9,
        assume_centered: bool = False,
        tol: float = 1e-8,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.time_axis = time_axis
        self.quantile = quantile
        self.assume_centered = assume_centered
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _migrate_from_format_1(self) -> None:
        self.time_axis = -1  # Release 0.1.0 took trials however short.
        if self.__sklearn_is_fitted__():
            self.trial_shape_ = self.ch_names_ = None

    def _check_parameters(self) -> None:
        check_choice("estimator", self.estimator, ESTIMATORS)
        check_number("time_axis", self.time_axis, -2, 3, integer=True, also=[None])
        check_choice("assume_centered", self.assume_centered, (False, True))
        check_number("quantile", self.quantile, 0, 0.999999, above=True)
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_n_jobs(self.n_jobs)

    def _learn(self, X: ArrayLike) -> Trials:
        self._check_parameters()
        trials = read_trials(X, self.time_axis)
        self._note_layout(trials)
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
        for _ in self._learn(X).checked_blocks():
            pass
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
        return self._estimate(self._learn(X))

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
        return self._estimate(self._read_as_fitted(X, self.time_axis))

    def _estimate(self, trials: Trials) -> np.ndarray:
        def compute(signals: np.ndarray) -> np.ndarray:
            flat = signals.reshape(-1, *signals.shape[-2:])
            if self.assume_centered:
                flat = np.asarray(flat, double_dtype(flat))
            else:
                flat = centred(flat, robust=self.estimator != "scm")
            options = (self.estimator, self.quantile, self.tol, self.max_iter)
            return estimate_covariances(flat, *options).reshape(*signals.shape[:-1], -1)

        return trials.map(compute, self.n_jobs, self._progress_label())

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the F matrices of a sample.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (F,)
            The names.
        """
        self._check_fitted()
        return band_names(None, self._n_bands)
