"""Darker and brighter copies of training textures: one in the shade is still the same."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._rasters.scene import Scene
from ._points import Points, split_by_place
from ._training import Described
from .landmarks import LandmarkClassifier

#: Factors on the brightness. Shade is commoner than glare.
_GAINS = (0.35, 0.6, 1.5)
#: How far the copies may lower the mean probability of the right class, on the images as they are.
_BEARABLE_LOSS = 0.08


def with_other_lights(
    scenes: list[Scene], described: Described, n_jobs: int | None
) -> tuple[Points, np.ndarray]:
    """Return the points and their features, followed by those of a third of them in each light.

    The copies are left out if they confuse the classes, as when contrast is all that differs.
    """
    describer, points, features, _ = described
    encoder, classes, count = describer.encoder, points.classes, len(features)
    assert encoder.offsets is not None
    if np.bincount(classes).min() < 4:
        return points, features
    copies = np.empty_like(features)
    for i, gain in enumerate(_GAINS):
        lit = replace(encoder, offsets=encoder.offsets / gain, scales=encoder.scales / gain)
        share = np.arange(i, count, len(_GAINS))
        in_light = replace(describer, encoder=lit)
        copies[share] = in_light.at_points(scenes, points.take(share), n_jobs)[1]
    test = split_by_place(points, 2) == 0

    def confidence(*versions: np.ndarray) -> float:
        X, y = np.vstack([X[~test] for X in versions]), np.tile(classes[~test], len(versions))
        model = LandmarkClassifier(200, alpha=0.01, random_state=0).fit(X, y)
        found = model.predict_proba(features[test])
        return float(np.take_along_axis(found, classes[test, None], axis=1).mean())

    if confidence(features) - confidence(features, copies) > _BEARABLE_LOSS:
        return points, features
    return points.take(np.tile(np.arange(count), 2)), np.vstack([features, copies])
