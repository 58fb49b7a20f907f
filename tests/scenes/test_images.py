"""Images of bands, dates and radar intensities, and pictures."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import riemann_sklearn as rs
from benchmarks.simulated import draw_labels
from riemann_sklearn._rasters import tiles

TRUTH = np.kron([[1, 2, 3], [3, 1, 2], [2, 3, 1]], np.ones((24, 24), int))
LABELS = draw_labels(TRUTH, 40)
NAMES = ["blue", "green", "red", "nir"]


def make(**options):
    return rs.SceneClassifier(random_state=0, **options)


def optical(seed):
    spectra = np.array([[400, 600, 400, 3500], [600, 500, 300, 200], [1200, 1500, 1900, 2500]])
    return spectra[TRUTH - 1] * np.random.default_rng(seed).lognormal(0, 0.15, (72, 72, 4))


def powers(seed):
    means = np.array([[0.2, 0.04], [0.01, 0.002], [0.6, 0.04]])
    return means[TRUTH - 1] * np.random.default_rng(seed).gamma(4, 1 / 4, (72, 72, 2))


def named(pixels, names):
    return xr.DataArray(pixels, {"band": names}, ("y", "x", "band"))


@pytest.fixture(scope="module")
def model():
    return make().fit(named(optical(0), NAMES), LABELS)


def test_bands_are_matched_by_name(model):
    scene = named(optical(1), NAMES)
    assert_array_equal(model.predict(scene[..., ::-1]), model.predict(scene))
    chips = [scene, named(optical(2), NAMES)[..., ::-1]]
    halves = [LABELS * (LABELS < 3), LABELS * (LABELS == 3)]
    assert make().fit(chips, halves).score(optical(3), TRUTH) > 0.98


@pytest.mark.parametrize(
    "container", [np.asarray, da.from_array, lambda x: named(x, NAMES).chunk()]
)
@pytest.mark.parametrize("change", [lambda x: x / 1e4, lambda x: x + 2000, lambda x: x[..., ::-1]])
def test_a_scene_made_otherwise_is_refused_in_any_container(model, change, container):
    with pytest.raises(ValueError, match=r"unlike .* scale .* offset.* band order"):
        model.predict(container(change(optical(1))))


def test_a_scene_that_is_a_little_off_is_mapped_with_the_likely_causes(model):
    with pytest.warns(
        rs.UnfamiliarWarning, match=r"Most of this scene.* of 64 places.*other light.*mapped anyway"
    ):
        assert model.score(1.55 * optical(1), TRUTH) > 0.99


def test_a_refusal_can_be_overridden_and_then_says_little():
    model = make(allow_unfamiliar=True).fit(optical(0), LABELS)
    assert_allclose(model.predict_proba(100 * optical(1)), 1 / 3, atol=0.01)


def test_probabilities_fall_only_where_pixels_are_unfamiliar(model):
    scene = optical(1)
    scene[:, :12], scene[0, -1] = 9000, np.nan
    scores, probabilities = model.score_samples(scene), model.predict_proba(scene)
    assert scores[:, :10].max() < 0 < np.quantile(scores.data[1:, 20:], 0.05)
    assert scores.mask.sum() == 1
    assert probabilities[:, :10].max() < 0.4 < 0.95 < probabilities[:, 20:].max(axis=-1).mean()
    assert_array_equal(1 + probabilities[1:].argmax(axis=-1), model.predict(scene)[1:])
    assert_array_equal(model.score_samples(da.from_array(scene, 30)).compute(), scores)


def test_what_the_training_scene_holds_is_familiar_without_labels():
    scene = np.vstack([optical(0), 3 * optical(1), 3 * optical(2)])
    model = make().fit(scene, np.pad(LABELS, [(0, 144), (0, 0)]))
    assert np.median(model.score_samples(3 * optical(3)).data) > 0


@pytest.mark.parametrize("levels", [[0.3, 0.005, 0.9], [0.5, 0.005, 0.5]])
def test_a_dark_crop_is_mapped(rng, levels):
    image = np.take(levels, TRUTH - 1) * rng.uniform(0.9, 1.1, TRUTH.shape)
    model = make().fit(image, np.where(LABELS == 3, 1, LABELS))
    assert (model.predict(image[:24, 24:48]) == 2).all()


def test_a_refused_fit_leaves_the_model_as_it_was():
    model = make().fit(optical(0), LABELS)
    before = model.predict(optical(1))
    with pytest.raises(ValueError, match="2 to 255 classes"):
        model.fit(powers(0), np.ones_like(LABELS))
    assert_array_equal(model.predict(optical(1)), before)


def test_a_lazy_map_keeps_the_model_that_it_was_asked_of():
    model = make().fit(optical(0), LABELS)
    expected, lazy = model.predict(optical(1)), model.predict(da.from_array(optical(1)))
    model.classifier_.dual_coef_ *= -1
    assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("container", [lambda x: x, lambda x: x.chunk(30)])
def test_radar_bands_give_one_map_in_powers_and_in_decibels(container):
    def radar(pixels):
        return container(named(pixels, ["Sigma0_VV", "Sigma0_VH"]))

    model = make().fit(radar(10 * np.log10(powers(0))), LABELS)
    expected = model.predict_proba(radar(10 * np.log10(powers(1))))
    assert_allclose(model.predict_proba(radar(powers(1))), expected, atol=1e-3)
    of_powers = make().fit(radar(powers(0)), LABELS).predict_proba(radar(powers(1)))
    assert_allclose(of_powers, expected, atol=1e-3)
    assert model.score(radar(powers(1) - 0.0005), TRUTH) > 0.97  # Less noise, so a few negative.


@pytest.mark.parametrize("container", [lambda x: x, lambda x: x.chunk(30)])
def test_a_bright_crop_is_read_in_the_unit_of_the_whole(rng, container):
    decibels = np.array([-20, -10, 6])[TRUTH - 1, None] + 1.5 * rng.normal(size=(72, 72, 1))
    scene = container(named(decibels, ["VV"]))
    model, town = make().fit(scene, LABELS), np.s_[:24, 48:]
    assert (model.predict(scene[town]) == 3).all()
    whole, crop = (model.features_.transform(one).values[..., 0] for one in (scene, scene[town]))
    assert np.median(abs(crop - whole[town])) < 0.01
    with pytest.raises(ValueError, match=r"scene 0, but not in scene 1.*decibels=True"):
        make().fit([scene, scene[town]], [LABELS, LABELS[town]])


@pytest.mark.parametrize("fill", [-9999, 65535, -3.4e38])
@pytest.mark.parametrize("n_bands", [3, 4])
def test_an_undeclared_fill_value_does_not_spoil_the_other_pixels(fill, n_bands):
    train, test = (optical(seed)[..., :n_bands] / 100 for seed in (0, 1))
    train[:, :10] = test[:10] = fill
    model = make().fit(train, np.where(np.arange(72) < 10, 0, LABELS))
    assert (model.predict(test) == TRUTH)[12:].mean() > 0.97


def test_the_parameter_settles_what_names_and_signs_do_not():
    expected = make().fit(named(powers(0), ["VV", "VH"]), LABELS).predict(powers(1))
    assert_array_equal(make(decibels=False).fit(powers(0), LABELS).predict(powers(1)), expected)
    train, test = (named(10 * np.log10(powers(seed)) + 12, ["VV", "VH"]) for seed in (0, 1))
    assert (make(decibels=True).fit(train, LABELS).predict(test) == expected).mean() > 0.999


@pytest.mark.parametrize("has_time_axis", [True, False])
def test_a_cloud_costs_a_date_and_not_the_pixel(has_time_axis):
    def series(seed):
        rng, days = np.random.default_rng(seed), np.arange(40)
        curves = np.exp(-(((days - np.array([[17], [20], [23]])) / 8) ** 2))
        values = curves[TRUTH - 1] + 0.2 * rng.normal(size=(72, 72, 40))
        values[np.kron(rng.random((6, 6, 40)) < 0.4, np.ones((12, 12, 1))) > 0] = np.nan
        values[..., 5 + seed] = values[3, 4] = np.nan
        return xr.DataArray(values, dims=("y", "x", "time")) if has_time_axis else values

    model = make().fit(series(0), LABELS)
    assert np.isnan(np.asarray(model.predict_proba(series(1)))[..., 0]).sum() == 1
    assert model.score(series(1), TRUTH) > 0.95


def test_a_faint_signature_among_256_bands(rng):
    signatures = 0.08 * rng.normal(size=(3, 256))
    glare = 2 * rng.normal(size=(72, 72, 30)) @ rng.normal(size=(30, 256))
    scene = signatures[TRUTH - 1] + glare + 0.3 * rng.normal(size=glare.shape)
    model = make().fit(scene.astype(np.float32), LABELS)
    assert model.features_.projection_.shape == (24, 256)
    assert model.score(scene, TRUTH) > 0.9


def test_zero_may_be_a_class(model):
    expected = model.predict(optical(1))
    for labels, options in (LABELS - 1, {}), ((LABELS - 1) % 9, {"unlabelled": 8}):
        other = make(**options).fit(optical(0), labels)
        assert_array_equal(other.predict(optical(1)), expected - 1)
        assert other.score(optical(1), TRUTH - 1) == (expected == TRUTH).mean()


def cells(seed):
    """Thin dark walls between cells."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(160, 160)), 6)
    walls = abs(field) < 0.2 * field.std()
    image = 5 - walls + 0.9 * rng.normal(size=walls.shape)
    return image, 1 + walls


def test_thin_lines_are_found_in_any_direction():
    (image, truth), (other, expected) = cells(0), cells(1)
    model = make().fit(image, draw_labels(truth, 200))
    assert model.description_ == "shapes"
    assert model.score(other, expected) > 0.85
    assert (model.predict(other) == model.predict(other.T).T).mean() > 0.999


def test_contrasts_are_chosen_where_the_level_drifts_between_images():
    images, truths = zip(*map(cells, range(3)), strict=True)
    images = [image + drift for image, drift in zip(images, [0, 2, 1], strict=True)]
    model = make().fit(images[:2], [draw_labels(truth, 200) for truth in truths[:2]])
    assert model.description_ == "contrasts"
    assert model.score(images[2], truths[2]) > 0.85


def test_colours_that_tell_the_classes_are_taken_as_they_are():
    assert make().fit(optical(0)[..., :3], LABELS).description_ == "bands"


def test_contrasts_ignore_the_level_and_leave_no_seam(monkeypatch):
    image, truth = cells(0)
    model = make(description="contrasts").fit(image, draw_labels(truth, 100))
    tall = np.vstack([image[:, :50]] * 3)
    tall[200:230, 10:30] = np.nan
    assert (model.predict(tall + 2) == model.predict(tall)).mean() > 0.999
    assert (model.score_samples(tall + 5) < 0).mean() < 0.05
    whole = model.predict_proba(tall)
    monkeypatch.setattr(tiles, "SIDE", 128)
    assert_allclose(model.predict_proba(tall), whole, atol=1e-4)


def test_one_label_a_class():
    image = optical(0)
    assert make().fit(image, draw_labels(TRUTH, 1)).score(image, TRUTH) > 0.9
    assert make().fit_predict(np.array([[0.0, 1]]), np.array([[1, 2]])).tolist() == [[1, 2]]


@pytest.mark.parametrize("container", [np.asarray, da.from_array])
def test_a_sliver_of_data_is_found_to_be_in_decibels(container):
    model = make().fit(named(powers(0), ["VV", "VH"]), LABELS)
    scene = np.full((600, 600, 2), np.nan, np.float32)
    scene[-20:, :72] = 10 * np.log10(powers(1)[:20])
    found = np.asarray(model.predict(container(scene))[-20:, :72])
    assert (found == TRUTH[:20]).mean() > 0.9


def test_variables_that_rioxarray_numbered_go_by_their_long_names(model):
    scene = named(optical(1), NAMES)
    variables = {
        f"band_{k}": scene.sel(band=name, drop=True).assign_attrs(long_name=name)
        for k, name in enumerate(NAMES[::-1], 1)
    }
    assert_array_equal(model.predict(xr.Dataset(variables)), model.predict(scene))


def test_dates_are_not_taken_for_bands():
    pixels, dims = np.dstack([optical(0), powers(0)]), ("y", "x", "time", "band")
    series = xr.DataArray(pixels.reshape(72, 72, 2, 3), dims=dims)
    model = make().fit(series, LABELS)
    assert_array_equal(model.predict(pixels), model.predict(series))
    with pytest.raises(ValueError, match="has 3 dates, but the training scene has 2"):
        model.predict(xr.DataArray(pixels.reshape(72, 72, 3, 2), dims=dims))


def test_channels_first_are_named_as_the_cause(model):
    pixels = np.moveaxis(optical(1), -1, 0)
    for call in (lambda: model.predict(pixels), lambda: make().fit(pixels, LABELS)):
        with pytest.raises(ValueError, match=r"np.moveaxis\(scene, 0, -1\)"):
            call()


def test_a_model_of_declared_powers_refuses_decibels():
    model, decibels = make(decibels=False).fit(powers(0), LABELS), 10 * np.log10(powers(1))
    with pytest.raises(ValueError, match="declared as powers"):
        model.predict(decibels)
    assert model.set_params(decibels=True).score(decibels, TRUTH) > 0.9


def test_a_list_of_files_is_sent_to_open_scene(model):
    for call in model.predict, rs.change_map:
        with pytest.raises(ValueError, match=r"not a path.*open_scene"):
            call(["march.tif", "april.tif"])


def test_a_picture_divided_by_255_is_refused_although_black_is_familiar(rng):
    labels = np.tile(np.repeat([1, 2, 3], 32), (64, 1))
    picture = rng.normal(90 * (labels - 1), 1).clip(0).astype(np.uint8)
    model = rs.SceneClassifier(random_state=0).fit(picture, labels)
    with pytest.raises(ValueError, match="another scale"):
        model.predict(picture / 255)
    assert (model.predict(picture[:, :32].clip(max=1).astype(float)) == 1).all()
