"""Classifying evoked responses by their waveforms."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..._checks.arrays import check_finite
from ..._checks.limits import MAX_ERP_TIMES
from ..._checks.parameters import check_choice, check_n_jobs
from ..._linalg.matrices import positive_median
from ..._linalg.whitening import whitener
from ...classification._base import DecisionMixin, Reducer
from ...classification._calibration import calibrate
from ...classification._labels import encode_classes
from .._base import TimeLockedEstimator
from .._centring import centred
from .._channels import (
    LOUD,
    artefact_damping,
    check_not_flat,
    check_units,
    damping,
    fill_flat_channels,
    mean_squares,
    scatter,
)
from .._restoration import restore_waves
from .._settings import check_lengths, find_sfreq, require_sfreq
from ._matched_filter import fit_matched_filter


class ERPClassifier(DecisionMixin, TimeLockedEstimator):
    """Classify evoked responses, such as the P300, by a matched filter in space and time.

    This is linear discriminant analysis on the waveforms, made to work with few trials. The
    background is taken as stationary, so that its covariance is block-Toeplitz. The class
    averages are denoised, by learning at which times, frequencies and places they differ.
    Probabilities are calibrated on five held-out folds.

    A flat channel is filled in from the others, and a flat trial is refused. A trial with over
    four times the median power is damped: the louder it is, the less it counts. Epochs are read
    as by :class:`SignalCovariances`.

    Parameters
    ----------
    sfreq : float, optional
        The sampling rate in Hz. Epochs state their own. About 40 Hz is best, and quickest: put
        a :class:`Decimator` first.
    match_training : bool, default=True
        Whether each trial is brought to the gain and the reference of the training trials. One
        with another reference loses what all its channels have in common.
    n_jobs : int, optional
        Number of threads for prediction.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    coef_ : ndarray of shape (classes, channels, times)
        Each class's weights on the centred trial, once that is matched and damped.
    intercept_ : ndarray of shape (classes,)
        Each class's constant.
    covariance_ : ndarray of shape (channels, channels)
        The covariance of the training trials.
    max_power_ : float
        The mean square, after whitening by `covariance_`, above which trials are damped.
    misfit_limits_ : ndarray of shape (2,), or None
        With `match_training`, how loud and how predictable a trial's common signal may be
        before its reference counts as another.
    n_times_ : int
        The length of the trials, at most 2,048.
    window_ : tuple of float or None
        Their first and last time in seconds, if fitted on Epochs.
    trial_shape_ : tuple of int
        (channels,).
    n_features_in_ : int
        The number of channels.
    ch_names_ : list of str or None
        The channels' names, if fitted on Epochs.

    See Also
    --------
    make_eeg_classifier : The whole pipeline, from raw trials.
    ERPCovariances : Turns the same trials into matrices.

    References
    ----------
    .. [1] J. Sosulski and M. Tangermann, "Introducing block-Toeplitz covariance matrices to
       remaster linear discriminant analysis for event-related potential brain-computer interfaces",
       Journal of Neural Engineering 19(6), 2022.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import ERPClassifier
    >>> y = np.arange(200) % 5 == 0
    >>> trials = np.random.default_rng(0).normal(size=(200, 8, 32))
    >>> trials[y, :4, 10:18] += 3 * np.hanning(8)
    >>> ERPClassifier(sfreq=40).fit(trials[:150], y[:150]).score(trials[150:], y[150:])
    1.0
    """

    # The values are those of a model that was stored without these.
    match_training: bool = False
    misfit_limits_: np.ndarray | None = None

    def __init__(
        self, sfreq: float | None = None, *, match_training: bool = True, n_jobs: int | None = None
    ) -> None:
        self.sfreq = sfreq
        self.match_training = match_training
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the filter and its temperature.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Real trials, cut alike around their stimuli.
        y : array-like of shape (n,)
            Labels of two or more classes.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_choice("match_training", self.match_training, (False, True))
        check_n_jobs(self.n_jobs)
        trials = self._read_first(X)
        sfreq = require_sfreq(self.sfreq, trials)
        check_lengths(trials, 2, "a waveform")
        if trials.lengths[0] > MAX_ERP_TIMES:
            raise ValueError(
                f"The trials have {trials.lengths[0]} time points; the limit is {MAX_ERP_TIMES}. "
                "Put a Decimator first, or cut them shorter."
            )
        classes, labels = encode_classes(y, len(trials))
        if np.count_nonzero(np.bincount(labels) > 1) < 2:
            raise ValueError(
                "At least two classes need more than 1 sample, to tell their responses from noise."
            )
        waves = trials.map(centred)
        check_finite(variances := mean_squares(waves), range(len(waves)))
        gains = artefact_damping(variances)
        covariance = scatter(waves, gains) / trials.lengths.sum()
        white = whitener(covariance)
        check_not_flat(variances.any(axis=1))
        if self.match_training:
            waves, limits = restore_waves(waves, covariance, white, None)
        else:
            waves, limits = white @ fill_flat_channels(waves, covariance), None
        powers = mean_squares(waves).mean(axis=1)
        max_power = float(LOUD * positive_median(powers))
        waves *= damping(powers, max_power)
        model = fit_matched_filter(waves, labels, sfreq)
        (weight,), intercepts = calibrate(model.held_out[None], labels)
        self._note_layout(trials)
        self.classes_, self.covariance_, self.max_power_ = classes, covariance, max_power
        self.misfit_limits_ = limits
        self.coef_ = weight * white.T @ model.coef.reshape(-1, *waves.shape[1:])
        self.intercept_ = weight * model.intercept + intercepts
        return self

    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        return reduce(self._logits(X).T)

    def _logits(self, X: ArrayLike) -> np.ndarray:
        trials, white = self._read_as_fitted(X), whitener(self.covariance_)
        find_sfreq(self.sfreq, trials)
        check_units(trials, self.covariance_)
        coef = white @ self.covariance_ @ self.coef_  # The weights on whitened trials.

        def compute(signals: np.ndarray) -> np.ndarray:
            waves = centred(signals)
            if self.misfit_limits_ is None:
                waves = white @ fill_flat_channels(waves, self.covariance_)
            else:
                waves = restore_waves(waves, self.covariance_, white, self.misfit_limits_)[0]
            powers = mean_squares(waves).mean(axis=1)
            waves *= damping(powers, self.max_power_)
            return np.column_stack([np.tensordot(waves, coef, ((1, 2), (1, 2))), powers])

        found = trials.map(compute, self.n_jobs)
        check_not_flat(found[:, -1] > 0)
        return found[:, :-1] + self.intercept_
