import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn.geometry import distance, pairwise_distances
from tests import oracles
from tests.oracles import adjoint, definite, noise, with_spectrum


@given(st.integers(0, 10**6), st.integers(1, 9), st.booleans())
def test_metric_laws(seed, m, hermitian):
    rng = np.random.default_rng(seed)
    A, B, C = definite(rng, 3, m, hermitian)
    G = noise(rng, (m, m), hermitian) + 4 * np.eye(m)
    d = distance(A, B)
    assert distance(A, A) == 0
    assert d <= distance(A, C) + distance(C, B) + 1e-12
    same = [
        oracles.distance(A, B),
        distance(B, A),
        distance(G @ A @ adjoint(G), G @ B @ adjoint(G)),
        distance(np.linalg.inv(A), np.linalg.inv(B)),
    ]
    assert_allclose(same, d, rtol=1e-8)


@pytest.mark.parametrize("m", [2, 3, 5, 16])
def test_condition_1e12_against_mpmath(rng, m, hermitian):
    A, B = (with_spectrum(rng, np.logspace(0, -12, m), hermitian) for _ in range(2))
    assert_allclose(distance(A, B), oracles.exact_distance(A, B), rtol=1e-5)


@pytest.mark.parametrize("m", [64, 80])
def test_condition_1e12_at_large_sizes(rng, m):
    A = with_spectrum(rng, np.r_[np.ones(m // 2), np.full(m // 2, 1e-12)], False)
    assert_allclose(distance(A, np.eye(m)), np.log(1e12) * (m / 2) ** 0.5, rtol=1e-4)
    assert distance(np.array([A] * 20), A).max() == 0


@pytest.mark.parametrize("m", [1, 2, 3, 8])
@pytest.mark.parametrize("factor", [1 + 2.0**-30, 1e-200, 1e200])
def test_tiny_and_huge_distances(rng, m, hermitian, factor):
    A = definite(rng, (), m, hermitian)
    assert_allclose(distance(A, factor * A), abs(np.log(factor)) * m**0.5, rtol=1e-5)


def test_broadcasting_and_mixed_fields(rng):
    A, B = definite(rng, (3, 1), 2), definite(rng, 4, 2, True)
    expected = [[oracles.distance(a[0], b) for b in B] for a in A]
    assert_allclose(distance(A, B), expected)
    assert_allclose(distance(A[0, 0], B, squared=True), np.square(expected[0]))
    assert_allclose(pairwise_distances(A[:, 0], B), expected)
    with pytest.raises(ValueError, match="one size"):
        distance(np.eye(1), np.eye(3))


@pytest.mark.parametrize("n", [1, 5, 700])
def test_pairwise_adds_squares_over_bands(rng, hermitian, n):
    X = definite(rng, (n, 2), 2, hermitian)
    D = pairwise_distances(X)
    assert_allclose(D, np.linalg.norm(distance(X[:, None], X), axis=-1), atol=1e-13)
    assert_allclose(pairwise_distances(X[:3], X, squared=True), D[:3] ** 2, atol=1e-12)
    assert_array_equal(D, D.T)
    assert_array_equal(D.diagonal(), 0)
    assert_array_equal(D, pairwise_distances(X, n_jobs=2))


def test_too_many_distances_are_refused():
    X = np.broadcast_to(np.eye(2), (10**5, 2, 2))
    with pytest.raises(ValueError, match="limit"):
        pairwise_distances(X)
    with pytest.raises(ValueError, match="limit"):
        distance(X[:, None], X)


@pytest.mark.parametrize("scale", [1e-40, 1e-30, 1, 1e30, 1e40])
@pytest.mark.parametrize("gap", [0, 1e-12, 1e-8, 1e-5, 1e-2])
def test_close_roots_of_the_cubic_cost_no_digits(rng, hermitian, scale, gap):
    for spectrum in np.array([[2, 2, 2], [3, 3, 1], [3, 1, 1], [1.25, 1, 1], [90, 90, 1]]):
        values = scale * spectrum * (1 + gap * np.arange(3))
        found = distance(with_spectrum(rng, values, hermitian), np.eye(3))
        assert_allclose(found, np.linalg.norm(np.log(values)), rtol=3e-14)
