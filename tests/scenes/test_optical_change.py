import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score

import riemann_sklearn as rs
from riemann_sklearn._rasters import tiles

SHAPE = (160, 160)
SPOT = np.zeros(SHAPE, bool)
SPOT[30:60, 100:140] = True


def land(rng, n_bands=4):
    """Smooth, correlated bands in digital numbers, with a dark river."""
    fields = ndimage.gaussian_filter(rng.normal(size=(*SHAPE, n_bands + 1)), (3, 3, 0))
    ground = 80 + 100 * (fields[..., 1:] + fields[..., :1])
    ground[:, 60:70] = 12
    return ground


def noisy(rng, ground, deviation=1):
    return ground + rng.normal(0, deviation, ground.shape)


def cleared(ground, where=SPOT):
    return ground + where[..., None] * np.array([0, 5, 15, -20])


def kappa(found, truth=SPOT):
    return cohen_kappa_score(np.ravel(found), truth.ravel())


@pytest.mark.parametrize("deviations", [(1, 1), (0, 2), (3, 0.5)])
def test_haze_is_no_change_and_a_clearing_is(rng, deviations):
    ground = land(rng)
    before = noisy(rng, ground, deviations[0])
    hazy, changed = (noisy(rng, 0.8 * g + 15, deviations[1]) for g in (ground, cleared(ground)))
    assert rs.detect_change(before, hazy).mean() < 0.005
    assert (rs.change_map(before, hazy) < 0.01).mean() == pytest.approx(0.01, abs=0.005)
    assert kappa(rs.detect_change(before, changed)) > 0.93
    assert (rs.change_map(before, changed)[SPOT] < 0.01).mean() > 0.95


def test_no_gain_offset_or_order_of_bands_or_dates_matters(rng):
    ground = land(rng)
    before, after = noisy(rng, ground), noisy(rng, cleared(ground))
    expected = rs.detect_change(before, after)
    for dates in [
        (before, after[..., [2, 0, 3, 1]]),
        (before / 1e4 - 0.1, after * [1, 20, 3, 40] + 1000),
        (after, before),
    ]:
        assert (rs.detect_change(*dates) != expected).mean() < 0.002


def test_tiles_leave_no_seams(rng, monkeypatch):
    ground = land(rng)
    dates = noisy(rng, ground, 8), noisy(rng, cleared(ground), 8)  # Regions have to grow.
    expected = rs.detect_change(*dates)
    monkeypatch.setattr(tiles, "tile_side", lambda *scenes: 40)
    assert expected.any()
    assert (rs.detect_change(*dates) == expected).all()


@pytest.mark.parametrize("scale", [1, 10_000])
@pytest.mark.parametrize("middle", [-0.2, 0.2])
def test_an_index_keeps_its_negative_half(rng, scale, middle):
    index = middle + (land(rng)[..., 0] - 80) / 100
    index[SPOT] = -0.1
    before, after = (scale * noisy(rng, i, 0.02) for i in (index, index - 0.3 * SPOT))
    assert kappa(rs.detect_change(before, after)) > 0.93


def test_the_sensor_follows_what_the_dates_state(rng):
    def sensor(dates, names=None, **options):
        bands = {} if names is None else {"band": names}
        pair = (xr.DataArray(date, bands, ("y", "x", "band")) for date in dates)
        return rs.change_map(*pair, **options).sensor

    powers = rng.gamma(4, 0.01, (2, 40, 40, 3))
    one, two = powers[..., :1], powers[..., :2]
    assert sensor(one) == sensor(two) == sensor(10 * np.log10(two)) == "radar"
    assert sensor(one.repeat(3, axis=3)) == sensor(powers, ["HH", "HV", "VV"]) == "radar"
    assert sensor(powers, looks=4) == sensor(powers, decibels=True) == "radar"
    assert sensor(powers, sensor="radar") == "radar"
    assert sensor(powers) == sensor(two, ["red", "nir"]) == "optical"
    assert sensor(one, sensor="optical") == "optical"


def test_what_contradicts_the_sensor_is_refused(rng):
    images, matrices = rng.random((2, 40, 40, 3)), np.tile(np.eye(2), (2, 40, 40, 1, 1))
    for dates, options, message in [
        (images, {"sensor": "lidar"}, "sensor must be one of"),
        (images, {"sensor": "optical", "looks": 4}, "Only radar has looks"),
        (matrices, {"sensor": "optical"}, "hold matrices"),
        (images[:, :5, :5], {}, "too few"),
    ]:
        with pytest.raises(ValueError, match=message):
            rs.change_map(*dates, **options)


@pytest.mark.parametrize("kind", ["margin", "strip", "copy", "sea", "cloud"])
def test_other_ground_does_not_spoil_the_land(rng, kind):
    ground = land(rng)
    rough = noisy(rng, ground, 8)
    # Land varies between dates by more than the sensor's noise, and a sea does not.
    before, after = noisy(rng, rough, 3), noisy(rng, 0.8 * cleared(rough) + 15, 3)
    part, water = np.s_[:, :70], np.full((160, 70, 4), 12.0)
    beside = {
        "margin": (0 * water, 0 * water),
        "strip": (before[part], 0 * water),
        "copy": (before[part], before[part]),
        "sea": (noisy(rng, water, 0.3), noisy(rng, 0.8 * water + 15, 0.3)),
        "cloud": (before[part], noisy(rng, 20 * water, 5)),
    }[kind]
    found = rs.detect_change(np.hstack([before, beside[0]]), np.hstack([after, beside[1]]))
    assert kappa(found[:, :155], SPOT[:, :155]) > 0.9
    assert found[:, 165:].mean() == pytest.approx(int(kind in ("strip", "cloud")), abs=0.01)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.8, 1])
@pytest.mark.parametrize("kind", ["cleared", "flooded", "replaced"])
def test_a_mostly_changed_scene_is_right_or_refused(rng, share, kind):
    ground, truth = land(rng), np.indices(SHAPE)[0] < share * 160
    other = {"cleared": cleared(ground, truth), "flooded": 12, "replaced": land(rng)[:, ::-1]}[kind]
    dates = noisy(rng, ground), noisy(rng, np.where(truth[..., None], other, ground))
    if share == 1 and kind == "cleared":  # That is an offset.
        assert rs.detect_change(*dates).mean() < 0.01
        return
    try:
        found = rs.detect_change(*dates)
    except ValueError as error:
        assert share > 0.5 and "Most of the scene" in str(error)  # noqa: PT017, PT018
    else:
        assert (found == truth).mean() > 0.95


def test_a_series_with_its_own_gains_noises_and_gaps(rng):
    ground, deviations = land(rng), [1, 0.5, 1, 2, 1, 1.5]
    dates = np.array(
        [
            (1 + k / 10) * noisy(rng, cleared(ground) if k >= 4 else ground, deviation) + 3 * k
            for k, deviation in enumerate(deviations)
        ]
    )
    dates[0, :, :80] = dates[2] = np.nan
    when = rs.change_dates(list(dates))
    assert (when[SPOT] == 4).mean() > 0.98
    assert (when[~SPOT] > 0).mean() == pytest.approx(0.01, abs=0.007)

    dates[5, :130] = noisy(rng, np.full((130, 160, 4), 250.0))
    with pytest.raises(ValueError, match=r"dates 2 and 6.*clouds"):
        rs.change_dates(list(dates))
