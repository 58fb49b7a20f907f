"""Laws that hold in every metric, and pyRiemann's values."""

import importlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn import geometry
from riemann_sklearn.geometry import distance, exp_map, geodesic, huber_centroid, log_map, transport
from tests.oracles import adjoint, definite, noise

METRICS = ["riemann", "logeuclid", "logchol", "wasserstein", "euclid"]
DISTANCES = [*METRICS, "logdet", "kullback_sym"]
cases = given(st.integers(0, 10**6), st.integers(1, 6), st.booleans(), st.sampled_from(METRICS))


def peer(module, name):
    return getattr(importlib.import_module(f"pyriemann.geometry.{module}"), name)


@pytest.mark.parametrize("metric", DISTANCES)
@pytest.mark.parametrize("m", [2, 5, 70])
def test_distances_equal_pyriemanns(rng, hermitian, pyriemann, metric, m):
    X = definite(rng, 7, m, hermitian)
    expected = np.array([[peer("distance", f"distance_{metric}")(a, b).real for b in X] for a in X])
    np.fill_diagonal(expected, 0)
    assert_allclose(distance(X[:, None], X, metric=metric), expected, rtol=1e-9)
    assert_allclose(geometry.pairwise_distances(X, metric=metric), expected, rtol=1e-9)
    assert_allclose(geometry.pairwise_distances(X[:4], X, metric=metric), expected[:4], rtol=1e-9)


@pytest.mark.parametrize("metric", METRICS)
def test_means_and_maps_equal_pyriemanns(rng, hermitian, pyriemann, metric):
    X, weights = definite(rng, 20, 4, hermitian), rng.random(20)
    options, V = {"metric": metric}, log_map(X, X[0], metric=metric)
    assert_allclose(
        geometry.mean(X, weights, **options),
        peer("mean", f"mean_{metric}")(X, sample_weight=weights),
        atol=1e-7,
    )
    assert_allclose(
        geodesic(X[0], X[1], 0.3, **options),
        peer("geodesic", f"geodesic_{metric}")(X[0], X[1], 0.3),
        atol=1e-10,
    )
    assert_allclose(V, peer("tangentspace", f"log_map_{metric}")(X, X[0], C12=True), atol=1e-10)
    assert_allclose(
        exp_map(V / 2, X[0], **options),
        peer("tangentspace", f"exp_map_{metric}")(V / 2, X[0], Cm12=True),
        atol=1e-10,
    )
    if metric != "wasserstein":
        assert_allclose(
            transport(V, X[0], X[1], **options),
            peer("tangentspace", f"transport_{metric}")(V, X[0], X[1]),
            atol=1e-10,
        )


@cases
def test_geodesics_have_constant_speed(seed, m, hermitian, metric):
    A, B = definite(np.random.default_rng(seed), 2, m, hermitian)
    length, V = distance(A, B, metric=metric), log_map(B, A, metric=metric)
    point = geodesic(A, B, 0.3, metric=metric)
    assert_allclose(distance(point, [A, B], metric=metric), [0.3 * length, 0.7 * length], rtol=1e-7)
    assert_allclose(exp_map([0.3 * V, V], A, metric=metric), [point, B], atol=1e-9)
    assert_allclose((geodesic(A, B, 1e-6, metric=metric) - A) / 1e-6, V, atol=1e-4)


@cases
def test_transport_keeps_lengths_and_carries_the_velocity(seed, m, hermitian, metric):
    rng = np.random.default_rng(seed)
    (A, B), V = definite(rng, 2, m, hermitian), noise(rng, (3, m, m), hermitian)
    V, options = V + adjoint(V), {"metric": metric}

    def lengths(V, base):
        return distance(exp_map(1e-4 * V, base, **options), base, **options)

    moved = transport(V, A, B, **options)
    assert_allclose(lengths(moved, B), lengths(V, A), rtol=1e-6)
    assert_allclose(transport(moved, B, A, **options), V, atol=1e-8)
    assert_allclose(
        transport(log_map(B, A, **options), A, B, **options), -log_map(A, B, **options), atol=1e-8
    )


@cases
def test_nothing_nearby_beats_a_robust_centroid(seed, m, hermitian, metric):
    rng = np.random.default_rng(seed)
    X = definite(rng, 15, m, hermitian)
    X[:3] *= 30
    for T, cost in [(0, lambda d: d), (0.5, lambda d: np.where(d > 0.5, d - 0.25, d * d))]:
        centre = huber_centroid(X, T, "convex", metric=metric)
        rivals = np.concatenate([[centre], X, geodesic(centre, X, 1e-4, metric=metric)])
        costs = cost(distance(rivals[:, None], X, metric=metric)).sum(axis=1)
        assert costs[0] <= costs.min() + 1e-9


@pytest.mark.parametrize("metric", ["logeuclid", "wasserstein", "euclid"])
@pytest.mark.parametrize("threshold", [0, "auto", np.inf])
@pytest.mark.parametrize("unit", [1e-26, 1e20])
def test_centroids_scale_with_the_samples(rng, hermitian, metric, threshold, unit):
    X = definite(rng, (40, 2), 3, hermitian)
    X[:5] *= 1e8
    units = np.array([unit, 1])[:, None, None]
    expected = huber_centroid(X, threshold, metric=metric)
    assert_allclose(
        huber_centroid(X * units, threshold, metric=metric) / units,
        expected,
        atol=1e-5 * abs(expected).max(),
    )
    assert threshold == np.inf or abs(expected).max() < 5


@pytest.mark.parametrize("metric", METRICS)
def test_tiny_distances_keep_their_digits(rng, hermitian, metric):
    X = definite(rng, 5, 4, hermitian)
    near = geodesic(X, X[::-1] + np.eye(4), 1e-7, metric=metric)
    expected = 1e-7 * distance(X, X[::-1] + np.eye(4), metric=metric)
    assert_allclose(
        geometry.pairwise_distances(X, near, metric=metric).diagonal(), expected, rtol=1e-6
    )
    assert_array_equal(geometry.median(X[[0, 0, 0, 1, 2]], metric=metric), X[0])


def test_refusals(rng):
    X = definite(rng, 3, 2)
    with pytest.raises(
        ValueError, match=r"metric must be one of 'riemann'.*'euclid'; got 'logdet'"
    ):
        geometry.mean(X, metric="logdet")
    with pytest.raises(ValueError, match="leads so far"):
        geodesic(X[0], X[0] / 2, 3, metric="euclid")
    with pytest.raises(ValueError, match="Change the units"):
        distance(1e200 * X, X, metric="euclid")
    with pytest.raises(ValueError, match="too extreme"):
        distance(np.diag([1e200, 1e-200]), X)


@pytest.mark.parametrize("dtype", [float, np.float32, np.complex64])
def test_euclidean_results_need_no_definite_samples(rng, dtype):
    signals = rng.normal(size=(6, 2, 4, 2))
    X, weights = (signals @ signals.swapaxes(-1, -2)).astype(dtype), rng.random(6)
    wide = X.astype(complex)
    expected = np.linalg.norm(wide[:, :1] - wide[0], axis=(-2, -1))
    assert_allclose(distance(X[:, :1], X[0], metric="euclid"), expected, rtol=1e-13)
    assert distance(X[0, 0], X[0, 0], metric="euclid") == 0
    assert_allclose(
        geometry.mean(X, weights, metric="euclid"), np.average(wide, 0, weights), rtol=1e-12
    )


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_euclidean_results_name_the_sample_that_spoils_them(rng, fault):
    X = definite(rng, 5, 3, False)
    with pytest.raises(ValueError, match="Change the units"):
        distance(1e-170 * X, 1e-170 * X[0], metric="euclid")
    X[3, 0, 1] += 1
    with pytest.raises(ValueError, match="Sample 3 of X is not Hermitian"):
        geometry.mean(X, metric="euclid")
    X[3, 0, 1] = fault
    with pytest.raises(ValueError, match="Sample 3 of X is not finite"):
        geometry.mean(X, metric="euclid")
    with pytest.raises(ValueError, match="Sample 3 of A is not finite"):
        distance(X, X[0], metric="euclid")
