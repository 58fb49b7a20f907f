import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import riemann_sklearn as rs
from riemann_sklearn.stats import RiemannianGaussian, Wishart

MIXTURES = [rs.RiemannianGaussianMixture, rs.WishartMixture, rs.WrappedGaussianMixture]
CLASSIFIERS = [rs.MixtureClassifier(Mixture("bic"), random_state=0) for Mixture in MIXTURES]


def draw(rng, means, y, dof=40):
    roots = np.sqrt(means)[y]
    X = Wishart(np.eye(means.shape[1]), dof).rvs(len(y), rng)
    return roots[:, :, None] * X * roots[:, None]


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_wrong_labels_get_no_components(rng, model):
    means, y = np.exp(rng.normal(size=(5, 7))), np.arange(750) % 5
    wrong = np.where(rng.random(750) < 0.15, (y + rng.integers(1, 5, 750)) % 5, y)
    X, drifted = draw(rng, means, y), draw(rng, means * np.exp(0.3 * rng.normal(size=(5, 7))), y)
    robust = clone(model).fit(X, wrong)
    assert robust.score(drifted, y) > 0.97
    for label, mixture in enumerate(robust.mixtures_):
        nearest = rs.HuberCentroidClassifier().fit(X, y).predict(mixture.means_)
        assert mixture.weights_[nearest == label].sum() == pytest.approx(1)
    trusting = clone(model).set_params(robust=False).fit(X, wrong)
    assert all(mixture.weights_.all() for mixture in trusting.mixtures_)
    assert max(mixture.n_components_ for mixture in trusting.mixtures_) > 1


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_a_small_true_mode_is_kept(rng, model):
    means = np.exp(2 * rng.normal(size=(3, 5)))
    modes = np.repeat([0, 1, 2], [200, 200, 12])
    fitted = clone(model).fit(draw(rng, means, modes), modes % 2)
    assert (fitted.predict(draw(rng, means, np.full(50, 2))) == 0).all()


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_scores_are_the_densities_of_the_stored_mixtures(rng, model):
    y = np.arange(120) % 3
    X = draw(rng, np.exp(0.3 * rng.normal(size=(3, 4))), y)
    fitted = clone(model).set_params(temperature=1).fit(X, y)
    densities = np.exp([mixture.score_samples(X) for mixture in fitted.mixtures_]).T
    assert_allclose(fitted.predict_proba(X), densities / densities.sum(axis=1)[:, None], atol=1e-9)


def test_the_spread_is_shared_unless_it_tells_the_classes(rng):
    def fit(sigmas, scales):
        laws = map(RiemannianGaussian, np.multiply.outer(scales, np.eye(3)), sigmas)
        X = np.vstack([law.rvs(200, rng) for law in laws])
        model = rs.MixtureClassifier(random_state=0).fit(X, np.repeat([0, 1], 200))
        return [mixture.sigmas_[0] for mixture in model.mixtures_]

    assert_allclose(fit([0.1, 0.4], [1, 1]), [0.1, 0.4], rtol=0.1)
    first, second = fit([0.1, 0.15], [1, 3])
    assert first == second


@pytest.mark.parametrize("model", [*CLASSIFIERS, rs.make_matrix_classifier()])
def test_an_oversampled_class_is_still_few_samples(rng, model):
    means, y, z = (
        np.array([[1, 1, 1, 1], [2, 1, 1, 1.0]]),
        np.repeat([0, 1], [300, 20]),
        np.arange(800) % 2,
    )
    rows = rng.permutation(np.r_[np.arange(300), np.arange(300, 320).repeat(15)])
    fitted = clone(model).fit(draw(rng, means, y)[rows], y[rows])
    probabilities = fitted.predict_proba(draw(rng, means, z))
    accuracy = np.mean(probabilities.argmax(axis=1) == z)
    assert accuracy > 0.85
    assert abs(probabilities.max(axis=1).mean() - accuracy) < 0.08


@pytest.mark.parametrize("Mixture", MIXTURES)
def test_heavy_weights_buy_no_components(rng, Mixture):
    X, weights = Wishart(np.eye(4), 30).rvs(60, rng), np.where(np.arange(60) < 5, 200, 10)
    assert Mixture("bic", random_state=0).fit(X, sample_weight=weights).n_components_ == 1


@pytest.mark.parametrize("model", [*CLASSIFIERS, rs.HuberCentroidClassifier()])
def test_groups_keep_a_persons_samples_from_vouching_for_each_other(rng, model):
    """Each person has one class, which says nothing about their matrices."""
    person = np.arange(400) % 20
    X, new = (draw(rng, np.exp(rng.normal(size=(20, 12))), person) for _ in range(2))
    grouped = clone(model).fit(X, person % 2, groups=person).predict_proba(new).max(axis=1).mean()
    leaky = clone(model).fit(X, person % 2).predict_proba(new).max(axis=1).mean()
    assert grouped < min(0.72, leaky - 0.05)


def test_a_varying_gain_gets_its_own_sigma_in_a_true_density(rng, hermitian):
    def sample(y):
        X = RiemannianGaussian(
            np.tile(np.eye(2, dtype=complex if hermitian else float), (6, 1, 1)), 0.15
        ).rvs(len(y), rng)
        X[y == 1, :, 0] *= 1.12
        X[y == 1, :, :, 0] *= 1.12
        return X * np.exp(0.6 * rng.normal(size=(len(y), 1, 1, 1)))

    y = np.arange(600) % 2
    X, new = sample(y), sample(y)
    model = rs.MixtureClassifier(rs.RiemannianGaussianMixture(random_state=0))
    plain = clone(model).set_params(widen_determinant=False).fit(X, y)
    assert model.fit(X, y).score(new, y) > plain.score(new, y) + 0.03

    # The mean of q / p over draws from p is 1 only if both are normalised, and p draws its own law.
    wide, narrow = model.mixtures_[0], rs.RiemannianGaussianMixture().fit(X[:9, :1])
    wide.means_, wide.sigmas_ = wide.means_[:, :1], wide.sigmas_[:, :1]
    wide.determinant_ratios_ = wide.determinant_ratios_[:1]
    narrow.means_, narrow.sigmas_ = wide.means_, wide.sigmas_
    draws = wide.sample(20_000)[0]
    assert wide.determinant_ratios_ > 1.5
    assert np.exp(narrow.score_samples(draws) - wide.score_samples(draws)).mean() == pytest.approx(
        1, abs=0.02
    )


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_confidence_with_one_or_two_samples_a_class(rng, model):
    y, new = np.arange(20) % 10, np.arange(500) % 10
    noise = draw(rng, np.ones((10, 5)), new)
    assert clone(model).fit(noise[:10], y[:10]).predict_proba(noise[10:]).max(axis=1).mean() < 0.6
    means = np.exp(2 * rng.normal(size=(10, 5)))
    fitted = clone(model).fit(draw(rng, means, y), y)
    assert fitted.predict_proba(draw(rng, means, new))[np.arange(500), new].mean() > 0.8
