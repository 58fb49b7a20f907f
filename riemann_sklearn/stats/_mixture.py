"""The density of a mixture of any family."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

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


def log_weights(weights: np.ndarray) -> np.ndarray:
    """Return the logarithms, which are -inf for a weight of zero."""
    return np.log(weights, out=np.full(len(weights), -np.inf), where=weights > 0)


class Density(ABC):
    """What the estimators need of a fitted mixture."""

    weights: np.ndarray
    #: The fields that have an entry for each component.
    component_fields: ClassVar[tuple[str, ...]]

    @abstractmethod
    def can_join(self, other: Self) -> bool:
        """Tell whether the other mixture differs in its `component_fields` alone."""

    def select(self, components: np.ndarray) -> Self:
        """Keep these components, with the weights that they have."""
        fields = {name: getattr(self, name)[components] for name in self.component_fields}
        return replace(self, **fields)  # type: ignore[type-var]

    @abstractmethod
    def log_joint(self, batch: Batch) -> np.ndarray:
        """Return the log of each component's weight times its density, (K, n).

        It may lack a term that is the same for all components.
        """

    def log_density(self, batch: Batch) -> np.ndarray:
        """Return the log-density (n,) against the Riemannian volume."""
        return log_sum_exp(self.log_joint(batch))

    @abstractmethod
    def n_parameters(self) -> float:
        """Count the free parameters."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, n: int, component: int) -> np.ndarray:
        """Draw n samples (n, F, m, m) of one component."""


@dataclass(frozen=True)
class Mixture(Density):
    """Weights (K,), centres as Cholesky factors (K, F, m, m), and spreads (K, F)."""

    family: Family
    weights: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    component_fields = "weights", "centres", "spreads"

    def __len__(self) -> int:
        return len(self.weights)

    def can_join(self, other: Self) -> bool:
        return (self.family, self.centres.shape[1:]) == (other.family, other.centres.shape[1:])

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        return self.family.precisions(self.spreads), self.family.log_normalizers(self.spreads)

    def log_joint(self, batch: Batch) -> np.ndarray:
        return self.log_joint_from(self.family.divergences(batch, self.centres))

    def log_joint_from(self, divergences: np.ndarray) -> np.ndarray:
        """Return `log_joint` from the divergences (K, F, n)."""
        precisions, log_normalizers = self._terms
        offsets = log_weights(self.weights) - log_normalizers.sum(axis=1)
        exponents = np.einsum("kf,kfn->kn", precisions, divergences)
        return np.subtract(offsets[:, None], exponents, out=exponents)

    def log_densities_at(self, divergences: np.ndarray) -> np.ndarray:
        """Return each component's log-density (K,) at these divergences, (F,) or (K, F)."""
        precisions, log_normalizers = self._terms
        return -(precisions * divergences + log_normalizers).sum(axis=1)

    def n_parameters(self) -> float:
        return self.family.count_parameters(len(self.weights), self.spreads.shape[1])

    def draw(self, rng: np.random.Generator, n: int, component: int) -> np.ndarray:
        return self.family.draw(rng, n, self.centres[component], self.spreads[component])
