import dask.array as da
import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from riemann_sklearn._rasters import grids
from riemann_sklearn._rasters.labels import encode_labels, label_table
from riemann_sklearn._rasters.scene import WindowReader, as_scene

DECLARED = "masked or empty pixels"


def pixels(scene):
    return scene.read([np.s_[:, :]])[0]


def aligned(first, second):
    return as_scene(second).aligned(as_scene(first), "Dates 1 and 2")


def placed(values, left=5e5, top=5e6, step=10.0, crs="EPSG:32632"):
    rows, columns = (step * (np.arange(n) + 0.5) for n in values.shape[:2])
    dims = ("y", "x", *[(), ("band",), ("i", "j")][values.ndim - 2])
    return xr.DataArray(values, {"y": top - rows, "x": left + columns}, dims).rio.write_crs(crs)


@pytest.fixture
def cube(rng):
    days = np.array(["2020-01-01", "2020-02-01", "2020-03-01"], "M8[ns]")
    coords = {"time": days, "band": ["red", "Sigma0_VV_db"]}
    return xr.DataArray(rng.random((5, 7, 3, 2)), coords, ("y", "x", "time", "band"))


@pytest.mark.parametrize(
    "form",
    [
        lambda cube: cube.transpose("time", "band", "x", "y"),
        lambda cube: cube.rename(y="Latitude", x="lon", time="day").transpose("band", ...),
        lambda cube: cube.to_dataset("band").assign(cloud_share=cube.time.dt.month),
        lambda cube: cube.isel(time=[2, 0, 1]).chunk(2),
        lambda cube: cube.copy(
            data=WindowReader(cube.values.__getitem__, cube.shape, cube.dtype).lazy()
        ),
    ],
)
def test_every_form_of_a_series_is_the_same_scene(cube, form):
    scene = as_scene(form(cube))
    assert_array_equal(pixels(scene), cube.values.reshape(5, 7, 6))
    assert scene.radar_channels.tolist() == [False, True] * 3
    assert_array_equal(
        pixels(scene.with_bands(["vv", "RED"])), cube.values[..., ::-1].reshape(5, 7, 6)
    )
    with pytest.raises(ValueError, match="lacks the band nir"):
        scene.with_bands(["red", "nir"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("20200501_{}", "20210630T101031_20210630T101500_T32UPU_{}"),
        ("LC08_044034_20140318_{}", "LC09_044034_20220101_{}"),
        ("0_{}", "1_{}"),
        ("{}_2020-05-01", "{}_02Jan2021"),
        ("{}_2020", "{}"),
    ],
)
def test_bands_are_matched_without_their_dates(cube, first, second):
    scene = as_scene(cube.assign_coords(band=[first.format(name) for name in ("B4", "B8")]))
    found = scene.with_bands([second.format(name) for name in ("B8", "B4")])
    assert_array_equal(pixels(found), cube.values[..., ::-1].reshape(5, 7, 6))
    with pytest.raises(ValueError, match="lacks the band"):
        scene.with_bands([second.format(name) for name in ("B8A", "B4")])


def test_rioxarray_s_names_follow_a_selection_of_bands():
    names = {"long_name": ("red", None, "nir")}
    image = xr.DataArray(np.ones((3, 2, 2)), {"band": [1, 2, 3]}, ("band", "y", "x"), attrs=names)
    assert as_scene(image.sel(band=[3, 2])).bands == ("nir", "band_2")


@pytest.mark.parametrize("gap", [0, -9999])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_gap_costs_only_its_date(cube, gap, is_lazy):
    cube[0, 0, 1] = cube[1, 1, 2, 0] = gap
    cube = cube.chunk(1) if is_lazy else cube
    found = np.argwhere(np.isnan(pixels(as_scene(cube.assign_attrs(nodata=gap)))))
    assert found.tolist() == [[0, 0, 2], [0, 0, 3]] + [[1, 1, 4]] * (gap != 0)


def test_each_date_of_complex_channels_is_a_look_of_its_own(cube):
    k = (cube * (1 + 2j) + 1j).values
    assert_allclose(pixels(as_scene(cube.copy(data=k))), np.einsum("yxti,yxtj->yxtij", k, k.conj()))


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize(
    ("left", "step"), [(5e5, 10), (5e5 + 33, 10), (5e5 - 12, 4), (5e5 + 1, 30)]
)
def test_grids_are_aligned_as_gdal_does_it(rng, monkeypatch, is_lazy, left, step):
    monkeypatch.setattr(grids, "_MOST_PIXELS", 200)
    first, second = (
        placed(rng.random((20, 30, 1))),
        placed(rng.random((40, 25, 1)), left, 5e6 + 1, step),
    )
    expected = second[..., 0].rio.write_nodata(np.nan).rio.reproject_match(first)
    second = second.sortby("y")
    found = aligned(first, second.chunk(7) if is_lazy else second)
    assert_array_equal(pixels(found)[..., 0], expected)
    assert isinstance(found.data, da.Array) == is_lazy


def test_matrices_in_another_coordinate_system(rng):
    first = placed(rng.random((20, 30, 1, 1)))
    second = first[..., 0, 0].rio.reproject("EPSG:4326", shape=(100, 150), nodata=np.nan)
    found = aligned(first, second.expand_dims(["i", "j"], [2, 3]))
    assert_array_equal(pixels(found)[:, :, 0], first)


def test_rotated_grids_are_aligned_by_their_transforms(rng):
    values, turn = rng.random((9, 9)), rasterio.Affine.rotation(30) * rasterio.Affine.scale(10)
    first, second = (
        xr.DataArray(part, dims=("y", "x")).rio.write_crs(32632).rio.write_transform(transform)
        for part, transform in [(values[2:, 3:], turn * turn.translation(3, 2)), (values, turn)]
    )
    assert_array_equal(pixels(aligned(first, second))[..., 0], values[2:, 3:])


def test_what_cannot_be_aligned_is_refused_and_the_advice_works():
    here, there = placed(np.ones((4, 4))), placed(np.ones((4, 4)), left=6e5)
    with pytest.raises(ValueError, match=r"Dates 1 and 2 do not cover.*array\.values"):
        aligned(here, there)
    assert aligned(here, there.values).shape == (4, 4)
    with pytest.raises(ValueError, match="4 x 4 and 3 x 4 pixels"):
        aligned(here, there.values[1:])


def test_indices_are_no_ground():
    whole = xr.DataArray(np.arange(36).reshape(6, 6), {"y": np.arange(6), "x": np.arange(6)})
    for scene in placed(np.ones((3, 3))), whole[2:5, 2:5]:
        assert encode_labels(whole[:3, :3], as_scene(scene), None).classes.max() == 14
    assert encode_labels(whole, as_scene(whole[2:5, 2:5])).classes.min() == 14


@pytest.mark.parametrize(
    ("labels", "classes", "words"),
    [
        ([[0, 1, 2]], [1, 2], "0"),
        ([[0, 255, 0]], [0, 255], "nothing"),
        ([[False, True]], [False, True], "nothing"),
        ([[-1, 0, 1, 2]], [0, 1, 2], "-1"),
        ([[np.nan, -1, 0, 1]], [-1, 0, 1], DECLARED),
        (np.ma.masked_equal([[0, 1, 2, 9]], 9), [0, 1, 2], DECLARED),
        (
            xr.DataArray([[0, 1, 2, 9]], attrs={"_FillValue": 9}),
            [0, 1, 2],
            "no data (9)",
        ),
        (xr.DataArray([[0, 1, 2]], attrs={"_FillValue": 9}), [1, 2], "0"),
        (
            np.array([["b", None, "a", np.nan, ""]], object),
            ["a", "b"],
            DECLARED,
        ),
        (np.uint8([[1, 255]]), [1, 255], "nothing"),
        ([np.array([[0, 1]]), np.array([[0, 2]])], [1, 2], "0"),
    ],
)
def test_the_rule_for_what_is_unlabelled(labels, classes, words):
    found = encode_labels(labels)
    assert (found.classes.tolist(), found.unlabelled) == (classes, words)


def test_a_largest_number_beside_two_classes_is_left_to_the_user():
    labels = np.uint8([[1, 2, 255]])
    with pytest.raises(ValueError, match="unlabelled=255"):
        encode_labels(labels)
    assert encode_labels(labels, unlabelled=255).classes.tolist() == [1, 2]
    assert encode_labels(labels, unlabelled=None).classes.tolist() == [1, 2, 255]
    with pytest.raises(ValueError, match="such as 1; got"):
        encode_labels(labels, unlabelled="255")


def test_ground_beyond_the_labels_declares_nothing():
    found = encode_labels(placed(np.array([[0, 1], [2, 0]])), as_scene(placed(np.ones((2, 3)))))
    assert found.codes[0].tolist() == [[0, 1, 0], [2, 0, 0]]


def test_a_model_s_classes_settle_what_zero_is():
    assert encode_labels([[0, 2]], known=np.array([1, 2])).classes.tolist() == [2]
    assert encode_labels([[0, 1, 2]], known=np.arange(3)).classes.tolist() == [0, 1, 2]


@given(arrays(np.int16, (4, 5), elements=st.integers(-3, 300)), arrays(bool, (4, 5)))
def test_codes_and_table_give_the_labels_back(values, mask):
    (codes,), classes, _ = encode_labels(np.ma.array(values, mask=mask), unlabelled=None)
    table = label_table(classes)
    assert_array_equal(codes == 0, mask)
    assert_array_equal(table[codes][~mask], values[~mask])
    assert table[0] not in classes
