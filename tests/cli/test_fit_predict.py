import csv
import io
import re

import joblib
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import data

from riemann_sklearn._cli.main import main
from tests.textures.networks import tiny_network

TEXTURES = {"=brick": data.brick(), "grass, dry": data.grass(), "gravé": data.gravel()}


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def run(capsys, *arguments):
    """Return the exit message or None, and the two streams."""
    try:
        main(list(map(str, arguments)))
    except SystemExit as end:
        return end.code, *capsys.readouterr()
    return None, *capsys.readouterr()


def table(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("textures")
    for name, image in TEXTURES.items():
        save(folder / f"{name}.png", image[:, :256])
    main(["fit", str(folder), "-o", str(folder / "model")])
    return folder / "model"


@pytest.fixture
def small_folder(tmp_path):
    for name, image in {"a": data.brick(), "b": data.grass()}.items():
        save(tmp_path / "set" / f"{name}.png", np.dstack([image[:64, :96]] * 3))
    return tmp_path / "set"


def test_files_and_folders_known_and_unknown(model, tmp_path, capsys, rng):
    for i, image in enumerate(TEXTURES.values()):
        save(tmp_path / "new" / f"{i}" / "a.JPG", ndimage.gaussian_filter(image[:, 256:], 0.8))
    others = {"blank": np.full((90, 200), 7), "noise": rng.integers(0, 256, (200, 200))}
    for name, image in (others | {"page": data.page()}).items():
        save(tmp_path / f"{name}.png", image.astype(np.uint8))
    error, out, _ = run(capsys, "predict", model, tmp_path / "new", *sorted(tmp_path.glob("*.png")))
    rows = table(out)
    assert error is None
    assert [row["label"] for row in rows[:3]] == ["'=brick", "grass, dry", "gravé"]
    assert min(float(row["probability"]) for row in rows[:3]) > 0.9
    assert [row["unknown"] for row in rows] == ["false"] * 3 + ["true"] * 3
    assert [float(row["familiarity"]) < 0 for row in rows] == [False] * 3 + [True] * 3
    assert joblib.load(model).predict([data.grass()[:, 256:]]).tolist() == ["grass, dry"]


def test_bad_files_are_reported_and_names_stay_text(model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1.png", "@a.png", "a;=b.png"]
    for name in names:
        save(tmp_path / name, data.grass()[:100, :100])
    save(tmp_path / "tiny.png", data.grass()[:4])
    save(tmp_path / "holes.tif", np.full((20, 20), np.nan, np.float32))
    (tmp_path / "broken.png").write_text("no image")
    (tmp_path / "empty").mkdir()
    bad = ["broken.png", "tiny.png", "holes.tif", "missing.png", "empty"]
    error, out, err = run(capsys, "predict", model, *bad, *names)
    assert [row["file"] for row in table(out)] == ["'=1+1.png", "'@a.png", "a;=b.png"]
    assert '"a;=b.png"' in out
    assert re.findall(r"skipped: (\S+)", err) == bad
    assert "5 skipped" in error


def test_the_report_holds_out_whole_specimens(tmp_path, capsys):
    # The classes' specimens are swapped, so only a leak could get any right.
    brick, grass = data.brick(), data.grass()
    for name, image in {"a/x": brick, "a/y": grass, "b/x": grass[256:], "b/y": brick[256:]}.items():
        for i in range(2):
            save(tmp_path / name / f"{i}.png", image[:128, 128 * i : 128 * (i + 1)])
    (tmp_path / "a/x/broken.png").touch()
    error, out, err = run(capsys, "fit", tmp_path, "-o", tmp_path / "model")
    assert error is None
    assert "8 images in 2 classes" in out
    assert "Held-out accuracy: 0.0% of images" in out
    assert "several specimens (2)" in out
    assert "    0.0%  'a'" in out
    assert "nothing about other specimens" not in out
    assert "100.0%  'a' taken for 'b'" in out
    assert "broken.png is not a readable image: the file is empty" in err


def test_nothing_is_overwritten_unasked(small_folder, tmp_path, capsys):
    (output := tmp_path / "model").write_text("precious")
    assert "--overwrite" in run(capsys, "fit", small_folder, "-o", output)[0]
    assert "write to" in run(capsys, "fit", small_folder, "-o", tmp_path / "no/model")[0]
    image = small_folder / "a.png"
    assert "is an input" in run(capsys, "fit", small_folder, "-o", image, "--overwrite")[0]
    assert "not a model" in run(capsys, "predict", output, image)[0]
    assert "comes first" in run(capsys, "predict", small_folder, output)[0]
    assert output.read_text() == "precious"
    assert run(capsys, "fit", small_folder, "-o", output, "--overwrite")[0] is None
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "set"]


def test_a_colour_model_refuses_grey_files(small_folder, tmp_path, capsys):
    run(capsys, "fit", small_folder, "-o", tmp_path / "model", "--color", "--rotation-invariant")
    save(tmp_path / "grey.png", data.grass())
    _, out, err = run(capsys, "predict", tmp_path / "model", tmp_path / "grey.png", small_folder)
    assert [row["label"] for row in table(out)] == ["a", "b"]
    assert "grey.png has 1 channel" in err


def test_a_class_without_readable_images_ends_the_fit(small_folder, tmp_path, capsys):
    (small_folder / "c.heic").touch()
    error, _, err = run(capsys, "fit", small_folder, "-o", tmp_path / "model")
    assert "class 'c'" in error
    assert "HEIF" in err
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("command", ["fit", "predict"])
def test_the_help_warns_of_pickles(command, capsys):
    assert re.search("pickle.*trust", run(capsys, command, "--help")[1], re.DOTALL)


@pytest.mark.parametrize("options", [[], ["--patch-size", 128]])
def test_small_tiles_teach_large_images(tmp_path, capsys, options):
    for label, image in zip("abc", TEXTURES.values(), strict=True):
        save(tmp_path / "new" / f"{label}.png", image[:, 256:])
        for i in range(24):
            save(tmp_path / "set" / label / f"{i}.png", image[20 * i :, 9 * i :][:12, :12])
    report = run(capsys, "fit", tmp_path / "set", "-o", tmp_path / "model", *options)[1]
    rows = table(run(capsys, "predict", tmp_path / "model", tmp_path / "new")[1])
    assert [row["label"] for row in rows] == ["a", "b", "c"]
    assert joblib.load(tmp_path / "model").file_settings_["patch_size"] == 12
    assert "nothing about other specimens" in report
    assert re.findall(r"%  '(.)'\n", report) == ["a", "b", "c"]
    assert "Single patches" not in report


def test_a_copy_is_not_held_out_from_its_original(tmp_path, capsys):
    for name in ["a/1.png", "a/1 copy.tif", "b/1.png", "b/2.png"]:
        save(tmp_path / name, (data.brick() if name < "b" else data.grass())[:64, :64])
    _, out, err = run(capsys, "fit", tmp_path, "-o", tmp_path / "model")
    assert "2 images in 2 classes" in out
    assert "Classes with one image (2)" in out
    assert err.count("is a copy of") == 2
    save(tmp_path / "b/3.png", data.brick()[:64, :64])
    assert "one image in two classes" in run(capsys, "fit", tmp_path, "-o", tmp_path / "other")[0]


def test_a_skipped_image_is_not_overwritten(tmp_path, capsys):
    save(tmp_path / "a/1.png", data.brick()[:64, :64])
    save(tmp_path / "b/1.png", data.grass()[:64, :64])
    (photo := tmp_path / "b/2.heic").write_text("precious")
    assert "is an input" in run(capsys, "fit", tmp_path, "-o", photo, "--overwrite")[0]
    assert photo.read_text() == "precious"


def test_control_characters_in_names_stay_text(tmp_path, capsys):
    try:
        for name, image in ("a\x1b[2J", data.brick()), ("b\nc", data.grass()):
            save(tmp_path / "set" / name / "\r1.png", image[:64, :128])
    except OSError:
        pytest.skip("This file system refuses such names")
    (tmp_path / "set/b\nc/\x07.png").touch()
    fitted = run(capsys, "fit", tmp_path / "set", "-o", tmp_path / "\x1bmodel")
    _, out, err = run(capsys, "predict", tmp_path / "\x1bmodel", tmp_path / "set")
    assert [row["label"] for row in table(out)] == [r"a\x1b[2J", r"b\nc"]
    assert not re.search("[\x07\x1b\r]", "".join([*fitted[1:], out, err]))


def test_a_network_from_a_table_and_after_a_move(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network, rows = tiny_network(tmp_path / "network"), ["file,class,specimen"]
    for label, image in ("a", data.brick()), ("b", data.grass()):
        for i in range(4):
            save(tmp_path / "set" / f"{label}{i}.png", image[:64, 64 * i :][:, :64])
            rows.append(f"set/{label}{i}.png,{label},{i // 2}")
    (tmp_path / "labels.csv").write_text("\n".join([*rows, "skip.png,c,0"]))
    options = ["-o", "model", "--network", "network", "--exclude", "skip.*"]
    assert "several specimens (2)" in run(capsys, "fit", "labels.csv", *options)[1]
    monkeypatch.chdir("set")
    out = run(capsys, "predict", "../model", ".")[1]
    assert [row["label"] for row in table(out)] == list("aaaabbbb")
    network.rename(tmp_path / "moved")
    assert "cannot be loaded" in run(capsys, "predict", "../model", ".")[0]
    assert run(capsys, "predict", "../model", ".", "--network", "../moved")[1] == out


def test_options_for_a_network_are_refused_without_one(model, small_folder, tmp_path, capsys):
    for arguments in (
        ["predict", model, small_folder, "--network", "facebook/dinov2-small"],
        ["predict", model, small_folder, "--device", "cuda"],
        ["fit", small_folder, "-o", tmp_path / "model", "--device", "cuda"],
        ["inspect", small_folder, small_folder, "--device", "cuda"],
    ):
        error, out, _ = run(capsys, *arguments)
        assert "uses no network" in error
        assert not out


def test_an_image_that_a_network_refuses_is_named(small_folder, tmp_path, capsys):
    options = ["--network", tiny_network(tmp_path / "network")]
    model, bad = tmp_path / "model", small_folder / "z.tif"
    run(capsys, "fit", small_folder, "-o", model, *options)
    Image.fromarray(data.moon()[:64, :128].astype("f4")).save(bad)
    for arguments in (
        ["fit", small_folder, "-o", model, "--overwrite", *options],
        ["inspect", small_folder, bad, *options],
        ["predict", model, bad],
    ):
        assert "z.tif has values" in str(run(capsys, *arguments))
