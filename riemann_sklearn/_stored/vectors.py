"""Stored classifiers of vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.migrations import migration
from ..classification import LandmarkClassifier
from ._tools import restore_path

restore_path("scenes.landmarks", LandmarkClassifier)


@migration(3, "CalibratedRidgeClassifier")
def _find_all_vectors_familiar(model: Any) -> None:
    count = len(model.classes_)
    model.priors_, model.distance_limit_ = np.full(count, 1 / count), np.inf
    model.means_ = np.zeros((count, model.n_features_in_))


@migration(4, "LandmarkClassifier")
def _give_both_kernels_and_vector(model: Any) -> None:
    """The ridge had no landmarks, and the landmarks had no linear part and no familiarity."""
    count, p = len(model.classes_), model.n_features_in_
    model.directions_, model.held_out_proba_ = np.empty((0, p)), np.empty((0, count))
    if "coef_" in vars(model):
        model.mean_, model.scale_, model.landmarks_ = np.zeros(p), np.ones(p), np.empty((0, p))
        model.dual_coef_ = np.empty((0, len(model.coef_)))
        return
    weights = model.dual_coef_ / vars(model).pop("temperature_", 1 / 8)  # Format 2 had it fixed.
    model.dual_coef_ = np.diff(weights) if count == 2 else weights
    model.intercept_ = np.zeros(model.dual_coef_.shape[1])
    model.coef_, model.class_weight = np.zeros((len(model.intercept_), p)), "balanced"
    _find_all_vectors_familiar(model)
    model.check_familiarity = False
