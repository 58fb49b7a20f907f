"""Classifying steady-state responses, of known people and of new ones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from ..._base.matrices import spread_rows
from ..._checks.arrays import as_samples, check_same_space
from ..._checks.matrices import check_batch
from ..._checks.parameters import check_n_jobs
from ..._linalg.matrices import adjoint
from ...classification._base import DecisionMixin
from ...classification._calibration import Discriminants, calibrate, class_shares, leave_one_out
from ...classification._labels import weigh_classes
from ...classification._limit import fit_limit_around_means, nearest_squares
from ...classification._ridge import fit_ridge
from ...classification.familiarity import FamiliarityMixin
from ...preprocessing import TangentSpace
from .._weights import weigh_trials
from . import _evidence as evidence
from ._stimuli import check_frequencies, is_on_mains, pair_classes

#: Only the waveforms use more than this many components. With more, a single trial's chance
#: correlations would drown its response.
_LEADING = 8
#: The tangent space's reference is the centroid of at most this many trials.
_MOST_TRIALS = 32
#: The stimuli's bands overlap, so this many suffice to tell people apart.
_FEW_STIMULI = 3


class SSVEPClassifier(DecisionMixin, FamiliarityMixin):
    """Tell the stimulus from the matrices of :class:`SSVEPCovariances`.

    It weighs three kinds of evidence by how well each does on held-out trials. The *strength* of
    each stimulus comes from its canonical correlations, and means the same in every person. The
    *habits* are where on the scalp the responses and the background lie, in the tangent space. The
    *waveforms* are the amplitudes and phases, read by the matched filter of :class:`ERPClassifier`.
    Phases count from a trial's first sample, so all trials must start at the same time after the
    flicker does.

    One person's habits and waveforms mislead with another. So a trial gets the personal model, of
    all three, only as far as its background looks like that of the one person in training.
    Otherwise it gets the general one: the strengths, and the waveforms too if they are several
    people's or if labels share a rate. Its familiarity is measured from the mean background.

    Parameters
    ----------
    frequencies : dict or array-like
        ``{label: Hz}``, as given to :class:`SSVEPCovariances`. Labels may share a rate. A rest
        class is left out, or has None. A list of rates follows the sorted labels, unless the
        training trials clearly show another pairing.
    class_weight : dict or "balanced", optional
        What an error on each class costs. "balanced" treats the classes as equally common.
    n_jobs : int, optional
        Number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    frequencies_ : ndarray of shape (classes,)
        Each class's rate of flicker, or NaN for rest.
    general_coef_ : ndarray of shape (classes, features + 1)
        The general model's weights on the log-strength of each stimulus, the tangent vectors and
        the amplitudes, and its constants.
    personal_coef_ : ndarray of shape (classes, features + 1)
        The personal model's.
    tangent_space_ : TangentSpace
        Maps the leading components' backgrounds, alone and with their responses added, to vectors.
    habit_lines_ : ndarray of shape (harmonics, k)
        Which of a sample's matrices go there: all, or a few if the habits are not used.
    response_gains_ : ndarray of shape (F,)
        What makes a typical response as strong as its background, before they are added. It is 0
        for a harmonic that falls on the mains.
    backgrounds_ : ndarray of shape (n, p)
        The training trials' backgrounds as tangent vectors, averaged over the stimuli.
    mean_backgrounds_ : ndarray of shape (F, r, r), or None
        The training trials' mean backgrounds, if each trial's amplitudes are weighed by its own.
    spacing_ : float
        The median squared distance from one of those to the nearest other.
    priors_ : ndarray of shape (classes,)
        The classes' weighted shares.
    distance_limit_ : float
        The squared length of a background's vector beyond which a trial is unfamiliar.
    n_components_ : int
        The number of spatial components, r.
    n_features_in_ : int
        The number of matrices in a sample, F.

    See Also
    --------
    make_eeg_classifier : The whole pipeline, from raw trials.

    References
    ----------
    .. [1] Z. Lin, C. Zhang, W. Wu and X. Gao, "Frequency recognition based on canonical correlation
       analysis for SSVEP-based BCIs", IEEE Transactions on Biomedical Engineering 53(12), 2006.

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
    """

    def __init__(
        self,
        frequencies: Mapping[Any, float | None] | ArrayLike | None = None,
        *,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.frequencies = frequencies
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit both models.

        Parameters
        ----------
        X : array-like of shape (n, F, r + 2, r + 2)
            Matrices from :class:`SSVEPCovariances`. Those of flat trials are left out.
        y : array-like of shape (n,)
            Labels of two or more classes.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, of which only the ratios matter.

        Returns
        -------
        self
            The fitted classifier.
        """
        rates = check_frequencies(self.frequencies)
        check_n_jobs(self.n_jobs)
        samples = as_samples(X)
        is_valid = samples.ndim == 4 and samples.shape[-1] > 2 and samples.dtype.kind != "c"
        if not is_valid or samples.shape[1] % len(rates):
            raise ValueError(
                "X must come from SSVEPCovariances: real, of shape (n, harmonics * stimuli, "
                f"r + 2, r + 2). Got {samples.shape}, for {len(rates)} frequencies."
            )
        backgrounds, amplitudes = self._split(samples)
        has_signal = amplitudes.any(axis=(1, 2, 3))
        rows, classes, labels, weights = weigh_trials(y, sample_weight, has_signal)
        costs = weigh_classes(self.class_weight, classes, labels, weights)
        backgrounds, amplitudes = backgrounds[rows], amplitudes[rows]
        lines = np.outer(np.arange(1, samples.shape[1] // len(rates) + 1), rates)
        self.n_features_in_, self.n_components_ = amplitudes.shape[1:3]
        self.classes_, self.priors_ = classes, class_shares(np.bincount(labels, costs))
        r = min(self.n_components_, _LEADING)
        leading = backgrounds[..., :r, :r], amplitudes[..., :r, :]
        statistics = evidence.line_statistics(*leading)
        self.response_gains_ = ~is_on_mains(lines) * r / np.median(statistics, axis=0)
        strengths = evidence.strengths(statistics * self.response_gains_, len(rates))
        pairs = pair_classes(self.frequencies, classes, labels, strengths)
        self.frequencies_ = np.where(pairs.any(axis=1), pairs @ rates, np.nan)

        # With random phases the waveforms are noise. Labels that share a rate have nothing else.
        share_a_rate = pairs.sum(axis=0).max() > 1
        has_waveforms = share_a_rate or evidence.is_phase_locked(amplitudes, labels, pairs)
        # Habits add nothing to waveforms except for rest, and cannot be tried on a lone trial.
        has_habits = len(labels) > len(classes) and not (has_waveforms and pairs.any(axis=1).all())
        stimuli = spread_rows(len(rates), len(rates) if has_habits else _FEW_STIMULI)
        self.habit_lines_ = np.arange(lines.size).reshape(lines.shape)[:, stimuli]
        habits = self._fit_space(*leading)
        self.mean_backgrounds_ = backgrounds.mean(axis=0) if has_waveforms else None
        waveforms = self._waveforms(backgrounds, amplitudes)
        models = [
            evidence.fit_strengths(strengths, labels, weights, pairs),
            fit_ridge(habits, labels, weights / weights.max()),  # Above 1, they would be copies.
            evidence.fit_waveforms(waveforms, lines, labels, weights, pairs),
        ]
        is_pool = evidence.is_one_person(self.backgrounds_, self.spacing_) < 0.5
        general = [True, False, share_a_rate or (is_pool and has_waveforms)]
        self.general_coef_ = _combine(models, general, labels, weights, costs)
        self.personal_coef_ = _combine(
            models, [True, has_habits, has_waveforms], labels, weights, costs
        )
        return self

    def _fit_space(self, backgrounds: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        """Learn the tangent space and how far trials lie in it, and return their habits."""
        each, few = np.arange(len(backgrounds)), spread_rows(len(backgrounds), _MOST_TRIALS)
        matrices = self._with_responses(backgrounds, amplitudes)
        self.tangent_space_ = TangentSpace("auto", n_jobs=self.n_jobs).fit(matrices[few])
        habits, vectors = self._habits(matrices)
        self.backgrounds_ = vectors
        self.spacing_ = float(np.median(nearest_squares(vectors, vectors, (each, each))))
        squares = (vectors**2).sum(axis=1) * leave_one_out(np.isin(each, few) / len(few))
        self.distance_limit_ = fit_limit_around_means(squares)
        return habits

    def _split(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        check_batch(samples, n_jobs=self.n_jobs)
        return evidence.split(np.asarray(samples, float))

    def _waveforms(self, backgrounds: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        if self.mean_backgrounds_ is None:
            return amplitudes
        return evidence.against_own_background(backgrounds, amplitudes, self.mean_backgrounds_)

    def _with_responses(self, backgrounds: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        lines = self.habit_lines_.ravel()
        backgrounds, amplitudes = backgrounds[:, lines], amplitudes[:, lines]
        responses = self.response_gains_[lines, None, None] * (amplitudes @ adjoint(amplitudes))
        return np.concatenate([backgrounds, backgrounds + responses], axis=1)

    def _habits(self, matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the tangent vectors, and the backgrounds' alone, which tell people apart."""
        n, r, n_harmonics = len(matrices), matrices.shape[-1], len(self.habit_lines_)
        habits = np.asarray(self.tangent_space_.transform(matrices))
        by_harmonic = habits.reshape(n, 2, *self.habit_lines_.shape, -1)[:, 0].mean(axis=2)
        # Scaled so that a squared distance is a mean squared log-ratio of variances.
        return habits, by_harmonic.reshape(n, -1) / np.sqrt(r * n_harmonics)

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        size, r = self.n_components_ + 2, self.tangent_space_.reference_.shape[-1]
        samples = check_same_space(as_samples(X), np.empty((self.n_features_in_, size, size)))
        backgrounds, amplitudes = self._split(samples)
        leading = backgrounds[..., :r, :r], amplitudes[..., :r, :]
        statistics = evidence.line_statistics(*leading) * self.response_gains_
        strengths = evidence.strengths(statistics, self.n_features_in_ // len(self.habit_lines_))
        habits, vectors = self._habits(self._with_responses(*leading))
        waveforms = self._waveforms(backgrounds, amplitudes).reshape(len(samples), -1)
        features = np.hstack([strengths, habits, waveforms])
        general, personal = (
            softmax(coef[:, :-1] @ features.T + coef[:, -1:], axis=0)
            for coef in (self.general_coef_, self.personal_coef_)
        )
        known = evidence.is_known_person(vectors, self.backgrounds_, self.spacing_)
        scores = np.log((known * personal + (1 - known) * general).clip(np.finfo(float).tiny))
        return scores, np.where(amplitudes.any(axis=(1, 2, 3)), (vectors**2).sum(axis=1), np.inf)


def _combine(
    models: list[Discriminants],
    are_used: list[bool],
    labels: np.ndarray,
    weights: np.ndarray,
    costs: np.ndarray,
) -> np.ndarray:
    """Return the calibrated weights on all models' features and, last, the constants."""
    slopes, used = np.zeros(len(models)), np.flatnonzero(are_used).tolist()
    slopes[used], constants = calibrate(
        np.array([models[k].held_out for k in used]), labels, weights, costs
    )
    constants += slopes @ [model.intercept for model in models]
    parts = [slope * model.coef for slope, model in zip(slopes, models, strict=True)]
    return np.column_stack([*parts, constants])
