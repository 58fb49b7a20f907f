"""What the Gaussian and Wishart mixtures share: restarts, the BIC sweep and scoring."""

from __future__ import annotations

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from .._base.matrices import MatrixEstimator, without_weightless
from .._checks.parameters import (
    RandomStateLike,
    check_choice,
    check_n_jobs,
    check_number,
    draw_seed,
)
from .._linalg.factors import Batch, from_factors, trusted_factors
from .._parallel import with_progress
from ..stats._em import EM, EMResult, Mixture, log_posteriors, log_sum_exp
from ..stats._families import Family
from ..stats._kmeans import KMeans

#: EM refines the start anyway, so k-means gets only a few iterations.
_KMEANS_ITERATIONS = 5


class BaseMixture(DensityMixin, MatrixEstimator):
    """A mixture fitted by EM. Subclasses name the family, and the attribute for its spreads."""

    _spreads_name: str
    means_: np.ndarray

    def __init__(
        self,
        n_components: int | str = 1,
        max_components: int = 10,
        sigma_tol: float = 1e-10,
        tol: float = 1e-3,
        max_iter: int = 100,
        n_init: int = 1,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        *,
        prior_strength: float = 0.5,
        min_support: float = 4.0,
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.sigma_tol = sigma_tol
        self.tol = tol
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.prior_strength = prior_strength
        self.min_support = min_support
        self.warm_start = warm_start
        self.verbose = verbose

    @abstractmethod
    def _family(self, m: int, hermitian: bool) -> Family: ...

    def _reference(self) -> np.ndarray:
        return self.means_[0]

    def _fitted_family(self) -> Family:
        self._check_fitted()
        return self._family(self.means_.shape[-1], self.means_.dtype.kind == "c")

    def _mixture(self) -> Mixture:
        family = self._fitted_family()
        spreads = getattr(self, self._spreads_name).reshape(self.n_components_, -1)
        return Mixture(family, self.weights_, trusted_factors(self.means_), spreads)

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the mixture by EM.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored. To classify, use :class:`MixtureClassifier`.
        sample_weight : array-like of shape (n,), optional
            How many times each sample counts, in the likelihood and in the BIC. Weights that
            average less than 1 are first scaled to average 1.

        Returns
        -------
        self
            The fitted mixture.
        """
        self._check_parameters()
        batch, weights, shape = self._check_training_set(X, sample_weight)
        batch, weights = without_weightless(batch, weights)
        if self.n_components != "bic" and int(self.n_components) > len(batch):
            raise ValueError(
                f"n_components={self.n_components} is more than n_samples={len(batch)}. Lower "
                "it, or pass 'bic'."
            )
        return self._fit_batch(batch, weights, shape)

    def _check_parameters(self) -> None:
        check_number("n_components", self.n_components, 1, integer=True, also=["bic"])
        for name in ("max_components", "max_iter", "n_init"):
            check_number(name, getattr(self, name), 1, integer=True)
        for name in ("tol", "prior_strength", "min_support"):
            check_number(name, getattr(self, name), 0, 1e12)
        check_number("sigma_tol", self.sigma_tol, 0, above=True)
        check_choice("warm_start", self.warm_start, (False, True))
        check_n_jobs(self.n_jobs)

    def _fit_batch(self, batch: Batch, weights: np.ndarray, shape: tuple[int, ...]) -> Self:
        """Fit validated samples of positive weight. Fewer samples than K get one component each."""
        weights = weights / min(weights.mean(), 1)  # Shares, not counts, would leave no evidence.
        family = self._family(shape[-1], batch.factors.dtype.kind == "c")
        by_bic = self.n_components == "bic"
        support = self.min_support if by_bic else 0.0
        em = EM(family, batch, weights, self.prior_strength, support, self.tol, self.max_iter)
        if by_bic:
            affordable = max(weights.sum() / support, 1) if support else math.inf
            counts = range(1, int(min(self.max_components, len(batch), affordable)) + 1)
        else:
            count = min(int(self.n_components), len(batch))
            counts = range(count, count + 1)
        fits = self._best_fits(em, counts, shape)

        def bic(fit: EMResult, count: int) -> float:
            return fit.mixture.bic(fit.log_likelihood, weights.sum(), count)

        # A run that dropped components counts for its K, and as a candidate for the K it kept.
        path, winners = np.full(self.max_components if by_bic else counts[0], np.inf), {}
        for count, fit in zip(counts, fits, strict=True):
            for charged in {count, len(fit.mixture.weights)}:
                if bic(fit, charged) < path[charged - 1]:
                    path[charged - 1], winners[charged - 1] = bic(fit, charged), fit
        best = winners[int(path.argmin())]
        if not best.converged:
            warnings.warn(
                f"EM did not converge in {self.max_iter} iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self.n_features_in_ = shape[0]
        self.bic_path_ = path
        self.n_components_ = len(best.mixture.weights)
        self.weights_ = best.mixture.weights
        self.means_ = from_factors(best.mixture.centres).reshape(-1, *shape)
        setattr(self, self._spreads_name, best.mixture.spreads.reshape(-1, *shape[:-2]))
        self.dispersions_ = em.pooled_divergences
        self.converged_, self.n_iter_ = best.converged, len(best.objectives)
        self.lower_bound_, self.lower_bounds_ = best.objectives[-1], np.array(best.objectives)
        return self

    def _best_fits(self, em: EM, counts: range, shape: tuple[int, ...]) -> list[EMResult]:
        """Return the best of the restarts for each K."""
        kmeans = KMeans(em.batch, em.weights, n_jobs=self.n_jobs)
        n_starts = self.n_init if counts[-1] > 1 else 0
        starts = kmeans.starts(draw_seed(self.random_state), n_starts, counts[-1])
        previous = self._mixture() if self.warm_start and hasattr(self, "means_") else None
        space = (shape, em.batch.factors.dtype)
        if previous and space != (self.means_.shape[1:], self.means_.dtype):
            raise ValueError("warm_start needs samples of the shape and field of the last fit.")

        # The bar counts the values of K or, for a single one, the steps of EM.
        step_label = self._progress_label() if len(counts) == 1 else None

        def fit_from(centres: np.ndarray) -> EMResult:
            centres = kmeans.run(centres, _KMEANS_ITERATIONS, 0.01, exact=False).centres
            # Scaled this much, distances assign samples outright, but still rank the runners-up.
            squares = kmeans.squares(centres).T
            return em.run(centres, (squares.min(axis=0) - squares) * 1e20, step_label)

        def best_fit(count: int) -> EMResult:
            if count == 1:
                return em.run(em.pooled_centre, np.zeros((1, len(em.batch))))
            if previous and len(previous.weights) == count:
                return em.run(previous.centres, previous.log_joint(em.batch))
            runs = (fit_from(centres[:count]) for centres in starts)
            return max(runs, key=lambda fit: fit.objectives[-1])

        return [
            best_fit(k)
            for k in with_progress(counts, None if step_label else self._progress_label())
        ]

    def _borrow_dispersions(self, dispersions: np.ndarray, lacking: np.ndarray) -> None:
        """Take the spreads that these mean divergences (F,) give, in the `lacking` bands."""
        mixture = self._mixture()
        spreads = np.where(lacking, mixture.family.fit_spreads(dispersions), mixture.spreads)
        setattr(self, self._spreads_name, spreads.reshape(self.means_.shape[:-2]))

    def _map_scores(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        mixture = self._mixture()
        return self._map_samples(X, lambda b: reduce(mixture.log_joint(b)), self.n_components_)

    def fit_predict(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, as in `fit`, and return the components (n,) of the training samples."""
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable component (n,) of each sample."""
        return self._map_scores(X, lambda scores: scores.argmax(axis=0))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probabilities (n, K) of the components."""
        return self._map_scores(X, lambda scores: np.exp(log_posteriors(scores)).T)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return the log-densities (n,) against the Riemannian volume."""
        return self._map_scores(X, log_sum_exp)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Return the mean log-density, which a grid search without labels maximises."""
        return float(self.score_samples(X).mean())

    def bic(self, X: ArrayLike) -> float:
        """Return the Bayesian information criterion on X; lower is better."""
        scores = self.score_samples(X)
        return self._mixture().bic(float(scores.sum()), len(scores))

    def aic(self, X: ArrayLike) -> float:
        """Return Akaike's information criterion on X; lower is better."""
        return 2 * self._mixture().n_parameters() - 2 * float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw independent samples, with the mixture's `random_state`.

        Parameters
        ----------
        n_samples : int, default=1
            Number of draws.

        Returns
        -------
        X : ndarray of shape (n_samples, m, m) or (n_samples, F, m, m)
            The draws.
        labels : ndarray of shape (n_samples,)
            The component of each.
        """
        check_number("n_samples", n_samples, 1, integer=True)
        mixture, rng = self._mixture(), np.random.default_rng(draw_seed(self.random_state))
        mixture.family.check_draw_count(n_samples, mixture.spreads.shape[1])
        labels = rng.choice(self.n_components_, n_samples, p=self.weights_)
        draws = np.empty((n_samples, *mixture.centres.shape[1:]), self.means_.dtype)
        for k, count in zip(*np.unique(labels, return_counts=True), strict=True):
            law = (mixture.centres[k], mixture.spreads[k])
            draws[labels == k] = mixture.family.draw(rng, int(count), *law)
        return draws.reshape(n_samples, *self.means_.shape[1:]), labels
