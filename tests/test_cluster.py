import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import riemann_sklearn as rs
from riemann_sklearn.geometry import distance, huber_centroid, pairwise_distances
from tests.oracles import classes, definite


@pytest.mark.parametrize("threshold", [np.inf, 0, "auto"])
def test_kmeans_ends_at_a_fixed_point(rng, hermitian, threshold):
    X, weights = definite(rng, (120, 2), 2, hermitian), rng.integers(0, 3, 120)
    model = rs.RiemannianKMeans(3, threshold, "convex", random_state=0).fit(
        X, sample_weight=weights
    )
    distances = pairwise_distances(X, model.cluster_centers_)
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert_allclose(
        [model.inertia_, -model.score(X, sample_weight=weights)],
        weights @ distances.min(axis=1) ** 2,
    )
    for k, centre in enumerate(model.cluster_centers_):
        expected = huber_centroid(X, threshold, "convex", weights * (model.labels_ == k))
        assert distance(centre, expected).max() < 1e-6


def test_huber_centroids_ignore_outliers(rng):
    X, y = classes(rng, 100)
    wild = np.vstack([X, definite(rng, 9, 3) * 1e6])
    robust, plain = (
        rs.RiemannianKMeans(3, T, random_state=0).fit(wild).predict(X) for T in ("auto", np.inf)
    )
    assert adjusted_rand_score(y, robust) == 1 > adjusted_rand_score(y, plain)


def test_kmeans_from_given_centres_refills_empty_clusters(rng):
    X, y = classes(rng, 20)
    assert (
        adjusted_rand_score(y, rs.RiemannianKMeans(3, init=[X[0], X[1], 1e9 * X[0]]).fit_predict(X))
        == 1
    )
    with pytest.warns(ConvergenceWarning, match="duplicates"):
        assert rs.RiemannianKMeans(3, random_state=0).fit(X[[0] * 5]).inertia_ < 1e-20
