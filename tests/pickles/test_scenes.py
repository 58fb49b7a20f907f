"""Stored scene classifiers refuse what they refused then, and read files as they did."""

import numpy as np
import pytest
from PIL import Image

import riemann_sklearn as rs
from tests.pickles.test_formats import load

PAULI = np.array([[1, 0, 1], [1, 0, -1], [0, 2**0.5, 0]]) / 2**0.5


def stored(name):
    return [(m, scene) for m, scene, *_ in load(name) if isinstance(m, rs.SceneClassifier)]


def test_another_scale_is_refused():
    images = [entry for entry in stored("format-2-scenes") if entry[0].description_ != "matrices"]
    assert {model.description_ for model, _ in images} == {"bands", "textures"}
    for model, image in images:
        for gain in [255] if model.description_ == "textures" else [255, 1 / 255]:
            with pytest.raises(ValueError, match="another scale"):
                model.predict(gain * image)
        model.set_params(allow_unfamiliar=True).predict(255 * image)


def test_a_picture_file_is_scaled_as_it_was(tmp_path):
    pytest.importorskip("rioxarray")
    model, image = stored("format-3-scenes")[0]
    levels = (255 * image).round().astype(np.uint8)
    Image.fromarray(levels).save(tmp_path / "a.png")
    found = model.predict_proba(rs.datasets.open_scene(tmp_path / "a.png"))
    assert abs(found.values - model.predict_proba(levels / 255)).max() < 1e-3
    assert type(model.fit(image, 1 + (image > 0.5))) is rs.SceneClassifier


def test_a_grey_tiff_keeps_its_three_channels(tmp_path):
    pytest.importorskip("rioxarray")
    model, image = next(e for e in stored("format-2-scenes") if e[1].shape[2:] == (3,))
    grey = (255 * image[..., [0, 0, 0]].clip(0, 1)).astype(np.uint8)
    Image.fromarray(grey).save(tmp_path / "a.tif")
    model.set_params(allow_unfamiliar=True)
    assert (model.predict(rs.datasets.open_scene(tmp_path / "a.tif")) == model.predict(grey)).all()


def test_another_basis_is_refused():
    ((model, scene),) = stored("format-2")
    with pytest.raises(ValueError, match="another basis"):
        model.predict(PAULI.T @ scene @ PAULI)


def test_probabilities_fade_only_after_a_new_fit():
    ((model, scene),) = stored("format-2")
    model.set_params(allow_unfamiliar=True)
    assert (model.score_samples(1e6 * scene) < 0).all()
    before = model.predict_proba(1e6 * scene)
    model.gallery_.distance_limit_ = np.inf
    assert (before == model.predict_proba(1e6 * scene)).all()
    model.fit(scene, np.tile(np.repeat([1, 2], 6), (12, 1)))
    assert abs(model.predict_proba(1e6 * scene) - 0.5).max() < 0.01
