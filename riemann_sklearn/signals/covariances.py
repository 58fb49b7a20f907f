"""Multichannel signals as covariance matrices."""

from __future__ import annotations

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin, StackEstimator, band_names
from .._checks.arrays import as_numbers, check_finite
from .._checks.limits import MAX_SIZE
from .._checks.parameters import check_choice, check_n_jobs, check_number
from .._linalg.chunks import chunks, map_rows
from .._linalg.m_estimators import ESTIMATORS, estimate_covariances
from .._linalg.matrices import double_dtype


class SignalCovariances(MatrixOutputMixin, StackEstimator, auto_wrap_output_keys=None):
    """Estimate the covariance of each trial, real or complex, robustly if asked.

    All three estimators give the true covariance for Gaussian signals. Signals of deficient
    rank give singular matrices, which a :class:`Regularizer` makes usable.

    Parameters
    ----------
    estimator : {"scm", "tyler", "huber"}, default="scm"
        "scm" is the mean of xx*. The others weigh an observation by its quadratic form
        t = x*M⁻¹x: "tyler" by m / t, with the scale then set by the median of t; "huber" by 1
        up to a cut-off and in inverse proportion to t beyond it.
    quantile : float, default=0.9
        For "huber": the share of Gaussian observations below the cut-off.
    assume_centered : bool, default=True
        Whether the signals have zero mean, as band-passed ones do. If not, each channel's mean
        is removed first; the robust estimators take it over the calmer half of the time points.
    tol : float, default=1e-8
        The relative change at which the robust estimators stop.
    max_iter : int, default=1000
        Their most iterations. A trial for which Tyler's estimate does not converge gets
        Huber's, and failing that the sample covariance, with a warning.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether to show a progress bar.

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
        quantile: float = 0.9,
        assume_centered: bool = True,
        tol: float = 1e-8,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.quantile = quantile
        self.assume_centered = assume_centered
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_signals(self, X: ArrayLike) -> np.ndarray:
        check_choice("estimator", self.estimator, ESTIMATORS)
        check_choice("assume_centered", self.assume_centered, (False, True))
        check_number("quantile", self.quantile, 0, 0.999999, above=True)
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_n_jobs(self.n_jobs)
        signals = as_numbers(X, "X")
        if signals.ndim not in (3, 4) or not signals.size:
            raise ValueError(
                "X must have shape (n, channels, times) or (n, F, channels, times), with at least "
                f"1 sample; got {signals.shape}. Reshape your data: a single trial is X[None]."
            )
        if signals.shape[-2] > MAX_SIZE:
            raise ValueError(
                f"X has {signals.shape[-2]} channels; the limit is {MAX_SIZE}. Is time on the "
                "last axis?"
            )
        return signals

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Check the parameters and the trials X, and note their shape. `y` is ignored."""
        signals = self._check_signals(X)
        for rows in chunks(len(signals), signals[0].size):
            check_finite(signals[rows], range(rows.start, rows.stop))
        return self._learn(signals)

    def _learn(self, signals: np.ndarray) -> Self:
        self.n_features_in_, self._n_bands = signals.shape[1], math.prod(signals.shape[1:-2])
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:  # type: ignore[override]
        """Fit and transform, reading the trials X only once. `y` is ignored."""
        return self._learn(self._check_signals(X)).transform(X)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Estimate the covariances.

        Parameters
        ----------
        X : array-like of shape (n, channels, times) or (n, F, channels, times)
            Trials of one length, which need not be that seen in `fit`.

        Returns
        -------
        ndarray of shape (n, channels, channels) or (n, F, channels, channels)
            Positive semi-definite matrices.
        """
        self._check_fitted()
        signals = self._check_signals(X)
        if signals.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {signals.shape[1]} channels or bands on its second axis, but "
                f"{self.n_features_in_} were seen in fit."
            )

        def compute(rows: slice) -> np.ndarray:
            trials = np.asarray(signals[rows], double_dtype(signals)).reshape(
                -1, *signals.shape[-2:]
            )
            if not self.assume_centered:
                check_finite(signals[rows], range(rows.start, rows.stop))
                # Starting from a sample leaves a constant channel exactly zero, not rounding noise.
                trials = trials - trials[..., :1]
                trials -= _centres(trials, robust=self.estimator != "scm")
            found = estimate_covariances(
                trials, self.estimator, self.quantile, self.tol, self.max_iter
            )
            found = found.reshape(-1, *signals.shape[1:-1], signals.shape[-2])
            check_finite(found, range(rows.start, rows.stop))
            return found

        return map_rows(compute, len(signals), signals[0].size, self.n_jobs, self._progress_label())

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the F matrices."""
        self._check_fitted()
        return band_names(None, self._n_bands)


def _centres(trials: np.ndarray, robust: bool) -> np.ndarray:
    if not robust:
        return trials.mean(axis=-1, keepdims=True)
    # Channel-wise medians would break linear ties between channels, such as an average
    # reference, so they only pick the half of the time points that the mean is taken over.
    parts = np.concatenate([trials.real, trials.imag], axis=1)
    deviations = np.abs(parts - np.median(parts, axis=-1, keepdims=True))
    spreads = deviations.mean(axis=-1, keepdims=True)
    remoteness = (deviations / np.where(spreads > 0, spreads, 1)).sum(axis=1, keepdims=True)
    calm = remoteness <= np.median(remoteness, axis=-1, keepdims=True)
    return trials.mean(axis=-1, keepdims=True, where=calm)
