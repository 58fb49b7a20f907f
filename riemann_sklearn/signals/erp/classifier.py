"""Classifying evoked responses by their waveforms."""

from __future__ import annotations

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._base.matrices import remembered
from ..._checks.arrays import check_finite
from ..._checks.limits import MAX_ERP_TIMES
from ..._checks.parameters import check_choice, check_n_jobs
from ..._linalg.chunks import chunks
from ..._linalg.matrices import congruence, positive_median
from ..._linalg.whitening import whitener
from ...classification._base import DecisionMixin
from ...classification._calibration import Discriminants, calibrate, class_shares
from ...classification._labels import check_labels, index_labels, weigh_classes
from ...classification._limit import fit_limit_around_means
from ...classification.familiarity import FamiliarityMixin
from ...preprocessing import ChannelImputer
from .._base import TimeLockedEstimator
from .._centring import centred
from .._channels import LOUD, damping, mean_squares, trial_gains
from .._settings import check_lengths, find_sfreq, require_sfreq
from .._trials import Trials
from .._weights import weigh_trials
from ._background import against_own_background, carry_over, referencing, shrunk
from ._prior import fit_evoked


class ERPClassifier(DecisionMixin, FamiliarityMixin, TimeLockedEstimator):
    """Classify evoked responses, such as the P300, by a matched filter in space and time.

    This is linear discriminant analysis on the waveforms, made to work with few trials. The
    background is taken as a mixture of sources, each with its own spectrum. The class averages are
    denoised, by learning at which times, frequencies and places they differ. Probabilities are
    calibrated on five held-out folds.

    A dead or loud channel is filled in from the others, as by :class:`ChannelImputer`. A trial's
    familiarity is measured between its own covariance and the training set's. Epochs are read as
    by :class:`SignalCovariances`.

    Parameters
    ----------
    sfreq : float, optional
        The sampling rate in Hz. Epochs state their own. About 40 Hz is best, and quickest: put
        a :class:`Decimator` first.
    match_training : bool, default=True
        Whether each trial is brought to the gain of the training trials, and a source counts less
        the louder it is in that trial. Otherwise the filter is the same for every trial.
    class_weight : dict or "balanced", optional
        What an error on each class costs. It moves the thresholds, and leaves the filter as it is.
        "balanced" treats the classes as equally common, which maximises balanced accuracy.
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
    imputer_ : ChannelImputer
        What finds and fills in failed channels.
    own_background_ : bool
        Whether a trial's own background weighs its sources.
    max_power_ : float
        The mean square, after whitening by `covariance_`, above which trials are damped.
    priors_ : ndarray of shape (classes,)
        The classes' weighted shares.
    distance_limit_ : float
        The squared distance between covariances beyond which a trial is unfamiliar.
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
    .. [1] B. Blankertz, S. Lemm, M. Treder, S. Haufe and K.-R. Müller, "Single-trial analysis and
       classification of ERP components: a tutorial", NeuroImage 56(2), 2011.
    .. [2] E. J. Kelly, "An adaptive detection algorithm", IEEE Transactions on Aerospace and
       Electronic Systems 22(2), 1986.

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

    def __init__(
        self,
        sfreq: float | None = None,
        *,
        match_training: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.sfreq = sfreq
        self.match_training = match_training
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the filter and its temperature.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Real trials, cut alike around their stimuli. Flat ones are left out.
        y : array-like of shape (n,)
            Labels of two or more classes.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, of which only the ratios matter.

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
        waves, has_signal = _read_waves(trials)
        rows, classes, labels, weights = weigh_trials(y, sample_weight, has_signal)
        if np.count_nonzero(np.bincount(labels) > 1) < 2:
            raise ValueError(
                "At least two classes need more than 1 sample, to tell their responses from noise."
            )
        self._note_layout(trials)
        self.classes_, self.own_background_ = classes, self.match_training
        self._fit_background(waves := waves[rows])
        self._fit_filter(self._fit_limits(waves), labels, weights, sfreq)
        return self

    def _fit_background(self, waves: np.ndarray) -> None:
        self.imputer_ = ChannelImputer()._fit_signals(waves)
        average = congruence(self.imputer_._conforming(), self.imputer_.average_)
        self.covariance_ = shrunk(average, len(waves) * (waves.shape[-1] - 1))

    def _whitener(self) -> np.ndarray:
        average = self.covariance_
        return remembered(self, "white", average, lambda: whitener(average) @ referencing(average))

    def _fit_limits(self, waves: np.ndarray) -> np.ndarray:
        """Learn the usual power and distance, and return the trials as the filter reads them."""
        parts = [self._match(waves[part]) for part in chunks(len(waves), waves[0].size)]
        matched, squares = map(np.concatenate, zip(*parts, strict=True))
        powers = mean_squares(matched).mean(axis=1)
        self.max_power_ = float(LOUD * positive_median(powers))
        self.distance_limit_ = fit_limit_around_means(squares)
        matched *= damping(powers, self.max_power_)
        return matched

    def _fit_filter(
        self,
        matched: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        sfreq: float,
        known: np.ndarray | None = None,
    ) -> None:
        """Fit the filter. `known` weights on whitened trials are added as far as they help."""
        costs = weigh_classes(self.class_weight, self.classes_, labels, weights)
        models = [fit_evoked(matched, labels, weights, sfreq)]
        if known is not None:
            scores = np.tensordot(matched, known, ((1, 2), (1, 2)))
            models.append(Discriminants(known, -scores.mean(axis=0), scores - scores.mean(axis=0)))
        coef, intercept, held_out = map(np.array, zip(*models, strict=True))
        slopes, constants = calibrate(held_out, labels, weights, costs)
        self.coef_ = self._whitener().T @ np.tensordot(slopes, coef, 1)
        self.intercept_ = slopes @ intercept + constants
        self.priors_ = class_shares(np.bincount(labels, costs))

    def _adapt(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Return a copy for a new person, as :class:`TransferClassifier` asks.

        It changes only once every class has two labels. Each trial is already weighed by its own
        background, so unlabelled ones have nothing to add.
        """
        trials, mine = self._read_as_fitted(X), copy.copy(self)
        waves, has_signal = _read_waves(trials)
        labels = index_labels(check_labels(y, len(trials)), self.classes_)[has_signal]
        if np.bincount(labels, minlength=len(self.classes_)).min() > 1:
            mine._fit_background(waves := waves[has_signal])
            known = carry_over(self.coef_, self.covariance_, mine._whitener())
            sfreq = require_sfreq(self.sfreq, trials)
            mine._fit_filter(mine._fit_limits(waves), labels, np.ones(len(labels)), sfreq, known)
            mine.distance_limit_ = max(mine.distance_limit_, self.distance_limit_)
        return mine

    def _match(self, waves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return centred trials as the filter reads them, whitened, and their squared distances."""
        white, (filled, missing) = self._whitener(), self.imputer_._fill_signals(waves)
        whitened = white @ filled
        levelled = whitened / trial_gains(whitened, white)
        weighed, squares = against_own_background(levelled, missing.sum(axis=1))
        if self.own_background_:
            return weighed, squares
        return levelled if self.match_training else whitened, squares

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        trials = self._read_as_fitted(X)
        find_sfreq(self.sfreq, trials)
        coef = self._whitener() @ self.covariance_ @ self.coef_  # The weights on whitened trials.

        def compute(signals: np.ndarray) -> np.ndarray:
            matched, squares = self._match(centred(signals))
            powers = mean_squares(matched).mean(axis=1)
            matched *= damping(powers, self.max_power_)
            scores = np.tensordot(matched, coef, ((1, 2), (1, 2))) + self.intercept_
            return np.column_stack([scores, squares, powers])

        found = trials.map(compute, self.n_jobs)
        return found[:, :-2].T, np.where(found[:, -1] > 0, found[:, -2], np.inf)

    def _find_missing(self, X: ArrayLike) -> np.ndarray:
        trials = self._read_as_fitted(X)
        trials.check_finite()
        return trials.map(lambda block: self.imputer_._fill_signals(centred(block))[1])[:, :-1]


def _read_waves(trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Return the centred trials, and which are not flat."""
    waves = trials.map(centred)
    check_finite(variances := mean_squares(waves), range(len(waves)))
    return waves, variances.any(axis=1)
