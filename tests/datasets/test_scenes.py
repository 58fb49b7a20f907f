"""Products are written here as their programs write them, from one set of complex channels."""

import subprocess
import sys

import numpy as np
import pytest
import rasterio
import rioxarray
import tifffile
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import riemann_sklearn as rs
from benchmarks.simulated import draw_labels, farmland
from riemann_sklearn._rasters import tiles
from riemann_sklearn.datasets import open_scene, read_polsarpro
from riemann_sklearn.datasets.rasters import _products
from tests.datasets.test_polsarpro import add_to_header, write
from tests.oracles import noise

GRID = {"crs": rasterio.CRS.from_epsg(32631), "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
VIRTUAL = "Intensity</BAND_NAME><VIRTUAL_BAND>true</VIRTUAL_BAND>"


def outer(*channels):
    k = np.stack(channels, axis=-1)
    return k[..., :, None] * k[..., None, :].conj()


def elements(matrices, letter):
    bands = {}
    for i, j in zip(*np.triu_indices(matrices.shape[-1]), strict=True):
        name, entry = f"{letter}{i + 1}{j + 1}", matrices[..., i, j]
        bands |= (
            {name: entry.real}
            if i == j
            else {f"{name}_real": entry.real, f"{name}_imag": entry.imag}
        )
    return bands


def write_tiff(path, bands, descriptions=(), **profile):
    bands = np.asarray(bands)
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=bands.dtype, **GRID | profile
    ) as file:
        file.write(bands)
        for index, description in enumerate(descriptions, 1):
            file.set_band_description(index, description)


def write_tiffs(folder, bands, **profile):
    folder.mkdir(exist_ok=True)
    for name, band in bands.items():
        write_tiff(
            folder / f"{name}.tif",
            [band.astype("c8" if band.dtype.kind == "c" else "f4")],
            **profile,
        )
    return folder


def write_dimap(
    folder, bands, channels=(), info="", transform="10.0,0.0,0.0,-10.0,500000.0,4000000.0"
):
    (folder / "a.data").mkdir()
    files = infos = ""
    for index, (name, band) in enumerate(bands.items(), 1):
        code, dtype = (2, ">i2") if band.dtype.kind == "i" else (4, ">f4")
        band.astype(dtype).tofile(folder / f"a.data/{name}.img")
        size = "lines = {}\nsamples = {}".format(*band.shape)
        (folder / f"a.data/{name}.hdr").write_text(
            f"ENVI\n{size}\ndata type = {code}\nbyte order = 1"
        )
        tag = f"<BAND_INDEX>{index}</BAND_INDEX>"
        files += f'<Data_File><DATA_FILE_PATH href="a.data/{name}.hdr"/>{tag}</Data_File>'
        infos += (
            f"<Spectral_Band_Info>{tag}<BAND_NAME>{name}</BAND_NAME>{info}</Spectral_Band_Info>"
        )
    polars = "".join(
        f'<MDATTR name="mds{i}_tx_rx_polar">{c}</MDATTR>' for i, c in enumerate(channels, 1)
    )
    (folder / "a.dim").write_text(
        f"""<?xml version="1.0" encoding="ISO-8859-1"?><Dimap_Document>
        <Coordinate_Reference_System><WKT>\n {GRID["crs"].wkt}\n</WKT></Coordinate_Reference_System>
        <Geoposition><IMAGE_TO_MODEL_TRANSFORM>{transform}</IMAGE_TO_MODEL_TRANSFORM></Geoposition>
        <Data_Access>{files}</Data_Access><Image_Interpretation>{infos}<Spectral_Band_Info>
        <BAND_INDEX>0</BAND_INDEX><BAND_NAME>Intensity</BAND_NAME></Spectral_Band_Info>
        </Image_Interpretation><Dataset_Sources><MDElem name="metadata">
        <MDElem name="Abstracted_Metadata">{polars}</MDElem></MDElem></Dataset_Sources>
        </Dimap_Document>"""
    )
    return folder / "a.dim"


def i_and_q(**channels):
    return {
        f"{p}_{name}": v for name, c in channels.items() for p, v in [("q", c.imag), ("i", c.real)]
    }


@pytest.fixture
def channels(rng):
    return noise(rng, (4, 6, 7), True)


def assert_scene(scene, expected, polarization, located=True):
    assert scene.chunks is not None
    assert (scene.dims[:2], scene.dtype, scene.polarization) == (("y", "x"), "c8", polarization)
    assert_allclose(scene, expected, atol=1e-5)
    assert_array_equal(scene, scene.values.conj().swapaxes(2, 3))
    assert scene.rio.crs == (GRID["crs"] if located else None)
    assert scene.rio.transform() == (GRID["transform"] if located else rasterio.Affine.identity())


@pytest.mark.parametrize("form", ["T3", "C3", "S2"])
@pytest.mark.parametrize("program", ["PolSARpro", "polsartools", "SNAP", "one GeoTIFF"])
def test_quad_pol_comes_in_one_basis(tmp_path, channels, form, program):
    hh, hv, vh, vv = channels
    T3, C3 = outer(hh + vv, hh - vv, hv + vh) / 2, outer(hh, (hv + vh) / 2**0.5, vv)
    bands, path = elements(T3 if form == "T3" else C3, form[0]), tmp_path
    if form == "S2":
        is_snap = program in ("SNAP", "one GeoTIFF")
        bands = (
            i_and_q(VV=vv, HH=hh, HV=hv, VH=vh)
            if is_snap
            else {"s11": hh, "s12": hv, "s21": vh, "s22": vv}
        )
    if program == "PolSARpro":
        for name, band in bands.items():
            band.astype("<c8" if form == "S2" else "<f4").tofile(tmp_path / f"{name}.bin")
        (tmp_path / "config.txt").write_text("Nrow\n6\n---\nNcol\n7\n---\nPolarType\nfull")
        assert_allclose(read_polsarpro(tmp_path, basis="T"), T3, atol=1e-5)
        assert_allclose(read_polsarpro(tmp_path, basis="C"), C3, atol=1e-5)
    elif program == "polsartools":
        write_tiffs(tmp_path, bands)
    elif program == "SNAP":
        path = write_dimap(tmp_path, bands)
    else:
        write_tiff(path := tmp_path / "a.TIFF", list(bands.values()), bands)
    assert_scene(open_scene(path), T3, "quad", located=program != "PolSARpro")


def test_four_channels_stay_four(tmp_path, channels):
    hh, hv, vh, vv = channels
    write_tiffs(tmp_path, elements(outer(*channels), "C"))
    assert_scene(open_scene(tmp_path), outer(hh + vv, hh - vv, hv + vh, 1j * (hv - vh)) / 2, "quad")


def test_two_channels(tmp_path, channels):
    a, b = channels[:2]
    C2 = outer(a, b)
    for name, bands, polarization in [
        ("C2", elements(C2, "C"), "dual"),
        ("C2VX", elements(C2, "C"), "VV-VH"),
        ("T2HV", elements(outer(a + b, a - b), "T"), "HH-VV"),
        ("T2", elements(outer(a + b, a - b), "T"), "dual"),
        ("Sxy", {"s11": a, "s21": b}, "dual"),
        ("pp2", {"s12": a, "s22": b}, "VV-VH"),
    ]:
        assert_scene(open_scene(write_tiffs(tmp_path / name, bands)), C2, polarization)
    (tmp_path / "C2/config.txt").write_text("PolarType\r\npp1")
    assert_scene(open_scene(tmp_path / "C2/C11.tif"), C2, "HH-HV")
    assert_scene(open_scene(tmp_path / "C2", polarization="RH-RV"), C2, "RH-RV")


@pytest.mark.parametrize(
    ("names", "polarization"),
    [(("IW1_VV", "IW1_VH"), "VV-VH"), (("RCH", "RCV"), "RH-RV"), (None, "VV-VH")],
)
def test_two_channels_of_snap(tmp_path, channels, names, polarization):
    a, b = channels[:2]
    bands = i_and_q(**{names[1]: b, names[0]: a}) if names else elements(outer(a, b), "C")
    write_dimap(tmp_path, bands, ["VH", "VV", "-"])
    assert_scene(open_scene(tmp_path / "a.data"), outer(a, b), polarization)


@pytest.mark.parametrize(("kind", "pair"), [("pp1", "HH-HV"), ("pp2", "VV-VH"), ("pp3", "HH-VV")])
def test_polsarpro_makes_a_true_t2_of_any_pair(tmp_path, channels, kind, pair):
    a, b = channels[:2]
    write(tmp_path, outer(a + b, a - b) / 2)
    add_to_header(tmp_path / "config.txt", f"PolarType\n{kind}")
    assert_scene(open_scene(tmp_path), outer(a, b), pair, located=False)
    assert_allclose(read_polsarpro(tmp_path, basis="C"), outer(a, b), atol=1e-5)


def test_a_t44_of_zeros_is_data_although_zero_is_declared_a_gap(tmp_path, channels):
    T4 = outer(*channels[:3], 0 * channels[3])
    T4[0, 0] = 0
    scene = open_scene(write_tiffs(tmp_path, elements(T4, "T"), nodata=0))
    T4[0, 0] = np.nan
    assert_scene(scene, T4, "quad")


def as_snap_geotiff(dim, bands):
    tag = (65000, "s", 0, dim.read_text().replace("Intensity</BAND_NAME>", VIRTUAL), True)
    options = {"photometric": "minisblack", "planarconfig": "separate", "extratags": [tag]}
    tifffile.imwrite(path := dim.with_name("snap.tif"), np.float32(list(bands)), **options)
    return path


def test_snap_s_geotiff_names_its_bands_in_a_tag(tmp_path, channels):
    bands = elements(C2 := outer(*channels[:2]), "C")
    path = as_snap_geotiff(write_dimap(tmp_path, bands, ["VV", "VH"]), bands.values())
    assert_scene(open_scene(path), C2, "VV-VH", located=False)


def test_snap_s_intensities_are_named_scaled_and_have_gaps(tmp_path):
    stored = np.array([[[4, 6, -2]], [[-2, 8, -2]]])
    info = "<SCALING_FACTOR>0.5</SCALING_FACTOR><PHYSICAL_UNIT>intensity_db</PHYSICAL_UNIT>"
    info += "<NO_DATA_VALUE>-2</NO_DATA_VALUE><NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED>"
    names = ["Sigma0_VH_db", "Sigma0_VV_db"]
    dim = write_dimap(tmp_path, dict(zip(names, stored, strict=True)), info=info)
    for scene in open_scene(dim), open_scene(as_snap_geotiff(dim, stored / 2)):
        assert scene.band.values.tolist() == names
        assert_array_equal(scene[0], [[2, np.nan], [3, 4], [np.nan, np.nan]])


def test_the_gain_and_no_data_of_snap(tmp_path):
    names, rows = ["i_HH", "q_HH", "i_HV", "q_HV"], [[[0, 0]], [[0, 4]], [[0, 2]], [[0, 0]]]
    info = "<SCALING_FACTOR>0.5</SCALING_FACTOR><NO_DATA_VALUE>0.0</NO_DATA_VALUE>"
    info += "<NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED>"
    path = write_dimap(tmp_path, dict(zip(names, np.array(rows), strict=True)), info=info)
    assert_array_equal(open_scene(path)[0], [np.full((2, 2), np.nan), [[4, 2j], [-2j, 1]]])
    path.write_text(path.read_text().replace(">0.0</NO", ">4.0</NO"))
    assert np.isnan(open_scene(path)).all()


@pytest.mark.filterwarnings("ignore:Transform that is non-rectilinear")
def test_a_rotated_grid_reaches_the_map(tmp_path, channels):
    path = write_dimap(tmp_path, elements(outer(*channels[:2]), "C"), transform="8,6,5,-9,100,200")
    rs.SceneClassifier(n_clusters=2).fit_predict(open_scene(path)).rio.to_raster(tmp_path / "m.tif")
    with rasterio.open(tmp_path / "m.tif") as file:
        assert file.transform == rasterio.Affine(8, 5, 100, 6, -9, 200)


def test_only_one_envi_header_is_truly_located(tmp_path, channels):
    write(tmp_path, scene := outer(*channels[:3]))
    for header in tmp_path.glob("*.hdr"):
        add_to_header(header, "bands = 1\nmap info = {UTM,1,1,0.0,0.0,1.0,1.0,30,North}\n")
    assert_scene(open_scene(tmp_path), scene, "quad", located=False)
    header = tmp_path / "T22.bin.hdr"
    header.write_text(
        header.read_text().replace("0.0,0.0,1.0,1.0,30,North", "5e5,4e6,10,10,31,North,WGS-84")
    )
    assert_scene(open_scene(tmp_path), scene, "quad")


def test_slices_and_no_data(tmp_path, channels):
    bands = elements(expected := outer(*channels[:3]), "T")
    bands["T23_imag"][2, 3] = -9999
    scene = open_scene(write_tiffs(tmp_path, bands, nodata=-9999))
    expected[2, 3] = np.nan
    for key in np.s_[2, :], np.s_[::-2, 1::2], np.s_[1:4, 3, 0, 1:], np.s_[3:3, :], np.s_[-1, -2]:
        assert_allclose(scene[key], expected[key], atol=1e-5)


def test_a_plain_geotiff_is_an_image(tmp_path):
    write_tiff(tmp_path / "a.tif", np.array([[[0, 0]], [[0, 9]]], "u2"), nodata=0)
    assert_array_equal(open_scene(tmp_path / "a.tif"), [[[np.nan, np.nan], [0, 9]]])


def test_an_optical_product_of_snap_has_the_gaps_of_a_geotiff(tmp_path):
    info = "<NO_DATA_VALUE>0</NO_DATA_VALUE><NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED>"
    path = write_dimap(tmp_path, {"B2": np.array([[0, 0]]), "B3": np.array([[0, 9]])}, info=info)
    assert_array_equal(open_scene(path), [[[np.nan, np.nan], [0, 9]]])


@pytest.mark.parametrize(
    ("names", "info", "message"),
    [
        (["i_VV", "q_VV"], "", "neither a matrix .* but i_VV"),
        (["Sigma0_VV"], "<SCALING_FACTOR>1,5</SCALING_FACTOR>", "a.dim is damaged.*1,5"),
        (["C11_mst_1Jan2020", "C11_slv1_2Feb2020"], "", "several dates"),
        (["C11", "C22", "C12_real"], "", "lacks the band C12_imag"),
        (["C11"], "<LOG10_SCALED>true</LOG10_SCALED>", "linear units"),
    ],
)
def test_unusable_products_are_named(tmp_path, names, info, message):
    with pytest.raises(ValueError, match=message):
        open_scene(write_dimap(tmp_path, dict.fromkeys(names, np.ones((2, 2))), info=info))


def test_from_files_to_a_geotiff_also_on_a_cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 64)
    matrices, truth = farmland(120, (20, 40), 0.5, n_classes=3)
    matrices[:9] = truth[:9] = 0
    scene = open_scene(write_tiffs(tmp_path / "T3", elements(matrices, "T"), nodata=0))
    model = rs.SceneClassifier(random_state=0).fit(scene, draw_labels(truth, 30).astype(int))
    model.predict(scene)[:, 10:].rio.to_raster(tmp_path / "alone.tif")
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        model.predict(scene)[:, 10:].rio.to_raster(tmp_path / "cluster.tif")
    assert (tmp_path / "alone.tif").read_bytes() == (tmp_path / "cluster.tif").read_bytes()
    with rasterio.open(tmp_path / "alone.tif") as file:
        assert (file.crs, file.nodata, file.dtypes) == (GRID["crs"], 0, ("uint8",))
        assert file.transform == rasterio.Affine(10, 0, 5e5 + 100, 0, -10, 4e6)
        assert (file.read(1) == truth[:, 10:]).mean() > 0.97


def test_labels_must_lie_on_the_scene(tmp_path, channels):
    scene = open_scene(write_tiffs(tmp_path, elements(outer(*channels[:2]), "C")))
    write_tiff(tmp_path / "labels.tif", [1 + np.eye(6, 7, dtype="u1")])
    labels = rioxarray.open_rasterio(tmp_path / "labels.tif", masked=True)
    assert rs.SceneClassifier().fit(scene, labels).classes_.tolist() == [1, 2]
    with pytest.raises(ValueError, match="same ground"):
        rs.SceneClassifier().fit(scene, labels.rio.write_crs(32632))


def test_a_tile_reads_its_own_window_only(tmp_path, channels, monkeypatch):
    write(tmp_path, np.tile(outer(*channels[:2]), (100, 100, 1, 1)))
    windows, read = [], _products.read_pixels
    monkeypatch.setattr(_products, "read_pixels", lambda *a: windows.append(a[-1]) or read(*a))
    monkeypatch.setattr(tiles, "SIDE", 100)
    rs.multilook(open_scene(tmp_path), 5)[100:200, 500:600].compute()
    assert windows == [np.s_[98:202, 498:602]] * 4


def test_without_the_extra(tmp_path, channels):
    write(tmp_path, outer(*channels[:3]))
    code = f"""import sys
sys.modules.update(dict.fromkeys(["rasterio", "rioxarray", "xarray", "dask"]))
import riemann_sklearn as rs
print(rs.multilook(rs.datasets.read_polsarpro({str(tmp_path)!r}), 3).shape)
rs.datasets.open_scene({str(tmp_path)!r})"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout == "(6, 7, 3, 3)\n"
    assert "pip install 'riemann-sklearn[radar]'" in result.stderr
