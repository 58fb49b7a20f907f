"""What the Gaussian and Wishart mixtures share: fitting, scoring and sampling."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from .._base.matrices import MatrixEstimator, as_counts, without_weightless
from .._base.online import WARM_UP, Held, check_forgetting, check_new_samples, forget, hold
from .._checks.parameters import (
    RandomStateLike,
    check_choice,
    check_n_jobs,
    check_number,
    draw_seed,
)
from .._linalg.matrices import first_largest, from_factors
from .._linalg.samples import Batch, Samples
from ..stats._em import EM, update_mixture
from ..stats._families import Family
from ..stats._mixture import Mixture, log_posteriors, log_sum_exp
from ..stats._selection import Restarts, select

#: `partial_fit` holds enough samples for this many components, when it is to choose their number.
_COMPONENTS_HELD = 16


class BaseMixture(DensityMixin, MatrixEstimator):
    """A mixture fitted by EM. Subclasses name the family, and the attribute for its spreads."""

    _spreads_name: str
    means_: np.ndarray
    weights_: np.ndarray
    n_samples_seen_: float
    #: All samples so far, while `partial_fit` still fits them exactly.
    _first: Held | None

    def __init__(
        self,
        n_components: int | str = 1,
        max_components: int | None = None,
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
        forgetting: float = 0.0,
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
        self.forgetting = forgetting

    @abstractmethod
    def _family(self, m: int, hermitian: bool) -> Family: ...

    @property
    def n_components_(self) -> int:
        """The number of components K."""
        self._check_fitted()
        return len(self.weights_)

    def _mixture(self) -> Mixture:
        """Validate the fitted attributes, which users may have changed, and gather them."""
        means, centres = self._derived("means_", lambda batch: batch.factors)
        family = self._family(means.shape[-1], means.dtype.kind == "c")
        weights = np.asarray(self.weights_, float)
        spreads = np.asarray(getattr(self, self._spreads_name), float)
        if weights.shape != means.shape[:1] or spreads.shape != means.shape[:-2]:
            raise ValueError(
                f"means_ {means.shape}, weights_ {weights.shape} and {self._spreads_name} "
                f"{spreads.shape} do not describe the same components. Change them together."
            )
        if not 0 <= weights.min() <= weights.max() < np.inf:
            raise ValueError(f"weights_ must be finite and not negative; got {weights}.")
        family.check_spreads(spreads)
        return Mixture(family, weights, centres, spreads.reshape(centres.shape[:2]))

    def _store(self, mixture: Mixture, shape: tuple[int, ...]) -> None:
        self.n_features_in_, self.weights_ = shape[0], mixture.weights
        self.means_ = from_factors(mixture.centres).reshape(-1, *shape)
        setattr(self, self._spreads_name, mixture.spreads.reshape(-1, *shape[:-2]))

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the mixture by EM.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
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
        samples, weights, shape = self._check_training_set(X, sample_weight)
        samples, weights = without_weightless(samples, weights)
        if self.n_components != "bic" and int(self.n_components) > len(samples):
            raise ValueError(
                f"n_components={self.n_components} is more than n_samples={len(samples)}. Lower "
                "it, or pass 'bic'."
            )
        return self._fit_samples(samples, weights, shape)

    def partial_fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take a step of online EM towards more samples, in constant memory.

        The first 16 samples for each component, or 256 for "bic", are kept and fitted exactly.
        After those, or after `fit`, the number of components stays.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        is_fitted = self.__sklearn_is_fitted__()
        reference = np.asarray(self.means_[0]) if is_fitted else None
        batch, weights, shape = check_new_samples(self, X, sample_weight, reference)
        if is_fitted and self._first is None:
            seen, weights = forget(self.n_samples_seen_, weights, self.forgetting)
            self._store(update_mixture(self._mixture(), seen, batch, weights, self.n_jobs), shape)
            self.n_samples_seen_ = seen + float(weights.sum())
            return self
        first = hold(self._first if is_fitted else None, batch, weights, self.forgetting)
        self._fit_samples(Batch(first[0]), first[1], shape)
        count = _COMPONENTS_HELD if self.n_components == "bic" else int(self.n_components)
        self._first = first if len(first[1]) < WARM_UP * count else None
        return self

    def _check_parameters(self) -> None:
        check_number("n_components", self.n_components, 1, integer=True, also=["bic"])
        check_number("max_components", self.max_components, 1, integer=True, also=[None])
        check_forgetting(self.forgetting)
        for name in ("max_iter", "n_init"):
            check_number(name, getattr(self, name), 1, integer=True)
        for name in ("tol", "prior_strength", "min_support"):
            check_number(name, getattr(self, name), 0, 1e12)
        check_number("sigma_tol", self.sigma_tol, 0, above=True)
        check_choice("warm_start", self.warm_start, (False, True))
        check_n_jobs(self.n_jobs)

    def _fit_samples(self, samples: Samples, weights: np.ndarray, shape: tuple[int, ...]) -> Self:
        """Fit validated samples of positive weight. Fewer samples than K get one component each."""
        family = self._family(shape[-1], samples.matrices.dtype.kind == "c")
        support = self.min_support if self.n_components == "bic" else 0.0
        limits = self.prior_strength, support, self.tol, self.max_iter
        em = EM(family, samples, as_counts(weights), *limits, self.n_jobs)
        previous = self._mixture() if self.warm_start and self.__sklearn_is_fitted__() else None
        if previous and (shape, family.hermitian) != (
            self.means_.shape[1:],
            previous.family.hermitian,
        ):
            raise ValueError("warm_start needs samples of the shape and field of the last fit.")
        restarts = Restarts(em, self.n_init, draw_seed(self.random_state), previous)
        selection = select(restarts, self.n_components, self.max_components, self._progress_label())
        best = selection.result
        if not (converged := bool(best.gain < self.tol)):
            warnings.warn(
                f"EM did not converge in {self.max_iter} iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        self._store(best.mixture, shape)
        self.bic_path_, self.dispersions_ = selection.path, em.pooled_divergences
        self.converged_, self.n_iter_ = converged, len(best.objectives)
        self.lower_bound_, self.lower_bounds_ = best.objectives[-1], np.array(best.objectives)
        self.n_samples_seen_ = float(weights.sum())
        self._first = None
        return self

    def _widen(self, floors: np.ndarray) -> None:
        """Give each component at least these mean divergences (F,)."""
        mixture = self._mixture()
        family, spreads = mixture.family, mixture.spreads
        is_tight = family.mean_divergences(spreads) < floors
        spreads = np.where(is_tight, family.fit_spreads(floors), spreads)
        setattr(self, self._spreads_name, spreads.reshape(self.means_.shape[:-2]))

    def _map_scores(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        mixture, reference = self._mixture(), np.asarray(self.means_[0])
        return self._map_samples(
            X, reference, lambda batch: reduce(mixture.log_joint(batch)), len(mixture.weights)
        )

    def fit_predict(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit the mixture, and find the components of the training samples.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : None
            Ignored.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.

        Returns
        -------
        ndarray of shape (n,)
            The most probable component of each sample.
        """
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Find each sample's most probable component.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n,)
            Indices of components.
        """
        return self._map_scores(X, first_largest)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the probabilities of the components.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n, K)
            The probabilities.
        """
        return self._map_scores(X, lambda scores: np.exp(log_posteriors(scores)).T)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Compute the log-density against the Riemannian volume.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n,)
            The log-density at each sample.
        """
        return self._map_scores(X, log_sum_exp)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Compute the mean log-density, which a grid search without labels maximises.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored.

        Returns
        -------
        float
            The mean of `score_samples`.
        """
        return float(self.score_samples(X).mean())

    def bic(self, X: ArrayLike) -> float:
        """Compute the Bayesian information criterion.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.

        Returns
        -------
        float
            The criterion; lower is better.
        """
        scores = self.score_samples(X)
        return self._mixture().bic(float(scores.sum()), len(scores))

    def aic(self, X: ArrayLike) -> float:
        """Compute Akaike's information criterion.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.

        Returns
        -------
        float
            The criterion; lower is better.
        """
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
