import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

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
def test_the_false_alarm_rate_is_the_level(rng, looks, m, hermitian, bands):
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
        scene, {"x": np.arange(30.0), "crs": ((), 0, {"crs_wkt": "A"})}, list("yxij")
    )
    for arguments, message in [
        ((scene, scene[1:]), "one grid"),
        ((scene, scene, 1), "looks must be a number > 1"),
        ((scene, np.triu(scene)), "not Hermitian"),
        ((located, located.assign_coords(x=located.x + 1)), "same ground"),
        ([located.assign_attrs(polarization=p) for p in ("VV-VH", "HH-HV")], "polarisation"),
    ]:
        with pytest.raises(ValueError, match=message):
            rs.change_map(*arguments)
