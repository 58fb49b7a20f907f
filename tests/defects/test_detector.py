import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import riemann_sklearn as rs
from benchmarks.faults import KINDS, paint
from riemann_sklearn.defects import _windows
from tests.textures.networks import tiny_network


def surfaces(seed, n, shape=(96, 96), grain=(0.6, 1.2)):
    """Brushed surfaces in colour, whose contrast varies from item to item."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(n, *shape, 1)), grain, axes=(1, 2))
    contrasts = 0.15 * np.exp(0.05 * rng.normal(size=(n, 1, 1, 1)))
    images = [0.6, 0.5, 0.4] * (1 + contrasts * fields / fields.std())
    return np.float32(images + 0.005 * rng.normal(size=images.shape)).clip(0, 1)


def spoilt(seed, kind, n=1, size=20, shape=(96, 96)):
    rng, other = np.random.default_rng(seed), surfaces(seed, 1, shape, (1.2, 0.6))[0]
    pairs = [paint(image, kind, size, other, rng) for image in surfaces(seed, n, shape)]
    return map(np.array, zip(*pairs, strict=True))


@pytest.fixture(scope="module")
def detector():
    return rs.DefectDetector().fit(surfaces(0, 20))


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_is_found_where_it_is(detector, kind):
    images, masks = spoilt(1, kind, 4)
    assert (detector.predict(images) == -1).all()
    for image, mask, score in zip(images, masks, detector.score_samples(images), strict=True):
        heat = detector.heat_map(image)
        assert heat.max() == -score
        gaps = ndimage.distance_transform_edt(~mask)
        assert gaps.flat[heat.argmax()] < 8
        assert heat[gaps > 40].max() < heat.max() / 2


@pytest.mark.parametrize(
    ("n_images", "least", "rate"), [(30, 0, 0.05), (30, 0.05, 0.4), (4, 0, 0.1)]
)
def test_false_alarms_keep_to_the_rate(n_images, least, rate):
    model, shape = rs.DefectDetector(false_alarm_rate=rate), (48, 48)
    fresh = surfaces(9, 80, shape)
    shares = [np.mean(model.fit(surfaces(k, n_images, shape)).predict(fresh) < 0) for k in range(4)]
    assert least <= np.mean(shares) <= rate


def test_two_defective_training_images_do_not_blind_it():
    images, _ = spoilt(2, "scratch", 12)
    model = rs.DefectDetector().fit([*surfaces(0, 10), *images[:2]])
    assert (model.predict(images) == -1).all()


def test_defective_training_images_are_named_and_barely_raise_the_limit():
    # As among real good images, a few have small blemishes.
    kinds = enumerate(("stain", "worn", "tint"), 5)
    good = [*surfaces(0, 17), *(next(spoilt(seed, kind, size=12))[0] for seed, kind in kinds)]
    clean = rs.DefectDetector().fit(good)
    model = rs.DefectDetector().fit([*next(spoilt(2, "scratch", 2)), *good])
    assert model.held_out_familiarity_[:2].max() < 0 < np.median(model.held_out_familiarity_)
    assert model.distance_limits_[0] < 1.5 * clean.distance_limits_[0]


def test_copies_count_once(detector):
    model, new = rs.DefectDetector().fit([*surfaces(0, 20)] * 2), surfaces(1, 3)
    assert_array_equal(model.score_samples(new), detector.score_samples(new))
    assert_array_equal(model.held_out_familiarity_, np.tile(detector.held_out_familiarity_, 2))


def test_one_large_image_will_do():
    model = rs.DefectDetector().fit(surfaces(0, 1, (100, 500)))
    assert (model.predict(next(spoilt(1, "scratch", 3))) == -1).all()


def test_units_shading_and_batches_do_not_matter(detector):
    images = surfaces(1, 3)
    scores = detector.score_samples(images)
    for gain in 1e-60, 255:
        assert_allclose(detector.score_samples(gain * images.astype(float)), scores, atol=1e-3)
    shaded = images * np.linspace(0.8, 1, 96)[:, None]
    assert_allclose(detector.score_samples(shaded), scores, atol=0.2)
    assert_array_equal(detector.score_samples([images[2], images[0, :40]])[0], scores[2])
    again = clone(detector).set_params(n_jobs=2).fit(list(surfaces(0, 20)))
    assert_array_equal(pickle.loads(pickle.dumps(again)).score_samples(images), scores)


def test_the_model_does_not_grow_with_the_training_set(detector):
    larger = rs.DefectDetector().fit(surfaces(0, 60))
    assert len(pickle.dumps(larger)) == pytest.approx(len(pickle.dumps(detector)), rel=0.1)


def test_tiles_leave_no_seams_at_any_size(detector, monkeypatch):
    image = surfaces(1, 1, (75, 131))[0]
    expected = detector.heat_map(image)
    assert expected.shape == (75, 131)
    monkeypatch.setattr(_windows, "_TILE", 3)
    assert_allclose(detector.heat_map(image), expected, atol=1e-4)


def test_large_images_are_also_judged_at_half_their_size(monkeypatch):
    monkeypatch.setattr(_windows, "_LEAST_HALF", 48)
    model = rs.DefectDetector().fit(surfaces(0, 16, (99, 131)))
    assert len(model.galleries_) == 2
    (image,), (mask,) = spoilt(1, "stain", size=40, shape=(99, 131))
    model.distance_limits_[0] = np.inf
    assert model.heat_map(image)[mask].min() > 0


def test_enlarging_is_bilinear(rng):
    grid = rng.random((5, 7))
    expected = ndimage.zoom(grid, 8, order=1, mode="nearest", grid_mode=True)
    assert_allclose(_windows.enlarge(grid, (40, 56)), expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["dinov2", "resnet"])
def test_a_network_describes_the_windows(tmp_path, monkeypatch, kind):
    model = rs.DefectDetector(tiny_network(tmp_path, kind=kind)).fit(surfaces(0, 16))
    image = surfaces(1, 1, (100, 150))[0]
    image[60:85, 110:135] = [0, 0, 1]
    stored = pickle.loads(pickle.dumps(model))
    assert_allclose(stored.heat_map(np.uint8(255 * image + 0.5)), model.heat_map(image), atol=0.2)
    monkeypatch.setattr(_windows, "_TILE", 5)
    heat = model.heat_map(image)
    assert heat[72, 122] > max(0, heat[:30].max(), heat[:, :70].max())
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.predict([255 * image])


def test_bad_input_is_named(detector):
    image = surfaces(1, 1)[0]
    for images, message in [
        ([image, image[..., 0]], "Sample 1 .* 1 channel"),
        ([image, image * np.nan], "Sample 1 .* not finite"),
        ([image[:20]], "32 pixels"),
        (image, "goes in a list"),
    ]:
        with pytest.raises(ValueError, match=message):
            detector.predict(images)
    assert detector.predict([0 * image]) == [-1]
    model = rs.DefectDetector()
    for images in np.zeros((5, 64, 64)), np.ones((1, 64, 64)):
        with pytest.raises(ValueError, match="all alike"):
            model.fit(images)
    with pytest.raises(NotFittedError):
        model.heat_map(image)
    with pytest.raises(ValueError, match="false_alarm_rate"):
        rs.DefectDetector(false_alarm_rate=5).fit([image])


def test_the_overlay_tints_only_what_is_odd():
    image, heat = np.full((9, 9), 100, np.uint8), np.full((9, 9), -1.0)
    image[0, 0], heat[1, 1], heat[4:, 4:] = 200, -0.1, 0.5
    picture = rs.overlay_heat_map(image, heat).astype(int)
    assert (picture[heat < -0.5][1:] == 128).all()
    assert picture[4, 6].tolist() == [255, 0, 0]
    assert picture[7, 7, 0] > 128 > picture[7, 7, 1]
    assert picture[1, 1, 1] > 128 > picture[1, 1, 2]
    with pytest.raises(ValueError, match="image's shape"):
        rs.overlay_heat_map(image, heat[1:])
