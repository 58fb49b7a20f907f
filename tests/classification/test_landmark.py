import dask.array
import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import riemann_sklearn as rs
from riemann_sklearn.classification._labels import fair_shares
from riemann_sklearn.classification._landmarks import kernel, nystrom_map
from tests.oracles import classes, definite

BOTH = pytest.mark.parametrize("Model", [rs.LandmarkClassifier, rs.CalibratedRidgeClassifier])
REPEATS = {"check_sample_weight_equivalence_on_dense_data": "Repeats would move the runs of rows."}


@parametrize_with_checks(
    [rs.LandmarkClassifier(), rs.CalibratedRidgeClassifier()],
    expected_failed_checks=lambda _: REPEATS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_nystroms_features_give_the_kernel_at_the_landmarks(rng):
    landmarks, points = rng.normal(size=(20, 5)), rng.normal(size=(7, 5))
    expected = (1 + cdist(landmarks, points, "sqeuclidean")) ** -2
    assert_allclose(kernel(landmarks, points), expected)
    own, other = (kernel(landmarks, x).T @ nystrom_map(landmarks) for x in (landmarks, points))
    assert_allclose(own @ other.T, expected, atol=1e-4)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=8), st.integers(8, 300))
def test_fair_shares_leave_less_than_one_each_unused(sizes, total):
    shares = fair_shares(np.array(sizes), total)
    assert (shares <= sizes).all()
    assert min(total - len(sizes) + 1, sum(sizes)) <= shares.sum() <= total
    assert (shares[shares < sizes] == shares.max()).all()


def test_the_ridge_is_the_case_without_landmarks(rng):
    X, y = rng.normal(size=(60, 5)) + np.arange(60)[:, None] % 3, np.arange(60) % 3
    ridge, bare = rs.CalibratedRidgeClassifier(), rs.LandmarkClassifier(0, threshold=np.inf)
    assert_array_equal(ridge.fit(X, y).predict_proba(X), bare.fit(X, y).predict_proba(X))


def test_k_centres_a_class_separate_a_chessboard(rng):
    corners = rng.integers(2, size=(600, 2))
    X, y = 4 * corners + rng.normal(0, 0.5, (600, 2)), corners.sum(axis=1) % 2
    model = rs.LandmarkClassifier(n_components=3).fit(X[:300], y[:300])
    assert len(model.landmarks_) == 6
    assert model.score(X[300:], y[300:]) > 0.97


@BOTH
def test_no_class_of_many_in_a_row_is_masked(rng, Model):
    y = np.arange(1200) % 12
    X = rng.normal(size=(1200, 6)) + 7 * y[:, None] * np.eye(6)[0]
    assert Model().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


@BOTH
@pytest.mark.parametrize("p", [5, 200])
def test_a_class_of_one_is_found_and_takes_nothing(rng, Model, p):
    y, z = np.r_[np.arange(40) % 2, 2], np.arange(300) % 3
    X, Z = (rng.normal(size=(len(k), p)) + 6 * p**0.25 * np.eye(3, p)[k] for k in (y, z))
    found = Model().fit(X, y).predict(Z)
    assert np.mean(found[z < 2] == z[z < 2]) > 0.98
    assert np.mean(found[z == 2] == 2) > 0.9


@BOTH
def test_a_smaller_class_is_not_lost_to_the_noise_in_its_mean(rng, Model):
    y, z, recalls = (np.arange(80) % 4 == 0) * 1, np.arange(1000) % 2, []
    for _ in range(5):
        X, Z = (rng.normal(size=(len(k), 300)) + 0.2 * k[:, None] for k in (y, z))
        found = Model(class_weight="balanced").fit(X, y).predict(Z)
        recalls.append([np.mean(found[z == k] == k) for k in (0, 1)])
    assert abs(np.diff(np.mean(recalls, axis=0))) < 0.15


def test_hubers_weights_gain_under_wrong_labels(rng):
    y = np.arange(2400) % 8
    X = rng.normal(size=(2400, 60)) + 0.5 * rng.normal(size=(8, 60))[y]
    noisy = np.where(rng.random(400) < 0.25, rng.integers(8, size=400), y[:400])
    robust, plain = (
        rs.LandmarkClassifier(threshold=T).fit(X[:400], noisy).score(X[400:], y[400:])
        for T in (1, np.inf)
    )
    assert robust > plain + 0.01


@BOTH
@pytest.mark.parametrize("is_named", [False, True])
def test_near_copies_do_not_vouch_for_each_other(rng, Model, is_named):
    groups = rng.permutation(np.arange(600) // 10) if is_named else np.arange(600) // 10
    X = rng.normal(size=(60, 80))[groups] + 0.1 * rng.normal(size=(600, 80))
    model = Model().fit(X, groups % 2, groups=groups if is_named else None)
    new = rng.normal(size=(500, 80))
    assert model.predict_proba(new).max(axis=1).mean() < 0.68
    assert np.mean(model.score_samples(new) < 0) < 0.03


def test_thinning_keeps_rare_classes_and_the_shares(rng):
    y = (np.arange(20_000) % 200 == 0) * 1
    X = rng.normal(size=(20_000, 3)) + 3 * y[:, None]
    model = rs.LandmarkClassifier(20, max_samples=1000).fit(X, y)
    is_used = np.isfinite(model.held_out_proba_[:, 0])
    assert is_used[y == 1].all()
    assert is_used.sum() <= 1000
    assert_allclose(model.priors_, [0.995, 0.005], atol=1e-3)


@pytest.mark.parametrize("p", [4, 300])
def test_unit_offset_and_precision_change_little(rng, p):
    y = np.arange(150) % 3
    X = rng.normal(size=(150, p)) + 2 * np.eye(3, p)[y]
    forms = X, 1e-12 * X, X + 1e4, (X + 100).astype(np.float32)
    found = [rs.LandmarkClassifier().fit(x[:90], y[:90]).predict_proba(x[90:]) for x in forms]
    for each in found[1:]:
        assert_allclose(each, found[0], atol=2e-3)


def test_too_many_landmarks_are_refused():
    X = np.arange(12_000)[:, None]
    with pytest.raises(ValueError, match="12,000 landmarks"):
        rs.LandmarkClassifier(n_components=6000).fit(X, X[:, 0] % 2)


@pytest.mark.parametrize("shape", [(4, 4), (3, 2, 2)])
def test_the_recipe_takes_any_matrices(rng, hermitian, shape):
    X, y = classes(rng, 20, shape, hermitian)
    X[::7, ..., 0, :] = X[::7, ..., 0] = 0
    model = rs.make_matrix_classifier().fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.8
    assert (model.score_samples(1e20 * X) < 0).all()


def test_groups_reach_the_last_step_directly_and_through_a_search(rng):
    (X, y), groups = classes(rng, 30, (3, 3)), np.arange(90) % 5
    model = rs.make_matrix_classifier()
    vectors = model[:-1].fit_transform(X)
    expected = rs.LandmarkClassifier().fit(vectors, y, groups).held_out_proba_
    assert_array_equal(model.fit(X, y, groups=groups)[-1].held_out_proba_, expected)
    grid = {"landmarkclassifier__threshold": [1], "landmarkclassifier__n_components": ["auto"]}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(model, grid, cv=GroupKFold(2)).fit(X, y, groups=groups)
    assert_array_equal(search.best_estimator_[-1].held_out_proba_, expected)


def test_the_recipe_takes_nearly_singular_matrices(rng):
    """As after a narrow band-pass, most directions hold only a trace of noise."""
    y = np.arange(600) % 2
    signals = rng.normal(size=(600, 12, 40)) * np.where(np.arange(40) < 7, 1, 1e-3)
    signals[y == 1, :3] *= 1.6
    X, model = signals @ signals.swapaxes(1, 2), rs.make_matrix_classifier()
    shrunk = model.fit(X[:100], y[:100]).score(X[100:], y[100:])
    model.set_params(regularizer__shrinkage=0)
    assert shrunk > model.fit(X[:100], y[:100]).score(X[100:], y[100:]) + 0.02


def test_coarse_features_are_no_copies(rng):
    X = rng.integers(0, 2, (2000, 2))
    y = X[:, 0] ^ (rng.random(2000) < 0.2)
    probabilities = rs.CalibratedRidgeClassifier().fit(X, y).predict_proba([[0, 0], [1, 0]])
    assert_allclose(probabilities, [[0.8, 0.2], [0.2, 0.8]], atol=0.04)


@pytest.mark.parametrize("kind", ["memmap", "dask"])
def test_the_recipe_reads_a_large_set_in_parts(rng, monkeypatch, tmp_path, kind):
    y = (np.arange(3000) % 100 == 0).astype(int)
    X = definite(rng, 3000, 3, looks=20) * 3.0 ** y[:, None, None]
    X[2777] = 0
    np.save(tmp_path / "X.npy", X)
    stored = np.load(tmp_path / "X.npy", mmap_mode="r")
    stored = stored if kind == "memmap" else dask.array.from_array(X, chunks=700)
    sizes, transform = [], rs.Regularizer.transform
    monkeypatch.setattr("riemann_sklearn.classification.matrix_pipeline._PART_SIZE", 9 * 400)
    monkeypatch.setattr(
        rs.Regularizer, "transform", lambda self, X: sizes.append(len(X)) or transform(self, X)
    )

    model = rs.make_matrix_classifier().set_params(landmarkclassifier__max_samples=300)
    model.fit(stored[:2500], y[:2500], groups=np.arange(2500) // 500)
    assert model.score(stored[:2500], y[:2500]) > 0.998
    found = model.predict_proba(stored[:2500])
    assert max(sizes) <= 400
    assert_allclose(model[-1].priors_, [0.99, 0.01], atol=0.003)
    assert_allclose(found, model[-1].predict_proba(model[:-1].transform(X[:2500])), atol=1e-9)
    with pytest.raises(ValueError, match="Sample 2777 of X"):
        model.predict(stored)


@pytest.mark.parametrize("how", ["class_weight", "sample_weight", "oversampling"])
def test_rare_classes_are_neither_lost_nor_take_from_the_large(rng, how):
    sizes, new = np.array([200, 100, 30, 10, 5, 3, 2, 1]), np.arange(800) % 8
    y, mixings = np.repeat(np.arange(8), sizes), np.eye(5) + 0.2 * rng.normal(size=(8, 5, 5))
    X, test = (
        mixings[z] @ definite(rng, len(z), 5, looks=6) @ mixings[z].swapaxes(1, 2) for z in (y, new)
    )
    model, repeats = rs.make_matrix_classifier(), (200 // sizes)[y]
    if how == "class_weight":
        model.set_params(landmarkclassifier__class_weight="balanced").fit(X, y)
    elif how == "sample_weight":
        model.fit(X, y, sample_weight=repeats)
    else:
        model.fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    recalls = np.bincount(new, model.predict(test) == new) / 100
    assert recalls[:4].min() > 0.85
    assert recalls[4:].mean() > 0.7
