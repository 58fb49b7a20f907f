import numpy as np
import pytest
import rasterio
from PIL import Image

from riemann_sklearn._cli.main import main

PLACE = rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)


@pytest.fixture
def dates(rng, tmp_path, monkeypatch):
    """VV and VH on two dates. A field of 20 x 50 pixels gets 10 dB darker."""
    monkeypatch.chdir(tmp_path)
    powers = rng.gamma(9, 0.01, (2, 2, 100, 120)).astype("f4")
    powers[1, :, 30:50, 40:90] /= 10
    return powers


def write(path, bands, names=("VV", "VH"), transform=PLACE):
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, "EPSG:32632", transform, "float32"
    ) as file:
        file.write(bands)
        file.descriptions = names


def test_two_products_on_other_grids_and_in_other_units(dates, capsys):
    write("a.tif", dates[0])
    shifted = rasterio.Affine(10, 0, 5e5 + 200, 0, -10, 5e6)
    write("b.tif", 10 * np.log10(dates[1, ::-1, :, 20:]), ("VH", "VV"), shifted)
    main(["change", "a.tif", "b.tif", "-o", "map.tif"])
    with rasterio.open("map.tif") as file:
        found = file.read(1, masked=True)
        assert (file.crs, file.transform) == ("EPSG:32632", PLACE)
    assert found.mask[:, :20].all()
    assert found[31:49, 41:89].all()
    assert int(found.sum()) == pytest.approx(1000, abs=20)
    report = capsys.readouterr().out
    assert f"{found.sum():,} of 10,000 pixels" in report
    assert f"{found.sum() * 100 / 0.9996**2 / 1e6:.4f} km²" in report  # UTM's scale is 0.9996.


def test_two_pictures_and_what_is_refused(dates, capsys):
    pictures = np.uint8(300 * np.sqrt(dates[:, 0]))
    for name, picture in ("a.png", pictures[0]), ("b.png", pictures[1]), ("c.png", pictures[1, 5:]):
        Image.fromarray(picture).save(name)
    main(["change", "a.png", "b.png", "-o", "map.png"])
    assert np.count_nonzero(Image.open("map.png")) == pytest.approx(1000, abs=30)
    assert "km" not in capsys.readouterr().out
    for arguments, message in [
        (["b.png", "-o", "map.png"], "exists"),
        (["b.png", "-o", "b.png", "--overwrite"], "is an input"),
        (["c.png", "-o", "new.png"], "Crop both"),
        (["missing.png", "-o", "new.png"], "missing.png"),
        (["--after", "b.png", "-o", "new.png"], "Give two dates"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(["change", "a.png", *arguments])


@pytest.mark.parametrize("one_file_a_band", [False, True])
def test_optical_dates_as_they_are_published(rng, tmp_path, monkeypatch, capsys, one_file_a_band):
    monkeypatch.chdir(tmp_path)
    ground, arguments = rng.uniform(500, 3000, (3, 100, 120)).astype("f4"), []
    for flag, day, offset in ("--before", 20200501, 0), ("--after", 20230612, 1000):
        bands = ground + offset + rng.normal(0, 20, ground.shape).astype("f4")
        names = [f"T32TQM_{day}T101031_B0{k}" for k in (2, 3, 4)]
        if one_file_a_band:
            for band, name in zip(bands, names, strict=True):
                write(f"{name}.tif", band[None], [None])
            arguments += [flag, *(f"{name}.tif" for name in names)]
        else:
            write(f"{day}.tif", bands, names)
            arguments += [f"{day}.tif"]
        ground[2, 30:50, 40:90] += 400
    main(["change", *arguments, "-o", "map.tif"])
    assert "as optical scenes" in capsys.readouterr().out
    found = np.asarray(Image.open("map.tif"))
    assert found[31:49, 41:89].all()
    assert np.count_nonzero(found) < 1150
    main(["change", *arguments, "--sensor", "radar", "-o", "radar.tif"])
    assert "as radar scenes" in capsys.readouterr().out
