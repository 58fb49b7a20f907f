"""Darker and brighter copies of training textures: one in the shade is still the same."""

from __future__ import annotations

import functools

import numpy as np

from ._describing import describe_points
from ._last_step import TRIAL_SAMPLES, held_out_errors
from ._points import TrainingPixels, share_out
from .features import SceneFeatures

#: Factors on the brightness; shade is commoner than glare. Without the copies, mosaics of
#: textures in half the light lose 56 points.
_GAINS = (0.35, 0.6, 1.5)
#: How far the copies may raise the held-out Brier score of the images as they are. They add up to
#: 0.005 on the mosaics, and 0.11 on Dubai, where brightness tells the classes.
_BEARABLE_LOSS = 0.08


def with_other_lights(
    features: SceneFeatures, pixels: TrainingPixels, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, y and groups of up to half of `max_samples`, each followed by a copy in one light.

    The copies are left out if they confuse the classes, as when contrast is all that differs.
    """
    rng = np.random.default_rng(seed)
    rows = share_out(pixels.y, features.max_samples // 2, rng)
    X, y, groups = (values[rows.repeat(2)] for values in pixels[:3])
    copies = X[1::2]
    for i, gain in enumerate(_GAINS[: len(rows)]):
        scenes = [one.converted(functools.partial(np.multiply, gain)) for one in pixels.scenes]
        points = pixels.points.take(rows[i :: len(_GAINS)])
        copies[i :: len(_GAINS)] = describe_points(features, scenes, points)[1]

    originals = 2 * share_out(y[::2], TRIAL_SAMPLES, rng)
    pairs = np.add.outer(originals, [0, 1]).ravel()
    alone, with_copies = (held_out_errors(X[r], y[r], groups[r]) for r in (originals, pairs))
    is_bearable = with_copies[::2].mean() - alone.mean() <= _BEARABLE_LOSS
    return (X, y, groups) if is_bearable else pixels[:3]
