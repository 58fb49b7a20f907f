import json

import pytest


def tiny_network(folder, seed=0, kind="dinov2", **settings):
    """Save an untrained backbone in the folder, and return that. Skips the test without torch."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    configs = {
        "dinov2": lambda: transformers.Dinov2Config(
            hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56
        ),
        "resnet": lambda: transformers.ResNetConfig(
            embedding_size=8, hidden_sizes=[8, 12, 16, 20], depths=[1] * 4, layer_type="basic"
        ),
    }
    torch.manual_seed(seed)
    transformers.AutoBackbone.from_config(configs[kind]()).save_pretrained(folder)
    settings = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4]} | settings
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder
