import numpy as np
import pyproj
import pytest
import rioxarray  # noqa: F401
import xarray as xr

import riemann_sklearn as rs


@pytest.mark.parametrize(
    ("code", "corner", "step"),
    [
        (32632, (5e5, 5e6), 10),
        (4326, (10, 60), 0.01),
        (4326, (179.99, 60), 0.01),
        (3857, (1e6, 8e6), 30),
        (2263, (1e6, 2e5), 50),  # In feet.
    ],
)
def test_the_area_is_that_of_the_geodesic_polygon(code, corner, step):
    centres = step * (np.arange(20) + 0.5)
    mask = xr.DataArray(
        np.zeros((20, 20), bool), {"y": corner[1] - centres, "x": corner[0] + centres}
    )
    assert np.isnan(rs.ground_area(mask))
    mask = mask.rio.write_crs(code)
    assert rs.ground_area(mask) == 0
    mask[:10, :15] = True
    x, y = corner[0] + step * np.array([0, 0, 15, 15]), corner[1] - step * np.array([0, 10, 10, 0])
    degrees = pyproj.Transformer.from_crs(code, 4326, always_xy=True).transform(x, y)
    expected = pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*degrees)[0]
    assert rs.ground_area(mask) == pytest.approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="changed == 1"):
        rs.ground_area(mask.astype("u1"))


@pytest.mark.parametrize("mask", ["changed.tif", xr.Dataset({"a": (("y", "x"), [[True]])})])
def test_what_is_no_array_is_refused(mask):
    with pytest.raises(ValueError, match="changed == 1"):
        rs.ground_area(mask)


@pytest.mark.parametrize(("code", "half"), [(3413, 4e6), (3031, 3e6)])
def test_a_polar_grid_covers_the_cap_within_its_outline(code, half):
    centres = np.linspace(-half, half, 601)[:-1] + half / 600
    mask = xr.DataArray(np.ones((600, 600), bool), {"y": centres[::-1], "x": centres})
    edge, ends = np.linspace(-half, half, 500), np.full(500, half)
    x, y = np.r_[edge, ends, -edge, -ends], np.r_[-ends, edge, ends, -edge]
    degrees = pyproj.Transformer.from_crs(code, 4326, always_xy=True).transform(x, y)
    expected = abs(pyproj.Geod(ellps="WGS84").polygon_area_perimeter(*degrees)[0])
    assert rs.ground_area(mask.rio.write_crs(code)) == pytest.approx(expected, rel=1e-4)


def test_the_whole_earth():
    degrees = {"y": np.arange(89.75, -90, -0.5), "x": np.arange(0.25, 360, 0.5)}
    mask = xr.DataArray(np.ones((360, 720), bool), degrees).rio.write_crs(4326)
    assert rs.ground_area(mask) == pytest.approx(510_065_622e6, rel=1e-4)
