"""The normaliser ζ(σ) of the Riemannian Gaussian, and the σ solver.

With s = σ², log ζ = (p/2) log 2πs + g(s). The excess g has exact formulas, too slow to call
inside EM, so it is interpolated to rounding error on panels that are built when first needed.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev as series
from numpy.typing import ArrayLike
from scipy.special import erf, gammaln

from .._checks.limits import MAX_SIGMA, MAX_SIZE
from .._checks.parameters import check_number
from .._kernels import chebyshev
from .._linalg.matrices import dimension

_DEGREE = 21


def _hermitian_excess(s: float, m: int) -> float:
    k = np.arange(1, m)
    return float((m - k) @ (k * s + np.log(-np.expm1(-k * s) / (k * s))))


def _log_pfaffian(upper: np.ndarray, border: np.ndarray) -> float:
    """Return the log-Pfaffian of a skew matrix, which is bordered if its size is odd."""
    if len(border) % 2:
        upper = np.block([[upper, border[:, None]], [-border, np.zeros(1)]])
    return 0.5 * float(np.linalg.slogdet(upper)[1])


def _log_erf_pfaffian(s: float, m: int) -> float:
    """Return log Pf A, for A_ij = erf((j - i)σ/2).

    A is hopelessly ill-conditioned for small σ. There it is written as a Fourier integral,
    in the basis of orthogonal polynomials on the circle that Szegő's recurrence gives.
    """
    sigma, index = math.sqrt(s), np.arange(m)
    if sigma > 2:
        return _log_pfaffian(erf((index - index[:, None]) * sigma / 2), np.ones(m))
    reach = math.sqrt(2 * m) + 7
    step = math.pi / (m * sigma + 2 * reach)
    t = np.concatenate([[0], np.arange(step / 2, reach + step, step)])  # The integrand is even.
    reflections = (-1) ** index * np.exp(-(index + 1) * s / 4)
    norms2 = -np.expm1(-(index + 1) * s / 2)
    z, u = np.exp(1j * sigma * t), np.empty((m, len(t)), complex)
    u[0] = v = np.exp(-t * t / 2)
    for n in range(m - 1):
        shifted, norm = z * u[n], math.sqrt(norms2[n])
        u[n + 1], v = (shifted - reflections[n] * v) / norm, (v - reflections[n] * shifted) / norm
    half = (u.real[:, 1:] * (2 * step / (math.pi * t[1:]))) @ u.imag[:, 1:].T.copy()
    return _log_pfaffian(half - half.T, u[:, 0].real) + 0.5 * (m - 1 - index) @ np.log(norms2)


def _real_excess(s: float, m: int) -> float:
    constant = m / 2 * math.log(math.pi) - gammaln(np.arange(1, m + 1) / 2).sum()
    growth = s * m * (m * m - 1) / 24 - m * (m - 1) / 4 * math.log(s)
    return constant + growth + _log_erf_pfaffian(s, m)


@functools.cache
def _panel(m: int, hermitian: bool, index: int) -> np.ndarray:
    excess = _hermitian_excess if hermitian or m == 1 else _real_excess
    width = 2.0**index / m

    def at(points: Any) -> Any:
        return np.array([excess(width * (x + 3) / 2 - 1 / m, m) for x in points])

    coefficients = series.chebinterpolate(at, _DEGREE)
    derivatives = [series.chebder(coefficients, order, 2 / width) for order in range(3)]
    return np.array([np.pad(terms, (0, order)) for order, terms in enumerate(derivatives)])


@functools.cache
def _panels(m: int, hermitian: bool, count: int) -> np.ndarray:
    return np.array([_panel(m, hermitian, index) for index in range(count)])


def _table(m: int, hermitian: bool, variances: np.ndarray) -> np.ndarray:
    # The margin keeps a fused multiply-add in the kernel from reaching one panel further.
    return _panels(m, hermitian, math.frexp(1.001 + 1.001 * m * variances.max(initial=0))[1])


def _excess(sigmas: np.ndarray, m: int, hermitian: bool) -> np.ndarray:
    """Return g, g' and g'', stacked on a new first axis."""
    variances, out = np.square(sigmas).ravel(), np.empty((3, sigmas.size))
    chebyshev.evaluate(_table(m, hermitian, variances), m, variances, out)
    return out.reshape(3, *sigmas.shape)


def log_zeta(sigmas: np.ndarray, m: int, hermitian: bool) -> np.ndarray:
    """`log_normalizer` without validation."""
    flat = dimension(m, hermitian) * np.log(math.sqrt(2 * math.pi) * sigmas)
    return flat + _excess(sigmas, m, hermitian)[0]


def squared_distance_moments(
    sigmas: np.ndarray, m: int, hermitian: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of the squared distance to the centre."""
    p, s = dimension(m, hermitian), np.square(sigmas)
    _, slope, bend = _excess(sigmas, m, hermitian)
    return s * (p + 2 * s * slope), 2 * s * s * (p + 4 * s * slope + 2 * s * s * bend)


def solve_sigmas(mean_squares: np.ndarray, m: int, hermitian: bool, tol: float) -> np.ndarray:
    """Return the σ at which E d² takes these values, to the relative tolerance `tol`."""
    p, targets = dimension(m, hermitian), mean_squares.ravel()
    variances = targets / p  # Curvature only adds to E d², so this is an upper bound.
    if m > 1:  # So is the limit for large σ, which spares panels.
        growth = (1 + hermitian) ** 2 * m * (m * m - 1) / 12
        np.minimum(variances, np.sqrt(targets / growth), out=variances)
    chebyshev.invert(_table(m, hermitian, variances), m, p, targets, float(tol), variances)
    return np.sqrt(variances).reshape(mean_squares.shape)


def check_sigma(sigma: ArrayLike) -> np.ndarray:
    """Return positive dispersions as an array."""
    sigmas = np.asarray(sigma, dtype=float)
    if not ((sigmas >= 1e-100) & (sigmas <= MAX_SIGMA)).all():
        raise ValueError(f"sigma must be >= 1e-100 and <= {MAX_SIGMA:g}; got {sigma!r}.")
    return sigmas


def log_normalizer(sigma: ArrayLike, m: int, hermitian: bool = False) -> np.ndarray:
    """Compute log ζ(σ), the log of the integral of exp(-d²/2σ²) against the Riemannian volume.

    Parameters
    ----------
    sigma : float or array-like
        Positive dispersions.
    m : int
        Size of the matrices.
    hermitian : bool, default=False
        Whether the matrices are complex.

    Returns
    -------
    float or ndarray of the shape of `sigma`
        The logarithm of the normaliser, from exact formulas.

    See Also
    --------
    RiemannianGaussian : The law that it normalises.

    References
    ----------
    .. [1] S. Said, L. Bombrun, Y. Berthoumieu and J. Manton, "Riemannian Gaussian distributions on
       the space of symmetric positive definite matrices", IEEE Transactions on Information Theory
       63, 2017.
    .. [2] H. Hajri, S. Said, L. Bombrun and Y. Berthoumieu, "A geometric learning approach on the
       space of complex covariance matrices", ICASSP, 2017.

    Examples
    --------
    >>> from riemann_sklearn.stats import log_normalizer
    >>> print(f"{log_normalizer(0.5, 22):.9f}")
    120.912946348
    """
    check_number("m", m, 1, MAX_SIZE, integer=True)
    return log_zeta(check_sigma(sigma), int(m), bool(hermitian))[()]
