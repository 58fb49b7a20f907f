import numpy as np
import pytest
from numpy.testing import assert_allclose

from riemann_sklearn.stats import log_normalizer
from riemann_sklearn.stats._normalizer import solve_sigmas, squared_distance_moments
from tests.oracles import exact_log_normalizer


@pytest.mark.parametrize("m", [1, 2, 3, 6, 7, 22])
def test_against_mpmath(m, hermitian):
    sigmas = [1e-4, 0.01, 0.13, 0.5, 1, 1.99, 2.3, 7, 40]
    expected = [exact_log_normalizer(sigma, m, hermitian) for sigma in sigmas]
    assert_allclose(log_normalizer(sigmas, m, hermitian), expected, rtol=1e-13, atol=1e-11)


def test_large_sizes():
    assert_allclose(log_normalizer(0.1, 64), -2821.820136424058, rtol=1e-14)
    m, s = 306, 1e-8
    p = m * (m + 1) / 2  # The first two terms of the expansion about flat space.
    assert_allclose(
        log_normalizer(s**0.5, m), p / 2 * np.log(2 * np.pi * s) + m * (p - 1) * s / 24, rtol=1e-12
    )


@pytest.mark.parametrize("m", [1, 2, 5, 22])
def test_solver_inverts_the_derivative(m, hermitian):
    sigmas = np.geomspace(1e-5, 30, 40)
    means, variances = squared_distance_moments(sigmas, m, hermitian)
    up, down = (sigmas * np.exp(step) for step in (1e-5, -1e-5))
    slope = (log_normalizer(up, m, hermitian) - log_normalizer(down, m, hermitian)) / 2e-5
    rise = (
        squared_distance_moments(up, m, hermitian)[0]
        - squared_distance_moments(down, m, hermitian)[0]
    )
    assert_allclose(means, sigmas**2 * slope, rtol=1e-7)
    assert_allclose(variances, sigmas**2 * rise / 2e-5, rtol=1e-6)
    for tol in (1e-2, 1e-12):
        assert_allclose(solve_sigmas(means, m, hermitian, tol), sigmas, rtol=tol)


@pytest.mark.parametrize(
    ("sigma", "m", "name"), [(0, 2, "sigma"), (np.nan, 2, "sigma"), (1, 0, "m"), (1, 2.5, "m")]
)
def test_bad_arguments(sigma, m, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        log_normalizer(sigma, m)
