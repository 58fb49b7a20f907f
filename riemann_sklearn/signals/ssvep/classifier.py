"""Classifying steady-state responses, of known people and of new ones."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from ..._checks.arrays import as_samples, check_same_space
from ..._checks.matrices import check_batch
from ..._checks.parameters import check_n_jobs
from ..._linalg.matrices import adjoint
from ...classification._base import DecisionMixin, Reducer
from ...classification._calibration import calibrate
from ...classification._labels import encode_classes
from ...classification._ridge import fit_ridge
from ...preprocessing import TangentSpace
from . import _evidence as evidence
from ._lines import check_frequencies


class SSVEPClassifier(DecisionMixin):
    """Tell the stimulus from the matrices of :class:`SSVEPCovariances`.

    It blends two models. The general one reads each stimulus's canonical correlations, which
    mean the same in every person. The personal one adds where on the scalp the responses and
    the background lie, in the tangent space, and the responses' phases. That helps with a known
    person and misleads with a new one, so a trial gets the personal model only as far as the
    training trials' backgrounds look like one person's, and its own resembles one of them. No
    trial depends on others in its batch.

    Labels are matched to frequencies in `fit`, so they may be any strings or whole numbers, and
    may include a rest class. With short trials and close frequencies, it helps if the sorted
    labels follow `frequencies`, or follow them sorted. Phases count from a trial's first sample,
    so all trials must start at the same time after the flicker does.

    Parameters
    ----------
    frequencies : array-like of shape (stimuli,)
        The rates of flicker in Hz, as given to :class:`SSVEPCovariances`.
    n_jobs : int, optional
        Number of threads.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    general_coef_ : ndarray of shape (classes, stimuli + 1)
        The general model's weights on the log-strength of each stimulus, and its constants.
    personal_coef_ : ndarray of shape (classes, features + 1)
        The personal model's weights on those strengths, the tangent vectors and the
        amplitudes, and its constants.
    tangent_space_ : TangentSpace
        Maps the backgrounds, alone and with their responses added, to vectors.
    response_gains_ : ndarray of shape (F,)
        What makes a typical response as strong as its background, before they are added.
    backgrounds_ : ndarray of shape (n, p)
        The training trials' backgrounds as tangent vectors, averaged over the stimuli.
    spacing_ : float
        The median squared distance from one of those to the nearest other.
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
    >>> SSVEPClassifier([13, 17]).fit(X[:24], y[:24]).predict(X[24:]).tolist()
    [0, 13, 17, 0, 13, 17]
    """

    def __init__(self, frequencies: ArrayLike | None = None, *, n_jobs: int | None = None) -> None:
        self.frequencies = frequencies
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit both models.

        Parameters
        ----------
        X : array-like of shape (n, F, r + 2, r + 2)
            Matrices from :class:`SSVEPCovariances`.
        y : array-like of shape (n,)
            Labels of two or more classes.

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
        classes, labels = encode_classes(y, len(samples))
        backgrounds, amplitudes, statistics = self._read(samples)
        self.classes_, self.n_features_in_ = classes, samples.shape[1]
        self.response_gains_ = backgrounds.shape[-1] / np.median(statistics, axis=0)
        self.tangent_space_ = TangentSpace("auto", n_jobs=self.n_jobs)
        self.tangent_space_.fit(self._with_responses(backgrounds, amplitudes))
        views, self.backgrounds_ = self._describe(backgrounds, amplitudes, statistics)
        nearest = evidence.nearest_squares(self.backgrounds_, self.backgrounds_, skip_own=True)
        self.spacing_ = float(np.median(nearest))

        pairs = evidence.match_stimuli(views[0], labels, rates)
        models = [
            evidence.fit_strengths(views[0], labels, pairs),
            fit_ridge(views[1], labels),
            evidence.fit_phases(views[2], labels, pairs),
        ]

        def combine(count: int) -> np.ndarray:
            weights, constants = calibrate(np.array([m.held_out for m in models[:count]]), labels)
            weighted = list(zip(weights, models, strict=False))
            constants += sum(weight * model.intercept for weight, model in weighted)
            return np.column_stack(
                [*(weight * model.coef for weight, model in weighted), constants]
            )

        self.general_coef_, self.personal_coef_ = combine(1), combine(len(models))
        return self

    def _read(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        check_batch(samples, n_jobs=self.n_jobs)
        backgrounds, amplitudes = evidence.split(np.asarray(samples, float))
        return backgrounds, amplitudes, evidence.line_statistics(backgrounds, amplitudes)

    def _with_responses(self, backgrounds: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        responses = self.response_gains_[:, None, None] * (amplitudes @ adjoint(amplitudes))
        return np.concatenate([backgrounds, backgrounds + responses], axis=1)

    def _describe(
        self, backgrounds: np.ndarray, amplitudes: np.ndarray, statistics: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the three kinds of features, and the vectors that tell people apart."""
        n, n_lines, r, _ = backgrounds.shape
        n_stimuli = len(check_frequencies(self.frequencies))
        vectors = np.asarray(
            self.tangent_space_.transform(self._with_responses(backgrounds, amplitudes))
        )
        by_stimulus = vectors.reshape(n, 2, n_lines // n_stimuli, n_stimuli, -1)
        # Scaled so that a squared distance is a mean squared log-ratio of variances.
        signatures = by_stimulus[:, 0].mean(axis=2).reshape(n, -1) / np.sqrt(
            r * n_lines / n_stimuli
        )
        white = np.linalg.inv(np.linalg.cholesky(self.tangent_space_.reference_[:n_lines]))
        phases = (white @ amplitudes).reshape(n, -1, n_stimuli, r, 2)
        return [
            evidence.strengths(statistics * self.response_gains_, n_stimuli),
            vectors,
            phases,
        ], signatures

    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        return reduce(self._logits(X).T)

    def _logits(self, X: ArrayLike) -> np.ndarray:
        self._check_fitted()
        size = self.tangent_space_.reference_.shape[-1] + 2
        samples = check_same_space(as_samples(X), np.empty((self.n_features_in_, size, size)))
        views, signatures = self._describe(*self._read(samples))
        known = evidence.familiarity(signatures, self.backgrounds_, self.spacing_)[:, None]
        general, personal = (
            softmax(features @ coef[:, :-1].T + coef[:, -1], axis=1)
            for features, coef in [
                (views[0], self.general_coef_),
                (np.hstack([view.reshape(len(view), -1) for view in views]), self.personal_coef_),
            ]
        )
        return np.log((known * personal + (1 - known) * general).clip(np.finfo(float).tiny))
