"""Classification with one mixture per class."""

from __future__ import annotations

import itertools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._base.matrices import MatrixEstimator, as_counts
from .._checks.arrays import as_numbers
from .._checks.parameters import RandomStateLike, check_choice
from .._linalg.chunks import map_rows
from .._linalg.matrices import weighted_median
from .._linalg.samples import Batch, Samples
from .._parallel import map_on_backend
from ..mixture._base import BaseMixture
from ..mixture._nested import DefaultMixtureMixin
from ..mixture.gaussian import RiemannianGaussianMixture
from ..stats._mixture import Mixture, log_posteriors, log_sum_exp
from ._base import Reducer
from ._calibration import TemperatureMixin, calibration_rows, fit_temperature, leave_one_out
from ._labels import encode_labels

#: A class of this many samples can show that it is tighter than the others.
_CONVINCING = 11


def _fit_class(mixture: BaseMixture, *training_set: Any) -> BaseMixture:
    return mixture._fit_samples(*training_set)


class MixtureClassifier(DefaultMixtureMixin, TemperatureMixin, MatrixEstimator):
    """Fit a mixture to each class, and give a sample to the class that explains it best.

    A class with fewer samples than `n_components` gets one component per sample. Identical samples,
    or a few that happen to be alike, say little about a class's dispersion, so such a class is
    widened towards the median of the others'.

    Parameters
    ----------
    mixture : RiemannianGaussianMixture or WishartMixture, optional
        Cloned for each class, so each fit starts cold. The default is
        ``RiemannianGaussianMixture("bic")``; nested
        parameters such as ``mixture__n_components`` can be set on it too.
    rule : {"bayes", "closest"}, default="bayes"
        "bayes" adds up a class's components. "closest", Hajri's rule, takes the best one.
    priors : array-like of shape (classes,), optional
        The classes' probabilities, in sorted order. By default, their weighted frequencies.
    random_state : int, RandomState or Generator, optional
        If given, it replaces that of `mixture`.
    n_jobs : int, optional
        Number of jobs. Classes are fitted on joblib's backend, and predictions use threads.
    verbose : bool, default=False
        Whether to show a progress bar.
    temperature : float or "auto", default="auto"
        What the scores are divided by before they become probabilities. It changes no label.
        "auto" makes the mean confidence equal the training set's leave-one-out accuracy.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    mixtures_ : list
        The fitted mixture of each class.
    priors_ : ndarray of shape (classes,)
        The classes' probabilities.
    temperature_ : float
        The divisor of the scores.
    n_features_in_ : int
        The length of the second axis of X.

    See Also
    --------
    RiemannianGaussianMixture : The default model of a class.
    WishartMixture : The radar baseline.
    HuberCentroidClassifier : One robust centroid for each class.

    References
    ----------
    .. [1] H. Hajri, S. Said, L. Bombrun and Y. Berthoumieu, "A geometric learning approach on the
       space of complex covariance matrices", ICASSP, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import MixtureClassifier
    >>> from riemann_sklearn.stats import RiemannianGaussian
    >>> X = np.vstack([RiemannianGaussian(c * np.eye(2), 0.2).rvs(30, c) for c in (1, 3, 9)])
    >>> y = np.repeat(["outer", "inner", "outer"], 30)
    >>> MixtureClassifier(random_state=0).fit(X, y).predict([3 * np.eye(2), 8 * np.eye(2)])
    array(['inner', 'outer'], dtype='<U5')
    """

    def __init__(
        self,
        mixture: BaseMixture | None = None,
        rule: str = "bayes",
        priors: ArrayLike | None = None,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        *,
        verbose: bool = False,
        temperature: float | str = "auto",
    ) -> None:
        self.mixture = mixture
        self.rule = rule
        self.priors = priors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.temperature = temperature

    def _default_mixture(self) -> BaseMixture:
        return RiemannianGaussianMixture("bic")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit each class's mixture.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : array-like of shape (n,)
            Labels.
        sample_weight : array-like of shape (n,), optional
            How many times each sample counts.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_choice("rule", self.rule, ("bayes", "closest"))
        self._check_temperature()
        template = self._given_or_default_mixture()
        if not isinstance(template, BaseMixture):
            raise ValueError(
                f"mixture must be a RiemannianGaussianMixture or WishartMixture; got {template!r}."
            )
        template._check_parameters()
        samples, weights, shape = self._check_training_set(X, sample_weight)
        weights = as_counts(weights)
        classes, labels = encode_labels(y, weights)
        priors = self._check_priors(np.bincount(labels, weights))
        # Every class gets the same seed, drawn here, so no result depends on the order of jobs.
        template = clone(template).set_params(random_state=self._draw_seed(template))

        def problem(label: int) -> tuple[BaseMixture, Samples, np.ndarray, tuple[int, ...]]:
            rows = np.flatnonzero((labels == label) & (weights > 0))
            return clone(template), samples.subset(rows), weights[rows], shape

        mixtures = map_on_backend(
            _fit_class, problem, len(classes), self.n_jobs, self._progress_label()
        )
        _share_dispersions(mixtures)
        self.n_features_in_ = shape[0]
        self.classes_, self.priors_, self.mixtures_ = classes, priors, mixtures
        is_automatic = self.temperature == "auto"
        self.temperature_ = (
            self._calibrated(samples, labels, weights) if is_automatic else float(self.temperature)
        )
        return self

    def _check_priors(self, class_weights: np.ndarray) -> np.ndarray:
        if self.priors is None:
            return class_weights / class_weights.sum()
        priors = as_numbers(self.priors, "priors").astype(float)
        if (
            priors.shape != class_weights.shape
            or (priors < 0).any()
            or not np.isclose(priors.sum(), 1)
        ):
            raise ValueError(
                f"priors must be {len(class_weights)} probabilities, one per class, that sum to 1; "
                f"got {self.priors!r}."
            )
        return priors

    def _components(self) -> tuple[Mixture, list[slice]]:
        """Return all classes' components as one mixture, so that a sample is loaded once."""
        self._check_fitted()
        check_choice("rule", self.rule, ("bayes", "closest"))
        parts = [mixture._mixture() for mixture in self.mixtures_]
        spaces = {(part.family, part.centres.shape[1:]) for part in parts}
        if len(spaces) != 1 or not len(parts) == len(self.classes_) == len(self.priors_):
            raise ValueError("mixtures_ must hold mixtures of one kind, and one for each class.")
        fields = zip(*((part.weights, part.centres, part.spreads) for part in parts), strict=True)
        bounds = [0, *itertools.accumulate(len(part.weights) for part in parts)]
        spans = [slice(*span) for span in itertools.pairwise(bounds)]
        return Mixture(parts[0].family, *map(np.concatenate, fields)), spans

    def _class_scores(self, scores: np.ndarray, spans: list[slice]) -> np.ndarray:
        pool: Any = log_sum_exp if self.rule == "bayes" else lambda scores: scores.max(axis=0)
        with np.errstate(divide="ignore"):
            return np.log(self.priors_)[:, None] + [pool(scores[span]) for span in spans]

    def _calibrated(self, samples: Samples, labels: np.ndarray, weights: np.ndarray) -> float:
        (components, spans), rows = self._components(), calibration_rows(len(labels))

        def held_out(part: slice) -> np.ndarray:
            divergences = components.family.divergences(
                samples.take(rows[part]), components.centres
            )
            scores = components.log_joint_from(divergences)
            for label, (mixture, span) in enumerate(zip(self.mixtures_, spans, strict=True)):
                own = np.flatnonzero(labels[rows[part]] == label)
                supports = mixture.weights_[:, None] * mixture.n_samples_seen_
                shares = np.exp(log_posteriors(scores[span, own])) / supports
                divergences[span, :, own] *= leave_one_out(shares)[:, None]
            return self._class_scores(components.log_joint_from(divergences), spans).T

        scores = map_rows(held_out, len(rows), components.spreads.size // 8 + 1, self.n_jobs).T
        # The samples stand for classes as frequent as the priors say.
        gains = self.priors_ * weights.sum() / np.bincount(labels, weights)
        return fit_temperature(scores, labels[rows], weights[rows] * gains[labels[rows]])

    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        components, spans = self._components()

        def compute(batch: Batch) -> np.ndarray:
            return reduce(self._class_scores(components.log_joint(batch), spans))

        reference = np.asarray(self.mixtures_[0].means_[0])
        return self._map_samples(X, reference, compute, len(components.weights))


def _share_dispersions(mixtures: list[BaseMixture]) -> None:
    """Widen, band by band, the classes that have too little evidence of being tight."""
    dispersions = np.array([mixture.dispersions_ for mixture in mixtures])
    has_any = dispersions > mixtures[0]._mixture().family.least_divergence
    evidence = has_any * np.array([[max(mixture.n_samples_seen_ - 1, 0)] for mixture in mixtures])
    trust = np.minimum(evidence / (_CONVINCING - 1), 1)
    floors = (1 - trust) * weighted_median(dispersions, trust)
    for mixture, floor, own in zip(mixtures, floors, dispersions, strict=True):
        if (floor > own).any():
            mixture._widen(np.where(floor > own, floor, 0.0))
