"""The density of a mixture of any family."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._linalg.samples import Batch
from ._families import Family

#: Log-ratios are cut here, so that no responsibility underflows and no component is empty.
LOG_FLOOR = -300.0


def relative_densities(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest log-scores along the first axis, and ``exp(scores - largest)``."""
    top = scores.max(axis=0)
    ratios = scores - top
    return top, np.exp(np.maximum(ratios, LOG_FLOOR, out=ratios), out=ratios)


def log_sum_exp(scores: np.ndarray) -> np.ndarray:
    """Reduce the first axis. SciPy's takes several times as long, most of all on small arrays."""
    top, ratios = relative_densities(scores)
    return top + np.log(ratios.sum(axis=0))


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
        offsets = np.log(np.maximum(self.weights, 1e-300)) - log_normalizers.sum(axis=1)
        return offsets[:, None] - np.einsum("kf,kfn->kn", precisions, divergences)

    def log_density_at(self, divergences: np.ndarray) -> float:
        """Sum all components' log-densities at a sample with these divergences (F,)."""
        precisions, log_normalizers = self._terms
        return -float((precisions * divergences + log_normalizers).sum())

    def away_from(self, other: Mixture, share: float) -> Mixture:
        """Move weights and centres on, by this share of their way from another mixture."""
        metric, weights = self.family.metric, self.weights * (self.weights / other.weights) ** share
        steps = -share * metric.log(other.centres, self.centres)
        # Only short steps are sure to stay within the samples' range.
        steps /= np.maximum(np.linalg.norm(steps, axis=-1, keepdims=True), 1)
        centres = metric.exp(steps, self.centres)
        return Mixture(self.family, weights / weights.sum(), centres, self.spreads)

    def n_parameters(self, n_components: int | None = None) -> int:
        """Count the free parameters, of this mixture or of its like with other K."""
        count = n_components or len(self.weights)
        return count - 1 + count * self.spreads.shape[1] * self.family.n_parameters

    def bic(self, log_likelihood: float, n: float, n_components: int | None = None) -> float:
        """Return the Bayesian information criterion for n samples."""
        return self.n_parameters(n_components) * math.log(n) - 2 * log_likelihood
