"""Bad matrices are refused, by name, at every public entry."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import riemann_sklearn as rs
from riemann_sklearn import geometry, stats
from tests.oracles import adjoint, definite

Y = np.arange(20) % 2
ENTRIES = {
    "distance": lambda X, good: geometry.distance(X, good[0]),
    "pairwise": lambda X, good: geometry.pairwise_distances(good, X),
    "log_map": lambda X, good: geometry.log_map(X, good[0]),
    "exp_map": lambda X, good: geometry.exp_map(good[0], X),
    "geodesic": lambda X, good: geometry.geodesic(good, X),
    "median": lambda X, good: geometry.median(X),
    "logpdf": lambda X, good: stats.Wishart(good[0], 99).logpdf(X),
    "law fit": lambda X, good: stats.RiemannianGaussian.fit(X),
    "mixture fit": lambda X, good: rs.MixtureClassifier().fit(X, Y),
    "mixture score": lambda X, good: rs.WishartMixture().fit(good).score(X),
    "predict": lambda X, good: rs.HuberCentroidClassifier().fit(good, Y).predict(X),
    "k-means": lambda X, good: rs.RiemannianKMeans(2).fit(X),
    "tangent": lambda X, good: rs.TangentSpace().fit(good).transform(X),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize(
    ("index", "value", "cause"),
    [
        ((0, 2), np.nan, "not finite"),
        ((1, 1), np.inf, "not finite"),
        ((0, 1), 9, "not Hermitian"),
        ((2, 2), -1, "not positive definite"),
        (..., 1, "not positive definite: it is singular, with rank 1 of 3"),
    ],
)
def test_every_entry_names_sample_and_cause(rng, hermitian, entry, index, value, cause):
    good = definite(rng, 20, 3, hermitian)
    X = good.copy()
    X[17][index] = value
    with pytest.raises(ValueError, match=f"Sample 17 of .* is {cause}"):
        ENTRIES[entry](X, good)


@pytest.mark.parametrize("m", [2, 5, 70])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 5j, complex(0, np.nan)])
def test_no_entry_escapes(rng, m, value):
    for index in [(0, 0), (0, m - 1), (m - 1, 0), (m - 1, m - 1)]:
        A = definite(rng, (), m, True)
        A[index] += value
        with pytest.raises(ValueError, match=r"not (finite|Hermitian)"):
            geometry.distance(A, np.eye(m))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("m", [2, 3, 22, 70])
def test_singular_matrices_are_always_refused(rng, m, dtype):
    reference, units = np.eye(m) - 1 / m, np.outer(*[np.logspace(-8, 0, m)] * 2)
    for A in reference @ definite(rng, 30, m) @ reference * units:
        with pytest.raises(
            ValueError, match=rf"rank {m - 1} of {m}.*average reference.*Regularizer"
        ):
            geometry.mean(A.astype(dtype)[None])
        with pytest.raises(ValueError, match="singular"):
            geometry.mean(A.astype(dtype).astype(float)[None])


def test_single_precision_passes(rng, hermitian):
    X = definite(rng, 20, 6, hermitian)
    G = X[0].astype(np.complex64 if hermitian else np.float32)
    rounded = G @ X.astype(G.dtype) @ adjoint(G)
    assert (rounded != adjoint(rounded)).any()
    for saved in (rounded, rounded.astype(X.dtype)):
        assert_allclose(
            geometry.pairwise_distances(saved), geometry.pairwise_distances(X), atol=1e-3
        )


def test_the_sample_is_named_in_a_late_chunk_and_band():
    X = np.tile(np.eye(2), (70_000, 2, 1, 1))
    X[69_999, 1] = 0
    with pytest.raises(ValueError, match="Sample 69999 of X, matrix 1,"):
        geometry.mean(X, n_jobs=2)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones((4, 4, 30)), r"not square.*np.moveaxis\(X, -1, 0\)"),
        (np.dstack([np.eye(3)] * 3), r"np.moveaxis\(X, -1, 0\)"),
        (np.ones((5, 3, 30)), "not square.*SignalCovariances"),
        (np.empty((0, 2, 2)), "empty"),
        ([], "empty"),
        (np.eye(2), r"X\[None\]"),
        ([np.eye(2), np.eye(2), np.eye(3)], "Sample 2 of X has shape"),
        ([np.eye(2), np.ma.masked_equal(2 * np.eye(2), 2)], "Sample 1 of X is not finite"),
        ([[["a"]]], "numbers"),
        (np.ma.masked_equal([np.eye(2), 2 * np.eye(2)], 2), "Sample 1 of X is not finite"),
        (np.broadcast_to(0.0, (1, 513, 513)), "limit is 512"),
    ],
)
def test_bad_shapes(X, message):
    with pytest.raises(ValueError, match=message):
        geometry.mean(X)
