import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import cdist

from riemann_sklearn.classification._limit import fit_limit, nearest, nearest_squares

LAWS = {"light": stats.chi2(50), "lognormal": stats.lognorm(1), "heavy": stats.pareto(4)}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(
    ("n", "rate"), [(12, 0.05), (20, 0.05), (200, 0.05), (100, 0.01), (1000, 0.01), (30, 0.4)]
)
def test_a_limit_keeps_its_rate_within_a_factor_of_two(rng, law, n, rate):
    limits = [fit_limit(draw, rate) for draw in LAWS[law].rvs((1000, n), random_state=rng)]
    assert rate / 2 < LAWS[law].sf(limits).mean() < 2 * rate


def test_many_samples_give_their_quantile(rng):
    squares = rng.chisquare(3, 5000) * rng.choice([1, 30], 5000, p=[0.9, 0.1])
    expected = np.exp(np.quantile(np.log(squares), 0.95, method="weibull"))
    assert fit_limit(squares, 0.05) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("rate", [0.05, 0.01])
def test_a_limit_changes_smoothly_with_the_number_of_samples(rate):
    typical = [LAWS["light"].ppf(np.arange(1, n + 1) / (n + 1)) for n in range(5, 300)]
    assert abs(np.diff(np.log([fit_limit(each, rate) for each in typical]))).max() < 0.1


def test_equal_distances_set_a_limit_only_if_there_are_many():
    for few in [], [0, 0], [3, np.inf], [3, 3, 3]:
        assert fit_limit(np.array(few, float)) == math.inf
    assert 3 < fit_limit(np.full(500, 3.0)) < 3.01


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 1e11)])
def test_the_nearest_is_exact_far_from_the_origin(rng, dtype, offset):
    points, gallery = (offset + rng.normal(size=(2, 200, 4))).astype(dtype)
    points[0] = gallery[7]
    expected = cdist(points, gallery, "sqeuclidean")
    matches, squares = nearest(points, gallery)
    assert_array_equal(matches, expected.argmin(axis=1))
    assert_allclose(squares, expected.min(axis=1), rtol=1e-5)


def test_a_point_without_another_group_is_infinitely_far(rng):
    points = rng.normal(size=(4, 2))
    squares = nearest(points, points[:2], (np.array([0, 0, 1, 1]), np.zeros(2)))[1]
    assert np.isinf(squares).tolist() == [True, True, False, False]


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
