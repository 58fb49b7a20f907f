import contextlib
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn.geometry import distance, exp_map, geodesic, log_map, mean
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


@pytest.mark.parametrize("m", [2, 3, 5])
@pytest.mark.parametrize("coupling", [1e-100, 1e-155, 1e-170, 1e-300])
def test_couplings_whose_squares_underflow_count_as_none(m, coupling):
    sizes = np.linspace(1, 30, 100)[:, None, None]
    X = sizes * np.eye(m) + coupling
    assert_allclose(log_map(X, np.eye(m)), np.log(sizes) * np.eye(m), atol=1e-14)
    assert_allclose(mean(X), np.exp(np.log(sizes).mean()) * np.eye(m), atol=1e-8)


@pytest.mark.parametrize("unit", [1e-4, 1e-10, 1e-12, 1e-14, 1e-16, 1e-20, 1e-50])
@pytest.mark.parametrize("m", [2, 3, 6])
def test_channels_in_wild_units_give_the_right_end_or_a_refusal(rng, hermitian, unit, m):
    units = np.where(np.arange(m) == 1, unit, 1)
    for X in definite(rng, 8, m, hermitian) * np.outer(units, units):
        for find in partial(geodesic, np.eye(m), X, 1), partial(mean, [X, X], metric="logeuclid"):
            with contextlib.suppress(*[ValueError] * (unit < 1e-10)):
                assert distance(find(), X) < 1e-4
