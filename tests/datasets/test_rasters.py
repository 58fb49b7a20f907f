"""Any raster as a scene, alone or in a list."""

import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from riemann_sklearn.datasets import open_scene, write_map
from tests.datasets.test_scenes import GRID, elements, outer, write_tiff, write_tiffs
from tests.oracles import noise


@pytest.fixture
def bands(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    return rng.integers(1, 9000, (3, 40, 60)).astype("u2")


def image(bands):
    return np.moveaxis(bands, 0, -1)


@pytest.mark.parametrize(
    ("driver", "name"),
    [
        ("GTiff", "b.gtif"),
        ("VRT", "b.vrt"),
        ("ENVI", "b"),
        ("HFA", "b.img"),
        ("EHdr", "b.bil"),
        ("netCDF", "b.nc"),
        ("JP2OpenJPEG", "b.jp2"),
    ],
)
def test_gdal_decides_what_is_a_raster(bands, driver, name):
    write_tiff("a.tif", bands)
    lossless = {"reversible": "yes", "quality": 100} if driver == "JP2OpenJPEG" else {}
    rasterio.shutil.copy("a.tif", name, driver=driver, **lossless)
    scene = open_scene(name)
    assert_array_equal(scene, image(bands))
    assert (scene.dtype, scene.rio.crs.to_epsg()) == ("f4", 32631)
    assert scene.rio.transform() == GRID["transform"]


@pytest.mark.parametrize("names", [["t11", "t12", "t16"], ["s11", "s12"], ["C22"]])
def test_pictures_may_be_named_like_radar_bands(bands, names):
    for name, band in zip(names, bands, strict=False):
        write_tiff(f"{name}.tif", [band])
    assert_array_equal(open_scene(f"{names[0]}.tif"), image(bands[:1]))
    assert write_map(np.ones((2, 2), int), "t13.tif") == {0: None, 1: 1}


def test_a_gap_in_one_band_leaves_the_others(bands):
    bands[1, 2, 3] = 9999
    write_tiff("a.tif", bands, nodata=9999)
    with rasterio.open("a.tif", "r+") as file:
        file.write_mask(np.arange(2400).reshape(40, 60) > 0)
    found = np.argwhere(np.isnan(open_scene("a.tif").values))
    assert found.tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 2], [2, 3, 1]]


def test_bands_of_several_sizes_come_on_the_finest_grid(bands):
    write_tiff(
        "coarse.tif",
        bands[:1, ::2, ::2],
        ["swir"],
        transform=GRID["transform"] * rasterio.Affine.scale(2),
    )
    write_tiff("fine.tif", bands[1:], ["red", "nir"])
    scene = open_scene(["coarse.tif", "fine.tif"])
    bands[0] = np.kron(bands[0, ::2, ::2], np.ones((2, 2)))
    assert_array_equal(scene, image(bands))
    assert scene.band.values.tolist() == ["swir", "red", "nir"]
    assert (scene.rio.crs, scene.rio.transform()) == tuple(GRID.values())


def test_names_that_repeat_are_dates(bands):
    write_tiff("may.tif", bands[:2], ["VV", "VH"])
    write_tiff("june_vh.tif", bands[2:])
    write_tiff("june_vv.tif", 2 * bands[2:])
    scene = open_scene(["may.tif", "june_vh.tif", "june_vv.tif"])
    assert_array_equal(scene.sel(band="VV"), image([bands[0], 2 * bands[2]]))
    assert scene.dims == ("y", "x", "time", "band")
    write_tiff("height.tif", bands[:1])
    assert open_scene(["may.tif", "height.tif"]).band.values.tolist() == ["VV", "VH", "band_3"]
    with pytest.raises(ValueError, match="VH 2 times, but VV 1"):
        open_scene(["may.tif", "june_vh.tif"])


@pytest.mark.parametrize(("count", "tail"), [(1, (2,)), (3, (2, 3))])
def test_files_without_names(bands, count, tail):
    write_tiff("a.tif", bands[:count])
    write_tiff("b.tif", 2 * bands[:count])
    scene = open_scene(["a.tif", "b.tif"])
    assert scene.shape[2:] == tail
    assert_array_equal(scene[:, :, 1], 2 * scene[:, :, 0])


def test_products_are_dates(bands, rng):
    dates = outer(*noise(rng, (2, 3, 4, 5), True))
    folders = [write_tiffs(Path(str(k)), elements(date, "C")) for k, date in enumerate(dates)]
    scene = open_scene(folders, polarization="VV-VH")
    assert_allclose(scene, np.moveaxis(dates, 0, 2), atol=1e-5)
    assert (scene.dims[2], scene.polarization) == ("time", "VV-VH")
    write_tiff("a.tif", bands)
    with pytest.raises(ValueError, match=r"2 x 2 a pixel, but a\.tif is an image"):
        open_scene([folders[0], "a.tif"])


@pytest.mark.parametrize(
    ("driver", "name"), [("GTiff", "b.tif"), ("ENVI", "b.img"), ("EHdr", "b.bil"), ("PNG", "b.png")]
)
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_file_that_is_cut_short_is_named_on_opening(bands, driver, name, share):
    write_tiff("a.tif", bands)
    rasterio.shutil.copy("a.tif", name, driver=driver)
    os.truncate(name, int(share * os.path.getsize(name)))
    with pytest.raises((OSError, ValueError), match=f"{name}.*(damaged|empty)"):
        open_scene(name)


def test_a_name_with_one_more_w_is_no_world_file(bands):
    write_tiff("ne", bands, transform=None)
    Path("new").mkdir()
    assert_array_equal(open_scene("ne"), image(bands))


def test_a_header_that_does_not_fit_its_file(bands):
    write_tiff("a.tif", bands)
    rasterio.shutil.copy("a.tif", "b.img", driver="ENVI")
    Path("b.hdr").write_text(Path("b.hdr").read_text().replace("samples = 60", "samples = 59"))
    with pytest.raises(OSError, match=r"b\.img or its header"):
        open_scene("b.img")


def test_a_header_that_claims_too_much(bands):
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    Path("a.vrt").write_text(
        f'<VRTDataset rasterXSize="{10**9}" rasterYSize="9">{band}</VRTDataset>'
    )
    with pytest.raises(ValueError, match=r"a\.vrt claims 9 x 1,000,000,000"):
        open_scene("a.vrt")


@pytest.mark.parametrize(
    ("world", "is_sound"),
    [
        ("\ufeff10\r\n0\r\n0\r\n-10\r\n500005\r\n3999995\r\n\r\n", True),
        ("10,0\n0,0\n0,0\n-10,0\n500005,0\n3999995,0", True),
        ("10\n0\n0\n-10\n500,005.0\n3,999,995.0", False),
        ("0\n0\n0\n-10\n500005\n3999995", False),
        ("10\n0\n0\n-10\nnan\n3999995", False),
        ("", False),
    ],
)
def test_a_world_file_is_read_rightly_or_named(bands, world, is_sound):
    Image.fromarray(bands[0]).save("a.png")
    Path("a.pgw").write_bytes(world.encode())
    if is_sound:
        assert open_scene("a.png").rio.transform() == GRID["transform"]
    else:
        with pytest.raises(ValueError, match=r"a\.pgw"):
            open_scene("a.png")
