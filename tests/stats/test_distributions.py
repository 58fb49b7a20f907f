import pickle

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import cumulative_trapezoid

from riemann_sklearn.geometry import distance
from riemann_sklearn.stats import RiemannianGaussian, Wishart, _sampling, log_normalizer
from tests import oracles
from tests.oracles import adjoint, definite


@pytest.mark.parametrize(("law", "spread"), [(RiemannianGaussian, 0.8), (Wishart, 6.5)])
@pytest.mark.parametrize("m", [1, 2])
def test_densities_integrate_to_one(law, spread, m, hermitian):
    # Polar coordinates: a log-determinant, and a radius in hyperbolic space of curvature -1/2.
    t, radius = np.linspace(-9, 7, 321), np.linspace(0, 12, 1201)[:, None]
    density = law(np.eye(m, dtype=complex if hermitian else float), spread)
    if m == 1:
        total = np.exp(density.logpdf(np.exp(t)[:, None, None])).sum() * 0.05
    else:
        X = np.exp(np.stack([t + radius, t - radius], axis=-1) / 2**0.5)[..., None] * np.eye(2)
        sphere = 2**0.5 * np.sinh(radius / 2**0.5)
        area = 4 * np.pi * sphere**2 if hermitian else 2 * np.pi * sphere
        total = (
            np.exp(density.logpdf(X.reshape(-1, 2, 2))).reshape(X.shape[:2]) * area
        ).sum() * 5e-4
    assert total == pytest.approx(1, abs=1e-4)


def test_the_two_laws_agree_on_the_volume(hermitian):
    identity = np.eye(4, dtype=complex if hermitian else float)
    proposal, target = RiemannianGaussian(identity, 0.3), Wishart(identity, 20 if hermitian else 32)
    X = proposal.rvs(40_000, 0)
    assert np.exp(target.logpdf(X) - proposal.logpdf(X)).mean() == pytest.approx(1, abs=0.04)


def test_real_wishart_against_scipy(rng):
    mean, X = definite(rng, (), 3), definite(rng, 5, 3)
    flat = scipy.stats.wishart(7.5, mean / 7.5).logpdf(X.T)
    assert_allclose(
        Wishart(mean, 7.5).logpdf(X), flat + 2 * np.linalg.slogdet(X)[1] - 1.5 * np.log(2)
    )


@pytest.mark.parametrize(
    ("m", "sigma", "n"),
    [
        (1, 3, 4000),
        (2, 0.01, 4000),
        (2, 2, 4000),
        (3, 1, 4000),
        (8, 0.2, 2000),
        (8, 1, 2000),
        (22, 0.5, 400),
        (64, 0.01, 64),
        (64, 0.3, 64),
    ],
)
def test_gaussian_draws(rng, m, sigma, n, hermitian):
    mean = definite(rng, (), m, hermitian)
    X = RiemannianGaussian(mean, sigma).rvs(n, 0)
    squares = distance(X, mean) ** 2
    expected = (
        sigma**2 * np.diff(log_normalizer(sigma * np.exp([-1e-4, 1e-4]), m, hermitian))[0] / 2e-4
    )
    assert abs(squares.mean() - expected) < 4 * squares.std() / n**0.5
    assert abs(np.corrcoef(squares[1:], squares[:-1])[0, 1]) < 4 / n**0.5
    assert np.linalg.norm(oracles.whitened_logs(X, mean).mean(axis=0)) < 3 * (expected / n) ** 0.5
    assert_array_equal(X, adjoint(X))


@pytest.mark.parametrize("sigma", [0.5, 1.5, 2.5])
def test_eigenvalue_gaps_follow_the_exact_law(sigma, hermitian):
    X = RiemannianGaussian(np.eye(2, dtype=complex if hermitian else float), sigma).rvs(5000, 1)
    grid = np.linspace(0, 40, 8001)
    density = np.exp(-(grid**2) / (4 * sigma**2)) * np.sinh(grid / 2) ** (1 + hermitian)
    cdf = cumulative_trapezoid(density, initial=0)
    gaps = np.diff(np.log(np.linalg.eigvalsh(X)))[:, 0]
    assert scipy.stats.kstest(gaps, lambda x: np.interp(x, grid, cdf / cdf[-1])).pvalue > 0.001


def test_chains_agree_with_exact_rejection(rng, hermitian):
    law = (rng, 3000, 0.4, 6, hermitian)
    exact = np.sort(_sampling._by_rejection(*law, 0.3)[0])
    chains = np.sort(_sampling._by_chains(*law)[0])
    assert scipy.stats.ks_2samp(np.diff(exact), np.diff(chains)).pvalue.min() > 0.001


@pytest.mark.parametrize(
    ("law", "name", "spread"),
    [(RiemannianGaussian, "sigma", [0.1, 0.9]), (Wishart, "dof", [3.5, 300])],
)
def test_fit_recovers_and_maximises(rng, hermitian, law, name, spread):
    mean = definite(rng, 2, 3, hermitian)
    X = law(mean, spread).rvs(5000, rng)
    fitted = pickle.loads(pickle.dumps(law.fit(X)))
    assert distance(fitted.mean, mean).max() < 0.1
    assert_allclose(getattr(fitted, name), spread, rtol=0.03)
    best = fitted.logpdf(X).sum()
    for factor in (0.9999, 1.0001):
        assert law(fitted.mean, getattr(fitted, name) * factor).logpdf(X).sum() < best
        assert law(fitted.mean * factor, getattr(fitted, name)).logpdf(X).sum() < best
    assert fitted.logpdf(X[0]) == pytest.approx(fitted.logpdf(X)[0])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RiemannianGaussian(np.eye(22), 2).rvs(), "float64 cannot hold.*below 1.09"),
        (lambda: RiemannianGaussian(np.eye(2), 4.9).rvs(100, 0), "too ill-conditioned"),
        (lambda: RiemannianGaussian(np.eye(2), 1).rvs(10**10), "limit"),
        (lambda: RiemannianGaussian(np.eye(2), [1, 2]), "sigma must be one number"),
        (lambda: RiemannianGaussian(-np.eye(2), 1), "mean is not positive definite"),
        (lambda: Wishart(np.eye(3), 2), "dof must be a number > 2"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()
