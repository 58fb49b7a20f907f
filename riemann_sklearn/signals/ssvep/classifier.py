"""Classifying steady-state responses, with many labels, few or none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from ..._base.folds import make_folds, splits
from ..._checks.arrays import as_samples, check_finite, check_same_space
from ..._checks.groups import encode_groups
from ..._checks.parameters import check_choice, check_n_jobs
from ...classification._base import DecisionMixin
from ...classification._calibration import class_shares
from ...classification._labels import check_labels, encode_classes, index_labels, weigh_classes
from ...classification._limit import fit_limit_around_means
from ...classification._ridge import fit_ridge
from ...classification.familiarity import FamiliarityMixin
from ...preprocessing import TangentSpace
from .._weights import weigh_trials
from ._lines import Responses, read_lines, split
from ._power import PowerEvidence
from ._stimuli import add_untrained, check_frequencies, class_rates, untrained_classes
from ._waveforms import fit_waveforms, is_phase_locked
from ._weighing import (
    BACKGROUND,
    POWER,
    REST,
    WAVEFORM,
    WITH_WAVEFORMS,
    WITHOUT_WAVEFORMS,
    fit_weights,
)

#: A background may always be this much farther from the mean than the training trials' are. In mean
#: squared log-ratios of variances, the exoskeleton set has about 0.1 between a person's sessions,
#: and 0.3 to 1 between people.
_BETWEEN_SESSIONS = 0.25
#: The log-odds that a trial at the mean background is the known person's. They are 0 at the limit.
#: Sparing strangers the personal model gains them 6 points.
_KNOWN_PERSON = 8.0


class SSVEPClassifier(DecisionMixin, FamiliarityMixin):
    """Tell the stimulus from the matrices of :class:`SSVEPCovariances`, even without labels.

    The *general* model reads each response's power against the trial's own background [1]_. It
    learns only where on the scalp responses lie, which needs no labels, and so serves any person
    and any stimulus whose rate is given. With labels, a *personal* model adds the responses'
    waveforms, read by the matched filter of :class:`ERPClassifier`, and how the background differs
    at rest. Held-out trials weigh these kinds of evidence.

    A trial gets the personal model as far as its background is like the training trials'. Its
    familiarity is measured from their mean background. A shorter trial gives weaker evidence.

    Parameters
    ----------
    frequencies : dict or array-like
        ``{label: Hz}``, with the rates that :class:`SSVEPCovariances` was given, in any order.
        Labels may share a rate. A rest class is left out, or has None. A list of rates follows the
        sorted labels, unless the training trials clearly show another pairing; without labels, its
        places are the labels.
    phase_locked : bool or "auto", default="auto"
        Whether each flicker has the same phase at the first sample of every trial, as in most
        spellers. "auto" takes that as so if labels share a rate, or if a class's trials agree in
        phase. With one trial of each key they cannot, so say it.
    class_weight : dict or "balanced", optional
        What an error on each class costs. "balanced" treats the classes as equally common.
    n_jobs : int, optional
        Number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels of y, and all others that have a rate.
    frequencies_ : ndarray of shape (classes,)
        Each class's rate of flicker, or NaN for rest.
    is_trained_ : ndarray of shape (classes,)
        Which classes had labelled trials. The others always get the general model.
    lines_ : ndarray of shape (harmonics, stimuli)
        The frequency of each of a sample's matrices.
    response_ : ndarray of shape (harmonics, r, r)
        The covariance that a response adds to the amplitudes, in the units of the backgrounds.
    noise_levels_ : ndarray of shape (harmonics, stimuli)
        The amplitudes' covariance without a response, as a multiple of the background.
    waveform_coef_ : ndarray of shape (trained classes, amplitudes + 1), or None
        The matched filter's weights and constants, if the phases are taken as fixed.
    background_coef_ : ndarray of shape (trained classes, p + 1), or None
        The weights on the background's tangent vector, and the constants, if a class is rest.
    weights_ : ndarray of shape (2, 4)
        The general and the personal model's weights on power, rest, background and waveform.
    tangent_space_ : TangentSpace
        Maps each harmonic's background to a vector.
    duration_ : float
        The training trials' median duration in seconds.
    distance_limit_ : float
        The squared distance beyond which a trial is unfamiliar.
    priors_ : ndarray of shape (classes,)
        The classes' weighted shares.
    n_components_ : int
        The number of spatial components, r.
    n_features_in_ : int
        The number of matrices in a sample, F.

    See Also
    --------
    make_eeg_classifier : The whole pipeline, from raw trials.

    References
    ----------
    .. [1] S. M. Kay, *Fundamentals of Statistical Signal Processing, Volume II: Detection Theory*,
       Prentice Hall, 1998.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SSVEPClassifier, SSVEPCovariances
    >>> y = np.tile([0, 13, 17], 10)  # 0 is rest.
    >>> flicker = np.sin(2 * np.pi * y[:, None, None] * np.arange(512) / 256)
    >>> trials = flicker / 2 + np.random.default_rng(0).normal(size=(30, 4, 512))
    >>> X = SSVEPCovariances([13, 17], sfreq=256).fit_transform(trials)
    >>> SSVEPClassifier({13: 13, 17: 17}).fit(X[:24], y[:24]).predict(X[24:]).tolist()
    [0, 13, 17, 0, 13, 17]
    >>> SSVEPClassifier({"left": 13, "right": 17}).fit(X).predict(X[1:3]).tolist()
    ['left', 'right']
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    waveform_coef_: np.ndarray | None
    background_coef_: np.ndarray | None

    def __init__(
        self,
        frequencies: Mapping[Any, float | None] | ArrayLike | None = None,
        *,
        phase_locked: bool | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.frequencies = frequencies
        self.phase_locked = phase_locked
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the general model and, with labels, the personal one.

        Parameters
        ----------
        X : array-like of shape (n, F, r + 2, r + 2)
            Matrices from :class:`SSVEPCovariances`. Those of flat trials are left out.
        y : array-like of shape (n,), optional
            Labels of two or more classes. Without any, the trials should show several stimuli.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, of which only the ratios matter.
        groups : array-like of shape (n,), optional
            Each trial's person, session or block. Whole groups are held out, so the probabilities
            and the limit hold for a new one. By default, runs of neighbouring trials are.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_choice("phase_locked", self.phase_locked, ("auto", False, True))
        check_n_jobs(self.n_jobs)
        samples = as_samples(X)
        lines = read_lines(samples, check_frequencies(self.frequencies))
        trials = _split(samples, lines)
        rows, weights = weigh_trials(sample_weight, trials.amplitudes.any(axis=(1, 2, 3, 4)))
        owners = encode_groups(groups, len(samples))[1][rows]
        trials, folds = trials.take(rows), make_folds(np.zeros(len(weights), int), owners)

        self.lines_, self.duration_ = lines, float(np.median(trials.durations))
        self.n_features_in_, self.n_components_ = lines.size, samples.shape[-1] - 2
        self.tangent_space_ = TangentSpace(tol=np.inf, n_jobs=self.n_jobs).fit(trials.backgrounds)
        trials, vectors = self._at_usual_duration(trials)
        squares = (vectors**2).sum(axis=1)
        for train, test in splits(folds):
            squares[test] = ((vectors[test] - vectors[train].mean(axis=0)) ** 2).sum(axis=1)
        least = float(np.median(squares)) + _BETWEEN_SESSIONS
        self.distance_limit_ = max(fit_limit_around_means(squares), least)

        power = PowerEvidence(trials, self.tangent_space_.reference_)
        self.noise_levels_ = power.noise_levels(lines)
        self.weights_ = WITHOUT_WAVEFORMS[[0, 0]]
        self.waveform_coef_ = self.background_coef_ = None
        if y is None:
            self._fit_without_labels(power, weights)
            return self
        seen, labels = encode_classes(check_labels(y, len(samples))[rows], len(weights))
        costs = weigh_classes(self.class_weight, seen, labels, weights)
        self._fit_classes(power, seen, labels, costs)
        evidence = self._fit_general(power, labels, weights, costs, folds)
        folds = make_folds(labels, owners)
        evidence[..., BACKGROUND] = self._fit_background(vectors, labels, weights, folds)
        evidence[..., WAVEFORM] = self._fit_waveforms(trials, labels, weights, folds)
        if self._is_personal():
            prior = WITHOUT_WAVEFORMS if self.waveform_coef_ is None else WITH_WAVEFORMS
            priors = self.priors_[self.is_trained_]
            self.weights_[1] = fit_weights(evidence, priors, labels, costs * (folds >= 0), prior)
        return self

    def _fit_without_labels(self, power: PowerEvidence, weights: np.ndarray) -> None:
        self.classes_, self.frequencies_ = untrained_classes(self.frequencies)
        count = len(self.classes_)
        costs = weigh_classes(self.class_weight, self.classes_, np.arange(count), np.ones(count))
        self.priors_, self.is_trained_ = costs / count, np.zeros(count, bool)
        has_rest = bool(np.isnan(self.frequencies_).any())
        self.response_ = power.fit_without_labels(has_rest, weights, self.noise_levels_)

    def _fit_classes(
        self, power: PowerEvidence, seen: np.ndarray, labels: np.ndarray, costs: np.ndarray
    ) -> None:
        snrs = np.log((power.powers / self.noise_levels_).sum(axis=1).clip(1e-300))
        rates = class_rates(self.frequencies, seen, labels, snrs, self.lines_[0])
        self.classes_, self.frequencies_ = add_untrained(self.frequencies, seen, rates)
        self.is_trained_ = np.zeros(len(self.classes_), bool)
        self.is_trained_[index_labels(seen, self.classes_)] = True
        shares = np.full(len(self.classes_), 1 / len(seen))
        shares[self.is_trained_] = class_shares(np.bincount(labels, costs))
        self.priors_ = shares / shares.sum()

    def _fit_general(
        self,
        power: PowerEvidence,
        labels: np.ndarray,
        weights: np.ndarray,
        costs: np.ndarray,
        folds: np.ndarray,
    ) -> np.ndarray:
        """Fit the general model, and return its held-out evidence on the trained classes."""
        indices = np.flatnonzero(self.is_trained_)[labels]
        # One fit leaves out each fold, and the last leaves out nothing.
        kept = weights * (folds != np.arange(folds.max() + 2)[:, None])
        *by_fold, self.response_ = power.fit(self._looks_at()[indices], kept, self.noise_levels_)
        ratios = np.zeros((len(labels), self.lines_.shape[1]))
        for response, (_, test) in zip(by_fold, splits(folds), strict=True):
            ratios[test] = power.log_ratios(response, self.noise_levels_, test)
        evidence = self._general_evidence(ratios)
        self.weights_[0] = fit_weights(evidence, self.priors_, indices, costs, WITHOUT_WAVEFORMS)
        return evidence[:, self.is_trained_]

    def _fit_background(
        self, vectors: np.ndarray, labels: np.ndarray, weights: np.ndarray, folds: np.ndarray
    ) -> np.ndarray | float:
        """Tell rest from any flicker by the background, and return the held-out scores."""
        is_rest = np.isnan(self.frequencies_[self.is_trained_])
        if not is_rest.any() or (folds < 0).any():
            return 0.0
        kinds = is_rest.cumsum() * is_rest
        # Above 1, the weights would count as copies.
        model = fit_ridge(vectors, kinds[labels], weights / weights.max(), folds=folds)
        self.background_coef_ = np.column_stack([model.coef, model.intercept])[kinds]
        return model.held_out[:, kinds]

    def _fit_waveforms(
        self, trials: Responses, labels: np.ndarray, weights: np.ndarray, folds: np.ndarray
    ) -> np.ndarray | float:
        """Fit the matched filter if the phases are fixed, and return the held-out scores."""
        looks_at = self._looks_at()[self.is_trained_]
        share_a_rate = looks_at.sum(axis=0).max() > 1
        is_locked = self.phase_locked
        if is_locked == "auto":
            is_locked = share_a_rate or is_phase_locked(trials.amplitudes, labels, looks_at)
        if is_locked:
            stimuli = looks_at.argmax(axis=1)
            model = fit_waveforms(trials.amplitudes, self.lines_, stimuli, labels, weights, folds)
            self.waveform_coef_ = np.column_stack([model.coef, model.intercept])
            return model.held_out
        if share_a_rate:
            raise ValueError(
                "Labels that share a rate differ only in phase, so phase_locked cannot be False."
            )
        return 0.0

    def _is_personal(self) -> bool:
        return self.waveform_coef_ is not None or self.background_coef_ is not None

    def _looks_at(self) -> np.ndarray:
        """Return an array (classes, stimuli) that is 1 where a class looks at a stimulus."""
        return 1.0 * (self.frequencies_[:, None] == self.lines_[0])

    def _general_evidence(self, ratios: np.ndarray) -> np.ndarray:
        evidence = np.zeros((len(ratios), *self.classes_.shape, self.weights_.shape[1]))
        evidence[..., POWER] = ratios @ self._looks_at().T
        evidence[..., REST] = np.isnan(self.frequencies_)
        return evidence

    def _at_usual_duration(self, trials: Responses) -> tuple[Responses, np.ndarray]:
        """Return the trials with durations as shares of the usual one, and their tangent vectors.

        The usual background fills the time that a trial lacks. The vectors are scaled so that a
        squared distance is a mean squared log-ratio of variances.
        """
        usual, shares = self.tangent_space_.reference_, trials.durations / self.duration_
        seen = shares.clip(max=1)[:, None, None, None]
        backgrounds = seen * trials.backgrounds + (1 - seen) * usual
        vectors = np.asarray(self.tangent_space_.transform(backgrounds))
        vectors = vectors / np.sqrt(len(usual) * self.n_components_)
        return Responses(backgrounds, trials.amplitudes, shares), vectors

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        size = self.n_components_ + 2
        samples = check_same_space(as_samples(X), np.empty((self.n_features_in_, size, size)))
        read_lines(samples, self.lines_[0], in_order=True)
        trials, vectors = self._at_usual_duration(_split(samples, self.lines_))
        power = PowerEvidence(trials, self.tangent_space_.reference_)
        evidence = self._general_evidence(power.log_ratios(self.response_, self.noise_levels_))
        posteriors = softmax(evidence @ self.weights_[0] + np.log(self.priors_), axis=1)
        squares = (vectors**2).sum(axis=1)
        if self._is_personal():
            # The personal model deals out anew what the general one gives to the trained classes.
            personal = self._personal(evidence[:, self.is_trained_], trials, vectors)
            general = posteriors[:, self.is_trained_]
            personal *= general.sum(axis=1, keepdims=True)
            is_known = expit(_KNOWN_PERSON * (1 - squares[:, None] / self.distance_limit_))
            posteriors[:, self.is_trained_] = is_known * personal + (1 - is_known) * general
        scores = np.log(posteriors.T.clip(np.finfo(float).tiny))
        return scores, np.where(trials.amplitudes.any(axis=(1, 2, 3, 4)), squares, np.inf)

    def _personal(self, evidence: np.ndarray, trials: Responses, vectors: np.ndarray) -> np.ndarray:
        """Return the personal model's probabilities (n, trained classes)."""
        if self.background_coef_ is not None:
            evidence[..., BACKGROUND] = _apply(self.background_coef_, vectors)
        if self.waveform_coef_ is not None:
            # A short window holds its share of the waveform's energy, and so of the log-odds.
            scores = _apply(self.waveform_coef_, trials.amplitudes.reshape(len(vectors), -1))
            evidence[..., WAVEFORM] = scores * trials.durations.clip(max=1)[:, None]
        return softmax(evidence @ self.weights_[1] + np.log(self.priors_[self.is_trained_]), axis=1)


def _split(samples: np.ndarray, lines: np.ndarray) -> Responses:
    trials = split(samples, lines.shape[1])
    for part in trials:
        check_finite(part, range(len(samples)))
    return trials


def _apply(coef: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ coef[:, :-1].T + coef[:, -1]
