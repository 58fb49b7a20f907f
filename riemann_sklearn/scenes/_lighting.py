"""Darker and brighter copies of training textures: one in the shade is still the same."""

from __future__ import annotations

import functools

import numpy as np

from ._describing import describe_points
from ._last_step import TRIAL_SAMPLES, held_out_errors
from ._points import share_out
from .features import SceneFeatures, TrainingPixels

#: Factors on the brightness. Shade is commoner than glare.
_GAINS = (0.35, 0.6, 1.5)
#: How far the copies may raise the held-out Brier score of the images as they are.
_BEARABLE_LOSS = 0.08


def with_other_lights(
    features: SceneFeatures, pixels: TrainingPixels, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, y and groups of up to half of `max_samples`, each followed by a copy in one light.

    The copies are left out if they confuse the classes, as when contrast is all that differs.
    """
    rows = np.sort(share_out(pixels.y, features.max_samples // 2, np.random.default_rng(seed)))
    X, y, groups = (
        values[rows].repeat(2, axis=0) for values in (pixels.X, pixels.y, pixels.groups)
    )
    for i, gain in enumerate(_GAINS[: len(rows)]):
        scenes = [one.converted(functools.partial(np.multiply, gain)) for one in pixels.scenes]
        points = pixels.points.take(rows[i :: len(_GAINS)])
        X[1::2][i :: len(_GAINS)] = describe_points(features, scenes, points)[1]

    trial = np.sort(share_out(y[::2], TRIAL_SAMPLES, np.random.default_rng(seed)))
    plain, both = 2 * trial, np.add.outer(2 * trial, [0, 1]).ravel()
    without, within = (held_out_errors(X[r], y[r], groups[r]) for r in (plain, both))
    if within[::2].mean() - without.mean() > _BEARABLE_LOSS:
        return pixels.X, pixels.y, pixels.groups
    return X, y, groups
