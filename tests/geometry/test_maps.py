import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn.geometry import distance, exp_map, geodesic, log_map
from tests import oracles
from tests.oracles import adjoint, definite, with_spectrum


@given(st.integers(0, 10**6), st.integers(1, 7), st.booleans(), st.floats(-1, 2))
def test_maps_follow_their_formulas(seed, m, hermitian, t):
    A, B = definite(np.random.default_rng(seed), 2, m, hermitian)
    root, V, point = oracles.apply(np.sqrt, A), log_map(B, A), geodesic(A, B, t)
    assert_allclose(V, root @ oracles.whitened_logs(B, A) @ root, atol=1e-10)
    assert_allclose(exp_map(V, A), B, atol=1e-10)
    assert_allclose(exp_map(t * V, A), point, atol=1e-10)
    assert_allclose(distance(point, [A, B]), np.abs([t, 1 - t]) * distance(A, B), atol=1e-9)
    for result in (V, point):
        assert_array_equal(result, adjoint(result))


def test_broadcasting(rng):
    A, B = definite(rng, (), 3), definite(rng, 4, 3, True)
    assert_allclose(log_map(A, B)[2], log_map(A, B[2]), atol=1e-12)
    assert_allclose(exp_map(np.zeros((3, 3)), B), B, atol=1e-12)
    assert_allclose(geodesic(A, B, [[0], [1]]), [[A] * 4, B], atol=1e-12)


def test_geodesic_between_ill_conditioned_matrices(rng, hermitian):
    A, B = (with_spectrum(rng, np.logspace(0, -11, 4), hermitian) for _ in range(2))
    assert_allclose(distance(geodesic(A, B), [A, B]), distance(A, B) / 2, rtol=1e-4)


@pytest.mark.parametrize(
    ("V", "cause"),
    [
        ([[0, 1], [0, 0]], "not Hermitian"),
        ([[np.nan, 0], [0, 0]], "not finite"),
        ([[0, 900], [900, 0]], "so far"),
    ],
)
def test_bad_tangent_vectors(V, cause):
    with pytest.raises(ValueError, match=f"Sample 1 of V .*{cause}"):
        exp_map([np.eye(2), V], np.eye(2))
