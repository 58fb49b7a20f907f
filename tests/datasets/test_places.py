"""Labels find their ground, and maps keep theirs, on any kind of grid."""

from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.control import GroundControlPoint

import riemann_sklearn as rs
from riemann_sklearn.datasets import open_labels, open_scene, write_map
from tests.datasets.test_scenes import GRID, write_tiff

TURNED = GRID["transform"] * Affine.rotation(30)
CORNERS = [(0, 0, 10, 48), (0, 60, 13, 48), (40, 0, 10, 46), (40, 60, 13, 46)]


@pytest.fixture
def classes(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    return np.kron(rng.integers(1, 4, (4, 6)), np.ones((10, 10))).astype("u1")


@pytest.mark.parametrize("name", ["map.tif", "map.png"])
@pytest.mark.parametrize("opener", [open_scene, rioxarray.open_rasterio])
def test_a_crop_of_a_rotated_scene(classes, name, opener):
    write_tiff("a.tif", [classes], transform=TURNED)
    crop = opener("a.tif").isel(band=0, y=slice(13, None, 2), x=slice(44, 4, -1))
    write_map(crop, name)
    expected = TURNED * Affine(-1, 0, 45, 0, 2, 12.5)
    with rasterio.open(name) as file:
        assert_allclose(file.transform, expected, atol=1e-5)
    labels = open_labels("a.tif", crop)
    assert_array_equal(labels, crop)
    assert_allclose(labels.rio.transform(), expected, atol=1e-5)


def test_multilooking_a_rotated_crop(classes):
    write_tiff("a.tif", [classes], transform=TURNED)
    coarse = rs.multilook(open_scene("a.tif")[10:, 20:], 10, decimate=True)
    assert_array_equal(open_labels("a.tif", coarse), classes[10::10, 20::10])


@pytest.mark.parametrize("left", [179.7, -180.3])
@pytest.mark.parametrize("crs", [4326, 32660, 3832])
def test_shapes_across_the_antimeridian(classes, left, crs):
    write_tiff("a.tif", [classes], crs=4326, transform=Affine(0.01, 0, left, 0, -0.01, -16))
    plots = [shapely.box(x, -16.2, x + 0.1, -16.1) for x in (179.7, 179.95, -179.9)]
    shapes = geopandas.GeoDataFrame({"k": [1, 2, 3]}, geometry=plots, crs=4326).to_crs(crs)
    expected = np.zeros_like(classes)
    expected[10:20] = np.repeat([1, 0, 2, 0, 3, 0], [10, 15, 10, 5, 10, 10])
    assert_array_equal(open_labels(shapes, open_scene("a.tif")), expected)


def test_shapes_that_span_the_world_or_lie_opposite_stay_as_they_are(classes):
    write_tiff("a.tif", [classes], crs=4326, transform=Affine(0.01, 0, 90, 0, -0.01, 1))
    plots = [
        shapely.box(-180, -9, 180, 9),
        shapely.box(-95, -9, -85, 9),
        shapely.box(-99, 0.9, 99, 2),
    ]
    shapes = geopandas.GeoDataFrame({"k": [1, 2, 3]}, geometry=plots, crs=4326)
    assert_array_equal(open_labels(shapes, open_scene("a.tif"))[:, 0], np.repeat([3, 1], [10, 30]))


def test_a_raster_of_labels_across_the_antimeridian(classes):
    for name, left in ("a.tif", 179.7), ("b.tif", -180.3):
        write_tiff(name, [classes], crs=4326, transform=Affine(0.01, 0, left, 0, -0.01, -16))
    assert_array_equal(open_labels("b.tif", open_scene("a.tif")[5:]), classes[5:])


def with_control_points(name, classes, east=0):
    points = [GroundControlPoint(row, col, x + east, y) for row, col, x, y in CORNERS]
    write_tiff(name, [classes], crs=4326, transform=None, gcps=points)
    return open_scene(name)


@pytest.mark.parametrize("name", ["map.tif", "map.png"])
def test_a_map_keeps_the_control_points_of_its_crop(classes, name):
    crop = with_control_points("a.tif", classes)[10:, 20:, 0]
    write_map(crop, name)
    with rasterio.open(name) as file:
        points, crs = file.gcps
    assert [(p.row + 10, p.col + 20, p.x, p.y) for p in points] == CORNERS
    assert crs.to_epsg() == 4326
    assert np.isnan(rs.ground_area(crop == 1))


def test_control_points_place_neither_shapes_nor_other_scenes(classes):
    scene = with_control_points("a.tif", classes)
    shapes = geopandas.GeoDataFrame({"k": [1]}, geometry=[shapely.box(11, 46, 12, 47)], crs=4326)
    shapes.to_file("a.geojson")
    with pytest.raises(ValueError, match="only by control points"):
        open_labels("a.geojson", scene)
    with_control_points("same.tif", classes)
    assert open_scene(["a.tif", "same.tif"]).shape == (40, 60, 2)
    with_control_points("other.tif", classes, east=1)
    with pytest.raises(ValueError, match="different control points"):
        open_scene(["a.tif", "other.tif"])


def test_a_camera_s_model_gives_control_points(classes):
    one, east, north = np.eye(20)[:3].tolist()
    model = rasterio.rpc.RPC(0, 1, 47, -1, one, north, 19.5, 20, 11, 1, one, east, 29.5, 30)
    write_tiff("a.tif", [classes], crs=None, transform=None, rpcs=model)
    write_map(open_scene("a.tif")[..., 0], "map.tif")
    with rasterio.open("map.tif") as file:
        corner = file.gcps[0][0]
    assert_allclose([corner.row, corner.col, corner.x, corner.y], [0, 0, 10, 48], atol=0.01)


@pytest.mark.parametrize("name", ["map.tif", "map.png"])
def test_a_system_that_only_a_sidecar_can_hold(classes, name):
    pole = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=40 +lon_0=18 +datum=WGS84"
    write_tiff("a.tif", [classes], crs=pole, transform=Affine(0.1, 0, -3, 0, -0.1, 2))
    scene = open_scene("a.tif")[..., 0]
    write_map(scene.copy(data=np.array(["", "a", "b", "c"])[classes]), name)
    with rasterio.open(name) as file, rasterio.open("a.tif") as source:
        assert (file.crs, file.transform) == (source.crs, source.transform)
        assert ">c<" in Path(f"{name}.aux.xml").read_text()
    assert rs.ground_area(scene > 0) == pytest.approx(24 * 111e3**2, rel=0.01)
