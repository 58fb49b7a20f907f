import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import riemann_sklearn as rs


def flagged(model, X):
    return np.mean(model.predict(X) < 0)


@parametrize_with_checks([rs.NearestGallery(), rs.NearestGallery(n_neighbors=5)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_score_compares_the_nearest_with_the_limit(rng):
    X, new = rng.normal(size=(2, 300, 5))
    model = rs.NearestGallery(max_samples=100).fit(X)
    assert len(model.gallery_) <= 100
    squares = cdist(new, model.gallery_, "sqeuclidean").min(axis=1)
    assert_allclose(model.score_samples(new), np.log(model.distance_limit_ / squares))


@pytest.mark.parametrize("p", [1, 3, 40])
@pytest.mark.parametrize(("n", "rate"), [(25, 0.05), (200, 0.05), (200, 0.3), (600, 0.01)])
def test_the_rate_holds_on_new_samples(rng, n, p, rate):
    model, draws = rs.NearestGallery(rate), rng.standard_t(8, (4000 // n + 10, n + 400, p))
    assert rate / 2 < np.mean([flagged(model.fit(X[:n]), X[n:]) for X in draws]) < 2 * rate


def test_repeated_measurements_are_held_out_together(rng):
    items, new = np.arange(900) // 3, rng.normal(size=(1000, 6))
    X = rng.normal(size=(300, 6))[items] + 0.01 * rng.normal(size=(900, 6))
    assert 0.02 < flagged(rs.NearestGallery().fit(X), new) < 0.1
    order = rng.permutation(900)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler(), rs.NearestGallery())
        assert 0.02 < flagged(model.fit(X[order], groups=items[order]), new) < 0.1


def test_copies_do_not_shrink_the_limit(rng):
    X, new = rng.normal(size=(2, 300, 4))
    assert 0.01 < flagged(rs.NearestGallery().fit(np.tile(X, (10, 1))), new) < 0.1


def test_lone_outliers_are_found_but_a_small_group_is_kept(rng):
    X = rng.normal(size=(300, 4))
    X[[5, 100]] += [[30], [-30]]
    X[200:203] = 60 + 0.1 * X[200:203]
    X[250:253] = -60
    verdicts = rs.NearestGallery().fit_predict(X)
    assert verdicts[[5, 100, 200, 250]].tolist() == [-1, -1, 1, 1]


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"), [("f4", 1e-26, 0), ("f4", 1e26, 0), ("f8", 1, 1e9)]
)
def test_units_and_offsets_do_not_matter(rng, dtype, gain, offset):
    X, new = rng.normal(size=(2, 200, 4)).astype(dtype)
    found = rs.NearestGallery().fit(gain * X + offset).score_samples(gain * new + offset)
    assert_allclose(found, rs.NearestGallery().fit(X).score_samples(new), atol=1e-4)


def test_few_samples_and_constant_ones(rng):
    X = rng.normal(size=(5, 2)).astype("f4")
    for n in range(1, 6):
        model = rs.NearestGallery().fit(X[:n])
        assert_array_equal(model.predict(X[:n]), 1)
    assert model.predict(np.full((1, 2), 1e37, "f4")) == [-1]
    assert rs.NearestGallery().fit(np.ones((50, 2))).predict([[1, 1], [1, 2]]).tolist() == [1, -1]


@pytest.mark.parametrize("n_neighbors", [None, 5])
def test_every_training_sample_is_scored_without_its_group(rng, n_neighbors):
    X, groups = rng.standard_t(3, (400, 3)), np.arange(400) % 7
    model = rs.NearestGallery(n_neighbors=n_neighbors, max_samples=150).fit(X, groups=groups)
    squares = cdist(X, model.gallery_, "sqeuclidean")
    squares[groups[:, None] == groups[squares.argmin(axis=0)]] = np.inf
    ratios = squares.min(axis=1) / model.spreads_[squares.argmin(axis=1)]
    assert_allclose(model.held_out_familiarity_, np.log(model.distance_limit_ / ratios))


def test_the_match_is_sought_by_the_leading_features_and_measured_by_all(rng):
    X, new = rng.normal(size=(2, 100, 6))
    model = rs.NearestGallery(n_leading=2).fit(X)
    matches = cdist(new[:, :2], model.gallery_[:, :2]).argmin(axis=1)
    assert_allclose(model.squared_distances(new), np.square(new - model.gallery_[matches]).sum(1))


def test_local_spreads_judge_a_tight_kind_by_its_own_measure(rng):
    X, new = rng.normal(size=(2, 500, 2, 10)) * [[1], [0.2]] + [[0], [20]]
    X, odd = X.reshape(-1, 10), 20 + 0.5 * rng.normal(size=(200, 10))
    plain, local = (rs.NearestGallery(n_neighbors=count).fit(X) for count in (None, 20))
    assert flagged(plain, odd) < 0.1 < 0.7 < flagged(local, odd)
    assert 0.025 < flagged(local, new.reshape(-1, 10)) < 0.1
