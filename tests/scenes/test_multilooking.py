import dask.array as da
import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

import riemann_sklearn as rs
from riemann_sklearn._rasters import tiles
from tests.oracles import definite, noise


@pytest.mark.parametrize("window", [1, 3, (4, 1), (2, 5), 30])
def test_sliding_means_leave_gaps_out(rng, hermitian, window, monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 8)
    scene = definite(rng, (11, 13, 2), 2, hermitian)
    scene[3, 4, 1], scene[9:, :2, 0, 0, 1] = 0, np.nan
    valid, expected = np.ones((11, 13, 2), bool), np.full_like(scene, np.nan)
    valid[3, 4, 1] = valid[9:, :2, 0] = False
    h, w = np.broadcast_to(window, 2)
    for y, x, f in np.argwhere(valid):
        box = np.s_[max(y - h // 2, 0) : y - h // 2 + h, max(x - w // 2, 0) : x - w // 2 + w]
        expected[y, x, f] = scene[*box, f][valid[*box, f]].mean(axis=0)
    assert_allclose(found := rs.multilook(scene, window), expected, atol=1e-12)
    assert_array_equal(rs.multilook(da.from_array(scene, chunks=3), window), found)


def test_complex_channels_are_a_single_look(rng):
    k = noise(rng, (7, 9, 3), True).astype(np.complex64)
    found = rs.multilook(xr.DataArray(k), (3, 4), decimate=True)
    assert (found.shape, found.dtype) == ((2, 2, 3, 3), np.complex64)
    looks = k[3:6, 4:8].reshape(12, 3)
    assert_allclose(found[1, 1], looks.T @ looks.conj() / 12, atol=1e-6)


@pytest.mark.parametrize("decimate", [False, True])
def test_the_georeferencing_follows(rng, decimate, monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 8)
    coords = {"y": 895 - 10.0 * np.arange(20), "x": 105 + 10.0 * np.arange(13)}
    scene = xr.DataArray(definite(rng, (20, 13), 2), coords, ("y", "x", "i", "j"))
    scene = scene.assign_attrs(polarization="VV-VH").rio.write_crs(32631).rio.write_transform()
    found = rs.multilook(scene.chunk(), (3, 2), decimate=decimate)
    expected = Affine(20, 0, 100, 0, -30, 900) if decimate else Affine(10, 0, 100, 0, -10, 900)
    assert found.rio.transform() == found.rio.transform(recalc=True) == expected
    assert (found.rio.crs, found.polarization) == (scene.rio.crs, "VV-VH")
    assert scene.rio.transform().a == 10
    assert_allclose(found[5, 4] if decimate else found[16, 9], scene[15:18, 8:10].mean(["y", "x"]))


@pytest.mark.parametrize("window", [0, 2.5, (1, 2, 3), (9, 1), None])
def test_bad_windows(window):
    with pytest.raises(ValueError, match="window"):
        rs.multilook(np.ones((4, 4, 1, 1)), window, decimate=True)


def test_complex_planes_in_any_memory_order(rng):
    scene = np.moveaxis(rng.normal(size=(3, 9, 9, 2)) @ [1, 1j], 0, -1)
    assert_allclose(rs.multilook(scene, 3), rs.multilook(scene.copy("C"), 3))


@pytest.mark.parametrize("tail", [(), (2,), (2, 2)])
@pytest.mark.parametrize("unit", [1, 1j])
def test_each_date_is_averaged_alone(rng, tail, unit):
    dims = ("time", "y", "x", "i", "j")[: 3 + len(tail)]
    series = xr.DataArray(unit * rng.uniform(1, 2, (3, 8, 9, *tail)) + 1, dims=dims)
    found, alone = rs.multilook(series, 3).isel(time=1), rs.multilook(series[1].values, 3)
    assert_allclose(found, alone)


@pytest.mark.parametrize("decimate", [False, True])
@pytest.mark.parametrize("tail", [(), (1, 1), (2, 2)])
def test_a_gap_costs_only_its_own_date(rng, tail, decimate):
    scene = 1 + rng.random((12, 12, 3, *tail))
    scene[:7, :, 0] = np.nan
    found = rs.multilook(scene, 3, decimate=decimate)
    for date in range(3):
        assert_allclose(found[:, :, date], rs.multilook(scene[:, :, date], 3, decimate=decimate))
