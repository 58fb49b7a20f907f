"""Classification with one mixture per class."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._base.matrices import MatrixEstimator
from .._checks.arrays import as_numbers
from .._checks.parameters import RandomStateLike, check_choice
from .._linalg.samples import Batch, Samples
from .._parallel import map_on_backend
from ..mixture import RiemannianGaussianMixture, WrappedGaussianMixture
from ..mixture._base import BaseMixture
from ..mixture._evidence import weigh_evidence
from ..mixture._nested import DefaultMixtureMixin
from ..mixture.wrapped import MOST_SAMPLES
from ..stats._mixture import log_weights
from ._base import Reducer
from ._calibration import TemperatureMixin, fit_temperature
from ._class_mixtures import (
    held_out_scores,
    is_clearly_better,
    own_shares,
    standardized_vectors,
    widened,
    with_determinant_ratios,
    with_shared_spread,
)
from ._held_out import Labelled
from ._labels import encode_labels
from ._pruning import by_class, class_scores, find_pure
from ._wrapped_classes import fit_wrapped_classes

#: The components are judged on this many samples each, but on no fewer and no more in all.
_SAMPLES_A_COMPONENT, _FEWEST_JUDGED, _MOST_JUDGED = 40, 2000, 20_000


def _fit_class(mixture: BaseMixture, samples: Samples, weights: np.ndarray, shape: Any) -> Any:
    """Return a class's fitted mixture, and its number of distinct samples."""
    evidence = weigh_evidence(samples, weights)
    return mixture._fit_samples(samples, weights, shape, evidence), evidence.weights.sum()


class MixtureClassifier(DefaultMixtureMixin, TemperatureMixin, MatrixEstimator):
    """Fit a mixture to each class, and give a sample to the class that explains it best.

    The default is Hajri's model [1]_. With a :class:`WrappedGaussianMixture`, all classes share its
    base point and its covariance, which is usually more accurate.

    A class with fewer samples than `n_components` gets one component per sample. Identical samples,
    or a few that happen to be alike, say little about a class's dispersion, so such a class is
    widened towards the median of the others'.

    Parameters
    ----------
    mixture : RiemannianGaussianMixture, WrappedGaussianMixture or WishartMixture, optional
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
        "auto" makes the mean confidence equal the accuracy on held-out samples.
    robust : bool, default=True
        Whether to guard against wrong labels. A component that lies among the samples of other
        classes then gets the weight 0.
    share_spread : bool or "auto", default="auto"
        Whether all components get their median σ or ν. Otherwise the widest one takes the samples
        that have drifted. "auto" shares it unless their own are clearly more accurate on held-out
        samples. Wrapped Gaussians always share their covariance.
    widen_determinant : bool, default=True
        Whether Riemannian Gaussians get a wider σ for the log-determinant, as far as that varies
        more within components. Without this and the last two options, the model is the paper's.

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
    WrappedGaussianMixture : The most accurate one.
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

    __metadata_request__fit: ClassVar = {"groups": True}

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
        robust: bool = True,
        share_spread: bool | str = "auto",
        widen_determinant: bool = True,
    ) -> None:
        self.mixture = mixture
        self.rule = rule
        self.priors = priors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.temperature = temperature
        self.robust = robust
        self.share_spread = share_spread
        self.widen_determinant = widen_determinant

    def _default_mixture(self) -> BaseMixture:
        return RiemannianGaussianMixture("bic")

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit each class's mixture.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : array-like of shape (n,)
            Labels.
        sample_weight : array-like of shape (n,), optional
            The samples' weights. In choosing K, no sample counts more than once.
        groups : array-like of shape (n,), optional
            Samples of one group are held out together. By default, runs of neighbouring rows are.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_choice("rule", self.rule, ("bayes", "closest"))
        check_choice("robust", self.robust, (False, True))
        check_choice("share_spread", self.share_spread, (False, True, "auto"))
        check_choice("widen_determinant", self.widen_determinant, (False, True))
        self._check_temperature()
        template = self._given_or_default_mixture()
        if not isinstance(template, BaseMixture):
            raise ValueError(
                "mixture must be a RiemannianGaussianMixture, WrappedGaussianMixture or "
                f"WishartMixture; got {template!r}."
            )
        template._check_parameters()
        samples, weights, shape = self._check_training_set(X, sample_weight)
        classes, labels = encode_labels(y, weights)
        priors = self._check_priors(np.bincount(labels, weights))
        # Every class gets the same seed, drawn here, so no result depends on the order of jobs.
        template = clone(template).set_params(random_state=self._draw_seed(template))
        if isinstance(template, WrappedGaussianMixture):
            data = Labelled.of(samples, labels, weights, groups, MOST_SAMPLES)
            mixtures, scores = fit_wrapped_classes(
                template, data, shape, self.rule, self.robust, self.n_jobs, self._progress_label()
            )
        else:
            mixtures, data, scores = self._fit_each_class(
                template, samples, labels, weights, groups, shape, priors
            )
        self.n_features_in_ = shape[0]
        self.classes_, self.priors_, self.mixtures_ = classes, priors, mixtures
        if self.temperature != "auto":
            self.temperature_ = float(self.temperature)
        elif len(data.tested):
            scores += log_weights(priors)[:, None]
            costs = data.costs(priors)[data.tested]
            self.temperature_ = fit_temperature(scores, data.labels[data.tested], costs)
        else:  # With one sample a class, nothing speaks for more confidence than a half.
            scores = self._map_scores(data.batch.matrices.reshape(-1, *shape), np.transpose).T
            self.temperature_ = fit_temperature(scores, data.labels, 1e-12 * data.counts)
        return self

    def _fit_each_class(
        self,
        template: Any,
        samples: Samples,
        labels: np.ndarray,
        weights: np.ndarray,
        groups: ArrayLike | None,
        shape: tuple[int, ...],
        priors: np.ndarray,
    ) -> tuple[list[Any], Labelled, np.ndarray]:
        """Return the classes' mixtures, the samples that tested them, and the held-out scores."""

        def problem(label: int) -> tuple[BaseMixture, Samples, np.ndarray, tuple[int, ...]]:
            rows = np.flatnonzero((labels == label) & (weights > 0))
            return clone(template), samples.subset(rows), weights[rows], shape

        found = map_on_backend(
            _fit_class, problem, len(priors), self.n_jobs, self._progress_label()
        )
        mixtures, sizes = [mixture for mixture, _ in found], np.array([size for _, size in found])
        fitted, owners = _joined(mixtures)
        most = np.clip(_SAMPLES_A_COMPONENT * len(owners), _FEWEST_JUDGED, _MOST_JUDGED)
        data = Labelled.of(samples, labels, weights, groups, most)

        own = widened(fitted, owners, np.array([each.dispersions_ for each in mixtures]), sizes)
        shares, determinant_parts = own_shares(fitted, owners, data)
        if self.widen_determinant:
            own = with_determinant_ratios(own, determinant_parts)
        choices = {True: [True], False: [False], "auto": [True, False]}[self.share_spread]
        models = [with_shared_spread(own) if is_shared else own for is_shared in choices]
        if self.robust and len(owners) > len(mixtures):
            vectors = standardized_vectors(data, shares, self.n_jobs)
            pruned = own.weights * find_pure(vectors, shares, owners, data)
            models = [by_class(replace(model, weights=pruned), owners) for model in models]
        scores = held_out_scores(models, owners, data, shares, self.rule)
        truth, costs = data.labels[data.tested], data.costs(priors)[data.tested]
        hits = (scores + log_weights(priors)[:, None]).argmax(axis=1) == truth
        best = -1 if is_clearly_better(hits[-1], hits[0], costs) else 0
        for label, mixture in enumerate(mixtures):
            mixture._store_spreads(models[best].select(owners == label))
        return mixtures, data, scores[best]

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

    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        self._check_fitted()
        check_choice("rule", self.rule, ("bayes", "closest"))
        if not len(self.mixtures_) == len(self.classes_) == len(self.priors_):
            raise ValueError("mixtures_ must hold one mixture for each class.")
        components, owners = _joined(self.mixtures_)
        log_priors = log_weights(np.asarray(self.priors_, float))[:, None]

        def compute(batch: Batch) -> np.ndarray:
            return reduce(log_priors + class_scores(components.log_joint(batch), owners, self.rule))

        return self._map_samples(X, self.mixtures_[0]._like(), compute, len(owners))


def _joined(mixtures: list[Any]) -> tuple[Any, np.ndarray]:
    """Return all components that have weight as one mixture, and the class of each.

    So a sample is loaded once.
    """
    parts = [mixture._mixture() for mixture in mixtures]
    if not all(type(part) is type(parts[0]) and part.can_join(parts[0]) for part in parts):
        raise ValueError("mixtures_ must hold mixtures of one kind, as fit leaves them.")
    has_weight = np.concatenate([part.weights for part in parts]) > 0
    owners = np.arange(len(parts)).repeat([len(part.weights) for part in parts])
    fields = {
        name: np.concatenate([getattr(part, name) for part in parts])[has_weight]
        for name in parts[0].component_fields
    }
    return replace(parts[0], **fields), owners[has_weight]
