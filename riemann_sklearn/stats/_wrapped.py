"""The density of a mixture of wrapped Gaussians that share a base point and a covariance.

A sample is the exp map, at the base point, of a tangent vector v that follows a Gaussian mixture.
Its density against the Riemannian volume is that of v over the Jacobian of the exp map (de Surrel,
Lotte, Chevallier and Yger, 2025).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._linalg.coordinates import from_coordinates
from .._linalg.samples import Batch
from ..geometry.metrics import find_metric
from ..geometry.metrics.base import Chart
from ._families import check_draws
from ._mixture import Density, log_posteriors, log_sum_exp, log_weights

#: The least variance in any direction. It is that of the Riemannian Gaussian's least σ.
LEAST_VARIANCE = 1e-12


class Covariance(NamedTuple):
    """The matrix ``axes.T @ diag(variances) @ axes + noise * I``, for orthonormal axes (r, p).

    In this form, its memory follows the smaller of the numbers of samples and of dimensions.
    """

    axes: np.ndarray
    variances: np.ndarray
    noise: float

    @classmethod
    def of(cls, residuals: np.ndarray, shrinkage: float, noise: float | None = None) -> Covariance:
        """Return the scatter R'R of weighted residuals, shrunk towards its mean variance."""
        variances, axes = principal_axes(residuals)
        noise = noise or max(shrinkage * variances.sum() / residuals.shape[1], LEAST_VARIANCE)
        return cls(axes, (1 - shrinkage) * variances, noise)

    def power(self, vectors: np.ndarray, exponent: float) -> np.ndarray:
        """Multiply vectors (n, p) by a power of the matrix."""
        coordinates = vectors @ self.axes.T
        along = (coordinates * (self.variances + self.noise) ** exponent) @ self.axes
        if len(self.axes) == vectors.shape[1]:
            return along
        return along + (vectors - coordinates @ self.axes) * self.noise**exponent

    def log_normalizer(self) -> float:
        """Return the logarithm of the Gaussian's normaliser."""
        log_determinant = np.log1p(self.variances / self.noise).sum()
        return (log_determinant + self.axes.shape[1] * math.log(2 * math.pi * self.noise)) / 2


def principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues of R'R that are not zero, and their eigenvectors as rows."""
    is_tall = rows.shape[1] <= len(rows)
    values, vectors = np.linalg.eigh(rows.T @ rows if is_tall else rows @ rows.T)
    kept = values > 1e-12 * max(values[-1], 0)
    values, vectors = values[kept], vectors[:, kept]
    return values, vectors.T if is_tall else (vectors / np.sqrt(values)).T @ rows


def _scatter_rows(vectors: np.ndarray, shares: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Return rows R for which R'R is the scatter of vectors around their components' means.

    A sample's part is that around its own expected mean, plus the spread of the means in its
    posterior. The latter add up to a quadratic form in the K means.
    """
    weights = shares.sum(axis=0)
    posteriors = shares / weights.clip(1e-300)
    values, axes = np.linalg.eigh(np.diag(shares.sum(axis=1)) - shares @ posteriors.T)
    residuals = np.sqrt(weights)[:, None] * (vectors - posteriors.T @ means)
    return np.vstack([residuals, (axes * np.sqrt(values.clip(0))).T @ means])


def shrinkage_for(p: int, n: float, prior_strength: float) -> float:
    """Return the identity's share in a covariance, under `prior_strength` * p pseudo-samples."""
    return prior_strength * p / (prior_strength * p + n)


def count_parameters(n_components: int, p: int, shrinkage: float) -> float:
    """Count the weights, the means, and the covariance's entries as far as it is not shrunk."""
    return n_components * (p + 1) + (1 - shrinkage) * (p * (p + 1) / 2 - 1)


@dataclass(frozen=True)
class WrappedMixture(Density):
    """Weights (K,) and tangent means (K, P), in a chart around a base point like `reference`."""

    reference: np.ndarray
    chart: Chart
    weights: np.ndarray
    means: np.ndarray
    covariance: Covariance
    shrinkage: float

    component_fields = "weights", "means"

    def can_join(self, other: Self) -> bool:
        mine: list[Any] = [self.reference, *self.covariance]
        theirs: list[Any] = [other.reference, *other.covariance]
        return all(a is b or np.array_equal(a, b) for a, b in zip(mine, theirs, strict=True))

    @classmethod
    def at(cls, base: Batch) -> WrappedMixture:
        """Return the standard Gaussian at the one matrix of `base`."""
        metric = find_metric("riemann", base.matrices)
        p = base.matrices.shape[1] * metric.p
        identity = Covariance(np.empty((0, p)), np.empty(0), 1.0)
        chart = metric.chart(base.factors)
        return cls(base.matrices[0], chart, np.ones(1), np.zeros((1, p)), identity, 1.0)

    def refitted(
        self, vectors: np.ndarray, shares: np.ndarray, shrinkage: float, noise: float | None = None
    ) -> WrappedMixture:
        """Take an M-step, for vectors (n, P) with weights (K, n) in each component."""
        supports = shares.sum(axis=1)
        means = shares @ vectors / supports.clip(1e-300)[:, None]
        scatter = _scatter_rows(vectors, shares / supports.sum(), means)
        covariance = Covariance.of(scatter, shrinkage, noise)
        weights = supports / supports.sum()
        return WrappedMixture(self.reference, self.chart, weights, means, covariance, shrinkage)

    def updated(
        self, seen: float, vectors: np.ndarray, weights: np.ndarray, shrinkage: float
    ) -> WrappedMixture:
        """Take a step of online EM, where this mixture stands for samples of weight `seen`."""
        # A component that forgetting has worn away keeps one sample's weight, and so can come back.
        earlier = np.diag(np.maximum(seen * self.weights, weights.mean()))
        shares = np.hstack([earlier, weights * np.exp(log_posteriors(self.discriminants(vectors)))])
        vectors, supports = np.vstack([self.means, vectors]), shares.sum(axis=1)
        means, (axes, variances, _) = shares @ vectors / supports[:, None], self.covariance
        scales = np.sqrt(variances / (1 - self.shrinkage) * seen / supports.sum())
        rows = _scatter_rows(vectors, shares / supports.sum(), means)
        covariance = Covariance.of(np.vstack([scales[:, None] * axes, rows]), shrinkage)
        weights = supports / supports.sum()
        return WrappedMixture(self.reference, self.chart, weights, means, covariance, shrinkage)

    def log_jacobians(self, vectors: np.ndarray) -> np.ndarray:
        """Return how much the exp map stretches volumes at tangent vectors (n, P), as logarithms.

        It is the product of (sinh x / x)^β over the half differences x of a vector's eigenvalues.
        """
        (n_bands, m, _), hermitian = self.reference.shape, self.reference.dtype.kind == "c"
        matrices = from_coordinates(vectors.reshape(len(vectors), n_bands, -1), m, hermitian)
        values, (lower, upper) = np.linalg.eigvalsh(matrices), np.triu_indices(m, 1)
        gaps = np.maximum(values[..., upper] - values[..., lower], 1e-300)
        return (1 + hermitian) * (gaps / 2 + np.log(-np.expm1(-gaps) / gaps)).sum(axis=(1, 2))

    def vectors(self, batch: Batch) -> np.ndarray:
        """Return the samples' tangent vectors (n, P)."""
        return self.chart.features(batch.factors).reshape(len(batch), -1)

    def matrices(self, vectors: np.ndarray) -> np.ndarray:
        """Invert `vectors`."""
        return self.chart.matrices(vectors.reshape(len(vectors), len(self.reference), -1))

    @cached_property
    def _coef(self) -> np.ndarray:
        return self.covariance.power(self.means, -1)

    def discriminants(self, vectors: np.ndarray) -> np.ndarray:
        """Return `log_joint` of tangent vectors. It is linear, since the covariance is shared."""
        intercepts = log_weights(self.weights) - np.einsum("kp,kp->k", self._coef, self.means) / 2
        return self._coef @ vectors.T + intercepts[:, None]

    def log_joint(self, batch: Batch) -> np.ndarray:
        return self.discriminants(self.vectors(batch))

    def log_density(self, batch: Batch) -> np.ndarray:
        vectors = self.vectors(batch)
        scores = self.discriminants(vectors)
        # Measured from the nearest mean, the quadratic form loses no digits to a far base point.
        nearest = scores.argmax(axis=0)
        residuals = vectors - self.means[nearest]
        squares = np.einsum("np,np->n", residuals, self.covariance.power(residuals, -1))
        flat = log_weights(self.weights)[nearest] - squares / 2 - self.covariance.log_normalizer()
        flat += log_sum_exp(scores - scores.max(axis=0))
        return flat - self.log_jacobians(vectors)

    def n_parameters(self) -> float:
        return count_parameters(len(self.weights), self.means.shape[1], self.shrinkage)

    def draw(self, rng: np.random.Generator, n: int, component: int) -> np.ndarray:
        noise = rng.standard_normal((n, self.means.shape[1]))
        with np.errstate(all="ignore"):
            draws = self.matrices(self.means[component] + self.covariance.power(noise, 0.5))
        return check_draws(draws)
