"""Files of labels, and maps."""

import os
from pathlib import Path
from xml.etree import ElementTree

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
import xarray as xr
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw

from riemann_sklearn._rasters.labels import encode_labels, label_colours
from riemann_sklearn.datasets import open_labels, open_scene, write_map
from riemann_sklearn.datasets.rasters import _labels
from tests.datasets.test_scenes import GRID, write_tiff

TRUTH = np.kron([[1, 0, 2], [0, 3, 0]], np.ones((10, 10))).astype("u1")
COLOURS = np.array([[0, 0, 0, 255], [200, 0, 0, 255], [0, 90, 0, 255], [9, 9, 250, 255]], "u1")
NAMES = np.array(["", "forêt", "town & <park>", "water"])


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiff("scene.tif", np.ones((1, 20, 30)))
    return open_scene("scene.tif")


def cell(row, column, side=10):
    """Return the polygon around some pixels."""
    left, top = 5e5 + 10 * column, 4e6 - 10 * row
    return shapely.box(left, top - 10 * side, left + 10 * side, top)


def fields(**columns):
    return geopandas.GeoDataFrame(
        columns, geometry=[cell(0, 0), cell(0, 20), cell(10, 10)], crs=32631
    )


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson", "a.shp.zip", None])
@pytest.mark.parametrize("crs", [32631, 4326, 3857])
def test_polygons_in_any_file_and_system(scene, name, crs):
    shapes = fields(kind=NAMES[1:], number=[0, 1, 2]).to_crs(crs)
    if name:
        shapes.to_file(name)
    assert_array_equal(open_labels(name or shapes, scene, "kind"), NAMES[TRUTH])
    assert_array_equal(encode_labels(open_labels(name or shapes, scene, "number")).codes[0], TRUTH)
    with pytest.raises(ValueError, match="has kind, number"):
        open_labels(name or shapes, scene)


@pytest.mark.filterwarnings("ignore:Left out 2 of the shapes")
def test_the_smallest_shape_wins_and_none_is_lost(scene):
    shapes = [
        cell(2, 2, 2),
        cell(7.1, 7.1, 0.2),
        cell(0, 0),
        shapely.Point(5e5 + 295, 4e6 - 5),
        None,
        cell(12, 0, 3),
    ]
    table = geopandas.GeoDataFrame({"k": [1, 2, 3, 4, 5, None]}, geometry=shapes, crs=32631)
    expected = 3 * (TRUTH == 1)
    expected[2:4, 2:4], expected[7, 7], expected[0, 29] = 1, 2, 4
    for rows in table, table[::-1]:
        assert_array_equal(open_labels(rows, scene), expected)
    assert_array_equal(open_labels(table, scene.sortby("y")), expected[::-1])


def test_shapes_that_count_pixels(scene):
    shapes = geopandas.GeoDataFrame(
        {"k": [1, 2]}, geometry=shapely.points([[0.5, 1.5], [2.5, 0.5]])
    )
    shapes.set_crs(4326).to_file("a.geojson")
    assert open_labels("a.geojson", np.ones((2, 3))).values.tolist() == [[0, 0, 2], [1, 0, 0]]
    with pytest.raises(ValueError, match="georeferenced, but the scene is not"):
        open_labels(shapes.set_crs(4326), np.ones((2, 3)))


def test_the_layer_with_the_field_is_taken(scene):
    fields(road=[7, 8, 9]).to_file("a.gpkg", layer="roads")
    fields(kind=[1, 2, 3]).to_file("a.gpkg", layer="crops")
    assert_array_equal(open_labels("a.gpkg", scene, "kind"), TRUTH)
    with pytest.raises(ValueError, match="has roads, crops"):
        open_labels("a.gpkg", scene)


def test_only_the_part_on_the_scene_is_read(scene, monkeypatch):
    corner = GRID["transform"] * rasterio.Affine.translation(-500, -700)
    write_tiff("a.tif", [np.pad(TRUTH, [(700, 9), (500, 9)], constant_values=9)], transform=corner)
    windows, read = [], _labels._read_block
    monkeypatch.setattr(_labels, "_read_block", lambda *a: windows.append(a[-1]) or read(*a))
    assert_array_equal(open_labels("a.tif", scene), TRUTH)
    assert windows == [np.s_[700:720, 500:530]]


@pytest.mark.parametrize("gap", [None, 255])
@pytest.mark.parametrize("crs", [GRID["crs"], None])
def test_the_ground_beyond_the_labels_makes_zero_no_class(scene, gap, crs):
    write_tiff("a.tif", [TRUTH[:, :25]], nodata=gap, crs=crs)
    assert_array_equal(open_labels("a.tif", scene), TRUTH * (np.arange(30) < 25))


@pytest.mark.parametrize(
    ("dtype", "gap", "declared"),
    [("u1", 255, 255), ("i2", -1, None), ("f4", np.nan, None), ("f4", -3.4e38, None)],
)
def test_zero_is_a_class_and_stays_one_in_a_crop(scene, dtype, gap, declared):
    write_tiff("a.tif", [np.where(TRUTH, TRUTH - 1.0, gap).astype(dtype)], nodata=declared)
    labels = open_labels("a.tif", scene)
    assert_array_equal(encode_labels(labels).codes[0], TRUTH)
    assert encode_labels(labels[:10, :10]).classes.tolist() == [0]


@pytest.mark.parametrize("form", ["RGB", "RGBA", "editor's palette", "transparent", "no data"])
def test_painted_classes_are_named_by_colour(scene, form):
    painted = Image.fromarray(COLOURS[TRUTH])
    if form == "editor's palette":
        painted = Image.fromarray(3 - TRUTH)
        painted.putpalette(COLOURS[::-1, :3].tobytes())
    elif form == "transparent":
        painted = Image.fromarray(
            np.where(TRUTH[..., None], COLOURS[TRUTH], np.uint8([7, 7, 7, 0]))
        )
    options = {"transparency": (0, 0, 0)} if form == "no data" else {}
    painted.convert("RGB" if form in ("RGB", "no data") else painted.mode).save("a.png", **options)
    assert_array_equal(
        open_labels("a.png", scene), np.array(["", "#c80000", "#005a00", "#0909fa"])[TRUTH]
    )


def test_a_palette_keeps_its_numbers_and_colours(scene):
    painted = Image.fromarray(TRUTH)
    painted.putpalette(COLOURS[:, :3].tobytes())
    painted.save("a.png")
    labels = open_labels("a.png", scene)
    write_map(labels, "map.png", colours=labels.colours)
    assert_array_equal(Image.open("map.png"), TRUTH)
    assert_array_equal(
        Image.open("map.png").convert("RGBA"), COLOURS[TRUTH] * (TRUTH > 0)[..., None]
    )


@pytest.mark.parametrize(("mode", "white"), [("RGB", "#ffffff"), ("L", 255)])
def test_a_white_background_is_left_to_the_user(scene, mode, white):
    Image.fromarray(np.where(TRUTH[..., None], COLOURS[TRUTH], 255)).convert(mode).save("a.png")
    with pytest.raises(ValueError, match=f"unlabelled={white!r}"):
        open_labels("a.png", scene)
    assert_array_equal(
        encode_labels(open_labels("a.png", scene, unlabelled=white)).codes[0] > 0, TRUTH > 0
    )


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_blended_rims_are_not_learned_as_classes(scene, mode):
    strokes = Image.new("RGB", (512, 512))
    for top, colour in [(50, "red"), (250, "lime")]:
        ImageDraw.Draw(strokes).line([(40, top), (470, top + 130)], colour, 40)
    strokes.convert(mode).reduce(4).save("a.png")
    with pytest.raises(ValueError, match="only on the rims"):
        open_labels("a.png", np.ones((128, 128)))


def test_a_chip_that_is_all_black_among_painted_ones(scene):
    Image.fromarray(COLOURS[TRUTH]).save("a.png")
    Image.fromarray(COLOURS[0 * TRUTH]).save("b.png")
    assert (open_labels(["a.png", "b.png"], [scene, scene])[1] == "").all()


def test_a_mask_whose_zero_is_declared_as_no_data(scene):
    write_tiff("a.tif", [np.uint8(TRUTH == 2)], nodata=0)
    assert encode_labels(open_labels("a.tif", scene)).classes.tolist() == [1]
    assert encode_labels(open_labels("a.tif", scene, unlabelled=None)).classes.tolist() == [0, 1]


def test_chips_are_judged_together(scene):
    for k in 1, 2:
        Image.fromarray(np.uint8(k * (k == TRUTH))).save(f"{k}.png")
    assert encode_labels(open_labels("1.png", scene)).classes.tolist() == [0, 1]
    assert encode_labels(open_labels(["1.png", "2.png"], [scene, scene])).classes.tolist() == [1, 2]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.gpkg", "a.shp", "a.geojson"])
def test_labels_that_are_cut_short_are_named(scene, rng, name):
    if name in ("a.png", "a.tif"):
        Image.fromarray(rng.integers(3, size=(20, 30), dtype="u1")).save(name)
    else:
        fields(k=[1, 2, 3]).to_file(name)
    os.truncate(name, os.path.getsize(name) * 6 // 10)
    with pytest.raises(OSError, match=f"{name}.*damaged"):
        open_labels(name, scene)


@pytest.mark.parametrize("name", ["map.tif", "map.png"])
@pytest.mark.parametrize("classes", [None, NAMES[1:]])
def test_a_map_keeps_its_names_and_its_place(scene, name, classes):
    legend = write_map(open_labels(fields(k=NAMES[1:]), scene), name, classes=classes)
    assert legend == dict(enumerate([None, *NAMES[1:]]))
    rasterio.shutil.copy(name, "seen.vrt", driver="VRT")  # What GDAL makes of the files.
    assert [c.text or "" for c in ElementTree.parse("seen.vrt").iter("Category")] == NAMES.tolist()
    with rasterio.open(name) as file:
        assert (file.crs, file.transform, file.nodata) == (*GRID.values(), 0)
        assert_array_equal(file.read(1), TRUTH)


@pytest.mark.parametrize("classes", [None, [0, 255]])
def test_a_map_of_0_and_255_has_another_number_for_gaps(scene, classes):
    write_map(np.ma.array([[0, 255, 0]], mask=[0, 0, 1]), "map.tif", classes=classes)
    with rasterio.open("map.tif") as file:
        assert file.read(1, masked=True).tolist() == [[0, 255, None]]


def test_overwriting_leaves_nothing_of_the_old_map(scene):
    write_map(open_labels(fields(k=NAMES[1:]), scene), "map.tif")
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open("map.tif", "r+") as file:
        file.build_overviews([2])
    for name in "map.tfw", "map.prj":  # The second may be a shapefile's.
        Path(name).touch()
    os.chmod("map.tif", 0o600)
    with pytest.raises(FileExistsError):
        write_map(TRUTH, "map.tif")
    write_map(TRUTH, "map.tif", overwrite=True)
    assert sorted(os.listdir()) == ["map.prj", "map.tif", "scene.tif"]
    assert os.stat("map.tif").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_white_names_the_background_of_grey_labels(scene, mode):
    Image.fromarray(np.array([255, 60, 120, 180], "u1")[TRUTH]).convert(mode).save("labels.png")
    assert_array_equal(open_labels("labels.png", scene, unlabelled="#ffffff"), 60 * TRUTH)


def test_unlabelled_need_not_be_spelled_as_the_labels_are(scene):
    Image.fromarray(COLOURS[TRUTH]).save("labels.png")
    found = open_labels("labels.png", scene, unlabelled=["#000000", "#C80000"])
    assert_array_equal(found != "", TRUTH > 1)
    found = open_labels(fields(code=["0", "11", "12"]), scene, unlabelled=0)
    assert_array_equal(found != "", TRUTH > 1)


def test_overwriting_keeps_the_world_file_of_another_tiff(scene):
    Path("scene.tfw").write_text("10\n0\n0\n-10\n500005\n3999995\n")
    for overwrite in False, True:
        write_map(TRUTH, "scene.tiff", overwrite=overwrite)
    assert Path("scene.tfw").exists()


@pytest.mark.parametrize("gap", [0, 255])
def test_painted_labels_with_both_alpha_and_a_no_data_value(scene, gap):
    painted = COLOURS[TRUTH]
    painted[TRUTH == 0, :3], painted[TRUTH == 3, 3] = gap, 0
    write_tiff("a.tif", np.moveaxis(painted, 2, 0), nodata=gap, photometric="RGB", alpha="yes")
    assert_array_equal(open_labels("a.tif", scene), np.array(["", "#c80000", "#005a00", ""])[TRUTH])


@pytest.mark.parametrize(
    ("unlabelled", "classes"),
    [("#555555", [0, 170, 255]), ("#FFFFFF", [0, 85, 170]), (["#ffffff", 0], [85, 170])],
)
def test_any_grey_may_be_named_by_its_colour(scene, unlabelled, classes):
    Image.fromarray(85 * TRUTH).convert("RGB").save("a.png")
    assert encode_labels(open_labels("a.png", scene, None, unlabelled)).classes.tolist() == classes


def test_names_that_differ_in_case_are_two_classes():
    assert encode_labels([["A", "a", "b"]], unlabelled="a").classes.tolist() == ["A", "b"]


@pytest.mark.parametrize("are_given", [False, True])
@pytest.mark.parametrize(
    ("classes", "gap"),
    [([1, 2], -3.4e38), ([1, 2], 9.96921e36), ([1, 2], np.nan), (["b", "na"], "NA")],
)
def test_a_map_s_no_data_value_is_no_class(scene, classes, gap, are_given):
    found = xr.DataArray([[gap, *classes]], dims=("y", "x"), attrs={"_FillValue": gap}).chunk(1)
    legend = write_map(found, "a.png", classes=classes if are_given else None)
    assert legend == {0: None, 1: classes[0], 2: classes[1]}
    assert_array_equal(Image.open("a.png"), [[0, 1, 2]])


def save_with_palette(name, order, colours=COLOURS):
    """Save the colours of TRUTH, with the palette's entries in this order."""
    picture = Image.fromarray(np.argsort(order)[TRUTH].astype("u1"))
    picture.putpalette(colours[order, :3].tobytes())
    picture.save(name)
    return name


@pytest.mark.parametrize("order", [[0, 3, 1, 2], [2, 1, 3, 0], None])
@pytest.mark.parametrize("are_opened_together", [False, True])
def test_painted_files_are_matched_by_colour(scene, order, are_opened_together):
    Image.fromarray(COLOURS[TRUTH]).save("b.png")
    files = [
        save_with_palette("a.png", [0, 1, 2, 3]),
        save_with_palette("b.png", order) if order else "b.png",
    ]
    labels = (
        open_labels(files, [scene, scene])
        if are_opened_together
        else [open_labels(file, scene) for file in files]
    )
    codes, classes, _ = encode_labels(labels)
    assert classes.tolist() == ["#005a00", "#0909fa", "#c80000"]
    assert_array_equal(codes, [np.array([0, 3, 1, 2])[TRUTH]] * 2)


@pytest.mark.parametrize("trained", [[0, 1, 2, 3], [3, 2, 1, 0]])
@pytest.mark.parametrize("tested", [[0, 1, 2, 3], [0, 3, 1, 2], [2, 1, 3, 0]])
def test_a_model_s_classes_are_matched_by_colour(scene, trained, tested):
    first = open_labels(save_with_palette("a.png", trained), scene)
    second = open_labels(save_with_palette("b.png", tested), scene)
    (expected,), known, _ = encode_labels(first)
    (codes,), classes, _ = encode_labels(second, None, "auto", known, label_colours(first))
    assert_array_equal(classes, known)
    assert_array_equal(codes, expected)


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 1, 3, 0]])
def test_an_entry_of_a_palette_is_named_by_colour_or_number(scene, order):
    save_with_palette("a.png", order)
    for unlabelled in ["#C80000", "#123456"], 1:
        (codes,), *_ = encode_labels(open_labels("a.png", scene, unlabelled=unlabelled))
        assert_array_equal(codes == 0, TRUTH == 1)


def test_a_land_cover_map_keeps_its_numbers_whatever_its_palette(scene):
    write_map(scene[..., 0].copy(data=11 * TRUTH), "a.tif", colours={11: "#ffffff"})
    assert_array_equal(open_labels("a.tif", scene), 11 * TRUTH)
    assert encode_labels(open_labels("a.tif", scene, unlabelled=None)).classes[0] == 0


@pytest.mark.parametrize(
    ("header", "separator", "crs"),
    [
        ("longitude latitude kind", ",", 4326),
        ("\ufeffLon Lat kind", ";", 4326),
        ("X Y kind", "\t", 32631),
        ("Easting Northing kind", ",", 32631),
    ],
)
def test_points_in_a_table(scene, header, separator, crs):
    points = fields().centroid.translate(5, -5).to_crs(crs)
    rows = [header.split(), *zip(points.x, points.y, ["NA", "forêt", "oats"], strict=True)]
    text = "\r\n".join(separator.join(map(str, row)) for row in rows)
    Path("a.CSV").write_bytes((text.replace(".", ",") if separator == ";" else text).encode())
    labels = open_labels("a.CSV", scene).values
    assert np.argwhere(labels).tolist() == [[5, 5], [5, 25], [15, 15]]
    assert labels[labels != ""].tolist() == ["NA", "forêt", "oats"]


def test_a_table_of_pixels_and_one_without_places(scene):
    Path("a.csv").write_text("x,y,k\n0,0,1\n1,0,2\n0,1,2\n1,1,1\n")  # GDAL also sees a raster here.
    assert open_labels("a.csv", np.ones((2, 3))).values.tolist() == [[1, 2, 0], [2, 1, 0]]
    Path("a.csv").write_text("across,down,k\n0,0,1\n")
    with pytest.raises(ValueError, match=r"longitude and latitude.*across, down, k"):
        open_labels("a.csv", scene)


def test_a_geojson_whose_numbers_are_no_degrees_has_the_scene_s_units(scene):
    fields(k=[1, 2, 3]).set_crs(4326, allow_override=True).to_file("a.geojson")
    assert_array_equal(open_labels("a.geojson", scene), TRUTH)


def test_two_spellings_of_a_class(scene):
    labels = open_labels(fields(k=["bl\xe9", "ble\u0301 ", "oats"]), scene)
    assert encode_labels(labels).classes.tolist() == ["blé", "oats"]
    with pytest.raises(ValueError, match="letter case"):
        open_labels(fields(k=["rye", "Rye", "oats"]), scene)


@pytest.mark.parametrize("levels", [[0, 255, 255, 0], [0, 60, 120, 180]])
def test_grey_masks_are_matched_however_they_are_stored(scene, levels):
    picture, greys = Image.fromarray(np.uint8(levels)[TRUTH]), np.unique(levels)
    picture.save("0.png")
    picture.convert("RGB").save("1.png")
    picture.convert("1" if len(greys) == 2 else "L").save("2.png")
    for name, order in ("3.png", greys), ("4.png", greys[::-1]):
        indexed = Image.fromarray((np.asarray(picture)[..., None] == order).argmax(2).astype("u1"))
        indexed.putpalette(np.repeat(order, 3).tolist())
        indexed.save(name)
    labels = [open_labels(f"{k}.png", scene, unlabelled=None) for k in range(5)]
    codes, classes, _ = encode_labels(labels)
    assert len(classes) == len(greys)
    assert_array_equal(codes, [1 + greys.searchsorted(picture)] * 5)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", [3, 6])
def test_labels_are_turned_upright_like_their_picture(scene, suffix, orientation):
    tags = Image.Exif()
    tags[274] = orientation
    Image.fromarray(TRUTH).save(f"a.{suffix}", exif=tags)
    picture = open_scene(f"a.{suffix}")
    assert not np.array_equal(picture[..., 0], TRUTH)
    assert_array_equal(open_labels(f"a.{suffix}", picture), picture[..., 0])
