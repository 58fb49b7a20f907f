"""`partial_fit` comes close to `fit`, in constant memory, and follows a drift if it forgets."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

import riemann_sklearn as rs
from riemann_sklearn.geometry import pairwise_distances
from tests.oracles import classes, definite

ESTIMATORS = [
    *(rs.HuberCentroidClassifier(threshold) for threshold in ("auto", 0, 1.0, np.inf)),
    *(rs.HuberCentroidClassifier(metric=name) for name in ("logeuclid", "wasserstein")),
    rs.RiemannianKMeans(3, random_state=0),
    rs.RiemannianGaussianMixture(3, random_state=0),
    rs.WishartMixture(3, random_state=0),
    rs.Recenter(rescale=True),
    rs.OutlierDetector(),
]
each = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


def centres(model):
    names = ("centroids_", "cluster_centers_", "means_")
    return (
        next((getattr(model, name) for name in names if hasattr(model, name)), None)
        if not hasattr(model, "center_")
        else model.center_[None]
    )


def labelling(model, y):
    return (
        {"groups": y}
        if isinstance(model, rs.Recenter)
        else {"y": y}
        if is_classifier(model)
        else {}
    )


def stream(model, X, y, size):
    options = {"classes": [0, 1, 2]} if is_classifier(model) else {}
    for start in range(0, len(X), size):
        rows = slice(start, start + size)
        model.partial_fit(X[rows], **labelling(model, y[rows]), **options)
    return model


def data(rng, estimator, n, hermitian=False):
    X, y = classes(
        rng, n // 3, (2, 3, 3), hermitian, 1 if isinstance(estimator, rs.OutlierDetector) else 3
    )
    order = rng.permutation(len(X))
    return X[order], y[order]


def gap(first, second):
    return pairwise_distances(centres(first), centres(second)).min(axis=1).max()


@each
@pytest.mark.parametrize("size", [1, 100])
def test_close_to_the_batch_fit(rng, hermitian, estimator, size):
    X, y = data(rng, estimator, 900, hermitian)
    batch, online = (
        clone(estimator).fit(X, **labelling(estimator, y)),
        stream(clone(estimator), X, y, size),
    )
    # Chance alone puts a centroid of 300 samples about 0.05 from the truth.
    assert gap(batch, online) < (0.1 if hasattr(batch, "center_") else 0.025)
    for name in ("thresholds_", "sigmas_", "dofs_", "weights_", "dispersions_", "offset_"):
        if hasattr(batch, name) and not (name == "dispersions_" and hasattr(batch, "means_")):
            found, expected = (
                np.sort(getattr(model, name), axis=None) for model in (online, batch)
            )
            assert_allclose(found, expected, rtol=0.12)


@each
def test_memory_is_constant_and_a_pickle_goes_on(rng, estimator):
    X, y = data(rng, estimator, 1800)
    model = stream(clone(estimator), X[:300], y[:300], 30)
    saved = pickle.dumps(model)
    resumed = stream(pickle.loads(saved), X[300:], y[300:], 30)
    assert_array_equal(centres(resumed), centres(stream(model, X[300:], y[300:], 30)))
    assert len(pickle.dumps(model)) < 1.1 * len(saved)


@each
def test_forgetting_follows_a_drift(rng, estimator):
    X, y = data(rng, estimator, 1800)
    drifting = X * np.exp(np.linspace(-1, 0, len(X)))[:, None, None, None]
    final = clone(estimator).fit(X, **labelling(estimator, y))
    follower, keeper = (
        stream(clone(estimator).set_params(forgetting=f), drifting, y, 10) for f in (0.02, 0)
    )
    assert gap(final, follower) < 0.5 * gap(final, keeper)


@each
def test_a_bad_sample_leaves_the_model_as_it_was(rng, estimator):
    X, y = data(rng, estimator, 300)
    model = clone(estimator).fit(X, **labelling(estimator, y))
    before, X[7] = pickle.dumps(model), -X[7]
    with pytest.raises(ValueError, match="Sample 7 of X"):
        stream(model, X, y, 300)
    assert pickle.dumps(model) == before


def test_outliers_at_the_start_do_not_stick(rng):
    X, y = classes(rng, 200)
    wild = X * np.where((np.arange(600) // 3 % 4 == 0)[:, None, None], 1e4, 1)
    assert (
        gap(
            stream(rs.HuberCentroidClassifier(), wild, y, 1),
            rs.HuberCentroidClassifier().fit(wild, y),
        )
        < 0.06
    )
    detector = stream(rs.OutlierDetector(), wild[y == 0], y[y == 0], 1)
    assert ((detector.predict(wild[y == 0]) == -1) == (np.arange(200) % 4 == 0)).mean() > 0.97


def test_a_class_is_chosen_only_once_it_was_seen(rng):
    X, y = classes(rng, 20)
    model = rs.HuberCentroidClassifier().partial_fit(X[y == 1], y[y == 1], classes=[0, 1, 2])
    assert_array_equal(model.predict_proba(X), np.tile([0, 1, 0], (60, 1)))
    assert model.partial_fit(X[y != 1], y[y != 1]).score(X, y) == 1
    assert model.predict_proba(X).max(axis=1).mean() > 0.9
    with pytest.raises(ValueError, match=r"Sample 0 of y is 7.*\[0, 1, 2\]"):
        model.partial_fit(X[:1], [7])
    with pytest.raises(ValueError, match="classes must be passed"):
        rs.HuberCentroidClassifier().partial_fit(X, y)


def test_a_given_contamination_is_tracked(rng):
    X = definite(rng, 3000, 3)
    model = stream(rs.OutlierDetector(0.1), X, X, 5)
    assert (model.predict(X) == -1).mean() == pytest.approx(0.1, abs=0.02)


def test_small_weights_count_alike_in_fit_and_partial_fit(rng):
    X, weights = definite(rng, 100, 2), np.full(100, 0.01)
    model = (
        rs.RiemannianGaussianMixture()
        .fit(X, sample_weight=weights)
        .partial_fit(100 * X, sample_weight=weights)
    )
    assert_allclose(model.means_[0], 10 * rs.geometry.mean(X), rtol=0.05, atol=0.05)


@pytest.mark.parametrize("Mixture", [rs.RiemannianGaussianMixture, rs.WishartMixture])
def test_a_component_comes_back_after_a_long_absence(rng, Mixture):
    X, y = classes(rng, 1000, n_classes=2)
    model = Mixture(2, random_state=0, forgetting=0.05).fit(X[:100])
    stream(stream(model, X[y == 0], y, 10), X[:200], y, 10)
    assert_allclose(model.weights_, 0.5, atol=0.15)


def test_the_temperature_goes_on_learning(rng):
    y = np.arange(2400) % 3
    X = definite(rng, 2400, 3) * 1.7 ** y[:, None, None]
    model = stream(rs.HuberCentroidClassifier(), X[:400], y[:400], 1)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.06)
    assert model.set_params(temperature=5).partial_fit(X[:1], y[:1]).temperature_ == 5
