"""EM for Gaussian mixtures of vectors, whose components share one covariance."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._parallel import with_progress
from ._mixture import relative_densities
from ._wrapped import LEAST_VARIANCE, count_parameters, principal_axes


@dataclass(frozen=True)
class TiedRun:
    """The end of a run. `objectives` has the penalised log-likelihood per sample, by step."""

    #: The samples' weights in each component (K, n), before and after the last step.
    sources: np.ndarray
    shares: np.ndarray
    #: The variance that the prior adds in every direction.
    noise: float
    log_likelihood: float
    objectives: list[float]
    gain: float

    @property
    def n_components(self) -> int:
        """K."""
        return len(self.shares)


class TiedEM:
    """EM on weighted vectors (n, p), with the covariance C = (1 - s) W + noise I.

    W is the scatter within components and s the `shrinkage`. The noise is s times the mean variance
    within the clusters that a run starts from. With s = 1 and a given `noise`, C is known.

    W is the total scatter less that of the K means. So on the principal axes of the vectors, C is
    diagonal but for a part of rank K, and no step factorises a larger matrix than K by K.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        weights: np.ndarray,
        shrinkage: float,
        limits: tuple[float, float, int],
        noise: float | None = None,
    ) -> None:
        self.weights, self.shrinkage, self._noise = weights, shrinkage, noise
        self.min_support, self.tol, self.max_iter = limits
        self._total, self._p = weights.sum(), vectors.shape[1]
        self._points = vectors - weights @ vectors / self._total
        if shrinkage < 1:
            roots = np.sqrt(weights / self._total)[:, None]
            self._points = self._points @ principal_axes(roots * self._points)[1].T
        self._variances = weights @ self._points**2 / self._total

    def n_parameters(self, n_components: int) -> float:
        """Count the free parameters of a mixture with this K."""
        return count_parameters(n_components, self._p, self.shrinkage)

    def at_once(self, count: int) -> int:
        """Return `count`, since all samples are in memory."""
        return count

    def remoteness(self) -> np.ndarray:
        """Return each sample's squared distance from the mean."""
        return np.einsum("np,np->n", self._points, self._points)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return these samples, in the coordinates of `run_from`."""
        return self._points[rows]

    def single(self) -> TiedRun:
        """Fit one component."""
        return self.run(self.weights[None], self.tol)

    def run_from(self, centres: np.ndarray, tol: float, label: str | None) -> TiedRun:
        """Do as `run`, from the samples nearest to each of the centres (K, p)."""
        closeness = centres @ self._points.T - (centres**2).sum(axis=1, keepdims=True) / 2
        is_nearest = closeness.argmax(axis=0) == np.arange(len(centres))[:, None]
        return self.run((is_nearest + 1e-100) * self.weights, tol, label)

    def run(self, shares: np.ndarray, tol: float, label: str | None = None) -> TiedRun:
        """Iterate from shares (K, n), until a step gains less than `tol`."""
        supports = shares.sum(axis=1)
        between = ((shares @ self._points) ** 2).sum(axis=1) @ (1 / supports) / self._total
        noise = self._noise or self.shrinkage * (self._variances.sum() - between) / self._p
        least = LEAST_VARIANCE * max(self._variances.sum(), 1)  # W is a difference, and so rounds.
        return self._iterate(
            TiedRun(shares, shares, max(noise, least), 0, [], math.inf), tol, label
        )

    def finish(self, run: TiedRun) -> TiedRun:
        """Go on with a run that may have had a looser tolerance."""
        is_done = run.gain < self.tol or len(run.objectives) == self.max_iter
        return run if is_done else self._iterate(run, self.tol, None)

    def _iterate(self, run: TiedRun, tol: float, label: str | None) -> TiedRun:
        for _ in with_progress(range(len(run.objectives), self.max_iter), label):
            shares, previous = run.shares, run.objectives[-1] if run.objectives else -math.inf
            supports = shares.sum(axis=1)
            if len(shares) > 1 and supports.min() < self.min_support:
                shares, previous = np.delete(shares, supports.argmin(), axis=0), -math.inf
                shares *= self.weights / shares.sum(axis=0)
            sources = shares
            shares, log_likelihood, log_prior = self._step(sources, run.noise)
            objective = (log_likelihood + log_prior) / self._total
            gain = abs(objective - previous)
            if len(shares) == 1 or shares.sum(axis=1).min() < self.min_support:
                gain = -math.inf if len(shares) == 1 else math.inf
            objectives = [*run.objectives, objective]
            run = TiedRun(sources, shares, run.noise, log_likelihood, objectives, gain)
            if gain < tol:
                break
        return run

    def _step(self, shares: np.ndarray, noise: float) -> tuple[np.ndarray, float, float]:
        """Take an M-step and an E-step. Return the shares, the log-likelihood and the log-prior."""
        supports, kept = shares.sum(axis=1), 1 - self.shrinkage
        means, weights = shares @ self._points / supports[:, None], supports / self._total
        diagonal = kept * self._variances + noise
        n_outside = self._p - len(diagonal)  # The directions in which the vectors do not vary.
        log_determinant = np.log(diagonal).sum() + n_outside * math.log(noise)
        coef, precisions = means / diagonal, 1 / diagonal
        if kept:  # Woodbury's identity, for C = diag - B'B.
            B = np.sqrt(kept * weights)[:, None] * means
            factor = np.linalg.cholesky(np.eye(len(B)) - B / diagonal @ B.T)
            correction = np.linalg.solve(factor, B / diagonal)  # C⁻¹ = diag⁻¹ + its square.
            log_determinant += 2 * np.log(factor.diagonal()).sum()
            coef += means @ correction.T @ correction
            precisions += (correction**2).sum(axis=0)

        intercepts = np.log(weights) - np.einsum("kp,kp->k", coef, means) / 2
        top, shares = relative_densities(coef @ self._points.T + intercepts[:, None])
        sums = shares.sum(axis=0)
        shares *= self.weights / sums
        shared = precisions @ self._variances + log_determinant + self._p * math.log(2 * math.pi)
        log_likelihood = (top + np.log(sums)) @ self.weights - self._total * shared / 2
        # The pseudo-samples' log-likelihood, less its largest value.
        log_prior = 0.0
        if kept and self.shrinkage:
            target = noise / self.shrinkage
            trace = target * (precisions.sum() + n_outside / noise)
            divergence = trace + log_determinant - self._p * (1 + math.log(target))
            log_prior = -self._total * self.shrinkage / kept * divergence / 2
        return shares, float(log_likelihood), log_prior
