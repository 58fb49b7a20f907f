"""Stored estimators of textures."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.migrations import migration


@migration(2, "SubbandCovariances")
def _widen_power_range(model: Any) -> None:
    """Only the first images' power is known, so the range is wider than a fit's."""
    vars(model).pop("_dtype", None)
    model.power_range_ = (model.power_ / 1e4, model.power_ * 1e4)


@migration(3, "ConditionClassifier")
def _keep_uncalibrated_experts(model: Any) -> None:
    """Format 2 gave the real images' expert a least weight by class, and had two fixed weights."""
    count, names = len(model.classes_), model.conditions_
    model.least_weights_ = np.zeros((len(names), count))
    model.least_weights_[names == "same"] = vars(model).pop("least_real_weights_")
    model.least_weights_[names == "mixed"] = np.exp(-2)
    model.gate_ = model.gate_.copy()
    model.gate_[-1, names == "blurred"] -= 6
    model.priors_, model.lookalikes_ = np.full(count, 1 / count), np.eye(count, dtype=bool)
    model.temperature_ = model.distance_limit_ = 1.0
    model._fading = 0


@migration(4, "NetworkEstimator")
def _keep_ignoring_the_processors_flags(model: Any) -> None:
    """The model has learnt from pixels that were always rescaled and normalised, at one size."""
    flags = {"do_rescale": True, "do_normalize": True}
    model._processor_settings = {**flags, "rescale_factor": 1 / 255, "size": 224}
