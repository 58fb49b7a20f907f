"""Draws about the identity, as square roots B (n, m, m) of the matrices BB*."""

from __future__ import annotations

import math

import numpy as np

from .._kernels import metropolis
from .._linalg.chunks import chunks
from .._linalg.matrices import adjoint, dimension
from ._normalizer import log_zeta, squared_distance_moments

#: Below this rate of acceptance, rejection costs more than running chains.
_LOWEST_ACCEPTANCE = 0.1
_SWEEPS_PER_CALL = 10


def _normal(rng: np.random.Generator, n: int, m: int, hermitian: bool) -> np.ndarray:
    """Draw matrices whose entries have standard normal real and, if any, imaginary parts."""
    parts = rng.standard_normal((n, m, m * (1 + hermitian)))
    return parts.view(complex) if hermitian else parts


def _flat_draws(
    rng: np.random.Generator, n: int, m: int, hermitian: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Draw from the GOE or GUE: centred eigenvalues, and Haar eigenvectors independent of them."""
    noise = _normal(rng, n, m, hermitian)
    eigenvalues, eigenvectors = np.linalg.eigh(0.5 * (noise + adjoint(noise)))
    return eigenvalues - eigenvalues @ np.full((m, 1), 1 / m), eigenvectors


def _by_rejection(
    rng: np.random.Generator, n: int, sigma: float, m: int, hermitian: bool, acceptance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Sample exactly: as sinh x <= x exp(x²/6), a widened GOE or GUE is an envelope."""
    beta, (i, j) = 1 + hermitian, np.triu_indices(m, 1)
    found: list[tuple[np.ndarray, np.ndarray]] = []
    while (missing := n - sum(len(r) for r, _ in found)) > 0:
        r, U = _flat_draws(rng, math.ceil(1.02 * missing / acceptance) + 2, m, hermitian)
        r /= math.sqrt(1 / sigma**2 - beta * m / 12)
        x = (r[:, j] - r[:, i]) / 2
        log_ratios = beta * (np.log(np.sinh(x) / x) - x * x / 6).sum(axis=1)
        kept = np.flatnonzero(rng.random(len(r)) < np.exp(log_ratios))[:missing]
        found.append((r[kept], U[kept]))
    return np.concatenate([r for r, _ in found]), np.concatenate([U for _, U in found])


def _by_chains(
    rng: np.random.Generator, n: int, sigma: float, m: int, hermitian: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Run one Metropolis chain per draw, from a flat draw scaled to the right E d²."""
    beta = 1 + hermitian
    spread2 = float(squared_distance_moments(np.array(sigma), m, hermitian)[0]) - sigma**2
    r, U = _flat_draws(rng, n, m, hermitian)
    r *= math.sqrt(spread2 / (dimension(m, hermitian) - 1))
    # Proposals span four standard deviations of one eigenvalue among evenly spaced others.
    gaps = math.sqrt(12 * spread2 / (m * (m * m - 1))) * np.arange(1, m // 2 + 1)
    stride = 4 / math.sqrt(1 / sigma**2 + beta / 2 * np.sum(np.sinh(gaps / 2) ** -2.0))
    # The slowest mode is about m times softer than one eigenvalue, so sweeps grow with m.
    for _ in range((12 * m + 60) // _SWEEPS_PER_CALL):
        metropolis.sweep(r.copy(), rng.random((n, _SWEEPS_PER_CALL, m, 2)), stride, sigma, beta, r)
    return r - r.mean(axis=1, keepdims=True), U


def _acceptance(sigma: float, m: int, hermitian: bool) -> float:
    """Return the exact rate at which `_by_rejection` accepts."""
    p, slack = dimension(m, hermitian), 1 - (1 + hermitian) * m * sigma**2 / 12
    if slack <= 0:
        return 0.0
    envelope = p / 2 * math.log(2 * math.pi * sigma**2) - (p - 1) / 2 * math.log(slack)
    return math.exp(log_zeta(np.array(sigma), m, hermitian) - envelope)


def gaussian_roots(
    rng: np.random.Generator, n: int, sigma: float, m: int, hermitian: bool
) -> np.ndarray:
    """Draw from the Riemannian Gaussian."""
    acceptance = _acceptance(sigma, m, hermitian) if m > 1 else 1.0
    roots = np.ones((n, m, m), complex if hermitian else float)
    for rows in chunks(n, m * m) if m > 1 else []:
        law = (rng, rows.stop - rows.start, sigma, m, hermitian)
        use_rejection = acceptance > _LOWEST_ACCEPTANCE
        r, U = _by_rejection(*law, acceptance) if use_rejection else _by_chains(*law)
        roots[rows] = U * np.exp(r / 2)[:, None]
    # The mean of the log-eigenvalues is normal, and independent of the rest.
    return roots * np.exp(rng.normal(0, sigma / (2 * math.sqrt(m)), (n, 1, 1)))


def wishart_roots(
    rng: np.random.Generator, n: int, dof: float, m: int, hermitian: bool
) -> np.ndarray:
    """Draw from the Wishart law by Bartlett's decomposition."""
    beta, index = 1 + hermitian, np.arange(m)
    roots = np.tril(_normal(rng, n, m, hermitian))
    roots[:, index, index] = np.sqrt(rng.chisquare(beta * (dof - index), (n, m)))
    return roots / math.sqrt(beta * dof)
