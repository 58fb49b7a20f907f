import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats

import riemann_sklearn as rs
from tests.oracles import adjoint, noise


def wishart(rng, looks, m=3, hermitian=True, shape=(200, 200)):
    vectors = noise(rng, (*shape, m, looks), hermitian)
    return vectors @ adjoint(vectors) / looks


def assert_uniform(p_values, slack):
    for level in (0.001, 0.01, 0.05, 0.5):
        error = 4 * np.sqrt(level / p_values.size)
        assert abs((p_values < level).mean() - level) < slack * level + error


@pytest.mark.parametrize(
    ("looks", "m", "hermitian", "bands"),
    [
        ((3, 3), 3, True, ()),
        ((4, 20), 3, True, ()),
        ((5, 5), 2, True, (2,)),
        ((6, 9), 3, False, ()),
    ],
)
def test_the_significance_is_the_level(rng, looks, m, hermitian, bands):
    mixing = noise(rng, (200, 200, *bands, m, m), hermitian) / 3 + 2 * np.eye(m)
    dates = [
        mixing @ wishart(rng, n, m, hermitian, (200, 200, *bands)) @ adjoint(mixing) for n in looks
    ]
    assert_uniform(rs.change_map(*dates, looks), slack=0.01)


@pytest.mark.parametrize("looks", [1, 4.4, 3000])
def test_one_intensity_follows_the_f_distribution(looks):
    expected = np.array([0.9, 0.5, 0.05, 1e-3, 1e-12])
    ratios = stats.f.ppf(expected / 2, 2 * looks, 2 * looks).reshape(1, -1, 1, 1)
    assert_allclose(rs.change_map(ratios, np.ones_like(ratios), looks)[0], expected, rtol=0.15)


@pytest.mark.parametrize(("looks", "changed"), [(4, 0), (12, 0), (12, 70)])
def test_looks_are_estimated_despite_texture_and_change(rng, looks, changed):
    texture = rng.gamma(1, size=(200, 200, 1, 1))
    before, after = (xr.DataArray(texture * wishart(rng, looks)) for _ in range(2))
    after[:changed] *= 10
    found = rs.change_map(before, after)
    assert found.looks == pytest.approx(looks, rel=0.03)
    assert_uniform(found.values[changed:], slack=0.15)
    assert (found[:changed] < 0.01).sum() >= 0.99 * changed * 200
    assert_array_equal(rs.change_map(before.chunk(), after), found)


def test_single_looks_must_be_multilooked(rng):
    dates = [wishart(rng, 1).astype(np.complex64) for _ in range(2)]
    with pytest.raises(ValueError, match="multilook"):
        rs.change_map(*dates)
    found = rs.change_map(*(rs.multilook(date, 3) for date in dates))
    assert (found < 0.05).mean() == pytest.approx(0.05, abs=0.01)


def test_gaps_and_copies(rng):
    before = wishart(rng, 9, shape=(20, 30))
    after = before.copy()
    before[0, 0], after[1, 1], after[2, 2], after[3, 3] = (
        np.nan,
        0,
        np.ones((3, 3)),
        2 * after[3, 3],
    )
    found = rs.change_map(before, after)
    assert np.argwhere(found.mask).tolist() == [[0, 0], [1, 1], [2, 2]]
    assert np.argwhere(found.filled(1) < 0.999).tolist() == [[3, 3]]


def test_mismatches_are_named(rng):
    scene = wishart(rng, 9, 2, shape=(20, 30))
    located = xr.DataArray(
        scene,
        {"y": np.arange(20.0), "x": np.arange(30.0), "crs": ((), 0, {"crs_wkt": "EPSG:32632"})},
        list("yxij"),
    )
    for arguments, message in [
        ((scene, scene[1:]), "Crop both"),
        ((scene,), "two dates or more"),
        (([scene] * 3, (9, 9)), "one for each date"),
        ((scene, "after.tif"), "open_scene"),
        ((scene, scene, 1), "looks must be a number > 1"),
        ((scene, np.triu(scene)), "not Hermitian"),
        ((located, located.assign_coords(x=located.x + 100)), "same ground"),
        ([located.assign_attrs(polarization=p) for p in ("VV-VH", "HH-HV")], "polarisation"),
    ]:
        with pytest.raises(ValueError, match=message):
            rs.change_map(*arguments)


@pytest.mark.parametrize("sizes", [(1, 1), (2, 1), (1, 3, 2)])
@pytest.mark.parametrize("looks", [None, 4])
def test_blocks_with_zeros_between_them_keep_the_level(rng, sizes, looks):
    order = rng.permutation(sum(sizes))
    links = linalg.block_diag(*(np.ones((m, m)) for m in sizes))[order][:, order]
    dates = [wishart(rng, 4, sum(sizes), shape=(150, 150)) * links for _ in range(3)]
    assert_uniform(rs.change_map(dates, looks), slack=0.05 if looks else 0.15)


def test_many_dates_with_their_own_looks_and_gaps_keep_the_level(rng):
    looks = [2, 4.4, 4.4, 9, 20]
    dates = np.array([rng.gamma(n, 1 / n, (200, 200, 2)) for n in looks])
    dates[rng.random(dates.shape[:3]) < 0.3] = np.nan
    found = rs.change_map(list(dates), looks)
    assert_array_equal(found.mask, np.isfinite(dates[..., 0]).sum(axis=0) < 2)
    assert_uniform(found.compressed(), slack=0.05)


def test_many_intensities_agree_with_bartletts_test(rng):
    samples = rng.normal(size=(6, 1, 30, 41)) * rng.uniform(1, 1.5, (6, 1, 30, 1))
    expected = [stats.bartlett(*samples[:, 0, k]).pvalue for k in range(30)]
    variances = samples.var(axis=-1, ddof=1)  # 40 real degrees of freedom are 20 looks.
    assert_allclose(rs.change_map(list(variances), looks=20)[0], expected, rtol=0.01)


def test_every_form_of_the_dates_gives_one_answer(rng):
    dates = rng.gamma(5, 0.01, (4, 40, 50, 2))
    expected = rs.change_map(list(dates))
    grid = {"y": 10.0 * np.arange(40), "x": 10.0 * np.arange(50), "band": ["VV", "VH"]}
    cube = xr.DataArray(dates, grid, ("time", "y", "x", "band"))
    turned = cube[1].isel(y=slice(None, None, -1), band=[1, 0])
    for given in (
        cube,
        cube.chunk(y=7).transpose("time", "band", ...),
        cube.to_dataset("band"),
        [cube[0], turned, 10 * np.log10(cube[2]), cube[3]],
        list(dates[..., None] * np.eye(2)),
        list(1e-20 * dates[..., None, None]),
    ):
        assert_allclose(rs.change_map(given), expected, atol=1e-6)
    loud = list(10 * np.log10(dates) + 60)
    assert_allclose(rs.change_map(loud, decibels=True), expected, atol=1e-6)


def test_a_power_of_zero_is_dark_and_not_missing(rng):
    before, after = rng.gamma(6, 100, (2, 100, 100)).astype(np.uint16)
    before[:60], after[:70] = 0, 0
    found = rs.change_map(before, after)
    assert not found.mask.any()
    assert (found[:60] == 1).all()
    assert (found[60:70] < 0.01).all()


@pytest.mark.parametrize("m", [1, 2])
def test_the_date_of_a_change(rng, m):
    dates = np.array([wishart(rng, 8, m, shape=(60, 100)) for _ in range(8)])
    dates[1:, :5] *= 30
    dates[5:, 5:10] /= 30
    dates[7:, 10:15] *= 30
    dates[5, 9] = dates[1:, 59] = np.nan
    found = rs.change_dates(list(dates), 8, significance=0.05)
    expected = np.repeat([1, 5, 6, 7], [5, 4, 1, 5])[:, None]
    assert (found[:15] == expected).mean(axis=1).min() > 0.97
    assert_array_equal(found.mask.all(axis=1), np.arange(60) == 59)
    assert_array_equal(found > 0, rs.change_map(list(dates), 8) < 0.05)


@pytest.mark.parametrize("kind", ["margin", "strip", "copy", "salt", "clipped", "half clipped"])
def test_pixels_without_noise_leave_the_level_of_the_rest(rng, kind):
    dates = 10 * np.log10(rng.gamma(4, 0.025, (2, 200, 250, 2)))
    part = dates[:, :, 150:]
    if kind == "margin":
        part[:] = 0
    elif kind == "strip":
        part[1] = -60
    elif kind == "copy":
        part[1] = part[0]
    elif kind == "salt":
        part[:, rng.random((200, 100)) < 0.4] = 0
    else:  # A lake whose second band is at or below the lowest value that the file can hold.
        part[..., 1] -= 30 if kind == "clipped" else 20
        dates = dates.clip(-30)
    assert_uniform(rs.change_map(*dates)[:, :150], slack=0.3)


def test_looks_are_estimated_though_most_of_the_scene_changed(rng):
    before, after = rng.gamma(6, size=(2, 200, 200))
    after[:140] /= 10
    found = rs.change_map(before, after) < 0.01
    assert found[:140].mean() > 0.8 > 0.02 > found[140:].mean()


@pytest.mark.parametrize("order", [range(6), range(5, -1, -1), [0, 4, 2, 5, 1, 3]])
def test_dates_index_the_axis_as_it_was_given(rng, order):
    dates = rng.gamma(9, size=(6, 40, 40))
    dates[4:, :10] *= 20
    days = np.datetime64("2021-03-01", "ns") + np.arange(6) * np.timedelta64(12, "D")
    stack = xr.DataArray(dates, {"time": days}, ("time", "y", "x"))[list(order)]
    found = stack.time.values[rs.change_dates(stack).values[:10]]
    assert (found == days[4 if order[0] == 0 else 3]).mean() > 0.97


def test_each_date_is_read_once_however_many_there_are(rng):
    def n_numbers_read(n_dates):
        dates, sizes = rng.gamma(4, size=(30, 30, n_dates)), []
        lazy = da.from_array(dates).map_blocks(lambda b: sizes.append(b.size) or b, meta=dates)
        rs.change_dates(xr.DataArray(lazy, dims=("y", "x", "time"))).compute()
        return sum(sizes)

    assert n_numbers_read(12) <= 4 * n_numbers_read(3)


@pytest.mark.parametrize("call", [rs.detect_change, rs.change_map])
def test_too_many_bands_and_bands_that_come_first_are_refused(call):
    with pytest.raises(ValueError, match="limit is 256"):
        call(*np.ones((2, 8, 8, 257)))
    with pytest.raises(ValueError, match="moveaxis"):
        call(*np.ones((2, 4, 100, 100)))
