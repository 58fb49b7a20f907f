import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

import riemann_sklearn as rs
from riemann_sklearn.textures import networks
from tests.textures.networks import tiny_network
from tests.textures.test_recipe import CHANGES, LEFT, RIGHT, labelled

pytestmark = pytest.mark.filterwarnings("ignore::riemann_sklearn.UnfamiliarWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_network(tmp_path_factory.mktemp("network"))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"do_normalize": False},
        {"do_rescale": False, "image_mean": 100, "image_std": 50},
        {"rescale_factor": 1 / 127.5, "image_mean": [1, 1, 1]},
    ],
)
def test_the_matrices_are_those_of_the_networks_own_processor_and_tokens(tmp_path, rng, settings):
    sizes = {"do_center_crop": True, "crop_size": {"height": 70, "width": 70}}
    folder = tiny_network(tmp_path, **sizes, **settings)
    import torch
    from transformers import BitImageProcessor, Dinov2Model

    X = rng.integers(0, 256, (3, 70, 70, 3), np.uint8)
    found = rs.NetworkCovariances(folder, 5).fit_transform(X)
    oracle, processor = (kind.from_pretrained(folder) for kind in (Dinov2Model, BitImageProcessor))
    pixels = processor(list(X), do_resize=False, return_tensors="pt").pixel_values
    with torch.no_grad():
        states = oracle(pixels, output_hidden_states=True).hidden_states[1:]
        blocks = [oracle.layernorm(state)[:, 1:].numpy() for state in states]
    for band, tokens in enumerate(blocks):
        projected = PCA(5).fit_transform(np.vstack(tokens)).reshape(3, -1, 5)
        expected = np.array([np.cov(own.T, bias=True) for own in projected])
        expected += 0.01 * np.trace(expected, axis1=1, axis2=2)[:, None, None] / 5 * np.eye(5)
        assert_allclose(abs(found[:, band]), abs(expected), atol=1e-3)  # Directions have no sign.


@pytest.mark.parametrize(("kind", "m"), [("dinov2", 16), ("resnet", 8)])
def test_batches_types_and_grey_change_nothing(tmp_path, rng, monkeypatch, kind, m):
    monkeypatch.setattr(networks, "_N_IMAGES", 2)
    X = [rng.integers(0, 256, shape, np.uint8) for shape in [(40, 40), (9, 300), (40, 40), (8, 8)]]
    X[3][:] = 0
    model = rs.NetworkCovariances(tiny_network(tmp_path, kind=kind))
    found = model.fit_transform(X)
    assert found.shape == (4, 4, m, m)
    assert np.linalg.eigvalsh(found).min() > 0
    assert model.get_feature_names_out().tolist() == ["block1", "block2", "block3", "block4"]
    for image, expected in zip(X, found, strict=True):
        for form in image / 255, image * np.uint16(257), np.dstack([image] * 3):
            assert_allclose(model.transform([form])[0], expected, atol=1e-4)


def test_a_stored_model_names_its_network(folder, tmp_path):
    X, y = (part[::4] for part in labelled(LEFT))
    own = shutil.copytree(folder, tmp_path / "own")
    model = rs.make_texture_classifier(network=own)
    expected, stored = model.fit(X, y).predict_proba(X), pickle.dumps(model)
    assert b"torch" not in stored
    assert_allclose(pickle.loads(stored).predict_proba(X), expected)
    shutil.rmtree(own)
    with pytest.raises(ValueError, match="own' cannot be loaded"):
        pickle.loads(stored).predict(X)
    tiny_network(own, seed=1)
    with pytest.raises(ValueError, match="different from the one"):
        pickle.loads(stored).predict(X)
    moved = pickle.loads(stored).set_params(networkcovariances__network=folder)
    assert_allclose(moved.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.full((9, 9), 200.0), {}, "Sample 1 .* from 0 to 1"),
        (np.full((9, 9), np.nan), {}, "Sample 1 .* finite"),
        (np.zeros((9, 9, 4)), {}, "Sample 1 .* grey or RGB"),
        (np.zeros((9, 9)), {"device": "abacus"}, "device='abacus'"),
        (np.zeros((9, 9)), {"batch_size": 0}, "batch_size"),
    ],
)
def test_bad_input(folder, image, options, message):
    with pytest.raises(ValueError, match=message):
        rs.NetworkCovariances(folder, **options).fit([np.zeros((9, 9)), image])


def test_a_checkpoint_that_lacks_a_weight_is_refused(tmp_path):
    path = tiny_network(tmp_path) / "model.safetensors"
    from safetensors.torch import load_file, save_file

    weights = {key: value.clone() for key, value in load_file(path).items()}
    weights.pop(next(key for key in weights if key.endswith("layer.1.norm1.weight")))
    save_file(weights, path, {"format": "pt"})
    with pytest.raises(ValueError, match=r"lacks 1 of its weights.*layer\.1\.norm1"):
        rs.NetworkCovariances(tmp_path).fit(np.zeros((1, 9, 9)))


def test_a_classifiers_checkpoint_needs_no_norms_of_a_backbone(tmp_path, rng):
    transformers = pytest.importorskip("transformers")
    config = transformers.ConvNextConfig(hidden_sizes=[4] * 4, depths=[1] * 4)
    transformers.ConvNextForImageClassification(config).save_pretrained(tmp_path)
    X = rng.random((1, 9, 9))
    assert_allclose(*(rs.NetworkCovariances(tmp_path).fit_transform(X) for _ in range(2)))


def test_a_broken_processor_is_not_replaced_by_the_default(tmp_path):
    (tiny_network(tmp_path) / "preprocessor_config.json").write_text("{")
    with pytest.raises(ValueError, match="preprocessor_config"):
        rs.NetworkCovariances(tmp_path).fit(np.zeros((1, 9, 9)))


def test_a_models_own_code_is_not_run_even_if_the_user_would_agree(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setattr("builtins.input", lambda prompt: "y")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(ValueError, match="custom code"):
        rs.NetworkCovariances(tmp_path).fit(np.zeros((1, 9, 9)))
    assert not (tmp_path / "ran").exists()


def test_only_a_network_imports_torch():
    program = """
import sys, riemann_sklearn as rs, riemann_sklearn._cli.main
assert not {"torch", "transformers"} & set(sys.modules)
sys.modules["torch"] = None
rs.NetworkCovariances("any").fit([[[0.0]]])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: A network needs the networks extra" in result.stderr


@pytest.mark.skipif("REAL_NETWORK" not in os.environ, reason="Set REAL_NETWORK to a model's name")
def test_a_pretrained_network_knows_textures_from_another_camera():
    X, y = labelled(LEFT)
    model = rs.make_texture_classifier(network=os.environ["REAL_NETWORK"]).fit(X[::8], y[::8])
    X, y = labelled(map(CHANGES["nearer"], RIGHT))
    assert pickle.loads(pickle.dumps(model)).score(X[::7], y[::7]) >= 0.95
