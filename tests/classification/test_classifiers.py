import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from riemann_sklearn.geometry import huber_centroid, pairwise_distances
from riemann_sklearn.stats import RiemannianGaussian
from tests.oracles import classes, definite, with_spectrum

MIXTURES = [rs.RiemannianGaussianMixture, rs.WishartMixture]


def test_the_two_rules(rng, hermitian):
    X, y = definite(rng, (90, 2), 2, hermitian), np.repeat(["b", "a"], [30, 60])
    model = (
        rs.MixtureClassifier(random_state=0, temperature=1)
        .set_params(mixture__n_components=3)
        .fit(X, y)
    )
    assert_allclose(model.priors_, [2 / 3, 1 / 3])
    scores = np.transpose([mixture.score_samples(X) for mixture in model.mixtures_])
    assert_allclose(
        model.predict_log_proba(X), log_softmax(scores + np.log([2, 1]), axis=1), atol=1e-9
    )
    model.set_params(rule="closest", priors=[0.5, 0.5]).fit(X, y)
    closest = (
        scores + np.log([mixture.predict_proba(X).max(axis=1) for mixture in model.mixtures_]).T
    )
    assert_allclose(model.predict_log_proba(X), log_softmax(closest, axis=1), atol=1e-9)
    assert set(model.set_params(priors=[0, 1]).fit(X, y).predict(X)) == {"b"}


@pytest.mark.parametrize("Mixture", MIXTURES)
@pytest.mark.parametrize("n_components", [1, 3, "bic"])
@pytest.mark.parametrize("copies", [1, 6])
def test_a_class_without_dispersion_borrows_one(rng, hermitian, Mixture, n_components, copies):
    X, y = classes(rng, 30, (2, 3, 3), hermitian)
    train = np.r_[np.flatnonzero(y != 1), [1] * copies]
    model = rs.MixtureClassifier(Mixture(n_components), random_state=0).fit(X[train], y[train])
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert model.score(X, y) > 0.95
    assert model.fit(X[:3], y[:3]).score(X, y) > 0.95


@pytest.mark.parametrize("size", [5, 8, 12, 20])
def test_bic_does_not_overfit_small_classes(size):
    laws = [RiemannianGaussian([1.12**c * np.eye(2)] * 12, 0.3) for c in range(10)]
    X, y = np.vstack([law.rvs(200, c) for c, law in enumerate(laws)]), np.arange(2000) // 200
    train = np.arange(2000) % 200 < size
    single, bic = (
        rs.MixtureClassifier(mixture, random_state=0)
        .fit(X[train], y[train])
        .score(X[~train], y[~train])
        for mixture in (rs.RiemannianGaussianMixture(), None)
    )
    assert bic >= single - 0.01


def test_centroids_thresholds_and_distances(rng, hermitian):
    (X, y), weights = classes(rng, 20, (2, 3, 3), hermitian), rng.random(60)
    model = rs.HuberCentroidClassifier(loss="convex").fit(X, y, weights)
    assert model.thresholds_.shape == (3, 2)
    expected = huber_centroid(X[y == 2, 1], model.thresholds_[2, 1], "convex", weights[y == 2])
    assert_allclose(model.centroids_[2, 1], expected, rtol=1e-7)
    assert_allclose(model.transform(X), pairwise_distances(X, model.centroids_))


def test_infinite_threshold_is_mdm(rng, hermitian, pyriemann):
    X, y = definite(rng, 90, 4, hermitian), np.arange(90) % 3
    ours, mdm = (
        rs.HuberCentroidClassifier(np.inf, temperature=1).fit(X, y),
        pyriemann.classification.MDM().fit(X, y),
    )
    assert_array_equal(ours.predict(X), mdm.predict(X))
    assert_allclose(ours.predict_proba(X), mdm.predict_proba(X), atol=1e-7)


def test_grid_searches_over_threshold_family_and_k(rng):
    X, y = classes(rng, 40)
    X[(y == 0) & (np.arange(120) % 4 == 0)] *= 1e6
    grid = {"threshold": [0, 0.1, 0.25, 0.5, np.inf, "auto"]}
    scores = (
        GridSearchCV(rs.HuberCentroidClassifier(), grid, n_jobs=2)
        .fit(X, y)
        .cv_results_["mean_test_score"]
    )
    assert np.delete(scores, 4).min() > 0.9 > 0.7 > scores[4]
    grid = {"mixture": [None, rs.WishartMixture()], "mixture__n_components": [1, 2]}
    search = GridSearchCV(rs.MixtureClassifier(random_state=0), grid, n_jobs=2).fit(X, y)
    assert search.cv_results_["mean_test_score"][[1, 3]].min() > 0.97


def test_pipelines_with_pyriemann(rng, pyriemann):
    y = np.arange(40) % 2
    trials = rng.normal(size=(40, 4, 100)) * (1 + y)[:, None, None]
    theirs_first = make_pipeline(pyriemann.estimation.Covariances("oas"), rs.MixtureClassifier())
    ours_first = make_pipeline(
        rs.SignalCovariances(), rs.Regularizer(), pyriemann.classification.MDM()
    )
    assert (
        theirs_first.fit(trials, y).score(trials, y)
        == ours_first.fit(trials, y).score(trials, y)
        == 1
    )


@pytest.mark.parametrize("Classifier", [rs.MixtureClassifier, rs.HuberCentroidClassifier])
@pytest.mark.parametrize("names", [["z", "é", ""], [-1.0, 7.0, 3.0], [True, False, True]])
def test_label_types_and_weightless_classes(rng, Classifier, names):
    X, y = classes(rng, 10)
    labels = [names[i] for i in y]
    assert Classifier().fit(X[y < 2], np.array(labels)[y < 2]).predict(X[:2]).tolist() == names[:2]
    assert Classifier().fit(X, labels, y == 1).classes_.tolist() == [names[1]]


@pytest.mark.parametrize("Mixture", MIXTURES)
def test_a_lone_ill_conditioned_sample_borrows_a_dispersion(rng, Mixture):
    X, y = classes(rng, 30)
    G = with_spectrum(rng, [1, 1e-3, 2e-6], False)
    X, train = G @ X @ G, np.r_[np.flatnonzero(y != 1), 1]
    assert rs.MixtureClassifier(Mixture()).fit(X[train], y[train]).score(X, y) > 0.9


@pytest.mark.parametrize("Classifier", [rs.MixtureClassifier, rs.HuberCentroidClassifier])
@pytest.mark.parametrize(("n_train", "wild_share"), [(90, 0), (900, 0), (900, 0.02)])
def test_confidence_is_accuracy(rng, Classifier, n_train, wild_share):
    # Twelve bands that repeat one matrix count its evidence twelve times.
    y = np.arange(3000) % 3
    X = (definite(rng, (3000, 1), 3) * 1.5 ** y[:, None, None, None]).repeat(12, axis=1)
    X[: int(wild_share * n_train)] *= 1e6
    model, raw = (Classifier(temperature=T) for T in ("auto", 1))
    for each in (model, raw):
        each.set_params(**{"random_state": 0} if Classifier is rs.MixtureClassifier else {})
        each.fit(X[:n_train], y[:n_train])
    X, y = X[n_train:], y[n_train:]
    assert_array_equal(model.predict(X), raw.predict(X))
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))
    gaps = [each.predict_proba(X).max(axis=1).mean() - each.score(X, y) for each in (model, raw)]
    # A mixture's clusters are found with the held-out samples, which flatters it by 0.08 here.
    assert abs(gaps[0]) < (0.12 if Classifier is rs.MixtureClassifier else 0.08) < 0.2 < gaps[1]


@pytest.mark.parametrize("Mixture", MIXTURES)
@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_class_of_near_twins_can_be_predicted(rng, Mixture, count):
    X, y = classes(rng, 60)
    twins = X[1] * (1 + 1e-3 * np.arange(count))[:, None, None]
    model = rs.MixtureClassifier(Mixture("bic"), random_state=0)
    model.fit([*X[y != 1], *twins], [*y[y != 1], *[1] * count])
    assert model.score(X[y == 1], y[y == 1]) > 0.9


def test_a_large_tight_class_stays_tight(rng):
    X = np.vstack([RiemannianGaussian(np.eye(2), sigma).rvs(50, rng) for sigma in (0.01, 0.5, 0.5)])
    model = rs.MixtureClassifier(rs.RiemannianGaussianMixture()).fit(X, np.arange(150) // 50)
    assert_allclose(model.mixtures_[0].sigmas_, 0.01, rtol=0.2)


@pytest.mark.parametrize("metric", ["logeuclid", "logchol", "wasserstein", "euclid"])
def test_other_metrics_are_mdm_too(rng, hermitian, pyriemann, metric):
    X, y = definite(rng, 90, 4, hermitian), np.arange(90) % 3
    ours = rs.HuberCentroidClassifier(np.inf, metric=metric).fit(X, y)
    assert_allclose(
        ours.transform(X),
        pyriemann.classification.MDM(metric).fit(X, y).transform(X).real,
        rtol=1e-6,
    )
