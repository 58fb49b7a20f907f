"""Stored defect detectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.migrations import migration
from ..classification import NearestGallery


@migration(4, "DefectDetector")
def _keep_plain_distances(model: Any) -> None:
    """Format 3 had no local spreads, and pooled over 6 pixels with zeros beyond the borders."""
    del model._window
    model.region_, model._pooling = (
        None,
        {"sigma": 6 / model._cell, "padding": 0.0, "leniency": 0.0},
    )
    for scale, vectors in enumerate(model.galleries_):
        model.galleries_[scale] = gallery = NearestGallery()
        gallery.gallery_, gallery.spreads_ = vectors, np.ones(len(vectors))
        gallery.n_features_in_, gallery.distance_limit_, gallery.offset_ = (
            vectors.shape[1],
            1.0,
            0.0,
        )
