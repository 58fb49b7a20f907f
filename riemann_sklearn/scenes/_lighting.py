"""Darker and brighter copies of training textures: one in the shade is still the same."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._rasters.scene import Scene
from ._mapping import Describer
from ._points import Points
from .landmarks import LandmarkClassifier

#: Factors on the brightness. Shade is commoner than glare.
_GAINS = (0.35, 0.6, 1.5)
#: How far the copies may lower the mean probability of the right class, on the images as they are.
_BEARABLE_LOSS = 0.08


def with_other_lights(
    describer: Describer,
    scenes: list[Scene],
    points: Points,
    features: np.ndarray,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points' features and classes, and those of a third of them in each light.

    The copies are left out if they confuse the classes, as when contrast is all that differs.
    """
    encoder, count = describer.encoder, len(features)
    assert encoder.offsets is not None
    if np.bincount(points.classes).min() < 4:
        return features, points.classes
    copies = np.empty_like(features)
    for i, gain in enumerate(_GAINS):
        lit = replace(encoder, offsets=encoder.offsets / gain, scales=encoder.scales / gain)
        share = np.arange(i, count, len(_GAINS))
        copies[share] = replace(describer, encoder=lit).at_points(
            scenes, points.take(share), n_jobs
        )[1]

    # Each class is cut into an upper and a lower half, as neighbours would vouch for each other.
    order, classes = np.lexsort((points.rows, points.scenes, points.classes)), points.classes
    halves = [np.array_split(order[classes[order] == k], 2) for k in range(classes.max() + 1)]
    train, test = map(np.concatenate, zip(*halves, strict=True))

    def confidence(*versions: np.ndarray) -> float:
        X, y = np.vstack([X[train] for X in versions]), np.tile(classes[train], len(versions))
        found = LandmarkClassifier(200, random_state=0).fit(X, y).predict_proba(features[test])
        return float(np.take_along_axis(found, classes[test, None], axis=1).mean())

    if confidence(features) - confidence(features, copies) > _BEARABLE_LOSS:
        return features, points.classes
    return np.vstack([features, copies]), np.tile(points.classes, 2)
