import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

from riemann_sklearn.scenes._points import draw_labelled, fair_shares
from riemann_sklearn.scenes._windows import average
from riemann_sklearn.scenes.landmarks import LandmarkClassifier


@pytest.mark.parametrize("level", [0, 2, 4])
def test_one_level_against_a_plain_loop(rng, level):
    planes, guide = rng.normal(size=(2, 3, 7, 19)).astype(np.float32)
    valid, tolerance = rng.random((7, 19)) > 0.2, rng.uniform(0.5, 9, (7, 19))
    expected = np.zeros(planes.shape)
    for y, x in np.argwhere(valid):
        total = 0
        for dy, dx in itertools.product((-1, 0, 1), repeat=2):
            v, u = y + dy * 2**level, x + dx * 2**level
            if 0 <= v < 7 and 0 <= u < 19 and valid[v, u]:
                t = np.sum((guide[:, y, x] - guide[:, v, u]) ** 2) / min(
                    tolerance[y, x], tolerance[v, u]
                )
                weight = max(1 - t / 8, 0) ** 8 / 2 ** (abs(dy) + abs(dx))
                expected[:, y, x] += weight * planes[:, v, u]
                total += weight
        expected[:, y, x] /= total
    assert_allclose(
        average(planes, valid.astype("f4"), level, guide, tolerance), expected, atol=1e-5
    )


@given(st.lists(st.integers(1, 500), min_size=1, max_size=8), st.integers(8, 1000))
def test_shares_are_even_and_use_the_total(counts, total):
    shares = fair_shares(counts := np.array(counts), total)
    assert min(total, counts.sum()) - len(counts) < shares.sum() <= total
    assert ((shares == counts) | (shares == shares.max())).all()


def test_drawn_pixels_are_distinct_and_carry_their_label(rng):
    rasters = [rng.choice([0, 1, 2], (900, 700)), np.pad([[3, 3, 1]], 3)]
    points = draw_labelled(rasters, 3, 302, rng)
    assert np.bincount(points.classes).tolist() == [150, 150, 2]
    assert len(set(zip(*points, strict=True))) == 302
    found = [rasters[s][y, x] for s, y, x, _ in zip(*points, strict=True)]
    assert_array_equal(found, points.classes + 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_default_classifier_is_a_scikit_learn_estimator():
    check_estimator(LandmarkClassifier(random_state=0))
