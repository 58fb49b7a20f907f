"""The mixtures whose components each have a centre and, in each band, one spread."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from .._checks.parameters import RandomStateLike, check_number
from .._linalg.matrices import from_factors
from .._linalg.samples import Batch, Samples
from ..stats._em import EM, update_mixture
from ..stats._families import Family
from ..stats._mixture import Mixture
from ._base import BaseMixture
from ._evidence import Evidence


class FamilyMixture(BaseMixture):
    """Subclasses name the family, and the attribute for its spreads."""

    _spreads_name: str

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

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("sigma_tol", self.sigma_tol, 0, above=True)

    def _mixture(self) -> Mixture:
        """Validate the fitted attributes, which users may have changed, and gather them."""
        means, centres = self._derived("means_", lambda batch: batch.factors)
        family = self._family(means.shape[-1], means.dtype.kind == "c")
        weights = self._checked_weights()
        spreads = np.asarray(getattr(self, self._spreads_name), float)
        if spreads.shape != means.shape[:-2]:
            raise ValueError(
                f"means_ {means.shape} and {self._spreads_name} {spreads.shape} do not describe "
                "the same components. Change them together."
            )
        family.check_spreads(spreads)
        return Mixture(family, weights, centres, spreads.reshape(centres.shape[:2]))

    def _store(self, mixture: Mixture, shape: tuple[int, ...]) -> None:
        self.n_features_in_ = shape[0]
        self.means_ = from_factors(mixture.centres).reshape(-1, *shape)
        self._store_spreads(mixture)

    def _store_spreads(self, mixture: Mixture) -> None:
        """Store all but the centres."""
        self.weights_ = mixture.weights
        setattr(self, self._spreads_name, mixture.spreads.reshape(self.means_.shape[:-2]))

    def _estimate(self, samples: Samples, evidence: Evidence, shape: tuple[int, ...]) -> None:
        family = self._family(shape[-1], samples.matrices.dtype.kind == "c")
        em = EM(family, samples, evidence.capped, self.prior_strength, *self._limits(), self.n_jobs)
        previous = (
            replace(self._mixture(), family=family) if self._is_warm(samples, shape) else None
        )
        run = self._select(em, previous)
        if evidence.is_capped:
            em = replace(em, weights=evidence.weights, min_support=0.0)
            run = em.run(run.mixture, self.tol)
        self._store(run.mixture, shape)
        self.dispersions_ = em.pooled_divergences
        self._note_convergence(run.objectives, run.gain)

    def _update(self, seen: float, batch: Batch, weights: np.ndarray) -> None:
        mixture = update_mixture(self._mixture(), seen, batch, weights, self.n_jobs)
        self._store(mixture, self.means_.shape[1:])
