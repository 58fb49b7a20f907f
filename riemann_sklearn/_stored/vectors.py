"""Stored classifiers of vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.migrations import migration


@migration(3, "CalibratedRidgeClassifier")
def _find_all_vectors_familiar(model: Any) -> None:
    count = len(model.classes_)
    model.priors_, model.distance_limit_ = np.full(count, 1 / count), np.inf
    model.means_ = np.zeros((count, model.n_features_in_))


@migration(3, "LandmarkClassifier")
def _keep_fixed_temperature(model: Any) -> None:
    model.temperature_ = 1 / 8
