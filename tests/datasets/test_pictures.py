"""The same pixels and gaps, in whatever format a scene was saved."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from rasterio.enums import ColorInterp

from riemann_sklearn.datasets import open_scene
from tests.datasets.test_scenes import GRID, write_tiff

IS_GAP = np.arange(30) < np.arange(20)[:, None]


@pytest.fixture
def colours(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    return rng.integers(1, 255, (20, 30, 4), dtype="u1")


def with_gaps(pixels):
    return np.where(IS_GAP[..., None], np.nan, np.atleast_3d(pixels))


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "ppm"])
@pytest.mark.parametrize("modes", [["1"], ["L"], ["L", "RGB"], ["RGB"], ["P"]])
def test_every_format_gives_what_pillow_shows(colours, suffix, modes):
    picture = Image.fromarray(colours[..., :3])
    for mode in modes:
        picture = picture.convert(mode)
    shown = picture.convert("RGB" if modes[0] in ("RGB", "P") else "L")
    (shown if suffix == "ppm" else picture).save(f"a.{suffix}")
    assert_array_equal(open_scene(f"a.{suffix}"), np.atleast_3d(shown))


@pytest.mark.parametrize("suffix", ["png", "tif", "jp2", "webp", "tga"])
def test_transparent_pixels_are_gaps(colours, suffix):
    colours[..., 3] = 255 * ~IS_GAP
    colours[0, :, 3] = 100  # A soft edge.
    Image.fromarray(colours).save(f"a.{suffix}", lossless=True)
    assert_array_equal(open_scene(f"a.{suffix}"), with_gaps(colours[..., :3]))


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_a_transparent_entry_of_a_palette_is_a_gap(colours, suffix):
    indices, palette = (1 + colours[..., 0] % 19) * ~IS_GAP, colours[:, 0, :3]
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(f"a.{suffix}", transparency=0)
    assert_array_equal(open_scene(f"a.{suffix}"), with_gaps(palette[indices]))


def test_a_transparent_colour_is_a_gap_only_as_a_whole(colours):
    colours[IS_GAP], colours[0, 0, 0] = 7, 7
    Image.fromarray(colours[..., :3]).save("a.png", transparency=(7, 7, 7))
    assert_array_equal(open_scene("a.png"), with_gaps(colours[..., :3]))


@pytest.mark.parametrize(("count", "dtype"), [(1, "u1"), (2, "u2"), (4, "u1"), (5, "f4")])
def test_alpha_follows_any_number_of_bands(colours, count, dtype):
    bands = np.array([*[colours[..., 0]] * count, 255 * ~IS_GAP], dtype)
    write_tiff("a.tif", bands, photometric="minisblack")
    with rasterio.open("a.tif", "r+") as file:
        file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
    assert_array_equal(open_scene("a.tif"), with_gaps(np.moveaxis(bands[:-1], 0, 2)))


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_a_fourth_band_of_data_is_kept_with_its_zeros(colours, name):
    colours[IS_GAP, 3] = 0
    Image.fromarray(colours).save(name)
    assert_array_equal(open_scene(name), colours)
    assert_array_equal(open_scene(name, alpha=True), with_gaps(colours[..., :3]))


def test_neither_a_white_margin_nor_decibels_make_a_band_alpha(colours):
    colours[2:] = 255
    for pixels in colours, -np.float32(colours):
        tifffile.imwrite("a.tif", pixels, photometric="rgb", extrasamples=["unassalpha"])
        assert_array_equal(open_scene("a.tif"), pixels)


def test_a_fourth_band_that_may_be_either_is_left_to_the_user(colours):
    colours[7:, :, 3] = 255
    Image.fromarray(colours).save("a.tif")
    with pytest.raises(ValueError, match="alpha=False"):
        open_scene("a.tif")
    assert_array_equal(open_scene("a.tif", alpha=False), colours)


def test_a_no_data_value_that_was_rounded(colours):
    band = np.where(IS_GAP, np.finfo("f4").min, colours[..., 0]).astype("f4")
    write_tiff("a.tif", [band], nodata=-3.40282e38)
    assert_array_equal(open_scene("a.tif"), with_gaps(colours[..., 0]))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_a_picture_is_turned_upright(colours, name, orientation):
    tags = Image.Exif()
    tags[274] = orientation
    Image.fromarray(colours[..., :3]).save("a.png", exif=tags)
    tifffile.imwrite("a.tif", colours[..., :3], extratags=[(274, "H", 1, orientation, True)])
    assert_array_equal(open_scene(name), ImageOps.exif_transpose(Image.open("a.png")))


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_jpeg_is_decoded_as_other_programs_do(colours, mode):
    Image.fromarray(colours).convert(mode).save("a.jpg")
    assert_allclose(open_scene("a.jpg"), np.atleast_3d(Image.open("a.jpg")), atol=2)


def test_a_blank_chip_keeps_its_three_channels(colours):
    Image.new("RGB", (30, 20)).save("a.png")
    assert open_scene("a.png").shape == (20, 30, 3)


def test_pages_are_channels_or_thumbnails(colours):
    tifffile.imwrite("a.tif", np.moveaxis(colours, 2, 0), imagej=True, metadata={"axes": "CYX"})
    assert_array_equal(open_scene("a.tif"), colours)
    with tifffile.TiffWriter("b.tif") as file:
        file.write(colours[..., 0] * ~IS_GAP, extratags=[(42113, "s", 0, "0", True)])
        file.write(colours[::4, ::4, 0])
    assert_array_equal(open_scene("b.tif"), with_gaps(colours[..., 0]))


@pytest.mark.parametrize(
    ("driver", "name"), [("ENVI", "b.img"), ("PNG", "b.png"), ("GTiff", "b.tif")]
)
def test_a_file_in_an_archive(colours, tmp_path, driver, name):
    write_tiff("a.tif", [colours[..., 0]])
    rasterio.shutil.copy("a.tif", name, driver=driver)
    with zipfile.ZipFile("a.zip", "w") as archive:
        for file in Path().glob("b.*"):
            archive.write(file)
    for path in f"/vsizip/{tmp_path}/a.zip/{name}", f"zip://{tmp_path}/a.zip!{name}":
        scene = open_scene(path)
        assert_array_equal(scene, colours[..., :1])
        assert scene.rio.transform() == GRID["transform"]


def test_a_dim_file_that_is_not_snap_s_goes_to_gdal(colours):
    write_tiff("IMAGERY.TIF", [colours[..., 0]])
    Path("METADATA.DIM").write_text(
        """<Dimap_Document><Metadata_Id><METADATA_FORMAT version="1.1">DIMAP</METADATA_FORMAT>
        </Metadata_Id><Raster_Dimensions><NCOLS>30</NCOLS><NROWS>20</NROWS><NBANDS>1</NBANDS>
        </Raster_Dimensions><Data_Access><Data_File><DATA_FILE_PATH href="IMAGERY.TIF"/>
        </Data_File></Data_Access></Dimap_Document>"""
    )
    assert_array_equal(open_scene("METADATA.DIM"), colours[..., :1])


def test_a_mask_of_one_band(colours):
    write_tiff("a.tif", [colours[..., 0]], ["a"])
    write_tiff("mask.tif", [np.uint8(255 * ~IS_GAP)])
    source = '<SimpleSource><SourceFilename relativeToVRT="1">{}</SourceFilename></SimpleSource>'
    band = '<VRTRasterBand dataType="{}">{}</VRTRasterBand>'
    mask = f"<MaskBand>{band.format('Byte', source.format('mask.tif'))}</MaskBand>"
    bands = [band.format("Int16", source.format("a.tif") + own) for own in ("", mask)]
    Path("a.vrt").write_text(
        f'<VRTDataset rasterXSize="30" rasterYSize="20">{"".join(bands)}</VRTDataset>'
    )
    assert_array_equal(
        open_scene("a.vrt"), np.dstack([colours[..., 0], with_gaps(colours[..., 0])])
    )
