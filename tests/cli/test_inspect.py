import csv
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from riemann_sklearn._cli.main import main
from tests.defects.test_detector import spoilt, surfaces


def save(path, image):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(255 * image)).save(path)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for k, image in enumerate(surfaces(0, 16, (64, 80))):
        save(f"good/{k}.png", image[: 64 - k])
    save("new/sound/0.png", surfaces(1, 1, (48, 48))[0])
    save("new/scratched/0.png", next(spoilt(1, "scratch"))[0])


def test_verdicts_and_pictures_despite_bad_files(capsys):
    for path in "good/broken.png", "new/broken.png":
        Path(path).write_bytes(b"no image")
    save("new/grey.png", np.ones((64, 64)))
    save("new/tiny.png", np.ones((20, 64, 3)))
    with pytest.raises(SystemExit, match="4 skipped"):
        main(["inspect", "good", "new", "missing.png", "-o", "out"])
    out, err = capsys.readouterr()
    rows = [(Path(path), *rest) for path, *rest in csv.reader(out.splitlines()[1:])]
    assert [(path.parent.name, verdict, float(score) < 0) for path, verdict, score, *_ in rows] == [
        ("scratched", "defective", True),
        ("sound", "good", False),
    ]
    assert err.count("skipped:") == 5
    for path, verdict, *_ in rows:
        picture = np.asarray(Image.open(f"out/{path.parent.name}/0.png.heat.png"))
        assert picture.shape == np.shape(Image.open(path))
        assert (picture == [255, 0, 0]).all(axis=2).any() == (verdict == "defective")


def test_one_grey_image_is_named_and_left_out(capsys):
    save("good/grey.png", surfaces(3, 1)[0, ..., 1])
    save("tinted.png", next(spoilt(1, "tint"))[0])
    main(["inspect", "good", "tinted.png"])
    out, err = capsys.readouterr()
    assert "tinted.png,defective," in out
    assert "grey.png has 1 channel" in err


def test_grey_stored_as_rgb_is_grey(capsys):
    for k, image in enumerate(surfaces(0, 16, (64, 80))):
        save(f"good/{k}.png", image[..., [1, 1, 1]])
    save("grey.png", np.asarray(Image.open("good/0.png"))[..., 0] / 255)
    main(["inspect", "good", "grey.png"])
    assert "grey.png,good," in capsys.readouterr().out


def test_a_defective_image_among_the_good_is_named(capsys):
    save("good/slip.png", next(spoilt(2, "scratch"))[0])
    main(["inspect", "good", "new"])
    lines = [line for line in capsys.readouterr().err.splitlines() if "check:" in line]
    assert len(lines) <= 3
    assert any("slip.png" in line for line in lines)


def test_a_saved_detector_gives_the_same_table_with_the_defects_box(capsys):
    image = surfaces(1, 1, (120, 160))[0]
    image[70:90, 30:70] = [0, 0, 1]
    save("stain.png", image)
    main(["inspect", "good", "--save", "model", "stain.png", "new/sound"])
    table = capsys.readouterr().out
    main(["inspect", "--model", "model", "stain.png", "new/sound"])
    assert capsys.readouterr().out == table
    stain, sound = csv.DictReader(table.splitlines())
    left, top, width, height, area = map(int, list(stain.values())[3:])
    assert_allclose([left, top, left + width, top + height], [30, 70, 70, 90], atol=20)
    assert width * height / 2 < area <= width * height
    assert sound["area"] == ""
    for arguments, message in [
        (["good", "--save", "model"], "--overwrite"),
        (["good", "--save", "good/0.png", "--overwrite"], "0.png"),
        (["--model", "stain.png", "new"], "stain.png"),
        (["--model", "model", "new", "--region", "stain.png"], "need GOOD_FOLDER"),
        (["good", "new", "--region", "good/0.png"], "no mask"),
        (["good"], "--save"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(["inspect", *arguments])


@pytest.mark.parametrize("way", ["alpha", "region"])
def test_a_serial_number_that_is_transparent_or_outside_the_region_is_not_judged(capsys, rng, way):
    images, is_shown = surfaces(0, 18, (64, 80)), np.ones((64, 80))
    images[16:, :24, :32], is_shown[:24, :32] = rng.integers(2, size=(2, 24, 32, 1)), 0
    images[17, 44:46, 20:70] *= 1.5
    for k, image in enumerate(images.clip(0, 1)):
        path = f"good/{k}.png" if k < 16 else f"{k}.png"
        save(path, np.dstack([image, is_shown]) if way == "alpha" else image)
    save("mask.png", is_shown)
    options = ["--region", "mask.png"] if way == "region" else []
    main(["inspect", "good", "16.png", "17.png", *options])
    sound, scratched = csv.DictReader(capsys.readouterr().out.splitlines())
    assert float(sound["score"]) > -0.2 > float(scratched["score"])
    assert int(scratched["top"]) + int(scratched["height"]) / 2 == pytest.approx(45, abs=8)


def test_subfolders_are_held_out_whole(capsys, rng):
    for k, item in enumerate(surfaces(0, 4, (48, 48)).repeat(10, axis=0)):
        save(f"items/{k // 10}/{k}.png", (item + 0.002 * rng.normal(size=item.shape)).clip(0, 1))
    main(["inspect", "items", "new/sound"])
    assert ",good," in capsys.readouterr().out


def test_nothing_is_overwritten_unasked(capsys):
    command = ["inspect", "good", "new/sound/0.png", "-o", "out"]
    (picture := Path("out/0.png.heat.png")).parent.mkdir()
    picture.write_text("mine")
    with pytest.raises(SystemExit):
        main(command)
    assert picture.read_text() == "mine"
    assert "--overwrite" in capsys.readouterr().err
    main([*command, "--overwrite"])
    assert Image.open(picture).size == (48, 48)
    for arguments, message in [
        (["good", "new", "-o", "good/maps"], "among the inputs"),
        (["nowhere", "new"], "not a folder"),
        (["good", "new", "--false-alarm-rate", "5"], "--false-alarm-rate"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(["inspect", *arguments])


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("other.pkl new", "after --model"),
        ("--model good/0.png other.pkl", "order of the arguments"),
        ("--model other.pkl new", "it holds a dict"),
        ("good new -o other.pkl", "Name a folder for the pictures"),
    ],
)
def test_advice_on_misplaced_arguments(arguments, advice):
    Path("other.pkl").write_bytes(pickle.dumps({}))
    with pytest.raises(SystemExit, match=advice):
        main(["inspect", *arguments.split()])
