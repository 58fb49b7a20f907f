import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn._kernels.pixels import fill_gaps
from riemann_sklearn.scenes._points import draw_labelled, fair_shares
from riemann_sklearn.scenes._shapes import shape_features
from riemann_sklearn.scenes._windows import average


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
    points, counts = draw_labelled(rasters, 3, 302, rng)
    assert counts.tolist() == [sum((raster == k).sum() for raster in rasters) for k in (1, 2, 3)]
    assert np.bincount(points.classes).tolist() == [150, 150, 2]
    assert len(set(zip(*points, strict=True))) == 302
    found = [rasters[s][y, x] for s, y, x, _ in zip(*points, strict=True)]
    assert_array_equal(found, points.classes + 1)


@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_gaps_are_filled_as_numpy_interpolates(seed, share):
    rng, dates = np.random.default_rng(seed), np.arange(7)
    series = rng.normal(size=(5, 7, 2)).astype(np.float32)
    gaps = rng.random(series.shape) < share
    filled = np.where(gaps, rng.choice(np.float32([np.nan, np.inf, -3e38]), gaps.shape), series)
    fill_gaps(filled, valid := np.empty(5, bool))
    assert_array_equal(valid, ~gaps.all(axis=(1, 2)))
    for i, band in np.ndindex(5, 2):
        known = ~gaps[i, :, band]
        expected = np.interp(dates, dates[known], series[i, known, band]) if known.any() else 0
        assert_allclose(filled[i, :, band], expected, atol=1e-6)


def test_shapes_of_a_quadric_are_its_derivatives():
    y, x = np.indices((161, 161)) - 80
    hessian = np.array([[3, 1], [1, -2]]) / 100
    plane = 0.3 * y + 0.4 * x + np.einsum("iyx,ij,jyx->yx", [y, x], hessian, [y, x]) / 2
    features = shape_features(plane[None].astype(np.float32), np.ones(y.shape, np.float32))
    for level in range(4):
        slope, *curvatures = (feature[80, 80] for feature in features[5 * level :][:3])
        assert slope == pytest.approx(0.5 * 2**level, rel=1e-3)
        assert_allclose(curvatures, 4**level * np.linalg.eigvalsh(hessian)[::-1], rtol=1e-3)
