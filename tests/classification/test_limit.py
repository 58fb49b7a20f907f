import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import cdist

from riemann_sklearn.classification._limit import fit_limit, nearest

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
