import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f_oneway

from riemann_sklearn.stats import Wishart, permutation_test
from tests.oracles import definite


def test_on_numbers_it_is_the_analysis_of_variance_of_their_logarithms(rng):
    y = np.repeat(["a", "b", "c"], [9, 14, 20])
    logs = rng.normal(size=43) + 0.6 * (y == "b")
    expected = f_oneway(*(logs[y == label] for label in "abc"))
    found = permutation_test(np.exp(logs)[:, None, None], y, n_permutations=20_000)
    assert found.statistic == pytest.approx(expected.statistic)
    assert found.pvalue == pytest.approx(expected.pvalue, abs=0.02)
    assert found.null_distribution.shape == (20_000,)


def test_the_statistic_is_pyriemanns(rng, pyriemann):
    X, y = definite(rng, 30, 4), np.arange(30) % 3
    peer = pyriemann.stats.PermutationDistance(2)
    peer.test(X, y, verbose=False)
    assert_allclose(permutation_test(X, y).statistic, peer.scores_[0])


def test_mirrored_labellings_tie():
    """Of the six ways to split four samples in two, two are the given one."""
    X = np.array([1, 1.1, 9, 9.3])[:, None, None] * np.eye(2)
    found = permutation_test(X, [0, 0, 1, 1], n_permutations=5000)
    assert found.pvalue == pytest.approx(1 / 3, abs=0.03)
    assert permutation_test(np.tile(np.eye(2), (6, 1, 1)), np.arange(6) % 2).pvalue == 1


def people(rng, sizes, hermitian=False):
    means = definite(rng, len(sizes), 3, hermitian)
    X = [Wishart(mean, 60).rvs(size, rng) for mean, size in zip(means, sizes, strict=True)]
    return np.vstack(X), np.repeat(np.arange(len(sizes)), sizes)


def test_people_who_each_have_one_class_count_once(rng, hermitian):
    pvalues = []
    for _ in range(60):
        X, person = people(rng, rng.integers(3, 9, 12), hermitian)
        tests = (permutation_test(X, person % 2, g, n_permutations=99) for g in (person, None))
        pvalues.append([test.pvalue for test in tests])
    grouped, ungrouped = np.mean(np.array(pvalues) <= 0.05, axis=0)
    assert grouped < 0.15
    assert ungrouped > 0.7


def test_a_difference_within_people_shows_through_that_between_them(rng):
    X, person = people(rng, [10] * 8)
    y = np.arange(80) % 2
    X[y == 1] *= 1.2
    assert permutation_test(X, y, person).pvalue < 0.01
    assert permutation_test(X, y).pvalue > 0.05


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 0, 0, 0], "two or more"),
        ([0.1, 0.2, 0.3, 0.4], "several samples"),
        ([0, 1, 1], "each of 4"),
        ([0, 1, np.nan, 1], "Sample 2 of y"),
    ],
)
def test_refusals(rng, y, message):
    with pytest.raises(ValueError, match=message):
        permutation_test(definite(rng, 4, 2), y)


def test_one_group_for_each_class_is_refused(rng):
    y = np.arange(12) % 2
    with pytest.raises(ValueError, match="one group"):
        permutation_test(definite(rng, 12, 2), y, groups=y)
