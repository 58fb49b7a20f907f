import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from riemann_sklearn.geometry import distance, geodesic, huber_centroid, mean, median
from riemann_sklearn.stats import RiemannianGaussian
from tests import oracles
from tests.oracles import adjoint, definite, noise, with_spectrum

WEIGHTS = {
    "huber": lambda d, T: np.where(d > T, T / (2 * d), 1),
    "convex": lambda d, T: np.minimum(1, T / d),
    "tukey": lambda d, T: np.clip(1 - (d / T) ** 2, 0, 1) ** 2,
}


@given(
    st.integers(0, 10**6),
    st.integers(1, 6),
    st.booleans(),
    st.sampled_from([0.4, 1.5, np.inf]),
    st.sampled_from(list(WEIGHTS)),
)
def test_gradient_vanishes(seed, m, hermitian, threshold, loss):
    rng = np.random.default_rng(seed)
    X, w = definite(rng, 25, m, hermitian), rng.random(25)
    X[:4] *= 50
    centre = huber_centroid(X, threshold, loss, w)
    logs = oracles.whitened_logs(X, centre)
    pulls = w * WEIGHTS[loss](np.linalg.norm(logs, axis=(1, 2)) + 1e-300, threshold)
    assert np.linalg.norm(np.tensordot(pulls, logs, 1)) < 1e-8
    assert_array_equal(centre, adjoint(centre))


@given(st.integers(0, 10**6), st.integers(1, 4), st.booleans(), st.integers(1, 9))
def test_nothing_nearby_beats_the_median(seed, m, hermitian, n):
    rng = np.random.default_rng(seed)
    X = definite(rng, n, m, hermitian)[rng.integers(n, size=n + 2)]
    centre = median(X)
    rivals = np.concatenate([X, geodesic(centre, X, 1e-4)])
    assert distance(centre, X).sum() <= distance(rivals[:, None], X).sum(axis=1).min() + 1e-9


@pytest.mark.parametrize("threshold", [0, "auto", np.inf])
def test_equivariance_bands_and_weights(rng, hermitian, threshold):
    X, counts = definite(rng, (30, 2), 3, hermitian), rng.integers(0, 4, 30)
    G = (noise(rng, (3, 3), hermitian) + 3 * np.eye(3)) * [[1e-13], [1], [1e5]]
    centre = huber_centroid(X, threshold, "convex", counts)
    repeated = huber_centroid(X.repeat(counts, axis=0)[:, 1], threshold, "convex")
    moved = huber_centroid(G @ X @ adjoint(G), threshold, "convex", counts)
    assert distance(centre[1], repeated) < 1e-7
    assert distance(moved, G @ centre @ adjoint(G)).max() < 1e-7


def test_against_pyriemann(rng, hermitian, pyriemann):
    from pyriemann.geometry.mean import mean_riemann
    from pyriemann.geometry.median import median_riemann

    X = definite(rng, 40, 5, hermitian)
    assert distance(mean(X), mean_riemann(X, tol=1e-12)) < 1e-9
    assert distance(median(X), median_riemann(X, tol=1e-12, maxiter=500)) < 1e-9


def test_a_median_on_a_sample_is_that_sample(rng, hermitian):
    X = definite(rng, 7, 3, hermitian)
    assert_array_equal(median(X[[0, 0, 0, 0, 1, 2, 3]]), X[0])
    assert_array_equal(huber_centroid(X[[4, 0, 0, 0, 0, 2, 3]]), X[0])
    assert_array_equal(median(X, [1, 1, 1, 6.001, 1, 1, 1]), X[3])
    assert_array_equal(median(X[:1]), X[0])


def test_mean_of_widely_spread_matrices(rng, hermitian):
    X = np.array([with_spectrum(rng, np.logspace(0, -12, 5), hermitian) for _ in range(2)])
    assert distance(mean(X), geodesic(*X)) < 1e-3
    assert_allclose(mean([1e-100 * np.eye(2), 1e100 * np.eye(2)]), np.eye(2), atol=1e-9)


def test_threads_change_nothing(rng):
    X = definite(rng, 3000, 16)
    assert_array_equal(huber_centroid(X), huber_centroid(X, n_jobs=2))
    assert np.linalg.norm(oracles.whitened_logs(X, mean(X)).mean(axis=0)) < 1e-9


@pytest.mark.parametrize("centroid", [mean, median, huber_centroid])
def test_running_out_warns(rng, centroid):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        centroid(definite(rng, 20, 3), max_iter=1)


@pytest.mark.parametrize(
    ("outliers", "loss", "limit"),
    [(0, "huber", 0.008), (200, "huber", 0.045), (400, "huber", 0.14), (400, "tukey", 0.02)],
)
def test_ileas_simulation(outliers, loss, limit):
    centre = np.array([[1, 0.7], [0.7, 1]])
    X = RiemannianGaussian(centre, 0.1).rvs(10_000, 0).reshape(1000, 10, 2, 2)
    wild = RiemannianGaussian([[10, 1], [1, 10]], 0.1).rvs(10_000, 1).reshape(X.shape)
    X[:outliers] = wild[:outliers]
    assert np.mean(distance(huber_centroid(X, loss=loss), centre) ** 2) ** 0.5 < limit
