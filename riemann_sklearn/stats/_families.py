"""The two densities, in the one form that EM needs.

Against the Riemannian volume, each is ``exp(-precision * divergence) / normaliser``. The
divergence compares a sample with a centre; precision and normaliser depend on a spread alone,
σ or ν. Centres are Cholesky factors (K, F, m, m), and spreads are (K, F).
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln, zeta

from .._checks.limits import MAX_BYTES
from .._checks.parameters import check_number
from .._kernels.elementary import TINY
from .._kernels.losses import MASS, N_STATISTICS, STIFFNESS
from .._linalg.factors import factors_and_margins, rank_tolerance, trusted_factors
from .._linalg.groups import Groups, Partition
from .._linalg.matrices import adjoint, diagonals, dimension, from_factors
from .._linalg.samples import Batch, Samples
from .._linalg.sums import Trial
from ..geometry.metrics import METRICS, Metric
from ._normalizer import check_sigma, log_zeta, solve_sigmas, squared_distance_moments
from ._sampling import gaussian_roots, wishart_roots


@dataclass(frozen=True)
class Family(ABC):
    """A family of densities on m by m matrices. `tol` is that of the solver for spreads."""

    m: int
    hermitian: bool
    tol: float = 1e-10

    @property
    def p(self) -> int:
        """The dimension of the manifold."""
        return dimension(self.m, self.hermitian)

    @cached_property
    def metric(self) -> Metric:
        """The affine-invariant metric."""
        return METRICS["riemann"](self.m, self.hermitian)

    @property
    def n_parameters(self) -> int:
        """The free parameters of one density."""
        return self.p + 1

    def count_parameters(self, n_components: int, n_bands: int) -> int:
        """Count the free parameters of a mixture."""
        return n_components - 1 + n_components * n_bands * self.n_parameters

    @property
    @abstractmethod
    def least_divergence(self) -> float:
        """The mean divergence below which samples count as identical."""

    @abstractmethod
    def divergences(self, batch: Batch, centres: np.ndarray) -> np.ndarray:
        """Return the divergences (K, F, n)."""

    @abstractmethod
    def fit_centre(self, samples: Samples, weights: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Return the centre (1, F, m, m) that minimises the weighted divergences."""

    @abstractmethod
    def centre_sums(
        self, batch: Batch, shares: np.ndarray, centres: np.ndarray, floors: np.ndarray
    ) -> np.ndarray:
        """Return what `move_centres` needs from samples with weights (K, n). It adds up.

        Weights up to the samples' `floors` (n,) may be left out.
        """

    @abstractmethod
    def resting_sums(self, centres: np.ndarray, supports: np.ndarray) -> np.ndarray:
        """Return the `centre_sums` of samples, of total weights (K,), that have these centres."""

    @abstractmethod
    def move_centres(
        self, centres: np.ndarray, sums: np.ndarray, supports: np.ndarray, stride: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return better centres, and how much the mean divergences (K, F) are expected to fall.

        A family that can only step towards the best centres takes the share `stride` of its step.
        """

    @abstractmethod
    def check_spreads(self, spreads: np.ndarray) -> None:
        """Refuse spreads for which there is no density."""

    @abstractmethod
    def mean_divergences(self, spreads: np.ndarray) -> np.ndarray:
        """Return the expected divergences, which `fit_spreads` inverts."""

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

    def _band_roots(self, rng: np.random.Generator, n: int, spreads: np.ndarray) -> np.ndarray:
        return np.stack([self._roots(rng, n, float(spread)) for spread in spreads], axis=1)

    def fit_spreads(self, mean_divergences: np.ndarray) -> np.ndarray:
        """Return the most likely spreads. They are finite even for identical samples."""
        return self._solve_spreads(np.maximum(mean_divergences, self.least_divergence))

    def draw(
        self, rng: np.random.Generator, n: int, centre: np.ndarray, spreads: np.ndarray
    ) -> np.ndarray:
        """Draw n samples (n, F, m, m) about one centre (F, m, m)."""
        with np.errstate(all="ignore"):
            draws = from_factors(centre @ self._band_roots(rng, n, spreads))
        return check_draws(draws)


def log_determinants(factors: np.ndarray) -> np.ndarray:
    """Return the log-determinants (n, F) of the matrices that have these triangular factors."""
    return np.log(diagonals(factors)) @ np.full(factors.shape[-1], 2.0)


def check_draw_count(n: int, sample_size: int) -> None:
    """Refuse more draws than memory is likely to hold."""
    if n > (limit := MAX_BYTES // (8 * sample_size)):
        raise ValueError(f"{n:,} draws are too many; the limit at this size is {limit:,}.")


def check_draws(draws: np.ndarray) -> np.ndarray:
    """Return draws (n, F, m, m), or refuse them if any is numerically singular."""
    if (factors_and_margins(draws)[1] <= rank_tolerance(draws.dtype, draws.shape[-1])).any():
        raise ValueError(
            "Some draws are too ill-conditioned for float64. Use a smaller sigma, a larger "
            "dof, or a better conditioned mean."
        )
    return draws


@dataclass(frozen=True)
class GaussianFamily(Family):
    """The Riemannian Gaussian: the divergence is the squared distance, and the spread σ.

    The manifold is the product of the log-determinant's line and the matrices of determinant 1. So
    the law stays exact if that line has its own σ: `determinant_ratios` times the rest's, by band.
    """

    determinant_ratios: tuple[float, ...] = (1.0,)

    @property
    def least_divergence(self) -> float:
        return self.p * 1e-12

    def divergences(self, batch: Batch, centres: np.ndarray) -> np.ndarray:
        return self.metric.all_squares(self._evened(batch.factors), self._evened(centres))

    def _evened(self, factors: np.ndarray) -> np.ndarray:
        """Scale factors (n, F, m, m) so that their log-determinants are divided by the ratios."""
        if set(self.determinant_ratios) == {1}:
            return factors
        gains = (1 / np.array(self.determinant_ratios) - 1) / (2 * self.m)
        return factors * np.exp(gains * log_determinants(factors))[..., None, None]

    def _band_roots(self, rng: np.random.Generator, n: int, spreads: np.ndarray) -> np.ndarray:
        roots = super()._band_roots(rng, n, spreads)
        gains = (np.array(self.determinant_ratios) - 1) / self.m
        return (
            roots * np.exp(gains * np.linalg.slogdet(roots)[1])[..., None, None]
            if gains.any()
            else roots
        )

    def fit_centre(self, samples: Samples, weights: np.ndarray, n_jobs: int | None) -> np.ndarray:
        found = self.metric.centroids(samples, Partition.whole(weights), n_jobs=n_jobs)
        return trusted_factors(found.matrices)

    def centre_sums(
        self, batch: Batch, shares: np.ndarray, centres: np.ndarray, floors: np.ndarray
    ) -> np.ndarray:
        shape = centres.shape[:2]
        trial = Trial(centres, np.ones(shape, bool), "huber", np.full(shape, np.inf))
        return self.metric.log_sums(batch, Groups.from_weights(shares, floors), trial)

    def resting_sums(self, centres: np.ndarray, supports: np.ndarray) -> np.ndarray:
        sums = np.zeros((*centres.shape[:2], self.p + N_STATISTICS))
        sums[..., MASS] = sums[..., STIFFNESS] = supports[:, None]
        return sums

    def move_centres(
        self, centres: np.ndarray, sums: np.ndarray, supports: np.ndarray, stride: float
    ) -> tuple[np.ndarray, np.ndarray]:
        # A Newton step, with the curvature along the identity and the average one across it.
        pulls = sums[..., : self.p]
        across, along = (stride / (sums[..., i] + TINY) for i in (STIFFNESS, MASS))
        steps = pulls * across[..., None]
        scalings = np.einsum("kfi->kf", pulls[..., : self.m]) * (along - across) / self.m
        steps[..., : self.m] += scalings[..., None]
        falls = np.einsum("kfp,kfp->kf", steps, pulls) * ((2 - stride) / supports[:, None])
        return self.metric.exp(steps, centres), falls

    def check_spreads(self, spreads: np.ndarray) -> None:
        check_sigma(spreads)

    def mean_divergences(self, spreads: np.ndarray) -> np.ndarray:
        return squared_distance_moments(spreads, self.m, self.hermitian)[0]

    def _solve_spreads(self, mean_divergences: np.ndarray) -> np.ndarray:
        return solve_sigmas(mean_divergences, self.m, self.hermitian, self.tol)

    def precisions(self, spreads: np.ndarray) -> np.ndarray:
        return 0.5 / np.square(spreads)

    def log_normalizers(self, spreads: np.ndarray) -> np.ndarray:
        return log_zeta(spreads, self.m, self.hermitian) + np.log(self.determinant_ratios)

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

        inverses = np.linalg.inv(centres)
        traces = by_band(adjoint(inverses) @ inverses) @ by_band(batch.matrices).swapaxes(1, 2)
        traces -= log_determinants(batch.factors).T[:, None]
        traces += (log_determinants(centres).T - self.m)[..., None]
        return np.maximum(traces, 0, out=traces).swapaxes(0, 1)

    def fit_centre(self, samples: Samples, weights: np.ndarray, n_jobs: int | None) -> np.ndarray:
        shares = weights[None] / weights.sum()
        return trusted_factors(
            samples.total(self.centre_sums, lambda rows: (shares[:, rows], None, None))
        )

    def centre_sums(
        self, batch: Batch, shares: np.ndarray, centres: np.ndarray, floors: np.ndarray
    ) -> np.ndarray:
        return (shares @ batch.matrices.reshape(len(batch), -1)).reshape(
            -1, *batch.matrices.shape[1:]
        )

    def resting_sums(self, centres: np.ndarray, supports: np.ndarray) -> np.ndarray:
        return from_factors(centres) * supports[:, None, None, None]

    def move_centres(
        self, centres: np.ndarray, sums: np.ndarray, supports: np.ndarray, stride: float
    ) -> tuple[np.ndarray, np.ndarray]:
        means = Batch(sums / supports[:, None, None, None])
        return means.factors, np.einsum("kfk->kf", self.divergences(means, centres))

    def check_spreads(self, spreads: np.ndarray) -> None:
        for extreme in (spreads.min(), spreads.max()):
            check_number("dof", float(extreme), self.m - 1, 1e12, above=True)

    def mean_divergences(self, spreads: np.ndarray) -> np.ndarray:
        a = self.precisions(spreads)
        digammas = digamma(a[..., None] - self._half_beta * np.arange(self.m))
        return self.m * np.log(a) - digammas.sum(axis=-1)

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
