"""How common each class is: the prior that a classifier of balanced samples lacks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..classification._labels import weigh_classes
from ._mapping import classify
from ._points import count_classes
from .features import TrainingPixels

if TYPE_CHECKING:
    from .classifier import SceneClassifier

#: Ground within this many pixels of a label counts as labelled.
_RADIUS = 4
#: The steps of EM. With twenty, the classifier's errors cost North Carolina 10 points of IoU.
_STEPS = 3


def class_weights(model: SceneClassifier, pixels: TrainingPixels) -> np.ndarray:
    """Return the factors on the smoothed probabilities that the model's `class_weight` asks for.

    Those of "shares" and "auto" are the roots of the shares. Smoothing has favoured the common
    classes already: the shares themselves halve the mean IoU of aerial pictures.
    """
    asked, count = model.class_weight, len(model.classes_)
    if isinstance(asked, dict):
        return weigh_classes(asked, model.classes_, np.arange(count), np.ones(count))
    if asked == "balanced" or not len(pixels.nearby_X):
        return np.ones(count)
    counts = np.sum(list(map(count_classes, pixels.codes)), axis=0)[1 : count + 1]
    shares = counts / counts.sum()
    if asked == "auto":
        covered = np.mean(
            [
                _is_near_labels(pixels.codes[i], y, x)
                for i, y, x, _ in zip(*pixels.nearby, strict=True)
            ]
        )
        shares = covered * shares + (1 - covered) * _estimate_shares(
            classify(model, pixels.nearby_X)
        )
    return np.sqrt(shares)


def _is_near_labels(codes: np.ndarray, row: int, column: int) -> bool:
    top, left = max(row - _RADIUS, 0), max(column - _RADIUS, 0)
    return bool(codes[top : row + _RADIUS, left : column + _RADIUS].any())


def _estimate_shares(probabilities: np.ndarray) -> np.ndarray:
    """Return the shares among samples with these probabilities (K, n) under equal priors, by EM."""
    shares = np.ones(len(probabilities))
    for _ in range(_STEPS):
        posteriors = shares[:, None] * probabilities
        pseudo_count = 0.1 / posteriors.shape[1]
        shares = (posteriors / posteriors.sum(axis=0)).mean(axis=1) + pseudo_count
    return shares
