"""The two densities, in the one form that EM needs.

Against the Riemannian volume, each is ``exp(-precision * divergence) / normaliser``. The
divergence compares a sample with a centre; precision and normaliser depend on a spread alone,
σ or ν. Centres are Cholesky factors (K, F, m, m), and spreads are (K, F).
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln, zeta

from .._checks.limits import MAX_BYTES
from .._linalg.factors import (
    Batch,
    factors_and_margins,
    from_factors,
    rank_tolerance,
    trusted_factors,
)
from .._linalg.matrices import adjoint, diagonals, dimension
from ..geometry._core import squared_distances
from ..geometry._groups import Groups
from ..geometry._robust import find_centroids
from ..geometry._solver import Descent, Objective
from ._normalizer import log_zeta, solve_sigmas
from ._sampling import gaussian_roots, wishart_roots


@dataclass(frozen=True)
class Family(ABC):
    """A family of densities on m by m matrices. `tol` is that of the solver for spreads."""

    m: int
    hermitian: bool
    tol: float = 1e-10
    n_jobs: int | None = None

    @property
    def p(self) -> int:
        """The dimension of the manifold."""
        return dimension(self.m, self.hermitian)

    @property
    def n_parameters(self) -> int:
        """The free parameters of one density."""
        return self.p + 1

    @property
    @abstractmethod
    def least_divergence(self) -> float:
        """The mean divergence below which samples count as identical."""

    @abstractmethod
    def divergences(self, batch: Batch, centres: np.ndarray) -> np.ndarray:
        """Return the divergences (K, F, n)."""

    @abstractmethod
    def fit_centres(
        self, batch: Batch, weights: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        """Minimise the divergences under `weights` (K, n), or at least improve on `start`."""

    @abstractmethod
    def _solve_spreads(self, mean_divergences: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def precisions(self, spreads: np.ndarray) -> np.ndarray:
        """Return what multiplies the divergences."""

    @abstractmethod
    def log_normalizers(self, spreads: np.ndarray) -> np.ndarray:
        """Return the logarithms of the normalisers."""

    @abstractmethod
    def _roots(self, rng: np.random.Generator, n: int, spread: float) -> np.ndarray: ...

    def fit_spreads(self, mean_divergences: np.ndarray) -> np.ndarray:
        """Return the most likely spreads. They are finite even for identical samples."""
        return self._solve_spreads(np.maximum(mean_divergences, self.least_divergence))

    def check_draw_count(self, n: int, n_bands: int) -> None:
        """Refuse more draws than memory is likely to hold."""
        if n > (limit := MAX_BYTES // (8 * n_bands * self.m**2)):
            raise ValueError(f"{n:,} draws are too many; the limit at this size is {limit:,}.")

    def draw(
        self, rng: np.random.Generator, n: int, centre: np.ndarray, spreads: np.ndarray
    ) -> np.ndarray:
        """Draw n samples (n, F, m, m) about one centre (F, m, m)."""
        roots = np.stack([self._roots(rng, n, float(spread)) for spread in spreads], axis=1)
        with np.errstate(all="ignore"):
            draws = from_factors(centre @ roots)
        if (factors_and_margins(draws)[1] <= rank_tolerance(draws.dtype, self.m)).any():
            raise ValueError(
                "Some draws are too ill-conditioned for float64. Use a smaller sigma, a larger "
                "dof, or a better conditioned mean."
            )
        return draws


@dataclass(frozen=True)
class GaussianFamily(Family):
    """The Riemannian Gaussian: the divergence is the squared distance, and the spread σ."""

    @property
    def least_divergence(self) -> float:
        return self.p * 1e-12

    def divergences(self, batch: Batch, centres: np.ndarray) -> np.ndarray:
        return squared_distances(batch.factors, centres, self.n_jobs)

    def fit_centres(
        self, batch: Batch, weights: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        groups = Groups.from_weights(weights)
        if start is None:
            return trusted_factors(find_centroids(batch, groups, n_jobs=self.n_jobs).matrices)
        # EM comes back with new weights, so a few warm-started passes are enough.
        objective = Objective(batch.factors, groups, n_jobs=self.n_jobs)
        return Descent(objective, start, tol=1e-4).run(6).centres

    def _solve_spreads(self, mean_divergences: np.ndarray) -> np.ndarray:
        return solve_sigmas(mean_divergences, self.m, self.hermitian, self.tol)

    def precisions(self, spreads: np.ndarray) -> np.ndarray:
        return 0.5 / np.square(spreads)

    def log_normalizers(self, spreads: np.ndarray) -> np.ndarray:
        return log_zeta(spreads, self.m, self.hermitian)

    def _roots(self, rng: np.random.Generator, n: int, spread: float) -> np.ndarray:
        # Draws have condition numbers near exp(βσ²(m - 1)); at m = 1, exp(σ) is what overflows.
        limit = 5 / math.sqrt((1 + self.hermitian) * (self.m - 1)) if self.m > 1 else 100
        if spread > limit:
            raise ValueError(
                f"sigma={spread:g} is too large: float64 cannot hold such draws of size "
                f"{self.m}. Use a sigma well below {limit:.3g}."
            )
        return gaussian_roots(rng, n, spread, self.m, self.hermitian)


@dataclass(frozen=True)
class WishartFamily(Family):
    """The Wishart law with mean Σ: the divergence is tr Σ⁻¹X - log det Σ⁻¹X - m, the spread ν."""

    dof: float | None = None

    @property
    def n_parameters(self) -> int:
        return self.p + (self.dof is None)

    @property
    def least_divergence(self) -> float:
        return self.p * 1e-8  # The divergence is a difference, so it rounds sooner than d².

    @property
    def _half_beta(self) -> float:
        return 1.0 if self.hermitian else 0.5

    def divergences(self, batch: Batch, centres: np.ndarray) -> np.ndarray:
        def by_band(matrices: np.ndarray) -> np.ndarray:
            flat = np.ascontiguousarray(matrices, centres.dtype).reshape(*matrices.shape[:2], -1)
            return flat.view(float).swapaxes(0, 1)

        def log_determinants(factors: np.ndarray) -> np.ndarray:
            return np.log(diagonals(factors)) @ np.full(self.m, 2.0)

        inverses = np.linalg.inv(centres)
        traces = by_band(adjoint(inverses) @ inverses) @ by_band(batch.matrices).swapaxes(1, 2)
        traces -= log_determinants(batch.factors).T[:, None]
        traces += (log_determinants(centres).T - self.m)[..., None]
        return np.maximum(traces, 0, out=traces).swapaxes(0, 1)

    def fit_centres(
        self, batch: Batch, weights: np.ndarray, start: np.ndarray | None = None
    ) -> np.ndarray:
        means = (
            weights / weights.sum(axis=1, keepdims=True) @ batch.matrices.reshape(len(batch), -1)
        )
        return trusted_factors(means.reshape(-1, *batch.matrices.shape[1:]))

    def _solve_spreads(self, mean_divergences: np.ndarray) -> np.ndarray:
        """Solve m log a - Σ ψ(a - βj/2) = mean divergence for a = βν/2, by Newton's method.

        The left side is nearly linear in u = 1 / (a - β(m - 1)/2), with slope from p/2 to 1.
        """
        if self.dof is not None:
            return np.full(mean_divergences.shape, float(self.dof))
        shifts = self._half_beta * np.arange(self.m)
        u = mean_divergences / max(self.p / 2, 1)
        for _ in range(30):
            a, arguments = 1 / u + shifts[-1], 1 / u[..., None] + shifts
            excess = self.m * np.log(a) - digamma(arguments).sum(axis=-1) - mean_divergences
            step = excess * u * u / (zeta(2, arguments).sum(axis=-1) - self.m / a)
            u = np.maximum(u - step, u / 2)
            if (np.abs(step) <= math.sqrt(self.tol) * u).all():  # The error left is its square.
                break
        return (1 / u + shifts[-1]) / self._half_beta

    def precisions(self, spreads: np.ndarray) -> np.ndarray:
        return self._half_beta * spreads

    def log_normalizers(self, spreads: np.ndarray) -> np.ndarray:
        a = self.precisions(spreads)
        gammas = gammaln(a[..., None] - self._half_beta * np.arange(self.m)).sum(axis=-1)
        return (self.p - self.m) / 2 * math.log(2 * math.pi) + gammas + self.m * a * (1 - np.log(a))

    def _roots(self, rng: np.random.Generator, n: int, spread: float) -> np.ndarray:
        return wishart_roots(rng, n, spread, self.m, self.hermitian)
