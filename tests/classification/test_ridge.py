import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import Ridge

from riemann_sklearn import CalibratedRidgeClassifier
from riemann_sklearn.classification import _ridge


@pytest.mark.parametrize("p", [5, 60])
def test_one_penalty_gives_scikit_learns_ridge_in_every_fold(rng, monkeypatch, p):
    monkeypatch.setattr(_ridge, "PENALTIES", np.array([0.3]))
    X, labels, folds = rng.normal(size=(20, p)) + 5, np.arange(20) % 3, np.arange(20) // 5
    counts, members = rng.integers(1, 4, 20).astype(float), np.eye(3)[labels]

    def oracle(rows):
        targets = members[rows] / np.average(members[rows], 0, counts[rows]) - 1
        return Ridge(0.3 * X.var(axis=0).sum()).fit(X[rows], targets, counts[rows]).predict(X)

    found = _ridge.fit_ridge(X, labels, counts, folds=folds)
    assert_allclose(X @ found.coef.T + found.intercept, oracle(folds >= 0), atol=1e-9)
    for fold in range(4):
        expected = oracle(folds != fold)[folds == fold]
        assert_allclose(found.held_out[folds == fold], expected, atol=1e-9)


@pytest.mark.parametrize("p", [5, 60])
def test_the_discriminants_are_those_of_a_penalised_covariance(rng, p):
    labels = np.repeat(range(4), [5, 8, 11, 6])
    X = rng.normal(size=(30, p)) + labels[:, None]
    means = np.array([X[labels == k].mean(axis=0) for k in range(4)])
    residuals, means = X - means[labels], means - X.mean(axis=0)
    within = (residuals.T @ residuals + 0.3 * X.var(axis=0).sum() * np.eye(p)) / 30
    coef = np.linalg.solve(within, means.T)
    expected = (X - X.mean(axis=0)) @ coef - np.diag(means @ coef) / 2
    problem = _ridge.RidgeProblem(X, labels, np.arange(30) % 3)
    found = problem.discriminant_analysis(np.ones(30), np.array([0.3]))
    assert_allclose(X @ found.coef.T + found.intercept, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_probabilities_near_the_true_ones(rng, share):
    y = rng.random(4000) < share
    X = rng.normal(size=(4000, 5))
    X[y, 0] += 2
    truth = expit(2 * X[:, 0] - 2 + np.log(share / (1 - share)))
    assert abs(CalibratedRidgeClassifier().fit(X, y).predict_proba(X)[:, 1] - truth).mean() < 0.02


@pytest.mark.parametrize("shift", [0, 0.2, 0.3])
def test_few_samples_of_many_features_are_not_overconfident(rng, shift):
    gaps, y = [], np.arange(330) % 3
    for _ in range(10):
        X = rng.normal(size=(330, 300)) + shift * rng.normal(size=(3, 300))[y]
        model = CalibratedRidgeClassifier().fit(X[:30], y[:30])
        gaps.append(model.predict_proba(X[30:]).max(axis=1).mean() - model.score(X[30:], y[30:]))
    assert -0.15 < np.mean(gaps) < 0.08


def test_the_unit_does_not_matter_and_constant_features_give_the_shares(rng):
    X, y = rng.normal(size=(40, 9)), np.arange(40) % 4 == 0
    found = [CalibratedRidgeClassifier().fit(X * c, y).predict_proba(X * c) for c in (1, 1e-20, 0)]
    assert_allclose(found[0], found[1], atol=1e-6)
    # Confidence is the accuracy of the larger class, with half an error added.
    assert_allclose(found[2], np.tile([30.5 / 41, 10.5 / 41], (40, 1)))
    nearly_even = CalibratedRidgeClassifier().fit(0 * X, np.arange(40) < 18)
    assert_allclose(nearly_even.predict_proba(X), 0.5)


@pytest.mark.parametrize("p", [5, 60])
def test_a_prior_is_the_centre_of_the_penalty(rng, monkeypatch, p):
    monkeypatch.setattr(_ridge, "PENALTIES", np.array([0.3]))
    monkeypatch.setattr(_ridge, "_PRIOR_SHARES", (1.0,))
    X, labels, prior = rng.normal(size=(21, p)), np.arange(21) % 3, rng.normal(size=(3, p))
    rest = 3 * np.eye(3)[labels] - 1 - X @ prior.T
    expected = prior + Ridge(0.3 * X.var(axis=0).sum()).fit(X, rest).coef_
    assert_allclose(_ridge.fit_ridge(X, labels, prior=prior).coef, expected, atol=1e-9)


def test_balanced_classes_are_taken_as_equally_likely(rng):
    y = rng.random(6000) < 0.1
    X = rng.normal(size=(6000, 3))
    X[y, 0] += 2
    found = CalibratedRidgeClassifier(class_weight="balanced").fit(X, y).predict_proba(X)[:, 1]
    assert abs(found - expit(2 * X[:, 0] - 2)).mean() < 0.03


def test_one_sample_a_class_gives_no_certainty(rng):
    model = CalibratedRidgeClassifier().fit(X := rng.normal(size=(2, 50)), ["a", "b"])
    assert model.predict(X).tolist() == ["a", "b"]
    assert model.predict_proba(rng.normal(size=(99, 50))).max(axis=1).mean() < 0.6
