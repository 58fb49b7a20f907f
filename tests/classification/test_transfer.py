"""People see the same sources through mixtures of their own."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC

import riemann_sklearn as rs
from tests.oracles import adjoint, noise
from tests.signals.simulation import eeg

M = 8


def person(rng, n, first=0, n_classes=2, hermitian=False):
    """Class k weakens the source `first` + k."""
    y = np.arange(n) % n_classes
    sources = noise(rng, (n, M, 60), hermitian)
    sources[np.arange(n), first + y] *= 0.85 if hermitian else 0.75
    signals = (np.eye(M) + 0.1 * rng.normal(size=(M, M))) * rng.uniform(0.3, 3, (M, 1)) @ sources
    return signals @ adjoint(signals) / 60, y


def own(last=None):
    return make_pipeline(rs.TangentSpace(), last or rs.CalibratedRidgeClassifier())


def pool_of(rng, estimator=None, **options):
    X, y = map(np.concatenate, zip(*(person(rng, 60, **options) for _ in range(6)), strict=True))
    groups = pd.Series(np.repeat(list("abcdef"), 60), dtype="string")
    return rs.TransferClassifier(estimator or own()).fit(X, y, groups=groups)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_pool_beats_a_few_trials_of_ones_own(rng, hermitian, n_classes):
    options = {"n_classes": n_classes, "hermitian": hermitian}
    pool, scores = pool_of(rng, **options), []
    for _ in range(5):
        X, y = person(rng, 212, **options)
        models = own().fit(X[:12], y[:12]), pool.adapt(X[:12]), pool.adapt(X[:12], y[:12])
        scores.append([model.score(X[12:], y[12:]) for model in models])
    alone, unlabelled, labelled = np.mean(scores, axis=0)
    assert min(unlabelled, labelled) > alone + 0.01


def test_a_pool_that_misleads_costs_little(rng):
    pool, losses = pool_of(rng), []
    for _ in range(8):
        X, y = person(rng, 240)
        models = own().fit(X[:40], 1 - y[:40]), pool.adapt(X[:40], 1 - y[:40])
        losses.append(np.subtract(*(model.score(X[40:], 1 - y[40:]) for model in models)))
    assert np.mean(losses) < 0.01


def test_a_pool_that_knows_other_sources_costs_little(rng):
    pool, losses = pool_of(rng), []
    for _ in range(12):
        X, y = person(rng, 240, first=5)
        models = own().fit(X[:40], y[:40]), pool.adapt(X[:40], y[:40])
        losses.append(np.subtract(*(model.score(X[40:], y[40:]) for model in models)))
    assert np.mean(losses) < 0.03


@pytest.mark.parametrize(
    "estimator",
    [
        own(),
        own(SVC(kernel="linear")),
        own(LinearDiscriminantAnalysis("lsqr", "auto")),
        make_pipeline(
            rs.Regularizer(),
            rs.Recenter(np.inf),
            rs.TangentSpace(metric="logeuclid"),
            StandardScaler(),
            LogisticRegression(),
        ),
    ],
    ids=["ridge", "svm", "lda", "long"],
)
def test_any_linear_model_gives_honest_probabilities(rng, estimator):
    pool, found = pool_of(rng, estimator), []
    for _ in range(5):
        X, y = person(rng, 200)
        mine = pool.adapt(X)
        found.append([mine.score(X, y), mine.predict_proba(X).max(axis=1).mean()])
    accuracy, confidence = np.mean(found, axis=0)
    assert accuracy > 0.85
    assert confidence == pytest.approx(accuracy, abs=0.04)


def test_the_pool_stays_unchanged_and_does_not_grow_with_its_samples(rng):
    pool, (X, y) = pool_of(rng, own(SVC(kernel="linear"))), person(rng, 40)
    stored = pickle.dumps(pool)
    mine = pool.adapt(X, y).partial_fit(X[:1]).partial_fit(X[1:5], y[1:5])
    assert pickle.dumps(pool) == stored
    assert len(stored) < X.nbytes / 3
    assert_array_equal(pickle.loads(pickle.dumps(mine)).predict_proba(X), mine.predict_proba(X))


def test_the_units_of_a_new_persons_samples_do_not_matter(rng):
    pool, (X, y) = pool_of(rng), person(rng, 40)
    units = np.outer(*[np.logspace(-6, 2, M)] * 2)
    found = pool.adapt(X * units, y).predict_proba(X * units)
    assert_allclose(found, pool.adapt(X, y).predict_proba(X), atol=1e-5)


def test_a_drift_is_followed_without_labels(rng):
    pool, (X, y) = pool_of(rng), person(rng, 300)
    X[:, 0] *= (gains := np.geomspace(1, 2, 300)[:, None])
    X[:, :, 0] *= gains
    fixed = pool.adapt(X[:20], y[:20])
    moving = copy.deepcopy(fixed)
    found = [moving.partial_fit(matrix[None]).predict(matrix[None])[0] for matrix in X[20:]]
    assert np.mean(found == y[20:]) > fixed.score(X[20:], y[20:]) + 0.1


def test_labels_may_come_one_by_one(rng):
    pool, (X, y) = pool_of(rng), person(rng, 200)
    mine = pool.adapt(X[:1], 1 - y[:1])
    for row in range(1, 60):
        mine.partial_fit(X[row : row + 1], 1 - y[row : row + 1])
    assert mine.score(X[60:], 1 - y[60:]) > 0.8


def test_a_class_without_labels_keeps_the_pools_model(rng):
    pool, (X, y) = pool_of(rng, n_classes=3), person(rng, 660, n_classes=3)
    few = np.flatnonzero(y[:60] < 2)
    found = pool.adapt(X[few], y[few]).predict(X[60:])
    assert np.mean(found == y[60:]) > pool.adapt(X[:60], y[:60]).score(X[60:], y[60:]) - 0.1
    assert np.mean(found[y[60:] == 2] == 2) > 0.5


def test_labels_of_one_class_do_not_bias_the_centre_now_or_later(rng):
    pool, (X, y) = pool_of(rng), person(rng, 460)
    mine = pool.adapt(X[:60:2], y[:60:2])
    assert abs(mine.predict(X[60:]).mean() - 0.5) < 0.1
    for matrix in X[60:160]:
        mine.partial_fit(matrix[None])
    assert abs(mine.predict(X[160:]).mean() - 0.5) < 0.1


def test_a_pool_is_honest_before_it_is_adapted(rng):
    gaps = []
    for _ in range(12):  # Six people tell a pool's accuracy only to a tenth.
        X, y = map(np.concatenate, zip(*(person(rng, 40) for _ in range(20)), strict=True))
        pool = pool_of(rng)
        gaps.append(pool.predict_proba(X).max(axis=1).mean() - pool.score(X, y))
    assert abs(np.mean(gaps)) < 0.07


def test_the_pool_is_stricter_once_it_is_adapted(rng):
    pool, X = pool_of(rng), np.concatenate([person(rng, 100)[0] for _ in range(20)])
    assert (pool.score_samples(X) < 0).mean() < 0.1
    is_unfamiliar = pool.adapt(X[:30]).score_samples(X) < 0
    assert is_unfamiliar[:100].mean() < 0.05
    assert is_unfamiliar[100:].mean() > 0.95


def test_the_last_steps_class_weight_holds(rng):
    X, y = person(rng, 600)
    names, groups = np.array(["left", "right"], object)[y], np.arange(200) // 50
    shares = []
    for weight in 1, 50:
        estimator = own(LogisticRegression(class_weight={"left": 1, "right": weight}))
        pool = rs.TransferClassifier(estimator).fit(X[:200], names[:200], groups)
        models = pool, pool.adapt(X[:40]), pool.adapt(X[200:240], names[200:240])
        shares.append([(model.predict(X[240:]) == "right").mean() for model in models])
    assert (np.diff(shares, axis=0) > 0.02).all()
    with pytest.raises(ValueError, match="not among the classes"):
        pool.adapt(X, y)


def test_evoked_responses_adapt_by_their_labels():
    (X, y), (Z, z) = eeg("erp", 200), eeg("erp", 300, person=1, seed=1)
    pool = rs.TransferClassifier(rs.make_eeg_classifier("erp", 128)).fit(X, y)
    before, mine = pool.predict_proba(Z), pool.adapt(Z[:100], z[:100])
    assert mine.score(Z[100:], z[100:]) > max(0.9, pool.score(Z[100:], z[100:]))
    in_parts = pool.adapt(Z[:40], z[:40]).partial_fit(Z[:9]).partial_fit(Z[40:100], z[40:100])
    assert_allclose(in_parts.predict_proba(Z), mine.predict_proba(Z))
    assert_array_equal(pool.predict_proba(Z), before)


def test_refusals(rng):
    X, y = person(rng, 40)
    for estimator, message in [
        (rs.HuberCentroidClassifier(), "with riemann_sklearn's TangentSpace"),
        (own(SVC()), "must be linear"),
        (make_pipeline(rs.TangentSpace(), Normalizer(), LogisticRegression()), "must be linear"),
    ]:
        with pytest.raises(ValueError, match=message):
            rs.TransferClassifier(estimator).fit(X, y, y * 0)
    with pytest.raises(ValueError, match="Sample 3 of groups is missing"):
        rs.TransferClassifier(own()).fit(X, y, pd.Series([*"aaa", None] * 10, dtype="string"))
    with pytest.warns(UserWarning, match="no groups"):
        pool = rs.TransferClassifier(own()).fit(X, y)
    with pytest.raises(ValueError, match=r"Sample 1 of y is 7.*not among the classes"):
        pool.adapt(X, 7 * y)


def test_flat_samples_do_not_move_the_centre(rng):
    pool, (X, y) = pool_of(rng), person(rng, 60)
    mine = pool.adapt(X[:20], y[:20])
    expected = mine.predict_proba(X)
    for _ in range(5):
        mine.partial_fit(1e-6 * X[:1])
    assert_allclose(mine.predict_proba(X), expected)


def test_the_groups_reach_a_last_step_that_adapts_by_itself():
    (X, y), groups = eeg("erp", 120, strength=0.5), np.arange(120) % 3
    recipe = rs.make_eeg_classifier("erp", 128)
    found = rs.TransferClassifier(recipe).fit(X, y, groups=groups).predict_proba(X)
    assert_allclose(found, recipe.fit(X, y, groups=groups).predict_proba(X))
    assert not np.allclose(found, recipe.fit(X, y).predict_proba(X))


def test_data_frames_between_the_steps(rng):
    X, y = person(rng, 40)
    with sklearn.config_context(transform_output="pandas"):
        assert pool_of(rng).adapt(X[:10], y[:10]).score(X[10:], y[10:]) > 0.7
