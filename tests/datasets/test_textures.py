import sys
import unicodedata

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from riemann_sklearn.datasets import add_luminosity_gradient, disjoint_splits, load_textures


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def test_subfolders_strays_and_positions(rng, tmp_path):
    pixels, accented = rng.integers(0, 256, (40, 56), np.uint8), unicodedata.normalize("NFD", "été")
    for name in [
        "a/1.png",
        "a/deep/2.JPG",
        f"{accented}/1.png",
        ".cache/1.png",
        "__MACOSX/a/1.png",
    ]:
        save(tmp_path / name, pixels)
    for name in [".DS_Store", "README.txt", "a/Thumbs.db", "a/._1.png", "notes/x.md"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("stray")
    textures = load_textures(tmp_path, 16, 12)
    assert textures.target_names.tolist() == ["a", "été"]
    assert_array_equal(textures.target, np.repeat([0, 0, 1], 12))
    assert_array_equal(textures.source, np.repeat([0, 1, 2], 12))
    for patch, (row, column) in zip(textures.images[:12], textures.positions, strict=False):
        assert_allclose(patch * 255, pixels[row : row + 16, column : column + 16], atol=1e-4)
    save(tmp_path / "a/3.png", pixels[:9])
    assert [image.shape[0] for image in load_textures(tmp_path, None).images] == [40, 9, 40, 40]
    with pytest.raises(ValueError, match=r"3\.png has 9 x 56 pixels, smaller than the patch"):
        load_textures(tmp_path, 16)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no images"),
        (["a.png", "b/c.png"], "ambiguous"),
        (["a.png", "a.bmp"], "a.png share their stem"),
        (["a/1.jpg", "a/1.png", "b/1.jpg"], "1.png share their stem.*mask"),
        (["a/1.jpg", "a/1_Mask.png", "b/1.jpg"], "1_Mask.png share their stem"),
        (["a/1.png", "b/1.HEIC"], "1.HEIC is a HEIF"),
        (["a.png", "b.cr2"], "b.cr2 is a camera's raw file"),
        (["a/1.png", "b/scan"], "b holds files like scan"),
    ],
)
def test_unclear_folders(tmp_path, names, message):
    for name in names:
        save(tmp_path / name, np.zeros((8, 8), np.uint8), format="png")
    with pytest.raises(ValueError, match=message):
        load_textures(tmp_path, 8)


@pytest.mark.parametrize(("size", "stride"), [(16, 4), (15, 7), (20, 20)])
def test_splits_share_no_pixel(tmp_path, size, stride):
    shapes = {"a/1": (64, 64), "b/1": (21, 77), "c/1": (30, 30), "c/2": (40, 30), "c/3": (30, 30)}
    for name, shape in shapes.items():
        save(tmp_path / f"{name}.png", np.zeros(shape, np.uint8))
    textures = load_textures(tmp_path, size, stride)
    source, positions = textures.source, textures.positions
    for train, test in disjoint_splits(textures):
        near = (abs(positions[train, None] - positions[test]) < size).all(axis=-1)
        same_image = source[train, None] == source[test]
        assert not (near & same_image).any()
        assert not same_image[textures.target[train] == 2].any()
        assert set(textures.target[train]) == set(textures.target[test]) == {0, 1, 2}
    with pytest.raises(ValueError, match="Class 'a' has one image"):
        disjoint_splits(load_textures(tmp_path, None))


def test_luminosity_gradient():
    colour = np.full((2, 3, 4, 3), 200, np.uint8)
    assert_allclose(add_luminosity_gradient(colour)[1, 2, :, 1], [20, 80, 140, 200])
    assert_allclose(
        add_luminosity_gradient([np.ones((3, 2))], 0, 2, "vertical")[0][:, 1], [0, 1, 2]
    )
    assert (colour == 200).all()


def blank_folder(folder, names):
    for name in names:
        save(folder / name, np.zeros((8, 8), np.uint8), format="png")


def test_a_raw_file_beside_its_export_and_an_empty_class(tmp_path):
    blank_folder(tmp_path, ["a/1.jpg", "a/1.NEF", "b/1.jpg"])
    (tmp_path / "c").mkdir()
    with pytest.warns(UserWarning, match="c is empty"):
        assert load_textures(tmp_path, None).filenames.tolist() == ["a/1.jpg", "b/1.jpg"]


@pytest.mark.skipif(sys.platform == "win32", reason="Links need privileges there")
def test_links_add_no_copies(tmp_path):
    blank_folder(tmp_path, ["set/a/1.png", "set/b/1.png", "elsewhere/1.png"])
    root = tmp_path / "set"
    for link, target in {
        "a/again": ".",
        "a/up": "..",
        "a/2.png": "1.png",
        "c": "../elsewhere",
    }.items():
        (root / link).symlink_to(target)
    (root / "b/2.png").hardlink_to(root / "b/1.png")
    assert load_textures(root, None).filenames.tolist() == ["a/1.png", "b/1.png", "c/1.png"]
    (root / "d").symlink_to("a")
    with pytest.raises(ValueError, match="linked into two classes"):
        load_textures(root, None)
    (root / "e").symlink_to("unmounted")
    with pytest.raises(ValueError, match="e is a link to nothing"):
        load_textures(root, None)


@pytest.mark.parametrize("middle", ["", "images/"])
def test_a_specimen_stays_on_one_side(tmp_path, middle):
    names = [f"a/{middle}{s}/{light}/{i}.png" for s in "xyz" for light in "lr" for i in range(2)]
    blank_folder(tmp_path, [*names, "b/only/1.png", "b/only/2.png"])
    textures = load_textures(tmp_path, None)
    specimens = np.array([*np.repeat([0, 1, 2], 4), 3, 4])
    for train, test in disjoint_splits(textures):
        assert not set(specimens[train]) & set(specimens[test])
        assert set(textures.target[train]) == set(textures.target[test]) == {0, 1}
        assert len(train) + len(test) == 14


def test_channels_that_differ_are_named(tmp_path):
    for name, count in {"a": 5, "b": 2}.items():
        planes = np.zeros((count, 8, 8), np.uint8)
        tifffile.imwrite(tmp_path / f"{name}.tif", planes, imagej=True, metadata={"axes": "CYX"})
    with pytest.raises(ValueError, match=r"b\.tif has 2 channels"):
        load_textures(tmp_path, None, color=True)
