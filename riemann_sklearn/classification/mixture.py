"""Classification with one mixture per class."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._checks.arrays import as_numbers
from .._checks.parameters import RandomStateLike, check_choice
from .._linalg.factors import Batch, trusted_factors
from .._parallel import map_on_backend
from ..mixture._base import BaseMixture
from ..mixture._nested import DefaultMixtureMixin
from ..mixture.gaussian import RiemannianGaussianMixture
from ..stats._em import Mixture, log_sum_exp
from ._base import ScoringClassifier, encode_labels


def _fit_class(mixture: BaseMixture, *training_set: Any) -> BaseMixture:
    return mixture._fit_batch(*training_set)


class MixtureClassifier(DefaultMixtureMixin, ScoringClassifier):
    """Fit a mixture to each class, and give a sample to the class that explains it best.

    A class with fewer samples than `n_components` gets one component per sample. A class of
    identical samples has no dispersion of its own, and takes the median of the others'.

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

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    mixtures_ : list
        The fitted mixture of each class.
    priors_ : ndarray of shape (classes,)
        The classes' probabilities.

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
    ) -> None:
        self.mixture = mixture
        self.rule = rule
        self.priors = priors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _default_mixture(self) -> BaseMixture:
        return RiemannianGaussianMixture("bic")

    def _reference(self) -> np.ndarray:
        return self.mixtures_[0]._reference()

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit each class's mixture.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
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
        template = self._given_or_default_mixture()
        if not isinstance(template, BaseMixture):
            raise ValueError(
                f"mixture must be a RiemannianGaussianMixture or WishartMixture; got {template!r}."
            )
        template._check_parameters()
        batch, weights, shape = self._check_training_set(X, sample_weight)
        classes, labels = encode_labels(y, weights)
        priors = self._check_priors(np.bincount(labels, weights))
        # Every class gets the same seed, drawn here, so no result depends on the order of jobs.
        template = clone(template).set_params(random_state=self._draw_seed(template))

        def problem(label: int) -> tuple[BaseMixture, Batch, np.ndarray, tuple[int, ...]]:
            rows = np.flatnonzero((labels == label) & (weights > 0))
            return clone(template), batch.take(rows), weights[rows], shape

        mixtures = map_on_backend(
            _fit_class, problem, len(classes), self.n_jobs, self._progress_label()
        )
        _share_dispersions(mixtures)
        self.n_features_in_ = shape[0]
        self.classes_, self.priors_, self.mixtures_ = classes, priors, mixtures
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

    def _map_scores(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        self._check_fitted()
        check_choice("rule", self.rule, ("bayes", "closest"))

        def stacked(name: str) -> np.ndarray:
            return np.concatenate([getattr(mixture, name) for mixture in self.mixtures_])

        # All components go through the kernel together, so each sample is loaded once.
        first, weights = self.mixtures_[0], stacked("weights_")
        spreads = stacked(first._spreads_name).reshape(len(weights), -1)
        family = replace(first._fitted_family(), n_jobs=None)
        components = Mixture(family, weights, trusted_factors(stacked("means_")), spreads)
        bounds = [0, *itertools.accumulate(mixture.n_components_ for mixture in self.mixtures_)]
        pool: Any = log_sum_exp if self.rule == "bayes" else lambda scores: scores.max(axis=0)
        with np.errstate(divide="ignore"):
            log_priors = np.log(self.priors_)[:, None]

        def compute(batch: Batch) -> np.ndarray:
            scores = components.log_joint(batch)
            return reduce(log_priors + [pool(scores[a:b]) for a, b in itertools.pairwise(bounds)])

        return self._map_samples(X, compute, len(weights))


def _share_dispersions(mixtures: list[BaseMixture]) -> None:
    """Lend the median dispersion, band by band, to the classes that have none."""
    dispersions = np.ma.masked_less_equal(
        [mixture.dispersions_ for mixture in mixtures],
        mixtures[0]._fitted_family().least_divergence,
    )
    if np.ma.is_masked(dispersions):
        typical = np.ma.median(dispersions, axis=0).filled(0.0)
        for mixture, lacking in zip(mixtures, np.ma.getmaskarray(dispersions), strict=True):
            mixture._borrow_dispersions(typical, lacking)
