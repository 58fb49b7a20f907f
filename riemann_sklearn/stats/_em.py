"""The one EM loop. Each step is a single sum over the samples, wherever they are stored."""

from __future__ import annotations

import functools
import math
import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._linalg.chunks import chunks
from .._linalg.samples import Batch, Samples
from .._parallel import map_in_threads, with_progress
from ._families import Family
from ._mixture import Mixture, relative_densities

#: The share of the centres' step that is taken, try by try, while it lowers the objective.
_STRIDES = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 0.0)
#: Responsibilities below this and below the tolerance need not move a centre.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Expectations:
    """What an E-step adds up. Each sample counts for a component by its responsibility."""

    log_likelihood: float
    #: The components' weights (K,), divergences (K, F) and `Family.centre_sums`.
    supports: np.ndarray
    divergences: np.ndarray
    centre_sums: np.ndarray

    def __add__(self, other: Expectations) -> Expectations:
        return Expectations(*map(operator.add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class EMResult:
    """The end of an EM run. `objectives` has the penalised log-likelihood per sample, by step."""

    mixture: Mixture
    log_likelihood: float
    objectives: list[float]
    #: What the last step gained, or infinity if a component is yet to be dropped.
    gain: float

    @property
    def n_components(self) -> int:
        """K."""
        return len(self.mixture.weights)


def _expect(
    batch: Batch,
    weights: np.ndarray,
    family: Family,
    model: Mixture | np.ndarray,
    n_jobs: int | None,
    negligible: float = 0.0,
) -> Expectations:
    """Take the E-step of a mixture. Given only centres, assign each sample to the nearest."""
    centres = model.centres if isinstance(model, Mixture) else model

    def add_up(rows: slice) -> Expectations:
        part = batch[rows]
        divergences = family.divergences(part, centres)
        if isinstance(model, Mixture):
            scores = model.log_joint_from(divergences)
        else:
            scores = divergences.sum(axis=1)
            scores = (scores.min(axis=0) - scores) * 1e20
        top, shares = relative_densities(scores)
        totals = shares.sum(axis=0)
        shares *= weights[rows] / totals
        return Expectations(
            float((top + np.log(totals)) @ weights[rows]),
            shares.sum(axis=1),
            (divergences @ shares[..., None])[..., 0],
            family.centre_sums(part, shares, centres, negligible * weights[rows]),
        )

    parts = chunks(len(batch), centres[0].size + len(centres) * centres.shape[1])
    return functools.reduce(operator.add, map_in_threads(add_up, parts, n_jobs))


def _maximize(
    family: Family,
    centres: np.ndarray,
    sums: Expectations,
    prior_strength: float = 0.0,
    prior_divergences: np.ndarray | float = 0.0,
    stride: float = 1.0,
) -> Mixture:
    """Take the M-step."""
    centres, fall = family.move_centres(centres, sums.centre_sums, sums.supports, stride)
    supports = sums.supports[:, None]
    totals = sums.divergences - supports * fall + prior_strength * prior_divergences
    spreads = family.fit_spreads(totals / (supports + prior_strength))
    return Mixture(family, sums.supports / supports.sum(), centres, spreads)


def _pooled_sums(
    batch: Batch, weights: np.ndarray, family: Family, centre: np.ndarray, first: np.ndarray
) -> np.ndarray:
    """Return, per band, the weighted divergences, and whether any matrix differs from `first`."""
    differs = (batch.matrices[-1] != first).any(axis=(1, 2))
    for band in np.flatnonzero(~differs):
        differs[band] = (batch.matrices[:, band] != first[band]).any()
    return np.array([family.divergences(batch, centre)[0] @ weights, differs])


def _remoteness(batch: Batch, family: Family, centre: np.ndarray) -> np.ndarray:
    return family.divergences(batch, centre)[0].sum(axis=0)


@dataclass(frozen=True)
class EM:
    """Expectation-maximisation on one weighted set of samples.

    The prior adds, to each component, `prior_strength` pseudo-samples at the divergence that
    the whole set has from its centre. Components with less weight than `min_support` are dropped.
    """

    family: Family
    samples: Samples
    weights: np.ndarray
    prior_strength: float = 0.0
    min_support: float = 0.0
    tol: float = 1e-3
    max_iter: int = 100
    n_jobs: int | None = None

    @cached_property
    def pooled_centre(self) -> np.ndarray:
        """The centre (1, F, m, m) of all samples."""
        return self.family.fit_centre(self.samples, self.weights, self.n_jobs)

    @cached_property
    def pooled_divergences(self) -> np.ndarray:
        """The mean divergences (F,) from the pooled centre."""
        shared = self.family, self.pooled_centre, self.samples.take(np.zeros(1, int)).matrices[0]
        totals, differs = self.samples.total(
            _pooled_sums, lambda rows: (self.weights[rows], *shared)
        )
        # Identical samples have none, though rounding gives ill-conditioned ones some.
        return np.where(differs, totals / self.weights.sum(), 0.0)

    def n_parameters(self, n_components: int) -> float:
        """Count the free parameters of a mixture with this K."""
        return self.family.count_parameters(n_components, self.samples.matrices.shape[1])

    def single(self) -> EMResult:
        """Fit one component, which needs no iteration."""
        spreads = self.family.fit_spreads(self.pooled_divergences[None])
        mixture = Mixture(self.family, np.ones(1), self.pooled_centre, spreads)
        log_likelihood = self.weights.sum() * mixture.log_densities_at(self.pooled_divergences)[0]
        return EMResult(
            mixture, log_likelihood, [self._objective(mixture, log_likelihood)], -math.inf
        )

    def at_once(self, count: int) -> int:
        """Return `Samples.at_once`."""
        return self.samples.at_once(count)

    def remoteness(self) -> np.ndarray:
        """Return each sample's divergence from the pooled centre."""
        return self.samples.stack(_remoteness, lambda rows: (self.family, self.pooled_centre))

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return these samples' tangent vectors (n, P) at the pooled centre."""
        factors = self.samples.take(rows).factors
        return self.family.metric.log(factors, self.pooled_centre).reshape(len(rows), -1)

    def run_from(self, vectors: np.ndarray, tol: float, label: str | None) -> EMResult:
        """Do as `run`, from the samples nearest to each of these tangent vectors (K, P)."""
        metric = self.family.metric
        centres = metric.exp(vectors.reshape(len(vectors), -1, metric.p), self.pooled_centre)
        return self._iterate(centres, self._expect(centres), [], tol, label)

    def run(self, start: Mixture, tol: float, label: str | None = None) -> EMResult:
        """Iterate until a step gains less than `tol`."""
        return self._iterate(start.centres, self._expect(start), [], tol, label)

    def finish(self, run: EMResult) -> EMResult:
        """Go on with a run that may have had a looser tolerance."""
        # Well-separated components end a run at once, while their centres could still settle.
        has_settled = len(run.objectives) > 2 or len(run.mixture.weights) == 1
        if (run.gain < self.tol and has_settled) or len(run.objectives) == self.max_iter:
            return run
        sums = self._expect(run.mixture)
        return self._iterate(run.mixture.centres, sums, [*run.objectives], self.tol, None)

    def _iterate(
        self,
        centres: np.ndarray,
        sums: Expectations,
        objectives: list[float],
        tol: float,
        label: str | None,
    ) -> EMResult:
        previous = objectives[-1] if objectives else -math.inf
        for _ in with_progress(range(len(objectives), self.max_iter), label):
            if not self._is_supported(sums):
                # Only the weaker half of the weak go: their samples may lift the others.
                weak = np.count_nonzero(sums.supports < self.min_support)
                kept = np.sort(sums.supports.argsort()[max((weak + 1) // 2, 1) :])
                arrays = sums.supports, sums.divergences, sums.centre_sums
                sums, centres = Expectations(0, *(array[kept] for array in arrays)), centres[kept]
                previous = -math.inf
            if len(centres) == 1:
                return self.single()
            supports = sums.supports
            mixture, sums, objective = self._step(centres, sums, previous)
            if not objectives:
                previous = self._hard_objective(mixture, supports)
            objectives.append(objective)
            gain = abs(objective - previous) if self._is_supported(sums) else math.inf
            if gain < tol:
                break
            previous, centres = objective, mixture.centres
        return EMResult(mixture, sums.log_likelihood, objectives, gain)

    def _objective(self, mixture: Mixture, log_likelihood: float) -> float:
        log_prior = self.prior_strength * mixture.log_densities_at(self.pooled_divergences).sum()
        return (log_likelihood + log_prior) / self.weights.sum()

    def _hard_objective(self, mixture: Mixture, supports: np.ndarray) -> float:
        """Return the objective that an M-step reaches if no sample changes its component.

        The first step gains over this what its E-step adds, which is nothing if clusters are apart.
        """
        log_densities = mixture.log_densities_at(self.family.mean_divergences(mixture.spreads))
        total = (supports + self.prior_strength) @ log_densities + supports @ np.log(
            mixture.weights
        )
        return total / self.weights.sum()

    def _expect(self, model: Mixture | np.ndarray) -> Expectations:
        shared = self.family, model, self.n_jobs, min(self.tol, _NEGLIGIBLE)
        return self.samples.total(_expect, lambda rows: (self.weights[rows], *shared))

    def _is_supported(self, sums: Expectations) -> bool:
        return bool(sums.supports.min() > self.min_support * (1 - 1e-6))

    def _step(
        self, centres: np.ndarray, sums: Expectations, previous: float
    ) -> tuple[Mixture, Expectations, float]:
        """Take the longest M-step that does not lower the objective, and the next E-step."""
        prior = self.prior_strength, self.pooled_divergences
        for stride in _STRIDES:
            mixture = _maximize(self.family, centres, sums, *prior, stride)
            found = self._expect(mixture)
            objective = self._objective(mixture, found.log_likelihood)
            if objective >= previous - 1e-12 * abs(objective):
                break
        return mixture, found, objective


def update_mixture(
    mixture: Mixture, seen: float, batch: Batch, weights: np.ndarray, n_jobs: int | None
) -> Mixture:
    """Take a step of online EM, where the mixture stands for earlier samples of weight `seen`."""
    # A component that forgetting has worn away keeps one sample's weight, and so can come back.
    family, supports = mixture.family, np.maximum(seen * mixture.weights, weights.mean())
    divergences = supports[:, None] * family.mean_divergences(mixture.spreads)
    earlier = Expectations(0, supports, divergences, family.resting_sums(mixture.centres, supports))
    return _maximize(
        family, mixture.centres, earlier + _expect(batch, weights, family, mixture, n_jobs)
    )
