import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import riemann_sklearn as rs
from riemann_sklearn.classification._limit import fit_limit, nearest_squares


def test_nearest_squares_hold_groups_out(rng):
    points, gallery = rng.normal(size=(50, 4)), rng.normal(size=(20, 4))
    groups, squares = (np.arange(50) % 3, np.arange(20) % 3), cdist(points, gallery, "sqeuclidean")
    assert_allclose(nearest_squares(points, gallery), squares.min(axis=1))
    squares[groups[0][:, None] == groups[1]] = np.inf
    assert_allclose(nearest_squares(points, gallery, groups), squares.min(axis=1))


@pytest.mark.parametrize("rate", [0.05, 0.01])
def test_the_limit_of_a_pareto_tail_is_its_quantile(rng, rate):
    assert fit_limit(1 + rng.pareto(4, 100_000), rate) == pytest.approx(rate**-0.25, rel=0.02)


def test_a_few_spoilt_samples_hardly_raise_the_limit(rng):
    squares = rng.chisquare(50, 200)
    assert fit_limit(np.r_[squares, [1e9] * 4]) < 1.15 * fit_limit(squares)


@given(st.lists(st.integers(1, 4), min_size=3, max_size=20))
def test_counts_are_repeats(counts):
    squares, counts = np.random.default_rng(0).chisquare(5, len(counts)), np.array(counts)
    assert fit_limit(squares, counts=counts) == pytest.approx(fit_limit(squares.repeat(counts)))


def test_probabilities_fall_to_the_class_shares_as_familiarity_does(rng):
    y = np.arange(2000) % 4 == 0
    X = rng.normal(size=(2000, 30))
    X[y, 0] += 4
    model = rs.CalibratedRidgeClassifier().fit(X[:400], y[:400])
    assert (model.score_samples(X[400:]) < 0).mean() < 0.02
    away = np.eye(30)[0] * np.array([[4], [15], [30], [1000]])
    with pytest.warns(rs.UnfamiliarWarning):
        found = model.predict_proba(away)[:, 1]
    assert (np.diff(found) < 0).all()
    assert (np.diff(model.score_samples(away)) < 0).all()
    assert_allclose(found[[0, -1]], [1, 0.25], atol=0.01)
