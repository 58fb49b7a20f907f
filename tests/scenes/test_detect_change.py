import tracemalloc

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score

import riemann_sklearn as rs
from riemann_sklearn._rasters import tiles
from riemann_sklearn.scenes import _planes
from tests.oracles import adjoint, noise

SHAPE = (160, 160)
TRUTH = np.zeros(SHAPE, bool)
TRUTH[110:140, 30:130] = TRUTH[20:40, 60:80] = True
#: Dark ground above, and a bright third below.
GROUND = np.where(np.arange(160) < 100, 0.02, 1.0)[:, None] * np.ones(SHAPE)


def speckled(rng, powers, looks=4):
    return powers * rng.gamma(looks, 1 / looks, powers.shape)


def kappa(found):
    return cohen_kappa_score(np.ravel(found), TRUTH.ravel())


@pytest.mark.parametrize("looks", [(1, 1), (4, 4), (1, 9), (100, 100)])
@pytest.mark.parametrize("as_bytes", [False, True])
def test_change_is_found_and_speckle_is_not(rng, looks, as_bytes):
    def date(powers, n):
        image = speckled(rng, powers, n)
        return np.uint8((80 * np.sqrt(image)).clip(0, 255)) if as_bytes else image

    before = date(GROUND, looks[0])
    assert rs.detect_change(before, date(GROUND, looks[1])).mean() < 0.005
    found = rs.detect_change(before, date(GROUND * np.where(TRUTH, 0.15, 1), looks[1]))
    assert found.dtype == bool
    assert kappa(found) > 0.88


@pytest.mark.parametrize(("m", "looks"), [(2, 1), (3, 1), (3, 4), (6, 1)])
def test_matrices_that_change_in_correlation_only(rng, m, looks):
    """The dark ground is highly polarised, as the sea is."""

    def date(correlations):
        means = np.eye(m) + correlations[..., None, None] * (1 - np.eye(m))
        roots = np.linalg.cholesky(GROUND[..., None, None] * means)
        vectors = roots @ noise(rng, (*SHAPE, m, looks), True)
        return (vectors @ adjoint(vectors)).astype(np.complex64)

    correlations = np.where(GROUND < 1, 0.9, 0.0)
    before, after = date(correlations), date(np.where(TRUTH, 0.9 - correlations, correlations))
    assert rs.detect_change(before, date(correlations)).mean() < 0.005
    assert kappa(found := rs.detect_change(before, after)) > 0.9
    assert (found != rs.detect_change(after, before)).mean() < 0.002


def test_speckle_that_neighbours_or_bands_share_is_no_change(rng):
    fields = ndimage.gaussian_filter(rng.normal(size=(2, 2, *SHAPE)), 1, axes=(2, 3))
    before, after = GROUND * np.square(fields).sum(axis=1)
    assert rs.detect_change(before, after).mean() < 0.005
    assert rs.detect_change(*(np.dstack([d, d, d, 0 * d]) for d in (before, after))).mean() < 0.005


def test_units_and_a_gain_do_not_matter(rng):
    before, after = (speckled(rng, GROUND * gain) for gain in (1, np.where(TRUTH, 5, 1)))
    expected = rs.detect_change(before, after)
    in_decibels = 10 * np.log10([before, after])
    for found in (
        rs.detect_change(1e-12 * before, 1e9 * after),
        rs.detect_change(*in_decibels),
        rs.detect_change(*in_decibels + 70, decibels=True),
        rs.detect_change(before[..., None, None], after[..., None, None]),
    ):
        assert (found != expected).sum() <= 2


@pytest.mark.parametrize("compare", [rs.detect_change, rs.change_map])
@pytest.mark.parametrize("unit", [np.asarray, np.sqrt])
def test_unnamed_dates_in_different_units_are_refused(rng, compare, unit):
    ground = np.kron(10 ** rng.uniform(-1.5, -0.5, (8, 8)), np.ones((20, 20)))
    linear, decibels = unit(speckled(rng, ground)), 10 * np.log10(speckled(rng, ground))
    for dates in (linear, decibels), (decibels, linear):
        with pytest.raises(ValueError, match="decibels=True"):
            compare(*dates)


def test_black_is_dark_and_gaps_are_masked(rng):
    before, after = np.uint8(60 * np.sqrt(rng.gamma(4, 1 / 4, (2, *SHAPE))))
    before[45:105], after[45:105], after[TRUTH] = 0, 0, 0
    gaps = rng.random(SHAPE) < 0.1
    gaps[:, 140:] = True
    found = rs.detect_change(before, np.ma.MaskedArray(after, gaps))
    assert_array_equal(found.mask, gaps)
    assert (found != TRUTH).mean() < 0.005


@pytest.mark.parametrize("looks", [4, 16])
@pytest.mark.parametrize("level", [0.5, 1.5])
def test_rounding_in_water_that_is_nearly_black_is_no_change(rng, looks, level):
    amplitudes = np.where(np.arange(400) < 150, level, 70)
    speckle = rng.gamma(looks, 1 / looks, (2, 400, 400))
    before, after = np.uint8((amplitudes * np.sqrt(speckle)).round())
    after[100:140, 200:300] = after[100:140, :100]
    found = rs.detect_change(before, after)
    assert found[:, :150].mean() < 0.001
    assert found[102:138, 202:298].all()


def test_black_and_one_other_level():
    before = np.uint8(255 * (GROUND < 1))
    found = rs.detect_change(before, np.where(TRUTH, 255 - before, before))
    assert found[20:40, 60:80].mean() > 0.9 > 0.005 > found[~TRUTH].mean()


def test_dates_without_speckle(rng):
    before = speckled(rng, GROUND)
    assert not rs.detect_change(before, before).any()
    assert not rs.detect_change(0 * before, 0 * before).any()
    assert kappa(rs.detect_change(before, np.where(TRUTH, 2 * before, before))) > 0.98


@pytest.mark.parametrize("m", [1, 2])
def test_tiles_threads_and_dask_leave_no_seams(rng, monkeypatch, m):
    before, after = (noise(rng, (*SHAPE, m), True) for _ in range(2))
    after[TRUTH] *= 1.6  # So faint that regions have to grow.
    expected = rs.detect_change(before, after)
    assert expected.any()
    monkeypatch.setattr(tiles, "tile_side", lambda *scenes: 48)
    assert_array_equal(rs.detect_change(before, after, n_jobs=2), expected)
    lazy = rs.detect_change(da.from_array(before, 70), after)
    assert lazy.numblocks == (4, 4)
    assert_array_equal(lazy.compute(), expected)


def test_a_small_change_in_a_scene_that_is_only_sampled(rng):
    before, after = rng.gamma(4, size=(2, 700, 800)).astype("f4")
    after[:12, :12] *= 10  # No patch of the sample reaches the corner.
    found = rs.detect_change(before, after)
    assert found[:12, :12].mean() > 0.98
    assert found.mean() < 0.002


def test_dates_are_aligned_by_their_coordinates(rng):
    grid = {"y": -10.0 * np.arange(160), "x": 10.0 * np.arange(160)}
    before, after = (
        xr.DataArray(speckled(rng, GROUND * gain), grid) for gain in (1, np.where(TRUTH, 8, 1))
    )
    found = rs.detect_change(before, after[::-1, 10:])
    assert (found[:, :10] == found.attrs["_FillValue"]).all()
    assert kappa(found == 1) > 0.95

    elsewhere = after.assign_coords(x=after.x + 1e5)
    with pytest.raises(ValueError, match=r"array\.values"):
        rs.detect_change(before, elsewhere)
    assert kappa(rs.detect_change(before, elsewhere.values)) > 0.95


def test_bad_input_is_named(rng):
    image, matrices = speckled(rng, GROUND), np.tile([[2.0, 1], [0, 2]], (*SHAPE, 1, 1))
    series = xr.DataArray([image, image], dims=("time", "y", "x"))
    for before, after, message in [
        (image, image[1:], "Crop both"),
        (image, np.nan * image, "No pixel"),
        (image, matrices, "same channels"),
        (matrices, matrices, "not Hermitian"),
        (series, series, "Pick two"),
    ]:
        with pytest.raises(ValueError, match=message):
            rs.detect_change(before, after)


def test_many_bands_take_the_memory_of_a_small_tile(rng):
    before, after = rng.random((2, 520, 520, 60), "f4")
    tracemalloc.start()
    rs.detect_change(before, after)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6


@pytest.mark.parametrize("level", [0, 0.02, 50])
@pytest.mark.parametrize("on_both_dates", [False, True])
def test_a_fill_neither_hides_change_nor_adds_any(rng, level, on_both_dates):
    before, after = (speckled(rng, GROUND * gain) for gain in (1, np.where(TRUTH, 0.25, 1)))
    fill = np.full((160, 200), level)
    beside = fill if on_both_dates else speckled(rng, np.full(fill.shape, 0.02))
    found = rs.detect_change(np.hstack([before, beside]), np.hstack([after, fill]))
    assert cohen_kappa_score(found[:, :157].ravel(), TRUTH[:, :157].ravel()) > 0.93
    assert not (on_both_dates and found[:, 160:].any())


@pytest.mark.parametrize("m", [1, 2])
def test_a_margin_is_no_change_beside_a_gain(rng, m):
    before, after = (noise(rng, (*SHAPE, m), True) for _ in range(2))
    after *= 3
    before[:, :40] = after[:, :40] = 1
    assert rs.detect_change(before, after).mean() < 0.005


@pytest.mark.parametrize("weak", ["one broad field", "many small fields"])
def test_a_strong_change_does_not_hide_a_weak_one(rng, weak):
    is_strong, is_weak = np.zeros((2, *SHAPE), bool)
    is_strong[10:60, 10:70] = True
    if weak == "one broad field":
        is_weak[100:130, 100:130] = True
    else:
        is_weak[90:] = (np.indices((70, 160)) % 18 < 9).all(axis=0)
    gains = np.select([is_strong, is_weak], [0.01, 0.25], 1)
    found = rs.detect_change(speckled(rng, np.ones(SHAPE)), speckled(rng, gains))
    assert found[is_weak].mean() > 0.8
    assert (found != (is_strong | is_weak)).mean() < 0.03


@pytest.mark.parametrize("gain", [0.1, 0.4, 5])
def test_a_mostly_changed_scene_is_refused_and_not_inverted(rng, gain):
    def dates(share):
        truth = np.indices(SHAPE)[1] < 160 * share
        return speckled(rng, GROUND), speckled(rng, GROUND * np.where(truth, gain, 1))

    assert (rs.detect_change(*dates(0.4)) == (np.arange(160) < 64)).mean() > 0.97
    for share in 0.55, 0.7, 0.9, 0.97:
        with pytest.raises(ValueError, match="Most of the scene"):
            rs.detect_change(*dates(share))


def test_fields_that_all_changed_in_their_own_ways_are_refused(rng):
    gains = np.kron(10 ** rng.uniform(-1, 1, (5, 5)), np.ones((32, 32)))
    with pytest.raises(ValueError, match="Most of the scene"):
        rs.detect_change(speckled(rng, GROUND), speckled(rng, GROUND * gains))


@pytest.mark.parametrize("sensor", ["radar", "optical"])
@pytest.mark.parametrize("shape", [(12, 12, 3), (20, 20, 30), (48, 48, 120)])
def test_a_small_scene_of_many_bands_shows_no_change(rng, sensor, shape):
    assert rs.detect_change(*rng.gamma(4, size=(2, *shape)), sensor=sensor).mean() < 0.01


def test_noisier_ground_is_no_change(rng):
    looks = np.where(np.arange(160) < 50, 2, 16)
    assert rs.detect_change(*rng.gamma(looks, 1 / looks, (2, *SHAPE))).mean() < 0.005


@pytest.mark.parametrize("shape", [(1, 40), (5, 3), (50, 70)])
@pytest.mark.parametrize("size", [1, 2.5, 6])
def test_the_filters_agree_with_scipy(rng, shape, size):
    plane, is_known = rng.random(shape, "f4"), np.ones(shape, bool)

    def blurred(values):
        return ndimage.gaussian_filter(1.0 * values, size, mode="constant", radius=round(3 * size))

    assert_allclose(_planes.blur(plane, size, stride=2), blurred(plane)[::2, ::2], rtol=1e-5)
    assert_allclose(_planes.known_shares(is_known, size), blurred(is_known), rtol=1e-5)
    radius = int(size)
    assert_array_equal(_planes.dilate(plane, radius), ndimage.maximum_filter(plane, 2 * radius + 1))
