"""`SceneFeatures` on its own, and as the first step of `SceneClassifier`."""

import dask.array as da
import numpy as np
import pytest
import sklearn
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold

import riemann_sklearn as rs
from benchmarks.simulated import draw_labels, farmland
from riemann_sklearn._rasters import tiles
from tests.scenes.test_classifier import textures

DESCRIPTIONS = "matrices", "bands", "shapes", "contrasts", "textures"


@pytest.mark.parametrize("description", DESCRIPTIONS)
def test_transform_gives_the_training_pixels_their_features_in_any_tiles(description, monkeypatch):
    scene, truth = (array[:, :41] for array in farmland(301, n_classes=3))
    scene = scene if description == "matrices" else np.log(scene[..., 0, 0].real)
    scene[50:60, 10:20] = np.nan
    features = rs.SceneFeatures(description, windows=(8, 16), random_state=0)
    pixels = features.fit_pixels(scene, draw_labels(truth, 50))
    whole, places = features.transform(scene), (pixels.points.rows, pixels.points.columns)
    assert_allclose(whole[places], pixels.X, atol=1e-3)
    assert_array_equal(features.classes_[pixels.y], truth[places])
    assert whole.mask.any(axis=-1).sum() == 100
    monkeypatch.setattr(tiles, "SIDE", 96)
    assert_allclose(features.transform(da.from_array(scene)).compute().data, whole.data, atol=1e-3)


def test_windows_hold_the_bands_of_uniform_ground_in_the_stated_units(rng):
    image = np.kron(rng.normal(size=(3, 3, 2)), np.ones((40, 40, 1)))
    scene = xr.DataArray(image, {"y": np.arange(120.0)}, ("y", "x", "band"))
    features = rs.SceneFeatures(windows=[2, 4], random_state=0)
    found = features.fit_transform(scene)
    assert found.dims == ("y", "x", "feature")
    expected = (image - features.offsets_) / features.scales_
    assert_allclose(found[20::40, 20::40], np.tile(expected[20::40, 20::40], 2), atol=1e-4)


def test_any_classifier_can_follow():
    scene, truth = farmland(128, (30, 60), contrast=0.6, n_classes=3)
    features = rs.SceneFeatures(random_state=0)
    pixels = features.fit_pixels(scene, draw_labels(truth, 100))
    X = features.transform(scene).data.reshape(truth.size, -1)
    assert (
        LogisticRegression(max_iter=500).fit(pixels.X, pixels.y).score(X, truth.ravel() - 1) > 0.9
    )


class Spy(LogisticRegression):
    def fit(self, X, y, groups=None):
        self.groups_ = groups
        return super().fit(X, y)


def test_the_description_is_searched_with_groups_routed_to_the_last_step():
    chips = [np.hstack(textures((48, 48), seed)[:2]) for seed in range(4)]
    labels = [draw_labels(np.tile(np.repeat([1, 2], 48), (48, 1)), 100)] * 4
    model = rs.SceneClassifier(Spy(max_iter=500), random_state=0)
    search = GridSearchCV(model, {"description": ["bands", "textures"]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(chips, labels, groups=list("aabb"))
    assert search.best_estimator_.features_.description_ == "textures"
    assert len(np.unique(search.best_estimator_.classifier_.groups_)) == 2


def test_pandas_output_elsewhere_does_not_disturb_a_map():
    scene, truth = farmland(48, (12, 24), n_classes=2)
    expected = rs.SceneClassifier(random_state=0).fit_predict(scene, truth)
    with sklearn.config_context(transform_output="pandas"):
        assert_array_equal(rs.SceneClassifier(random_state=0).fit_predict(scene, truth), expected)


def test_a_raster_of_groups_may_have_gaps(rng):
    labels = np.tile(np.repeat([1, 2], 6), (12, 1))
    groups = np.tile([[np.nan], [7], [9]], (4, 12))
    pixels = rs.SceneFeatures("bands").fit_pixels(rng.random((12, 12)), labels, groups)
    assert_array_equal(pixels.groups, pixels.points.rows % 3)


def test_texture_is_short_for_descriptions():
    image, labels = np.hstack(textures((48, 48), 0)[:2]), np.tile(np.repeat([1, 2], 48), (48, 1))
    for texture in True, False:
        model = rs.SceneClassifier(texture=texture, max_samples=600).fit(image, labels)
        assert (model.description_ == "textures") == texture
    with pytest.raises(ValueError, match="not both"):
        rs.SceneClassifier(description="bands", texture=True).fit(image, labels)


@pytest.mark.parametrize(
    ("tail", "description"), [((), "matrices"), ((2, 2), "bands"), ((), "Bands"), ((), []), ((), 3)]
)
def test_a_description_that_does_not_fit_the_scene_is_refused(tail, description):
    with pytest.raises(ValueError, match="description must be one of"):
        rs.SceneFeatures(description).fit(np.ones((9, 9, *tail)))
