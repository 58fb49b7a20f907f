import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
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


def test_fisher_vectors_are_gradients_of_the_likelihood(rng, hermitian):
    mixture = rs.RiemannianGaussianMixture(2, random_state=0).fit(
        classes(rng, 50, (2, 2), hermitian, 2)[0]
    )
    encoder = rs.FisherVectors(FrozenEstimator(mixture), normalize=False).fit([mixture.means_])
    singles = encoder.transform(mixture.sample(20_000)[0][:, None])
    assert_allclose(singles.mean(axis=0), 0, atol=0.03)
    is_weight = np.array(["weight" in name for name in encoder.get_feature_names_out()])
    assert_allclose(singles.var(axis=0)[~is_weight], 1, atol=0.1)

    bag = 2 * definite(rng, 7, 2, hermitian)
    vector = encoder.transform([bag[:3], bag])[1].reshape(2, -1)
    assert_allclose(vector.ravel(), encoder.transform(bag[:, None]).mean(axis=0), atol=1e-12)
    before = mixture.score(bag)
    mixture.means_[0] *= 1 + 1e-6  # A step of 1e-6 along both diagonal coordinates.
    slope = (mixture.score(bag) - before) / 1e-6
    assert vector[0, 2:4].sum() == pytest.approx(
        slope * mixture.sigmas_[0] / mixture.weights_[0] ** 0.5, rel=0.02
    )


def test_fisher_vectors_of_ragged_bags(rng):
    bags = [definite(rng, (length, 2), 2) for length in (1, 30, 8)]
    vectors = (
        rs.FisherVectors(random_state=0).set_params(mixture__n_components=3).fit_transform(bags)
    )
    assert vectors.shape == (3, 3 * (1 + 2 * 4))
    assert_allclose(np.linalg.norm(vectors, axis=1), 1)
    bags[2][5, 1] = 0
    with pytest.raises(ValueError, match="Sample 2 of X, at item 5"):
        rs.FisherVectors().fit(bags)
