"""Classifying evoked responses by their waveforms."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._base.folds import make_folds
from ..._base.matrices import remembered, spread_rows
from ..._checks.arrays import check_finite
from ..._checks.groups import encode_groups
from ..._checks.limits import MAX_ERP_TIMES
from ..._checks.parameters import check_choice, check_n_jobs
from ..._linalg.chunks import chunks
from ..._linalg.matrices import congruence, diagonals, positive_median
from ..._linalg.whitening import whitener
from ...classification._base import DecisionMixin
from ...classification._calibration import ENOUGH, Discriminants, calibrate, class_shares
from ...classification._labels import check_labels, encode_classes, index_labels, weigh_classes
from ...classification._limit import fit_limit_around_means
from ...classification.familiarity import FamiliarityMixin
from ...classification.recentered import MOST_KEPT
from ...preprocessing import ChannelImputer
from .._base import TimeLockedEstimator
from .._centring import centred
from .._channels import LOUD, damping, mean_squares, trial_gains
from .._settings import check_lengths, find_sfreq
from .._weights import weigh_trials
from ._background import (
    against_own_background,
    carry_over,
    held_out_sphericities,
    referencing,
    shrunk,
)
from ._evoked import add_own_filter, fit_evoked, means_tell_classes

#: For a new person's covariance, the pool's counts as this many trials. From a few dozen
#: overlapping epochs of the benchmark's codes, that gains 4 points.
_POOL_TRIALS = 50


class ERPClassifier(DecisionMixin, FamiliarityMixin, TimeLockedEstimator):
    """Classify evoked responses, such as the P300, by a matched filter in space and time.

    This is linear discriminant analysis on the waveforms, made to work with few trials. The
    background is taken as a mixture of sources, each with its own spectrum. The class averages are
    denoised, by learning at which times, frequencies and places they differ. Probabilities are
    calibrated on held-out folds. The channels' means are dropped as offsets, unless held-out trials
    show that they tell the classes too, as slow potentials do.

    A dead or loud channel is filled in from the others, as by :class:`ChannelImputer`. A trial's
    familiarity is measured between its own covariance and the training set's. Epochs are read as
    by :class:`SignalCovariances`.

    Parameters
    ----------
    sfreq : float, optional
        The sampling rate in Hz, which Epochs are checked against. The model does not depend on it.
        A few dozen time points are best, and quickest: put a :class:`Decimator` first.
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
        Each class's weights on the trial, once that is matched and damped.
    intercept_ : ndarray of shape (classes,)
        Each class's constant.
    covariance_ : ndarray of shape (channels, channels)
        The covariance of the training trials.
    imputer_ : ChannelImputer
        What finds and fills in failed channels.
    own_background_ : bool
        Whether a trial's own background weighs its sources.
    keeps_means_ : bool
        Whether the trials are read with their channels' means. Otherwise they are centred.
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
    >>> ERPClassifier().fit(trials[:150], y[:150]).score(trials[150:], y[150:])
    1.0
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    #: Of an adapted model: the pool, and the new group's labelled trials and their labels.
    _adapted_from: tuple[Self, np.ndarray, np.ndarray] | None = None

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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the filter and its temperature.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            Real trials, cut alike around their stimuli. Flat ones are left out.
        y : array-like of shape (n,)
            Labels of two or more classes.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, of which only the ratios matter.
        groups : array-like of shape (n,), optional
            Each trial's person, session or run. Whole groups are held out, so the probabilities and
            the limit hold for a new one. By default, runs of neighbouring trials are.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_choice("match_training", self.match_training, (False, True))
        check_n_jobs(self.n_jobs)
        trials = self._read_first(X)
        find_sfreq(self.sfreq, trials)
        check_lengths(trials, 2, "a waveform")
        if trials.lengths[0] > MAX_ERP_TIMES:
            raise ValueError(
                f"The trials have {trials.lengths[0]} time points; the limit is {MAX_ERP_TIMES}. "
                "Put a Decimator first, or cut them shorter."
            )
        signals = trials.map(np.asarray)
        rows, weights = weigh_trials(sample_weight, _has_signal(signals))
        classes, labels = encode_classes(check_labels(y, len(trials))[rows], len(weights))
        if np.count_nonzero(np.bincount(labels) > 1) < 2:
            raise ValueError(
                "At least two classes need more than 1 sample, to tell their responses from noise."
            )
        signals, owners = signals[rows], encode_groups(groups, len(trials))[1][rows]
        folds = make_folds(labels, owners)
        self._note_layout(trials)
        self.classes_, self.own_background_ = classes, self.match_training
        self.keeps_means_, self._adapted_from = False, None
        model = fit_evoked(self._fit_background(signals, labels), labels, weights, folds)
        means = signals.mean(axis=2, dtype=float) @ self._whitener().T
        if means_tell_classes(means, labels, weights, folds, model.held_out):
            self.keeps_means_ = True
            model = fit_evoked(self._fit_background(signals, labels), labels, weights, folds)
        if owners.any():
            self._widen_limit(signals, folds)
        self._calibrate(model, labels, weights)
        return self

    def _waves(self, signals: np.ndarray) -> np.ndarray:
        """Return a copy of trials as the model takes them. A constant channel becomes zero."""
        waves = centred(signals)
        if self.keeps_means_:
            waves += signals.mean(axis=2, keepdims=True) * waves.any(axis=2, keepdims=True)
        return waves

    def _fit_background(
        self, signals: np.ndarray, labels: np.ndarray, pool: np.ndarray | None = None
    ) -> np.ndarray:
        """Learn the covariance and the limits, and return the trials as the filter reads them.

        The covariance of a `pool` is a prior for that of a few trials.
        """
        n, m, n_times = signals.shape
        waves = self._waves(signals)
        check_finite(mean_squares(waves), range(n))
        self.imputer_ = ChannelImputer().fit_signals(waves, labels)
        average = congruence(self.imputer_.conforming_, self.imputer_.average_)
        self.covariance_ = shrunk(average, n * (n_times - 1))
        if pool is not None:
            gain = positive_median(diagonals(average) / diagonals(pool).clip(1e-300))
            share = n / (n + _POOL_TRIALS)
            self.covariance_ = share * self.covariance_ + (1 - share) * gain * pool
        parts = [self._match(waves[part]) for part in chunks(n, m * n_times)]
        matched, squares = map(np.concatenate, zip(*parts, strict=True))
        powers = mean_squares(matched).mean(axis=1)
        self.max_power_ = float(LOUD * positive_median(powers))
        # A rare class may be unlike the others, and is no less familiar for that.
        medians = [np.median(squares[labels == k]) for k in np.flatnonzero(np.bincount(labels) > 1)]
        self.distance_limit_ = max(fit_limit_around_means(squares), 2 * max(medians))
        matched *= damping(powers, self.max_power_)
        return matched

    def _widen_limit(self, signals: np.ndarray, folds: np.ndarray) -> None:
        """Make the limit hold for a new group, whose background had no part in the covariance."""
        rows = spread_rows(len(signals), ENOUGH)
        levelled, n_filled = self._level(self._waves(signals[rows]))
        squares = held_out_sphericities(levelled, n_filled, folds[rows])
        self.distance_limit_ = max(self.distance_limit_, fit_limit_around_means(squares))

    def _calibrate(self, model: Discriminants, labels: np.ndarray, weights: np.ndarray) -> None:
        costs = weigh_classes(self.class_weight, self.classes_, labels, weights)
        slope, constants = calibrate(model.held_out, labels, weights, costs)
        self.coef_ = slope * self._whitener().T @ model.coef
        self.intercept_ = slope * model.intercept + constants
        self.priors_ = class_shares(np.bincount(labels, costs))

    def _whitener(self) -> np.ndarray:
        average = self.covariance_
        return remembered(self, "white", average, lambda: whitener(average) @ referencing(average))

    def adapt(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Return a model for one new person, and leave this one unchanged.

        The person's own filter is added to this one, as far as so many trials can be believed.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            The person's trials, cut as in `fit`.
        y : array-like of shape (n,), optional
            Their labels. Nothing changes until every class has two. Each trial is already weighed
            by its own background, so unlabelled ones have nothing to add.

        Returns
        -------
        ERPClassifier
            The person's model. It holds the labelled trials.
        """
        pool = self if self._adapted_from is None else self._adapted_from[0]
        return copy.copy(pool).follow(X, y)

    def follow(self, X: ArrayLike, y: ArrayLike | None = None, forgetting: float = 0.0) -> Self:
        """Return the model that `adapt` would give with these trials added to the person's.

        Parameters
        ----------
        X : array-like of shape (n, channels, times), or mne.Epochs
            More trials of the person.
        y : array-like of shape (n,), optional
            Their labels. The latest 1,000 labelled trials are kept.
        forgetting : float, default=0
            Ignored, since the model has no centre that could drift.

        Returns
        -------
        ERPClassifier
            The person's model.
        """
        signals = self._read_as_fitted(X).map(np.asarray)
        if y is None:
            return self
        has_signal = _has_signal(signals)
        labels = index_labels(check_labels(y, len(signals)), self.classes_)
        pool, earlier, earlier_labels = self._adapted_from or (self, signals[:0], labels[:0])
        signals = np.concatenate([earlier, signals[has_signal]])
        labels = np.concatenate([earlier_labels, labels[has_signal]])
        mine = copy.copy(pool)
        mine._adapted_from = pool, signals[-MOST_KEPT:], labels[-MOST_KEPT:]
        if np.bincount(labels, minlength=len(self.classes_)).min() > 1:
            matched = mine._fit_background(signals, labels, pool.covariance_)
            known = carry_over(pool.coef_, pool.covariance_, mine._whitener())
            mine._calibrate(add_own_filter(known, matched, labels), labels, np.ones(len(labels)))
            mine.distance_limit_ = max(mine.distance_limit_, pool.distance_limit_)
        return mine

    def _level(self, waves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return trials filled in, whitened and at the usual gain, and how many channels failed."""
        white, missing = self._whitener(), self.imputer_.fill_signals(waves)
        whitened = white @ waves
        if self.match_training:
            whitened /= trial_gains(whitened, white)
        return whitened, missing.sum(axis=1)

    def _match(self, waves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return trials as the filter reads them, and their squared distances."""
        levelled, n_filled = self._level(waves)
        weighed, squares = against_own_background(levelled, n_filled)
        return weighed if self.own_background_ else levelled, squares

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        trials = self._read_as_fitted(X)
        coef = self._whitener() @ self.covariance_ @ self.coef_  # The weights on whitened trials.

        def compute(signals: np.ndarray) -> np.ndarray:
            matched, squares = self._match(self._waves(signals))
            powers = mean_squares(matched).mean(axis=1)
            scores = matched.reshape(len(matched), -1) @ coef.reshape(len(coef), -1).T
            scores = scores * damping(powers, self.max_power_)[:, 0] + self.intercept_
            return np.column_stack([scores, squares, powers])

        found = trials.map(compute, self.n_jobs)
        return found[:, :-2].T, np.where(found[:, -1] > 0, found[:, -2], np.inf)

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
        trials = self._read_as_fitted(X)
        trials.check_finite()
        return trials.map(lambda block: self.imputer_.fill_signals(self._waves(block)))[:, :-1]


def _has_signal(signals: np.ndarray) -> np.ndarray:
    return (signals != signals[..., :1]).any(axis=(1, 2))
