"""Mixtures of any family, and the one EM loop that fits them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._linalg.factors import Batch
from .._parallel import with_progress
from ._families import Family

#: Log-ratios are cut here, so that no responsibility underflows and no component is empty.
_LOG_FLOOR = -300.0
#: A sample with this share of a component's top weight cannot move its centre.
_NEGLIGIBLE = 1e-12


def log_sum_exp(scores: np.ndarray) -> np.ndarray:
    """Reduce the first axis. SciPy's takes several times as long, most of all on small arrays."""
    top = scores.max(axis=0)
    return top + np.log(np.exp(np.maximum(scores - top, _LOG_FLOOR)).sum(axis=0))


def log_posteriors(scores: np.ndarray) -> np.ndarray:
    """Normalise log-scores over the first axis."""
    shifted = scores - scores.max(axis=0)  # First, so that huge scores lose no digits.
    return shifted - log_sum_exp(shifted)


@dataclass(frozen=True)
class Mixture:
    """Weights (K,), centres as Cholesky factors (K, F, m, m), and spreads (K, F)."""

    family: Family
    weights: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        return self.family.precisions(self.spreads), self.family.log_normalizers(self.spreads)

    def log_joint(self, batch: Batch) -> np.ndarray:
        """Return the log of each component's weight times its density, (K, n)."""
        return self.log_joint_from(self.family.divergences(batch, self.centres))

    def log_joint_from(self, divergences: np.ndarray) -> np.ndarray:
        """Return `log_joint` from the divergences (K, F, n)."""
        precisions, log_normalizers = self._terms
        offsets = np.log(self.weights) - log_normalizers.sum(axis=1)
        return offsets[:, None] - np.einsum("kf,kfn->kn", precisions, divergences)

    def log_density_at(self, divergences: np.ndarray) -> float:
        """Sum all components' log-densities at a sample with these divergences (F,)."""
        precisions, log_normalizers = self._terms
        return -float((precisions * divergences + log_normalizers).sum())

    def n_parameters(self, n_components: int | None = None) -> int:
        """Count the free parameters, of this mixture or of its like with other K."""
        count = n_components or len(self.weights)
        return count - 1 + count * self.spreads.shape[1] * self.family.n_parameters

    def bic(self, log_likelihood: float, n: float, n_components: int | None = None) -> float:
        """Return the Bayesian information criterion for n samples."""
        return self.n_parameters(n_components) * math.log(n) - 2 * log_likelihood


@dataclass(frozen=True)
class EMResult:
    """The end of an EM run. `objectives` has the penalised log-likelihood per sample, by step."""

    mixture: Mixture
    log_likelihood: float
    objectives: list[float]
    converged: bool


@dataclass(frozen=True)
class EM:
    """Expectation-maximisation on one weighted set of samples.

    The prior adds, to each component, `prior_strength` pseudo-samples at the divergence that
    the whole set has from its centre. Components with less weight than `min_support` are dropped.
    """

    family: Family
    batch: Batch
    weights: np.ndarray
    prior_strength: float = 0.0
    min_support: float = 0.0
    tol: float = 1e-3
    max_iter: int = 100

    @cached_property
    def pooled_centre(self) -> np.ndarray:
        """The centre (1, F, m, m) of all samples."""
        return self.family.fit_centres(self.batch, self.weights[None])

    @cached_property
    def pooled_divergences(self) -> np.ndarray:
        """The mean divergences (F,) from the pooled centre."""
        divergences = self.family.divergences(self.batch, self.pooled_centre)[0]
        # Identical samples have none, though rounding gives ill-conditioned ones some.
        factors = self.batch.factors
        are_identical = (factors[-1] == factors[0]).all(axis=(1, 2))
        for band in np.flatnonzero(are_identical):
            are_identical[band] = (factors[:, band] == factors[0, band]).all()
        return np.where(are_identical, 0.0, divergences @ self.weights / self.weights.sum())

    def run(self, centres: np.ndarray, scores: np.ndarray, label: str | None = None) -> EMResult:
        """Iterate from these centres and the responsibilities that log-scores (K, n) give."""
        objectives: list[float] = []
        previous, log_densities = -math.inf, log_sum_exp(scores)
        for _ in with_progress(range(self.max_iter), label):
            shares, kept = self._responsibilities(scores, log_densities)
            if len(kept) < len(centres):
                centres, previous = centres[kept], -math.inf
            mixture, scores = self._maximize(shares, centres)
            centres, log_densities = mixture.centres, log_sum_exp(scores)
            log_likelihood = float(log_densities @ self.weights)
            log_prior = self.prior_strength * mixture.log_density_at(self.pooled_divergences)
            objectives.append((log_likelihood + log_prior) / self.weights.sum())
            if len(centres) == 1 or abs(objectives[-1] - previous) < self.tol:
                return EMResult(mixture, log_likelihood, objectives, True)
            previous = objectives[-1]
        return EMResult(mixture, log_likelihood, objectives, False)

    def _responsibilities(
        self, scores: np.ndarray, log_densities: np.ndarray
    ) -> tuple[np.ndarray, list[int]]:
        """Return weighted responsibilities, and which components they belong to."""
        kept = list(range(len(scores)))
        while True:
            shares = np.exp(np.maximum(scores - log_densities, _LOG_FLOOR)) * self.weights
            supports = shares.sum(axis=1)
            if len(kept) == 1 or supports.min() > self.min_support * (1 - 1e-6):
                return shares, kept
            weakest = int(supports.argmin())  # Its samples may lift another over the bar.
            del kept[weakest]
            scores = np.delete(scores, weakest, axis=0)
            log_densities = log_sum_exp(scores)

    def _maximize(self, shares: np.ndarray, centres: np.ndarray) -> tuple[Mixture, np.ndarray]:
        """Return the next mixture and its `log_joint`."""
        family, supports = self.family, shares.sum(axis=1)
        if len(centres) == 1:
            centres = self.pooled_centre
        else:
            counted = shares * (shares > _NEGLIGIBLE * shares.max(axis=1, keepdims=True))
            centres = family.fit_centres(self.batch, counted, centres)
        divergences = family.divergences(self.batch, centres)
        totals = np.einsum("kfn,kn->kf", divergences, shares)
        totals += self.prior_strength * self.pooled_divergences
        spreads = family.fit_spreads(totals / (supports[:, None] + self.prior_strength))
        mixture = Mixture(family, supports / supports.sum(), centres, spreads)
        return mixture, mixture.log_joint_from(divergences)
