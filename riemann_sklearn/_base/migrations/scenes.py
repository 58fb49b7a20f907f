"""Estimators of scenes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._registry import migration


@migration(3, "SceneClassifier")
def _weigh_classes_alike_and_find_all_familiar(model: Any) -> None:
    del model.examples_
    model.description_ = {1: "bands", 2: "matrices", 4: "textures"}[model.cell_size_]
    model.class_weights_, model.unlabelled_ = np.ones(len(model.classes_)), "0"
    model.bands_, model.n_dates_, model.temperature_ = None, 1, 0.5
    model.radar_channels_ = np.zeros(0 if model.offsets_ is None else len(model.offsets_), bool)
    size = len(model.scales_)
    if model.projection_ is not None:
        size = len(model.projection_)
    elif model.tangent_spaces_ is not None:
        size = sum(len(space.get_feature_names_out()) for space in model.tangent_spaces_)
    model.gallery_, model.distance_limit_ = np.zeros((1, size + 1), np.float32), np.inf


@migration(3, "LandmarkClassifier")
def _keep_fixed_temperature(model: Any) -> None:
    model.temperature_ = 1 / 8
