import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator

import riemann_sklearn as rs
from tests.oracles import classes, definite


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
