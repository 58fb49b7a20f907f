"""What all mixtures share: fitting, scoring and sampling."""

from __future__ import annotations

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from .._base.matrices import MatrixEstimator, without_weightless
from .._base.online import WARM_UP, Held, check_forgetting, check_new_samples, forget, hold
from .._checks.parameters import (
    RandomStateLike,
    check_choice,
    check_n_jobs,
    check_number,
    draw_seed,
)
from .._linalg.matrices import first_largest
from .._linalg.samples import Batch, Samples
from ..stats._em import EM
from ..stats._families import check_draw_count
from ..stats._mixture import Density, log_posteriors
from ..stats._selection import select
from ..stats._tied_em import TiedEM
from ._evidence import Evidence, weigh_evidence

#: `partial_fit` holds enough samples for this many components, when it is to choose their number.
_COMPONENTS_HELD = 16


class BaseMixture(DensityMixin, MatrixEstimator):
    """A mixture fitted by EM."""

    n_components: int | str
    max_components: int | None
    tol: float
    max_iter: int
    n_init: int
    random_state: RandomStateLike
    min_support: float
    warm_start: bool
    forgetting: float

    means_: np.ndarray
    weights_: np.ndarray
    n_samples_seen_: float
    #: All samples so far, while `partial_fit` still fits them exactly.
    _first: Held | None

    @property
    def n_components_(self) -> int:
        """The number of components K."""
        self._check_fitted()
        return len(self.weights_)

    @abstractmethod
    def _mixture(self) -> Density:
        """Validate the fitted attributes, which users may have changed, and gather them."""

    @abstractmethod
    def _estimate(self, samples: Samples, evidence: Evidence, shape: tuple[int, ...]) -> None:
        """Choose K and run EM, and set the attributes of the model and of the run."""

    @abstractmethod
    def _update(self, seen: float, batch: Batch, weights: np.ndarray) -> None:
        """Take a step of online EM, where the model stands for earlier samples of weight `seen`."""

    def _checked_weights(self) -> np.ndarray:
        weights = np.asarray(self.weights_, float)
        if weights.shape != np.shape(self.means_)[:1]:
            raise ValueError(
                f"means_ {np.shape(self.means_)} and weights_ {weights.shape} do not describe the "
                "same components. Change them together."
            )
        if not (weights.min() >= 0 and 0 < weights.max() < np.inf):
            raise ValueError(f"weights_ must be finite, not negative and not all 0; got {weights}.")
        return weights

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the mixture by EM.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : None
            Ignored. To classify, use :class:`MixtureClassifier`.
        sample_weight : array-like of shape (n,), optional
            The samples' weights in the likelihood. In choosing K, no sample counts more than once,
            however heavy or often repeated it is.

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
        reference = self._like() if is_fitted else None
        batch, weights, shape = check_new_samples(self, X, sample_weight, reference)
        if is_fitted and self._first is None:
            seen, weights = forget(self.n_samples_seen_, weights, self.forgetting)
            self._update(seen, batch, weights)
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
        check_choice("warm_start", self.warm_start, (False, True))
        check_n_jobs(self.n_jobs)

    def _fit_samples(
        self,
        samples: Samples,
        weights: np.ndarray,
        shape: tuple[int, ...],
        evidence: Evidence | None = None,
    ) -> Self:
        """Fit validated samples of positive weight. Fewer samples than K get one component each."""
        self._estimate(samples, evidence or weigh_evidence(samples, weights), shape)
        self.n_samples_seen_, self._first = float(weights.sum()), None
        return self

    def _select(self, em: EM | TiedEM, previous: Any = None) -> Any:
        """Return the run of the chosen K, and set `bic_path_`."""
        counts = self.n_components, self.max_components
        starts = self.n_init, draw_seed(self.random_state), previous
        run, self.bic_path_ = select(em, *counts, *starts, self._progress_label())
        return run

    def _limits(self) -> tuple[float, float, int]:
        """Return the least support of a component, the tolerance and the most iterations."""
        return self.min_support if self.n_components == "bic" else 0.0, self.tol, self.max_iter

    def _is_warm(self, samples: Samples, shape: tuple[int, ...]) -> bool:
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return False
        is_complex = samples.matrices.dtype.kind == "c"
        if (shape, is_complex) != (self._like().shape, np.iscomplexobj(self._like())):
            raise ValueError("warm_start needs samples of the shape and field of the last fit.")
        return True

    def _note_convergence(self, objectives: list[float], gain: float) -> None:
        self.converged_, self.n_iter_ = bool(gain < self.tol), len(objectives)
        self.lower_bound_, self.lower_bounds_ = objectives[-1], np.array(objectives)
        if not self.converged_:
            warnings.warn(
                f"EM did not converge in {self.max_iter} iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=5,
            )

    def _like(self) -> np.ndarray:
        """Return a sample of the shape and field that the model takes."""
        return np.asarray(self.means_[0])

    def _map_scores(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        mixture = self._mixture()
        return self._map_samples(
            X, self._like(), lambda batch: reduce(mixture.log_joint(batch)), len(mixture.weights)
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
        mixture = self._mixture()
        return self._map_samples(X, self._like(), mixture.log_density, len(mixture.weights))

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
        return self._mixture().n_parameters() * math.log(len(scores)) - 2 * float(scores.sum())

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
        check_draw_count(n_samples, self._like().size)
        labels = rng.choice(self.n_components_, n_samples, p=self.weights_)
        draws = np.empty((n_samples, *self._like().shape), self._like().dtype)
        for k, count in zip(*np.unique(labels, return_counts=True), strict=True):
            draws[labels == k] = mixture.draw(rng, int(count), k).reshape(-1, *draws.shape[1:])
        return draws, labels
