import pickle
import re
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from PIL import Image
from sklearn.metrics import adjusted_rand_score

from benchmarks.simulated import draw_labels, farmland
from riemann_sklearn._cli.main import main
from riemann_sklearn.datasets import open_scene
from tests.datasets.test_scenes import GRID, elements, write_tiff, write_tiffs

WORLD = "10\n0\n0\n-10\n500005\n3999995\n"


@pytest.fixture
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene, truth = farmland(128, (20, 40), 0.6, n_classes=3)
    scene[:6] = truth[:6] = 0
    write_tiffs(tmp_path / "T3", elements(scene, "T"), nodata=0)
    Image.fromarray(draw_labels(truth, 100)).save("labels.png")
    decibels = np.log(np.einsum("...ii->...i", scene).real + 1e-3)
    Image.fromarray((160 + 20 * decibels).astype(np.uint8)).save("photo.png")
    return truth


def run(*extra, scene="T3", labels="labels.png", output="map.tif"):
    main(["map", scene, "--labels", labels, "-o", output, *extra])


def test_a_geotiff_and_a_report(truth, capsys):
    run()
    with rasterio.open("map.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (*GRID.values(), 0)
        assert (file.read(1) == truth).mean() > 0.98
    out, err = capsys.readouterr()
    assert float(re.search(r"Accuracy ([\d.]+)%, class average", out)[1]) > 95
    assert "Mapping: 100%" in err
    assert {path.name for path in Path().iterdir()} == {"T3", "labels.png", "photo.png", "map.tif"}


def test_the_report_is_held_out(truth, rng, capsys):
    Image.fromarray(draw_labels(rng.integers(1, 3, truth.shape, np.uint8), 200)).save("labels.png")
    run()
    assert float(re.search(r"Accuracy ([\d.]+)%", capsys.readouterr().out)[1]) < 62


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_an_image_with_painted_labels(truth, mode, capsys):
    colours = np.array([[0, 0, 0], [200, 0, 0], [0, 90, 0], [9, 9, 250]], np.uint8)
    painted = Image.fromarray(3 - draw_labels(truth, 100))  # An editor's black need not be 0.
    painted.putpalette(colours[::-1].tobytes())
    painted.convert(mode).save("labels.png")
    run("--block-size", "0", scene="photo.png", output="map.PNG")
    found = np.asarray(Image.open("map.PNG").convert("RGB"))
    assert (found == colours[truth]).all(axis=-1)[truth > 0].mean() > 0.9
    assert "1 is #005a00, 2 is #0909fa, 3 is #c80000" in capsys.readouterr().out


def test_labels_on_another_grid_are_resampled(truth, capsys):
    coarse = np.where(truth > 0, 300 + truth.astype("i2"), -1)[20::2, 40::2]
    shifted = rasterio.Affine(20, 0, 5e5 + 400, 0, -20, 4e6 - 200)
    write_tiff("labels.tif", [coarse], transform=shifted, nodata=-1)
    run("--block-size", "999", labels="labels.tif")
    with rasterio.open("map.tif") as file:
        assert (file.read(1)[6:] - 300 == truth[6:]).mean() > 0.95
    assert "No held-out accuracy" in capsys.readouterr().out


def test_a_white_background_needs_the_option(truth, capsys):
    colours = np.array([[255, 255, 255], [200, 0, 0], [0, 90, 0], [9, 9, 250]], np.uint8)
    Image.fromarray(colours[draw_labels(truth, 100)]).save("labels.png")
    with pytest.raises(SystemExit, match="--unlabelled '#ffffff'"):
        run()
    run("--unlabelled", "white", "--block-size", "0")
    assert re.search(r"(?s)Unlabelled: #ffffff\..*3 classes", capsys.readouterr().out)
    run("--unlabelled", "white", "--unlabelled", "#C80000", "--block-size", "0", "--overwrite")
    assert "2 classes" in capsys.readouterr().out


def test_polygons_with_names_and_a_stored_model(truth, rng, capsys):
    names, (rows, columns) = (
        np.array(["", "rye", "oats\x1b[2J", "maize"]),
        np.nonzero(draw_labels(truth, 30)),
    )
    spots = shapely.points(5e5 + 5 + 10 * columns, 4e6 - 5 - 10 * rows)
    shapes = geopandas.GeoDataFrame(
        {"id": rows, "crop": names[truth[rows, columns]]}, geometry=spots, crs=32631
    )
    shapes.to_crs(4326).to_file("a.gpkg")
    run("--field", "crop", "--save", "model", labels="a.gpkg")
    out = capsys.readouterr().out
    assert "in blocks of" in out  # Neighbouring points may lie in one field.
    assert r"1 is maize, 2 is oats\x1b[2J, 3 is rye" in out
    assert "\x1b" not in out
    main(["map", "T3", "--model", "model", "-o", "again.tif"])
    assert Path("again.tif").read_bytes() == Path("map.tif").read_bytes()
    with rasterio.open("map.tif") as file:
        assert (file.read(1) == (4 - truth) % 4).mean() > 0.97
        assert file.tags()["CLASS_3"] == "rye"
    assert "rye" in pickle.loads(Path("model").read_bytes()).classes_


def test_chips(truth, capsys):
    photo = np.asarray(Image.open("photo.png"))
    for name, rows in ("a", np.s_[:70]), ("b", np.s_[70:]):
        Image.fromarray(photo[rows]).save(f"{name}.png")
        Image.fromarray(truth[rows]).save(f"{name}-labels.png")
    chips = ["map", "a.png", "b.png", "--labels", "b-labels.png", "a-labels.png"]
    with pytest.raises(SystemExit, match="name a folder"):
        main([*chips, "-o", "map.tif"])
    main([*chips, "-o", "maps"])
    assert "in whole chips" in capsys.readouterr().out
    assert (np.asarray(Image.open("maps/b.tif")) == truth[70:]).mean() > 0.9


@pytest.mark.parametrize(
    ("dtype", "gap", "output"), [("u1", 255, "map.png"), ("f4", np.nan, "map.tif")]
)
def test_zero_is_a_class_where_gaps_are_marked_otherwise(truth, capsys, dtype, gap, output):
    sparse = draw_labels(truth, 100)
    write_tiff("labels.tif", [np.where(sparse, sparse - 1.0, gap).astype(dtype)], nodata=gap)
    run(labels="labels.tif", output=output)
    with rasterio.open(output) as file:
        found = file.read(1, masked=True)
    assert np.array_equal(found.mask, truth == 0)
    assert (found + 1 == truth).mean() > 0.98
    assert re.search(r"(?m)^ +0 +[1-9]", capsys.readouterr().out)


def test_black_on_a_transparent_layer_is_a_class(truth):
    colours = np.array([[7, 7, 7, 0], [0, 0, 0, 255], [0, 90, 0, 255], [9, 9, 250, 255]], "u1")
    Image.fromarray(colours[draw_labels(truth, 100)]).save("labels.png")
    run("--block-size", "0", output="map.png")
    found = np.asarray(Image.open("map.png").convert("RGBA"))
    assert (found == colours[truth]).all(axis=-1)[truth > 0].mean() > 0.98
    assert not found[truth == 0, 3].any()


@pytest.mark.parametrize(
    ("scene", "world", "output"),
    [
        ("a.png", "a.pgw", "map.tif"),
        ("a.jpg", "a.JGW", "map.png"),
        ("a.jpeg", "a.wld", "map.tif"),
        ("a.tif", "a.tfw", "map.png"),
    ],
)
def test_a_world_file_places_the_map(truth, scene, world, output):
    tags = Image.Exif()
    tags[274] = 3 if scene == "a.jpg" else 1  # A world file speaks of the pixels as stored.
    Image.open("photo.png").save(scene, exif=tags)
    Path(world).write_text(WORLD, newline="\r\n")
    Path("a.prj").write_text(rasterio.CRS.from_user_input(GRID["crs"]).to_wkt(version="WKT1_ESRI"))
    run("--block-size", "0", scene=scene, output=output)
    with rasterio.open(output) as file:
        assert (file.crs, file.transform) == tuple(GRID.values())
        assert (file.read(1) == truth)[truth > 0].mean() > 0.9
    assert open_scene(scene).rio.transform() == GRID["transform"]


def test_a_world_file_is_neither_ignored_nor_overwritten_nor_left_stale(truth):
    Path("photo.pgw").write_text("10\n0\n")
    with pytest.raises(SystemExit, match=r"photo\.pgw is damaged"):
        run(scene="photo.png")
    Path("photo.pgw").rename("map.pgw")
    with pytest.raises(SystemExit, match=r"map\.pgw exists"):
        run(output="map.png")
    run("--overwrite", "--block-size", "0", scene="photo.png", output="map.png")
    assert not Path("map.pgw").exists()


def test_nothing_is_overwritten_unasked(truth):
    Path("map.tif").write_text("mine")
    with pytest.raises(SystemExit, match="exists"):
        run()
    for output in ("labels.png", "T3/T11.tif"):
        with pytest.raises(SystemExit, match="an input"):
            run("--overwrite", output=output)
    assert Path("map.tif").read_text() == "mine"
    run("--overwrite", "--block-size", "0")
    assert Path("map.tif").read_bytes()[:2] == b"II"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "map.jpg"}, r"end in \.tif or \.png"),
        ({"output": "nowhere/map.tif"}, "not a folder that you can write to"),
        ({"scene": "C3"}, "C3 does not exist"),
        ({"labels": "small.png"}, "128 x 128 and 9 x 9 pixels"),
        ({"labels": "fields.geojson"}, "which field"),
        ({"labels": "elsewhere.tif"}, "do not cover the same ground"),
        ({"labels": "ones.png"}, "2 to 255 classes"),
        ({"labels": "labels.jpg"}, "blurs labels"),
        ({"labels": "photo.png"}, "2 to 255 classes"),
    ],
)
def test_mistakes_get_one_line(truth, options, message):
    Image.new("L", (9, 9)).save("small.png")
    Image.open("labels.png").save("labels.jpg")
    Image.new("L", (128, 128), 1).save("ones.png")
    Path("fields.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    write_tiff("elsewhere.tif", [truth], transform=rasterio.Affine(10, 0, 6e5, 0, -10, 4e6))
    with pytest.raises(SystemExit, match=f"error: .*{message}"):
        run(**options)
    assert not Path("map.tif").exists()


def test_a_file_that_is_no_model(truth):
    with pytest.raises(SystemExit, match=r"labels\.png is not a model"):
        main(["map", "T3", "--model", "labels.png", "-o", "map.tif"])


def test_a_stored_model_on_a_single_chip(truth):
    run("--block-size", "0", "--save", "model.pickle", scene="photo.png")
    arguments = ["map", "photo.png", "--model", "model.pickle", "-o", "maps"]
    with pytest.raises(SystemExit, match="did not learn from radar intensities"):
        main([*arguments, "--decibels"])
    main(arguments)
    assert Path("maps/photo.tif").read_bytes() == Path("map.tif").read_bytes()


def test_probabilities_and_areas(truth, capsys):
    run("--probabilities", "p.tif", "--block-size", "0")
    with rasterio.open("p.tif") as file, rasterio.open("map.tif") as found:
        assert (file.crs, file.transform, file.descriptions) == (*GRID.values(), ("1", "2", "3"))
        shares, classes = file.read(masked=True), found.read(1, masked=True)
    assert np.array_equal(shares.mask[0], classes.mask)
    assert np.ma.allclose(shares.sum(axis=0), 1)
    assert (shares.argmax(axis=0) + 1 == classes).all()
    rows = re.findall(r"(?m)^ +\d +([\d,]+) +[\d.]+% +([\d.]+)$", capsys.readouterr().out)
    counts = np.bincount(classes.compressed())[1:]
    assert [int(count.replace(",", "")) for count, _ in rows] == counts.tolist()
    assert [float(area) for _, area in rows] == pytest.approx(counts * 1e-4, rel=0.002)


def test_the_class_weight_reaches_the_model(truth):
    run("--class-weight", "balanced", "--block-size", "0", "--save", "model")
    assert pickle.loads(Path("model").read_bytes()).class_weight == "balanced"


def test_clusters_need_no_labels(truth):
    main(["map", "T3", "--clusters", "3", "-o", "map.tif", "--save", "model"])
    assert adjusted_rand_score(truth.ravel(), np.ravel(Image.open("map.tif"))) > 0.8
    main(["map", "T3", "--model", "model", "-o", "maps", "--probabilities", "shares"])
    assert Path("maps/T3.tif").read_bytes() == Path("map.tif").read_bytes()
    assert open_scene("shares/T3.tif").shape == (128, 128, 3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--clusters 1", "--clusters must"),
        ("--clusters 3 --class-weight shares", "for training on --labels"),
        ("--clusters 3 --probabilities p.png", r"must end in \.tif"),
        ("--clusters 3 --probabilities map.tif", "one name"),
        ("--clusters 3 --save map.tif.aux.xml", "one name"),
    ],
)
def test_options_that_do_not_go_together(truth, words, message):
    with pytest.raises(SystemExit, match=message):
        main(["map", "T3", "-o", "map.tif", *words.split()])


def test_a_png_and_a_tiff_give_one_map(truth):
    Image.open("photo.png").save("photo.tif")
    run("--block-size", "0", "--save", "model", scene="photo.png")
    run("--block-size", "0", scene="photo.tif", output="own.tif")
    main(["map", "photo.tif", "--model", "model", "-o", "stored.tif"])
    assert len({Path(f"{name}.tif").read_bytes() for name in ("map", "own", "stored")}) == 1


@pytest.mark.parametrize(
    ("scene", "labels", "option", "part"),
    [
        ("outer.vrt", "labels.png", "-o", "a.tif"),
        ("outer.vrt", "labels.png", "--save", "inner.vrt"),
        ("T3/T11.tif", "labels.png", "--save", "T3/config.txt"),
        ("photo.png", "labels.png", "--save", "photo.PGW"),
        ("a.img", "labels.png", "--save", "a.hdr"),
        ("/vsizip/a.zip/a.tif", "labels.png", "--save", "a.zip"),
        ("a.tif", "fields.shp", "--save", "fields.dbf"),
        ("a.tif", "outer.vrt", "--probabilities", "a.tif"),
    ],
)
def test_what_an_input_depends_on_is_never_replaced(truth, scene, labels, option, part):
    write_tiff("a.tif", [truth])
    rasterio.shutil.copy("a.tif", "a.img", driver="ENVI")
    rasterio.shutil.copy("a.tif", "inner.vrt", driver="VRT")
    Path("outer.vrt").write_text(Path("inner.vrt").read_text().replace("a.tif", "inner.vrt"))
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a.tif")
    Path("photo.PGW").write_text(WORLD)
    Path("T3/config.txt").touch()
    geopandas.GeoDataFrame(geometry=[shapely.Point(5e5, 4e6)], crs=32631).to_file("fields.shp")
    with pytest.raises(SystemExit, match="is an input, or a part of one"):
        main(["map", scene, "--labels", labels, option, part, "--overwrite"])


def test_the_labels_are_never_a_band(truth):
    with pytest.raises(SystemExit, match=r"labels\.png holds the labels"):
        main(["map", "photo.png", "./labels.png", "--labels", "labels.png", "-o", "map.tif"])


@pytest.mark.parametrize(
    ("scene", "advice"), [(".", "files of the bands"), ("notes.txt", "the file you meant")]
)
def test_advice_on_what_is_no_scene(truth, scene, advice):
    Path("notes.txt").write_text("Sown in May.")
    with pytest.raises(SystemExit, match=advice):
        run(scene=scene)
