import copy
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import riemann_sklearn as rs
from benchmarks.simulated import draw_labels, farmland, rivers
from riemann_sklearn._rasters import tiles

PAULI = np.array([[1, 0, 1], [1, 0, -1], [0, 2**0.5, 0]]) / 2**0.5


def make(*args, **options):
    return rs.SceneClassifier(*args, random_state=0, verbose=False, **options)


@pytest.fixture(scope="module")
def fields():
    scene, truth = farmland(161, (20, 50), contrast=0.5, n_classes=4)
    return scene[:, :150], truth[:, :150]


@pytest.fixture(scope="module")
def model(fields):
    return make().fit(fields[0], draw_labels(fields[1], 30))


def textures(shape, seed):
    """Three textures with one mean and variance: stripes both ways, and blobs."""
    noise = np.random.default_rng(seed).normal(size=(3, *shape))
    planes = [
        ndimage.gaussian_filter(n, s) for n, s in zip(noise, [(2, 0.5), (0.5, 2), 1], strict=True)
    ]
    return [0.5 + 0.1 * plane / plane.std() for plane in planes]


@pytest.fixture(scope="module")
def mosaic():
    rows, columns = np.indices((150, 203))
    truth = np.where(np.hypot(rows - 70, columns - 100) < 40, 3, 1 + (rows > 0.7 * columns))
    images = textures((90, 110), 0)
    model = make().fit(images, [np.full((90, 110), k) for k in (1, 2, 3)])
    return model, np.choose(truth - 1, textures(truth.shape, 1)), truth


@pytest.mark.parametrize(("looks", "least"), [(4, 0.95), (1, 0.87)])
def test_fifteen_crops_in_small_fields(looks, least):
    scene, truth = farmland(320, looks=looks, seed=5)
    train, test = rs.datasets.block_splits(truth)[0]
    model = make().fit(scene, draw_labels(train, 30))
    probabilities, tested = model.predict_proba(scene), test > 0
    found = model.classes_[probabilities.argmax(axis=-1)]
    assert balanced_accuracy_score(truth[tested], found[tested]) > least
    assert abs(probabilities.max(axis=-1)[tested].mean() - (found == truth)[tested].mean()) < 0.08


def test_thin_and_small_classes_survive_in_another_scene():
    scene, truth = rivers(200)
    other, expected = (array.swapaxes(0, 1) for array in rivers(230, seed=1))
    found = make().fit(scene, draw_labels(truth, 20)).predict(other)
    assert min((found[expected == k] == k).mean() for k in (1, 2, 3, 4)) > 0.93


def test_an_image_is_mapped_by_its_texture(mosaic):
    model, image, truth = mosaic
    assert model.score(image, truth) > 0.97


def test_textures_are_known_in_the_shade():
    bright, other, again = (textures((96, 96), seed)[2] for seed in range(3))
    dark = 0.5 * ndimage.gaussian_filter(other, 0.8)
    model = make(texture=True).fit([bright, dark], [np.full((96, 96), k) for k in (1, 2)])
    assert (model.predict(0.5 * again) == 1).mean() > 0.9


def test_contrast_alone_can_still_tell_textures_apart(rng):
    truth = 1 + (np.hypot(*np.indices((160, 160)) - 80) < 50)
    image, other = rng.normal(size=(2, 160, 160)) * 1.5**truth
    assert make().fit(image, draw_labels(truth, 300)).score(other, truth) > 0.95


def test_small_objects_in_an_image_are_not_smoothed_away(rng):
    truth = rivers(200)[1]
    image, other = np.array([0, 1, 1.5, 0, 2.5])[truth] + 0.3 * rng.normal(size=(2, 200, 200))
    model = make().fit(image, draw_labels(truth, 100))
    assert model.features_.cell_size_ == 1
    assert balanced_accuracy_score(truth.T.ravel(), model.predict(other.T).ravel()) > 0.97


def test_small_patches_of_texture_get_little_smoothing(mosaic):
    truth = farmland(200, (24, 48), n_classes=3)[1]
    image, other = (np.choose(truth - 1, textures(truth.shape, seed)) for seed in (0, 1))
    model = make().fit(image, draw_labels(truth, 200))
    assert (model.features_.cell_size_, mosaic[0].smoothing_) == (4, 128)
    assert model.smoothing_ <= 32
    assert model.score(other, truth) > 0.92


@pytest.mark.parametrize("kind", ["matrices", "texture", "pixels"])
def test_the_map_does_not_depend_on_tiles_threads_or_dask(kind, fields, mosaic, monkeypatch):
    # Narrow windows, so that most tiles see only a part of the scene.
    scene, truth = fields if kind == "matrices" else mosaic[1:]
    scene = np.concatenate([scene, scene[::-1], scene])
    scene[100:131, 20:70] = scene[::17, ::13] = np.nan
    labels = draw_labels(np.vstack([truth, truth[::-1], truth]), 50)
    model = make(windows=(4, 16), smoothing=16, texture=kind == "texture")
    whole = model.fit(scene, labels).predict_proba(scene).data
    monkeypatch.setattr(tiles, "SIDE", 96)
    assert_allclose(tiled := model.predict_proba(scene).data, whole, atol=2e-4)
    assert_array_equal(model.set_params(n_jobs=2).predict_proba(scene).data, tiled)
    lazy = da.from_array(scene, chunks=(77, 50, *[2] * (scene.ndim - 2)))
    assert_array_equal(model.predict_proba(lazy).compute().data, tiled)
    assert_allclose(model.fit(lazy, labels).predict_proba(scene).data, whole, atol=2e-3)


def test_the_default_windows_leave_no_seam(model, fields, monkeypatch):
    scene = np.concatenate([fields[0][:, :40]] * 6)
    whole = model.predict_proba(scene)
    monkeypatch.setattr(tiles, "SIDE", 256)
    assert_allclose(model.predict_proba(scene), whole, atol=1e-4)


def test_gaps_are_masked_and_do_not_spread(model, fields):
    scene, truth = np.ma.masked_array(fields[0].copy()), fields[1]
    gaps = np.zeros(truth.shape, bool)
    gaps[:31] = gaps[60:71, 33:90] = gaps[101, 7] = gaps[120, 5] = gaps[121, 121] = True
    scene[:31], scene[60:71, 33:90], scene[101, 7, 0, 1] = 0, np.nan, np.ma.masked
    scene[120, 5, 2, 2], scene[121, 121] = np.inf, 3e38 * np.eye(3)
    found, probabilities = model.predict(scene), model.predict_proba(scene)
    assert_array_equal(found.mask, gaps)
    assert_array_equal(probabilities.mask.any(axis=-1), gaps)
    assert_allclose(probabilities[~gaps].sum(axis=-1), 1, atol=1e-5)
    assert_array_equal(model.classes_[probabilities[~gaps].argmax(axis=-1)], found[~gaps])
    assert (found == truth).mean() > 0.98
    assert model.predict(np.zeros((5, 3, 3, 3), complex)).mask.all()


def test_gaps_in_an_image(mosaic):
    model, image, truth = mosaic
    gaps = np.random.default_rng(0).random(truth.shape) < 0.01
    gaps[:, :21] = True
    found = model.predict(np.ma.masked_array(image, gaps))
    assert_array_equal(found.mask, gaps)
    assert (found == truth).mean() > 0.95


def test_indefinite_pixels_and_an_empty_channel(fields):
    scene, truth = fields
    denoised = np.pad(
        scene - 0.4 * np.median(scene[..., 2, 2].real) * np.eye(3), [(0, 0)] * 2 + [(0, 1)] * 2
    )
    assert (np.linalg.eigvalsh(denoised)[..., 0] < -1e-3).mean() > 0.3
    assert make().fit(denoised, draw_labels(truth, 30)).score(denoised, truth) > 0.95


@pytest.mark.parametrize("units", [[1e-40] * 3, [1e3, 1, 1e-1]])
def test_units_do_not_matter(model, fields, units):
    scene, truth = fields
    other = scene * np.outer(units, units)
    assert (
        make().fit_predict(other, draw_labels(truth, 30)) == model.predict(scene)
    ).mean() > 0.999


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X[..., :2, :2],
        lambda X: X.real.astype(float),
        lambda X: np.stack([X, 2 * X.conj(), X[..., ::-1, ::-1]], axis=2),
        lambda X: np.linalg.cholesky(X) @ np.ones(3),
        lambda X: np.log(np.einsum("...ii->...i", X).real),
    ],
    ids=["dual", "real", "bands", "complex channels", "colour image"],
)
def test_other_kinds_of_pixel(fields, form):
    scene = form(fields[0])
    assert make().fit(scene, draw_labels(fields[1], 30)).score(scene, fields[1]) > 0.9


@pytest.mark.parametrize("tail", [(), (2, 2)])
def test_a_drawing_without_noise_and_few_labels(tail):
    truth = np.tile(np.repeat([1, 2, 3], 24), (9, 1))
    scene = truth[..., None, None] * np.eye(2) if tail else (80 * truth).astype(np.uint8)
    labels = np.zeros_like(truth)
    labels[[4] if tail else [1, 4, 7], 12::24] = 1, 2, 3
    model = make().fit(scene, labels)
    assert model.description_ == ("matrices" if tail else "bands")
    # No label lies near a border, so a picture's borders may be three pixels off.
    assert model.score(scene, truth) > (0.97 if tail else 0.9)
    assert model.predict(scene[:1, -1:]).tolist() == [[3]]


@pytest.mark.parametrize(
    "classifier",
    [
        LinearSVC(),
        rs.CalibratedRidgeClassifier(),
        rs.HuberCentroidClassifier(),
        make_pipeline(rs.Regularizer(), rs.TangentSpace(), LinearSVC()),
    ],
    ids=["vectors, no probabilities", "our ridge", "matrices", "pipeline"],
)
def test_the_classifier_can_be_replaced(fields, classifier):
    scene, truth = fields
    model = make(classifier).fit(scene, draw_labels(truth, 30))
    assert type(model.classifier_) is type(classifier)
    assert model.score(scene, truth) > 0.97


@pytest.mark.parametrize("n_clusters", [4, "auto"])
def test_clusters(fields, n_clusters):
    scene, truth = fields
    found = make(n_clusters=n_clusters).fit_predict(scene)
    assert adjusted_rand_score(truth.ravel(), found.ravel()) > 0.9
    assert found.min() == 1 == np.bincount(found.ravel()).argmax()


def test_forms_of_labels(model, fields):
    scene, truth = fields
    labels, expected = draw_labels(truth, 30), model.predict(scene)
    hidden = np.where(labels > 0, labels, 9)
    for form in (
        np.ma.masked_equal(hidden, 9),
        np.where(labels > 0, labels, np.nan),
        xr.DataArray(hidden[None], dims=("band", "y", "x"), attrs={"_FillValue": 9}),
    ):
        assert_array_equal(make().fit_predict(scene, form), expected)
    names = np.array(["", "a", "bb", "c", "d"])
    assert_array_equal(make().fit_predict([scene], [names[labels]])[0], names[expected])


def test_a_data_array_stays_one_and_stays_lazy(model, fields):
    coords = {"y": -np.arange(161.0), "x": np.arange(150.0), "date": "2020"}
    scene = xr.DataArray(fields[0], coords, ("y", "x", "i", "j")).where(lambda s: s.x > 2)
    assert isinstance(model.predict(scene.chunk()).data, da.Array)
    unchecked = copy.copy(model).set_params(allow_unfamiliar=True)
    with dask.config.set(scheduler=lambda *args, **kwargs: pytest.fail("It computed.")):
        found = unchecked.predict(scene.chunk())
    assert_array_equal(found, model.predict(scene.values).filled(0))
    assert (found.dims, found.attrs["_FillValue"], found.date) == (("y", "x"), 0, "2020")
    assert model.predict_proba(scene)["class"].values.tolist() == [1, 2, 3, 4]


def test_pickles_name_no_private_module(model, fields):
    stored = pickle.dumps(model)
    assert b"riemann_sklearn._" not in stored
    assert b"scenes._" not in stored
    assert_array_equal(pickle.loads(stored).predict(fields[0]), model.predict(fields[0]))
    with pytest.raises(NotFittedError):
        clone(model).predict(fields[0])


def test_a_bare_array_in_the_other_basis_is_refused(model, fields):
    with pytest.raises(ValueError, match=r"unlike .* basis .* allow_unfamiliar"):
        model.predict(PAULI.T @ fields[0] @ PAULI)


def test_the_other_basis_is_noticed_from_small_painted_patches(fields):
    scene, truth = fields
    painted = np.zeros_like(truth)
    for label in range(1, 5):
        depth = ndimage.distance_transform_cdt(np.pad(truth == label, 1))[1:-1, 1:-1]
        y, x = np.unravel_index(depth.argmax(), depth.shape)
        painted[y - 5 : y + 5, x - 5 : x + 5] = label
    model = make().fit(scene, painted)
    assert model.score(scene, truth) > 0.9
    with pytest.raises(ValueError, match="another basis"):
        model.predict(PAULI.T @ scene @ PAULI)


def test_slips_of_a_newcomer_are_named(model, fields):
    scene, truth = fields
    for call, message in [
        (lambda: model.predict("T3"), "not a path.*open_scene"),
        (lambda: make().fit(scene, "labels.png"), "not a path.*open_labels"),
        (lambda: model.predict(abs(scene)), "with its phases"),
        (lambda: model.score(scene, truth.astype(str)), "none would match"),
        (lambda: rs.predict_map(model, scene), "Call its predict"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_names_may_be_objects(fields):
    names = np.array(["", *"abcd"], object)[draw_labels(fields[1], 10)]
    assert make().fit(fields[0], names).classes_.tolist() == list("abcd")


def test_scenes_of_another_kind_are_refused(model, fields, mosaic):
    scene, truth = fields
    dual = xr.DataArray(scene[..., :2, :2], attrs={"polarization": "VV-VH"})
    dual_model = make().fit(dual, truth)
    lopsided = scene.copy()
    lopsided[80:84, 60:64] = np.triu(lopsided[80:84, 60:64])
    for estimator, given, message in [
        (model, dual.values, "2 x 2 a pixel, but the training scene is .* 3 x 3"),
        (dual_model, dual.assign_attrs(polarization="HH-HV"), "is HH-HV, but .* VV-VH"),
        (model, np.moveaxis(scene, (2, 3), (0, 1)), "moveaxis"),
        (model, lopsided, "A pixel.* is not Hermitian"),
        (mosaic[0], (255 * mosaic[1]).astype(np.uint8), "another scale"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.predict(given)
    assert dual_model.score(dual.assign_attrs(polarization="dual"), truth) > 0.97


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, y[1:]), "161 x 150 and 160 x 150"),
        (lambda X, y: (X, 0 * y + 1), "hold 1; unlabelled is nothing"),
        (lambda X, y: (X, y / 255), "whole numbers"),
        (lambda X, y: ([X, X], y), "2 scenes but 1"),
        (lambda X, y: (X * (y != 3)[..., None, None], y), "no data at the pixels of class 3"),
        (lambda X, y: (-X, y), "decibels"),
        (lambda X, y: (np.ones((3, 161, 300)), None), "channels last"),
        (lambda X, y: (np.ones((2, 2, 30, 3, 3)), None), "limit is 256 entries"),
    ],
)
def test_bad_training_sets_are_named(fields, change, message):
    with pytest.raises(ValueError, match=message):
        make().fit(*change(*fields))


@pytest.mark.parametrize(
    "options", [{"windows": 7}, {"windows": [4, 10**6]}, {"smoothing": -1}, {"n_clusters": 1}]
)
def test_bad_parameters_are_named(fields, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make(**options).fit(*fields)
