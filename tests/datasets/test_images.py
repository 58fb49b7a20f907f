import os
import sys

import numpy as np
import OpenImageIO as oiio
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from riemann_sklearn.datasets import (
    load_textures,
    read_image,
)
from tests.datasets.test_textures import save

READS_GIF = "gif" in oiio.get_string_attribute("format_list")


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
    for suffix in ["png", "Bmp"]:
        indexed.save(tmp_path / f"palette {suffix}.{suffix}")
    for suffix in ["PNG", "tif", "bmp", "ppm"]:
        save(tmp_path / f"écorce {suffix}.{suffix}", rgb[..., 0] if is_grey else rgb)
    for suffix in ["png", "tif"]:
        save(
            tmp_path / f"alpha {suffix}.{suffix}",
            np.dstack([rgb[..., 0] if is_grey else rgb, alpha]),
        )
    save(tmp_path / "web.webp", rgb, lossless=True)
    for suffix in ["png", "tif"]:
        save_16_bit(tmp_path / f"deep {suffix}.{suffix}", rgb.astype(np.uint16) * 257)
    images = load_textures(tmp_path, None, color=color).images
    assert_array_equal(images, [images[0]] * 11)
    assert_allclose(images[0], rgb / 255 if color else rgb @ [0.299, 0.587, 0.114] / 255, atol=2e-7)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_16_bits_are_kept(rng, tmp_path, suffix):
    pixels = rng.integers(0, 2**16, (8, 9, 3), np.uint16)
    save_16_bit(tmp_path / f"a.{suffix}", pixels)
    levels = np.round(load_textures(tmp_path, None, color=True).images[0] * 65535)
    # Older builds of OpenImageIO read the upper half of a deep PPM one level low.
    assert_allclose(levels, pixels, rtol=0, atol=suffix == "ppm")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "ppm", "bmp", "gif", "webp"])
@pytest.mark.parametrize("share", [0, 0.7])
def test_a_corrupt_image_is_named(rng, tmp_path, suffix, share):
    save(path := tmp_path / f"broken.{suffix}", rng.integers(0, 256, (64, 64, 3), np.uint8))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"broken.{suffix} is not a readable image"):
        load_textures(tmp_path, 8)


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
    assert_allclose(load_textures(tmp_path, None).images[0], [[0.2, 1]], atol=2e-5)


@pytest.mark.parametrize("suffix", ["tif", "GIF"])
def test_palettes(rng, tmp_path, suffix):
    palette, indices = rng.integers(0, 256, (256, 3), "u1"), rng.integers(0, 256, (8, 9), "u1")
    indexed = Image.fromarray(indices)
    indexed.putpalette(palette.ravel().tolist())
    indexed.save(path := tmp_path / f"a.{suffix}")
    if suffix == "GIF" and not READS_GIF:
        with pytest.raises(ValueError, match="a form that this OpenImageIO lacks"):
            read_image(path)
    else:  # Writers disagree on how to widen a TIFF's palette to 16 bits, by one level in 256.
        assert_allclose(
            255 * read_image(path, True), palette[indices], atol=1e-4 + (suffix == "tif")
        )


def test_a_tiff_palette_that_spans_16_bits_is_exact(rng, tmp_path):
    palette, indices = rng.integers(0, 256, (256, 3), "u2"), rng.integers(0, 256, (8, 9), "u1")
    tifffile.imwrite(path := tmp_path / "a.tif", indices, colormap=257 * palette.T)
    assert_allclose(255 * read_image(path, True), palette[indices], atol=1e-4)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jfif", "tif", "png", "webp"])
def test_images_are_turned_as_viewers_turn_them(rng, tmp_path, orientation, suffix):
    if suffix == "webp" and oiio.VERSION < 30114:
        pytest.skip("This OpenImageIO does not read the tags of WebP")
    pixels, tags = rng.integers(0, 256, (16, 24), np.uint8), Image.Exif()
    tags[274] = orientation
    options = {"jfif": {"quality": 100}, "webp": {"lossless": True}}.get(suffix, {})
    save(path := tmp_path / f"a.{suffix}", pixels, exif=tags, **options)
    stored = Image.fromarray(pixels)
    stored.getexif()[274] = orientation
    assert_allclose(255 * read_image(path), ImageOps.exif_transpose(stored), atol=3)


@pytest.mark.parametrize("n_channels", [2, 3, 4, 7])
@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "CYX"}},
        {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}},
        {"photometric": "minisblack", "metadata": {"axes": "CYX"}},
        {"photometric": "minisblack", "planarconfig": "separate"},
    ],
)
def test_every_channel_is_kept(rng, tmp_path, n_channels, options):
    planes = rng.integers(0, 2**16, (n_channels, 8, 9), np.uint16)
    tifffile.imwrite(path := tmp_path / "a.tif", planes, **options)
    expected = np.moveaxis(planes, 0, -1) / 65535
    assert_allclose(read_image(path, color=True), expected, atol=1e-7)
    weights = [0.299, 0.587, 0.114] if n_channels == 3 else None
    assert_allclose(read_image(path), np.average(expected, 2, weights), atol=1e-6)


def test_a_thumbnail_is_passed_over(rng, tmp_path):
    pixels = rng.integers(0, 256, (8, 10), np.uint8)
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        writer.write(pixels[::2, ::2], subfiletype=1)
        writer.write(pixels)
    assert_allclose(read_image(path), pixels / 255, atol=1e-7)


@pytest.mark.parametrize(
    ("shape", "options", "form"),
    [
        ((5, 8, 9), {"imagej": True, "metadata": {"axes": "ZYX"}}, "stack or animation of 5"),
        ((3, 2, 8, 9), {"imagej": True, "metadata": {"axes": "TCYX"}}, "stack or animation of 6"),
        ((5, 8, 9), {"imagej": True, "truncate": True}, "stack or animation of 5"),
        ((8, 9, 3), {"photometric": "cielab"}, "CIELAB"),
    ],
)
def test_forms_that_would_be_misread_are_named(tmp_path, shape, options, form):
    tifffile.imwrite(path := tmp_path / "a.tif", np.ones(shape, np.uint8), **options)
    with pytest.raises(ValueError, match=form):
        read_image(path)
