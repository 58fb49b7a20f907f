"""Stored defect detectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.migrations import migration
from ..classification import NearestGallery
from ..defects._gallery import WindowModel


@migration(4, "DefectDetector")
def _keep_plain_distances(model: Any) -> None:
    """Format 3 had neither local spreads nor a division by the median, and pooled over 6 pixels."""
    del model._window
    model.region_, model._models = None, []
    for projection, vectors in zip(vars(model).pop("_projections"), model.galleries_, strict=True):
        gallery = NearestGallery()
        gallery.gallery_, gallery.spreads_ = vectors, np.ones(len(vectors))
        gallery.n_features_in_ = vectors.shape[1]
        gallery.distance_limit_, gallery.offset_ = np.inf, 0.0  # The detector has the limits.
        model._models.append(WindowModel(projection, gallery, pooling=6, median_power=0))
    model.galleries_ = [each.gallery for each in model._models]
