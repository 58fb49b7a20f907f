import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import riemann_sklearn as rs
from benchmarks.faults import KINDS, paint
from riemann_sklearn.defects import _gallery, _windows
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


@pytest.mark.parametrize(("n_images", "rate"), [(20, 0.05), (30, 0.3)])
def test_false_alarms_keep_to_the_rate(n_images, rate):
    model, shape = rs.DefectDetector(false_alarm_rate=rate), (40, 40)
    shares = [
        np.mean(model.fit(images[:n_images]).predict(images[n_images:]) < 0)
        for images in (surfaces(seed, n_images + 30, shape) for seed in range(12))
    ]
    assert rate / 2 < np.mean(shares) < 2 * rate


def test_the_limit_changes_little_with_one_more_image():
    images = surfaces(0, 17, (48, 48))
    limits = [rs.DefectDetector().fit(images[:n]).distance_limits_[0] for n in range(8, 18)]
    assert abs(np.diff(np.log(limits))).max() < np.log(1.5)


def test_photographs_of_one_item_are_held_out_together(rng):
    items = rng.permutation(32) // 4
    images = np.vstack([surfaces(0, 8, (48, 48))[items], surfaces(1, 20, (48, 48))])
    shots, new = np.split(images + 0.002 * rng.normal(size=images.shape), [32])
    assert np.mean(rs.DefectDetector().fit(shots, groups=items).predict(new) < 0) < 0.3
    assert np.mean(rs.DefectDetector().fit(shots).predict(new) < 0) > 0.7


@pytest.mark.parametrize("rows", [[0, 1, 2], [3, 10, 17]])
def test_three_alike_defects_in_twenty_are_named_and_do_not_blind_it(rows):
    images = surfaces(0, 30)
    images[[*rows, *range(20, 30)], 60:62, 20:70] *= 1.5
    model = rs.DefectDetector().fit(images[:20])
    assert model.held_out_familiarity_[rows].max() < 0 < np.median(model.held_out_familiarity_)
    assert (model.predict(images[20:]) == -1).all()


def test_a_second_variety_is_learned_and_not_taken_for_a_defect():
    images = np.vstack([surfaces(0, 14), surfaces(1, 12, grain=(2, 0.5))])
    assert np.mean(rs.DefectDetector().fit(images[:20]).predict(images[20:]) < 0) < 0.5


def test_a_margin_that_varies_does_not_set_the_limit_for_the_surface(rng):
    images = surfaces(0, 26, (64, 160))
    margins = ndimage.gaussian_filter(rng.normal(size=(26, 64, 40, 1)), 4, axes=(1, 2))
    images[:, :, :40] = (0.4 + 4 * margins).clip(0, 1)
    images[20:, 10:50, 110:112] *= 1.5
    assert np.mean(rs.DefectDetector().fit(images[:20]).predict(images[20:]) < 0) > 0.8


def test_pixels_outside_the_region_or_masked_have_no_effect(rng):
    images, region = surfaces(0, 12), np.hypot(*np.indices((96, 96)) - 48) < 40
    images[-1, 46:48, 30:70] *= 1.5
    model = rs.DefectDetector(region=region).fit(images[:10])
    heat = model.heat_map(images[-1])
    assert heat[~region].max() <= heat[region].min() < 0 < heat[47, 50]
    images[:, ~region] = rng.choice([0, 1e30, np.nan], images[:, ~region].shape)
    masked = np.ma.array(images, mask=np.broadcast_to(~region[..., None], images.shape))
    assert_array_equal(clone(model).fit(images[:10]).heat_map(images[-1]), heat)
    assert_array_equal(rs.DefectDetector().fit(masked[:10]).heat_map(masked[-1]), heat)


@pytest.mark.parametrize("place", [np.s_[8:16, 16:24], np.s_[30:32], np.s_[::7, ::7]])
def test_a_small_or_thin_region_will_do(place):
    images, region = surfaces(0, 9, (48, 48)), np.zeros((48, 48), bool)
    region[place] = True
    assert np.isfinite(rs.DefectDetector(region=region).fit(images[1:]).heat_map(images[0])).all()


def test_a_wrong_region_is_refused():
    for region, message in [
        (np.ones((48, 40)), "Sample 0 .* the region has 48 x 40"),
        (np.zeros((48, 48)), "region must be a mask"),
        (np.ones((48, 48, 3)), "region must be a mask"),
    ]:
        with pytest.raises(ValueError, match=message):
            rs.DefectDetector(region=region).fit(surfaces(0, 3, (48, 48)))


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


def test_a_heat_map_has_the_size_of_its_image(detector):
    assert detector.heat_map(surfaces(1, 1, (75, 131))[0]).shape == (75, 131)


def test_large_images_are_also_judged_at_half_their_size(monkeypatch):
    monkeypatch.setattr(_windows, "_LEAST_HALF", 48)
    model = rs.DefectDetector().fit(surfaces(0, 16, (99, 131)))
    assert len(model.galleries_) == 2
    (image,), (mask,) = spoilt(1, "stain", size=40, shape=(99, 131))
    model.distance_limits_[0] = np.inf
    assert model.heat_map(image)[mask].min() > 0


def test_a_window_holds_the_weighted_moments_of_its_pixels(rng):
    image, mask = rng.random((48, 56, 1), "f4"), np.ones((48, 56), bool)
    matrices = _windows.window_matrices(image, mask).values.reshape(6, 7, 17, 17)
    (contrast,) = _windows._over_lighting(image, mask)
    slope = ndimage.correlate1d(contrast, [-1, 0, 1], axis=1)
    curvature = ndimage.correlate1d(
        ndimage.gaussian_filter(contrast, 1, truncate=2), [1, 0, -2, 0, 1], axis=0
    )
    planes = np.dstack([mask, contrast, slope, abs(slope) ** 0.5, curvature])
    cells = np.einsum("ayxci,ayxcj->axij", *[planes.reshape(6, 8, 7, 8, 5)] * 2) / 64
    expected = ndimage.gaussian_filter(cells, 1, truncate=2, axes=(0, 1))
    chosen = [0, 1, 3, 8, 14]
    assert_allclose(matrices[..., chosen, :][..., chosen], expected, atol=1e-5)


@pytest.mark.parametrize("n_images", [2, 20, 40, 333])
def test_the_gallery_draws_on_every_place_of_aligned_images(n_images):
    places = _gallery.draw_windows([np.arange(1444)] * n_images, 2000)
    assert len(places) == pytest.approx(2000, abs=n_images)
    assert np.diff([0, *np.sort(places), 1443]).max() <= 1


def test_enlarging_is_bilinear(rng):
    grid = rng.random((5, 7))
    expected = ndimage.zoom(grid, 8, order=1, mode="nearest", grid_mode=True)
    assert_allclose(_windows.enlarge(grid, (40, 56)), expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["dinov2", "resnet"])
def test_a_network_describes_the_windows(tmp_path, monkeypatch, kind):
    model = rs.DefectDetector(tiny_network(tmp_path, kind=kind)).fit(surfaces(0, 16))
    image = np.round(255 * surfaces(1, 1, (100, 150))[0]) / 255
    image[60:85, 110:135] = [0, 0, 1]
    stored = pickle.loads(pickle.dumps(model))
    assert_allclose(stored.heat_map(np.uint8(255 * image + 0.5)), model.heat_map(image), atol=1e-3)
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
        ([image, np.ma.masked_greater(image, -1)], "Sample 1 .* nothing to judge"),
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


def test_the_overlay_shows_the_worst_place_of_an_image_that_is_odd_all_over():
    heat = np.full((9, 9), 5.0)
    heat[4, 4] = 6
    green = rs.overlay_heat_map(np.ones((9, 9)), heat)[..., 1]
    assert green[4, 4] < green[2, 2] - 50
