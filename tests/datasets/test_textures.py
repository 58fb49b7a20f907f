import os
import sys
import unicodedata

import numpy as np
import OpenImageIO as oiio
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from riemann_sklearn.datasets import add_luminosity_gradient, disjoint_splits, load_textures


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def save_16_bit(path, pixels):
    if path.suffix == ".ppm":
        header = f"P6\n# A comment.\n{pixels.shape[1]} {pixels.shape[0]}\n65535\n"
        path.write_bytes(header.encode() + pixels.astype(">u2").tobytes())
    elif path.suffix == ".tif":
        tifffile.imwrite(
            path, pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
        )
    else:
        assert oiio.ImageBuf(pixels).write(str(path))


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize("is_grey", [False, True])
def test_every_lossless_form_gives_the_same_patches(rng, tmp_path, color, is_grey):
    palette = rng.integers(0, 256, (200, 1 if is_grey else 3), np.uint8) * np.ones(3, np.uint8)
    indices, alpha = rng.integers(0, 200, (2, 20, 30), np.uint8)
    rgb, indexed = palette[indices], Image.fromarray(indices)
    indexed.putpalette(palette.ravel().tolist())
    for suffix in ["png", "TIFF", "Bmp", "GIF"]:
        indexed.save(tmp_path / f"palette {suffix}.{suffix}")
    for suffix in ["PNG", "tif", "bmp", "ppm"]:
        save(tmp_path / f"écorce {suffix}.{suffix}", rgb[..., 0] if is_grey else rgb)
    for suffix in ["png", "tif"]:
        save(
            tmp_path / f"alpha {suffix}.{suffix}",
            np.dstack([rgb[..., 0] if is_grey else rgb, alpha]),
        )
    for suffix in ["png", "tif", "ppm"]:
        save_16_bit(tmp_path / f"deep {suffix}.{suffix}", rgb.astype(np.uint16) * 257)
    images = load_textures(tmp_path, None, color=color).images
    assert_array_equal(images, [images[0]] * 13)
    assert_allclose(images[0], rgb / 255 if color else rgb @ [0.299, 0.587, 0.114] / 255, atol=1e-7)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_16_bits_are_kept(rng, tmp_path, suffix):
    pixels = rng.integers(0, 2**16, (8, 9, 3), np.uint16)
    save_16_bit(tmp_path / f"a.{suffix}", pixels)
    levels = np.round(load_textures(tmp_path, None, color=True).images[0] * 65535)
    assert_array_equal(levels, pixels)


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


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "ppm", "bmp", "gif"])
@pytest.mark.parametrize("share", [0, 0.7])
def test_a_corrupt_image_is_named(rng, tmp_path, suffix, share):
    save(path := tmp_path / f"broken.{suffix}", rng.integers(0, 256, (64, 64, 3), np.uint8))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"broken.{suffix} is not a readable image"):
        load_textures(tmp_path, 8)


@pytest.mark.parametrize(
    ("names", "message"),
    [([], "no images"), (["a.png", "b/c.png"], "ambiguous"), (["a.png", "a.bmp"], "both name")],
)
def test_unclear_folders(tmp_path, names, message):
    for name in names:
        save(tmp_path / name, np.zeros((8, 8), np.uint8))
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


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_is_zero(rng, tmp_path, dtype):
    pixels = rng.integers(0, np.iinfo(dtype).max, (8, 9), dtype)
    tifffile.imwrite(tmp_path / "a.tif", ~pixels, photometric="miniswhite")
    assert_allclose(
        load_textures(tmp_path, None).images[0], pixels / np.iinfo(dtype).max, atol=1e-7
    )


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems require valid Unicode names")
def test_a_name_from_a_latin_1_archive(tmp_path):
    save(tmp_path / os.fsdecode(b"caf\xe9.png"), np.full((8, 8), 255, np.uint8))
    with pytest.raises(ValueError, match=r"caf\?.png is not UTF-8"):
        load_textures(tmp_path, None)


def test_a_12_bit_pgm_spans_the_unit_range(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 4095 " + np.array([819, 4095], ">u2").tobytes())
    assert_allclose(load_textures(tmp_path, None).images[0], [[0.2, 1]])
