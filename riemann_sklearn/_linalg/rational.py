"""The logarithm as a short sum of fractions, which a kernel can apply without eigenvalues.

log λ is the integral of 1/(1 + s) - 1/(λ + s) over s > 0. Gauss quadrature that is made exact at
Zolotarev's points of an interval has nearly the least error that any rational function has there.
(log²λ + π²) / (λ + 1) is a like integral, of 2 log s / ((s - 1)(λ + s)).
"""

from __future__ import annotations

import functools
import itertools

import numpy as np
from scipy.special import ellipj, ellipkm1

from .._kernels.fractions import N_RULES, n_fractions


def _shifts(spread: float, count: int, power: int) -> np.ndarray:
    """Return the nodes s for eigenvalues from ``spread ** -0.5`` to ``spread ** 0.5``."""
    angles = (np.arange(count) + 0.5) * ellipkm1(spread**-2) / (2 * count)
    points = np.sqrt(spread) * ellipj(angles, 1 - spread**-2)[2]
    points, logs = np.r_[points, 1 / points], np.arange(-40, 40.1, 0.125)
    s, t = np.exp(logs)[:, None], np.tanh(logs / 2)
    density = np.prod((1 + s) * np.sqrt(points) / (s + points), axis=1) / np.cosh(logs / 2) ** 2
    density *= np.divide(logs, t, out=np.full_like(t, 2), where=t != 0) ** (power - 1)
    # Lanczos's method gives the orthogonal polynomials in t, whose roots are the nodes.
    basis, vector = np.zeros((count, len(t))), np.sqrt(density)
    for k in range(count):
        for _ in range(2):
            vector = vector - basis @ vector @ basis
        basis[k] = vector / np.linalg.norm(vector)
        vector = basis[k] * t
    roots = np.linalg.eigvalsh(basis * t @ basis.T)
    return (1 + roots) / (1 - roots)


@functools.cache
def log_rules() -> np.ndarray:
    """Return the rules (powers, spreads, 2, fractions) for log λ and for log²λ."""
    rules = np.zeros((2, N_RULES, 2, n_fractions(N_RULES - 1, 2)))
    for power, index in itertools.product((1, 2), range(N_RULES)):
        spread, count = 4.0 ** (index + 1), n_fractions(index, power)
        s = _shifts(spread, count, power)
        values = spread ** (np.cos(np.linspace(0, np.pi, 8 * count)) / 2)[:, None]
        terms = (values - 1) * s / ((values + s) * (1 + s))
        weights = np.linalg.lstsq(terms, np.log(values[:, 0]) ** power, rcond=1e-17)[0]
        rules[power - 1, index, :, :count] = s, weights * s / (1 + s)
    return rules
