"""How common each class is: the prior that a classifier of balanced samples lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..classification._labels import weigh_classes
from ._mapping import classify
from .features import TrainingPixels

if TYPE_CHECKING:
    from .classifier import SceneClassifier

#: Random points leave little ground farther than this many pixels from a label; strokes do.
_NEAR = 16
#: Added to an estimated share, so that a class that no drawn pixel shows can still be mapped.
_LEAST_SHARE = 1e-4


def class_weights(model: SceneClassifier, pixels: TrainingPixels) -> np.ndarray:
    """Return the factors on the smoothed probabilities that the model's `class_weight` asks for.

    Those of "shares" and "auto" are the roots of the shares. Smoothing has favoured the common
    classes already: the shares themselves halve the mean IoU of aerial pictures.
    """
    asked, count = model.class_weight, len(model.classes_)
    if isinstance(asked, dict):
        return weigh_classes(asked, model.classes_, np.arange(count), np.ones(count))
    if asked == "balanced" or not len(pixels.label_counts):
        return np.ones(count)
    shares = pixels.label_counts / pixels.label_counts.sum()
    if asked == "auto" and len(pixels.nearby):
        # One step of EM (Saerens and others, 2002): further ones follow the classifier's errors,
        # and lose rare classes. Labels that are spread over the ground hint at where to start.
        start = shares ** (np.mean(pixels.distances < _NEAR) / 2)
        posteriors = start[:, None] * classify(model, pixels.nearby)
        estimate = (posteriors / posteriors.sum(axis=0)).mean(axis=1) + _LEAST_SHARE
        covered = np.mean(pixels.distances == 0)
        shares = covered * shares + (1 - covered) * estimate
    return np.sqrt(shares)
