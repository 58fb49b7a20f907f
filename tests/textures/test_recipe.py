import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage
from skimage import data
from sklearn import config_context
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from riemann_sklearn import (
    HuberCentroidClassifier,
    UnfamiliarWarning,
    fit_textures,
    make_texture_classifier,
)
from riemann_sklearn.datasets import add_luminosity_gradient, disjoint_splits, load_textures

pytestmark = pytest.mark.filterwarnings("ignore::riemann_sklearn.UnfamiliarWarning")

PHOTOGRAPHS = [image / 255 for image in (data.brick(), data.grass(), data.gravel())]


def patches(image, size=64):
    rows, columns = (range(0, length - size + 1, size) for length in image.shape)
    return [image[y : y + size, x : x + size] for y in rows for x in columns]


def labelled(images):
    cut = [patches(image) for image in images]
    return np.concatenate(cut), np.repeat(np.arange(len(cut)), list(map(len, cut)))


def jpeg(image):
    Image.fromarray(np.uint8(255 * image)).save(file := io.BytesIO(), "jpeg", quality=50)
    return np.asarray(Image.open(file)) / 255


LEFT, RIGHT = [image[:, :256] for image in PHOTOGRAPHS], [image[:, 256:] for image in PHOTOGRAPHS]
CHANGES = {
    "none": lambda image: image,
    "blur": lambda image: ndimage.gaussian_filter(image, 1),
    "noise": lambda image: image + np.random.default_rng(0).normal(0, 10 / 255, image.shape),
    "jpeg": jpeg,
    "farther": lambda image: ndimage.zoom(image, 0.75),
    "nearer": lambda image: ndimage.zoom(image, 1.4),
}


@pytest.fixture(scope="module")
def model():
    return make_texture_classifier().fit(*labelled(LEFT))


@pytest.mark.parametrize("change", CHANGES)
def test_another_camera_and_honest_probabilities(model, change):
    X, y = labelled(map(CHANGES[change], RIGHT))
    probabilities, accuracy = model.predict_proba(X), model.score(X, y)
    assert accuracy >= 0.96
    assert abs(probabilities.max(axis=1).mean() - accuracy) <= 0.05
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X))


def test_without_copies_blur_is_fatal():
    plain = make_texture_classifier().set_params(n_rounds=0).fit(*labelled(LEFT))
    assert plain.score(*labelled(RIGHT)) >= 0.98
    assert plain.score(*labelled(map(CHANGES["blur"], RIGHT))) < 0.8


def test_any_rotation():
    turning = make_texture_classifier(rotation_invariant=True).fit(*labelled(LEFT))
    for angle in 25, 90, 140:
        turned = (ndimage.rotate(image, angle, reshape=False)[192:320, 64:192] for image in RIGHT)
        assert turning.score(*labelled(turned)) >= 0.96


@pytest.mark.parametrize("change", [CHANGES["blur"], CHANGES["nearer"], np.rot90])
def test_sharpness_scale_or_direction_may_be_the_class(change):
    train, test = (labelled([half[0], change(half[0])]) for half in (LEFT, RIGHT))
    assert make_texture_classifier().fit(*train).score(*test) >= 0.93


def test_unknown_textures_blanks_and_noise_score_low(model, rng):
    known = model.score_samples(labelled(RIGHT)[0])
    others = model.score_samples(labelled([data.text() / 255, data.page() / 255])[0])
    truth = np.repeat([1, 0], [len(known), len(others)])
    assert roc_auc_score(truth, np.concatenate([known, others])) > 0.98
    assert np.mean(known > 0) > 0.97
    assert np.mean(others < 0) > 0.3
    empty = [np.zeros((64, 64)), np.ones((64, 64)), rng.random((64, 64)), rng.normal(size=(99, 99))]
    assert model.score_samples(empty).max() < known.min()
    assert model.predict_proba(empty).max() < 0.6
    assert_array_equal(model.predict_proba(empty).argmax(axis=1), model.predict(empty))


def test_noise_may_be_a_class(rng):
    train, test = (labelled([half[1], rng.random((512, 256))]) for half in (LEFT, RIGHT))
    probabilities = make_texture_classifier().fit(*train).predict_proba(test[0])
    assert probabilities[test[1] == 1, 1].mean() > 0.9


def test_one_image_a_class_is_enough():
    few = make_texture_classifier().fit([image[:128, :128] for image in LEFT], [0, 1, 2])
    assert few.score(*labelled(RIGHT)) >= 0.9


def test_threads_names_units_and_pickling_change_nothing(model):
    X, y = labelled(LEFT)
    names, new = np.array(["z", "a", "m"]), labelled(RIGHT)[0][::5]
    other = pickle.loads(pickle.dumps(make_texture_classifier(2).fit(256 * X, names[y])))
    assert_array_equal(other.predict(new), names[model.predict(new)])
    assert_allclose(other.score_samples(new), model.score_samples(new), atol=0.01)
    assert_allclose(model.score_samples(new[:1]), model.score_samples(new)[:1], atol=1e-3)


def test_it_is_tuned_and_taken_apart_like_any_pipeline(model, tmp_path):
    X, y = (part[::4] for part in labelled(LEFT))
    assert isinstance(model, Pipeline)
    assert type(model[1:]) is Pipeline
    assert clone(model[1:]).fit(model[0].transform(X), y).score(model[0].transform(X), y) == 1
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    quick = clone(model).set_params(n_rounds=1, memory=str(tmp_path))
    grid = {
        "subbandcovariances__descriptor": ["structure", "neighbors"],
        "landmarkclassifier": [model[-1], LinearDiscriminantAnalysis("lsqr", "auto")],
    }
    assert GridSearchCV(quick, grid, cv=2, error_score="raise").fit(X, y).best_score_ > 0.9
    quick.steps.insert(0, ("negative", FunctionTransformer(np.negative)))
    assert quick.fit(X, y).score(X, y) == 1


def test_without_normalising_brightness_may_be_the_class():
    train, test = (labelled([half[1], 0.5 * half[1]]) for half in (LEFT, RIGHT))
    plain = make_texture_classifier().set_params(subbandcovariances__normalize=False)
    assert plain.fit(*train).score(*test) >= 0.95


@pytest.mark.parametrize("shape", [(8, 8), (9, 300), (33, 20, 2), (40, 40, 5)])
@pytest.mark.parametrize("dtype", [np.uint8, bool, np.int16, np.float16])
def test_odd_shapes_and_types(rng, shape, dtype):
    X = rng.integers(0, 2, (4, *shape)).astype(dtype)
    X[0] = 0
    fitted = make_texture_classifier().set_params(n_rounds=1).fit(X, [0, 0, 1, 1])
    assert np.isfinite(fitted.score_samples(X)).all()
    assert_array_equal(fitted.predict(X[1:]), [0, 1, 1])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 0, 0], {}, "1 class"),
        ([0, 1], {}, "numbers of samples: 3 and 2"),
        ([0.5, 1.5, 0.1], {}, "continuous"),
        ([0, 1, 1], {"n_rounds": -1}, "n_rounds"),
        ([0, 1, 1], {"rotation_invariant": "yes"}, "rotation_invariant"),
    ],
)
def test_bad_input(rng, y, options, message):
    with pytest.raises(ValueError, match=message):
        make_texture_classifier().set_params(**options).fit(rng.random((3, 16, 16)), y)


def test_fit_textures_names_the_reader_that_it_needs():
    for textures in load_textures(stride=128), "folder":
        with pytest.raises(ValueError, match="sample_textures"):
            fit_textures(make_texture_classifier(), textures)


@pytest.mark.parametrize("color", [False, True])
def test_texture_classifier_with_few_images_of_many_sizes_and_bad_light(rng, color):
    textures = load_textures(color=color)
    train, test = disjoint_splits(textures)[0]
    few = train[::13]
    crops = [
        image[: rng.integers(64, 128), : rng.integers(64, 128)] for image in textures.images[few]
    ]
    model = make_texture_classifier().fit(crops, textures.target[few])
    assert (
        model.score(0.5 * add_luminosity_gradient(textures.images[test]), textures.target[test])
        > 0.97
    )


def test_texture_classifier_with_two_unbalanced_classes():
    textures = load_textures(patch_size=48, stride=16)
    train, test = (rows[textures.target[rows] > 0] for rows in disjoint_splits(textures)[0])
    train = train[(textures.target[train] == 1) | (np.arange(len(train)) % 10 == 0)]
    model = make_texture_classifier().fit(textures.images[train], textures.target[train])
    assert model.score(textures.images[test], textures.target[test]) > 0.95


FEW = [part[::4] for part in labelled(LEFT)]


def ending_in(step):
    return make_texture_classifier().set_params(landmarkclassifier=step, n_rounds=1)


@pytest.mark.parametrize("is_routed", [False, True])
def test_copies_inherit_their_images_weights(is_routed):
    X, y = FEW
    with config_context(enable_metadata_routing=is_routed):
        last, name = GaussianNB(), "landmarkclassifier__sample_weight"
        if is_routed:
            last, name = last.set_fit_request(sample_weight=True), "sample_weight"
        model = ending_in(last)
        if is_routed:
            model[1].set_fit_request(sample_weight=False)
        model.fit(X, y, **{name: 1.0 + y})
    plain = ending_in(GaussianNB()).fit(X, y)[-1].class_count_
    assert plain.min() > 8
    assert_allclose(model[-1].class_count_, plain * [1, 2, 3])


def test_groups_are_routed_to_the_pipeline():
    X, y = FEW
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            make_texture_classifier().set_params(n_rounds=0),
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": np.arange(len(y)) % 4},
            return_estimator=True,
        )
    assert found["test_score"].min() > 0.9
    assert np.isfinite(found["estimator"][0].held_out_proba_).all()


def test_fit_transform_learns_from_copies_too():
    model = ending_in(LinearDiscriminantAnalysis())
    assert_allclose(model.fit_transform(*FEW), clone(model).fit(*FEW).transform(FEW[0]))
    assert not np.allclose(model.transform(FEW[0]), clone(model[:]).fit_transform(*FEW))
    assert ending_in("passthrough").fit_transform(FEW[0]).shape == (24, 570)
    assert not hasattr(make_texture_classifier(), "fit_transform")


def test_a_fitted_pipeline_shows_in_a_notebook(model):
    assert "LandmarkClassifier" in model._repr_mimebundle_()["text/html"]


def test_confidence_is_that_of_held_out_specimens():
    # Each class has two specimens of one texture, and one of the next class's.
    pieces = [patches(half[k]) for half in (LEFT, RIGHT) for k in range(3)]
    X = np.array([pieces[k][:8] + pieces[k][-8:] + pieces[3 + (k + 1) % 3][:8] for k in range(3)])
    y, groups = np.repeat([0, 1, 2], 24), np.tile(np.repeat(["a", "b", "c"], 8), 3)
    held_out = make_texture_classifier().fit(np.vstack(X), y, groups=groups).held_out_proba_
    is_right = held_out.argmax(axis=1) == y
    assert is_right[groups == "c"].mean() < 0.2
    assert held_out.max(axis=1).mean() == pytest.approx(is_right.mean(), abs=0.1)


def test_a_dark_part_of_a_training_image_is_not_on_another_scale():
    X = [np.hstack([image[:128, :128] / 1e4, image[:128, :16]]) for image in LEFT]
    plain = make_texture_classifier().set_params(subbandcovariances__normalize=False)
    assert plain.fit(X, [0, 1, 2]).score(X, [0, 1, 2]) == 1


def test_a_last_step_without_probabilities_still_tells_the_unfamiliar(rng):
    fitted, (X, y) = ending_in(SVC()).fit(*FEW), labelled(RIGHT)
    assert fitted.score(X, y) > 0.9
    assert not hasattr(fitted, "predict_proba")
    assert fitted.score_samples(rng.random((3, 64, 64))).max() < 0


def test_the_last_step_may_classify_matrices():
    plain = ending_in(HuberCentroidClassifier())
    del plain.steps[1:-1]
    X, y = labelled(RIGHT)
    assert plain.fit(*FEW).score(X, y) > 0.9
    assert_allclose(plain.predict_proba(X), plain[:].predict_proba(X))


@pytest.mark.filterwarnings("error::riemann_sklearn.UnfamiliarWarning")
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_the_warning_counts_what_score_samples_does(model, rng, method):
    known = labelled(RIGHT)[0]
    getattr(model, method)(known)
    mixed = np.vstack([known, rng.random((20, 64, 64))])
    with pytest.warns(UnfamiliarWarning, match=f"^{np.sum(model.score_samples(mixed) < 0)} of"):
        getattr(model, method)(mixed)


def test_held_out_probabilities_owe_nothing_to_their_own_group(rng):
    X, y = FEW
    groups = np.arange(len(y)) % 2
    plain = make_texture_classifier().set_params(n_rounds=0)
    y = rng.permuted(y)
    held_out = plain.fit(X, y, groups=groups).held_out_proba_[groups == 1]
    vectors = plain[:-1].transform(X)
    other = clone(plain[-1]).fit(vectors[groups == 0], y[groups == 0])
    assert_array_equal(held_out.argmax(axis=1), other.predict(vectors[groups == 1]))


def test_copies_leave_classes_that_differ_in_colour_alone(rng):
    def field(sigma):
        smooth = ndimage.gaussian_filter(rng.normal(size=(84, 64, 64, 1)), (0, sigma, sigma, 0))
        return smooth / smooth.std()

    y = np.arange(84) % 3
    X = np.uint8(120 + 15 * field(1) + 5 * field(6) * np.eye(3)[y, None, None])
    assert make_texture_classifier().fit(X[:24], y[:24]).score(X[24:], y[24:]) > 0.9
