"""The default classifier of a scene's features, and what is chosen by its held-out errors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from ..classification import LandmarkClassifier
from ._points import distance_between_classes, share_out

if TYPE_CHECKING:
    from .features import TrainingPixels

#: The ridge. Held-out pixels are not smoothed, so they would choose a heavier one, which costs
#: Indian Pines and North Carolina a point.
_ALPHA = 0.1
#: The samples and landmarks of a classifier that only compares features.
TRIAL_SAMPLES, _TRIAL_LANDMARKS = 1500, 150
#: A later description must lower the held-out Brier score by this share of it, and by this much,
#: with a standard error to spare. The earlier ones rely less on a pixel's surroundings.
_LEAST_SHARE, _LEAST_GAIN = 0.1, 0.005
#: Textures blur thin shapes. Where classes lie within their widest window, they must halve it.
_TEXTURES_WIDTH, _TEXTURES_SHARE = 32, 0.5


def fit_landmarks(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, count: int, whitening: float, seed: int
) -> tuple[LandmarkClassifier, np.ndarray]:
    """Return a classifier in which all classes weigh alike, and the factors (D,) on its input.

    Smoothing outvotes wrong labels, and a gallery gives the familiarity.
    """
    classifier = LandmarkClassifier(count, alpha=_ALPHA, whitening=whitening, random_state=seed)
    classifier.set_params(threshold=np.inf, discriminant=False, check_familiarity=False)
    factors = _relevance(X, y)
    return classifier.fit(X * factors, y, groups, compute_sample_weight("balanced", y)), factors


def held_out_errors(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each sample's Brier score by a small classifier, or 0 if it cannot be held out."""
    trial = fit_landmarks(X, y, groups, _TRIAL_LANDMARKS, whitening=1, seed=0)[0]
    found = trial.held_out_proba_
    return np.nan_to_num(np.square(found - np.eye(found.shape[1])[y]).sum(axis=1))


def choose_description(candidates: dict[str, TrainingPixels], seed: int) -> str:
    """Return the last description that predicts held-out labels clearly better than all before."""
    best, least = "", np.zeros(0)
    for name, pixels in candidates.items():
        rows = np.sort(share_out(pixels.y, TRIAL_SAMPLES, np.random.default_rng(seed)))
        errors = held_out_errors(pixels.X[rows], pixels.y[rows], pixels.groups[rows])
        if not best:
            best, least = name, errors
            continue
        is_coarse = name == "textures" and distance_between_classes(pixels.points) < _TEXTURES_WIDTH
        needed = (_TEXTURES_SHARE if is_coarse else _LEAST_SHARE) * least.mean()
        gains = least - errors
        if gains.mean() - gains.std() / np.sqrt(len(gains)) > max(needed, _LEAST_GAIN):
            best = name
        least = min(least, errors, key=np.mean)
    return best


def _relevance(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each feature's correlation ratio with the class, over its deviation within classes.

    Plain standardising loses 6 points on Indian Pines, and 5 on sandstone.
    """
    members = [X[y == k] for k in np.unique(y)]
    within = np.mean([own.var(axis=0, dtype=float) for own in members], axis=0)
    between = np.var([own.mean(axis=0, dtype=float) for own in members], axis=0)
    # The floors keep a feature that is constant, in a class or in all, from taking over.
    within += 1e-3 * between + 1e-3 * (within + between).mean() + 1e-30
    return np.sqrt(between / (between + within) / within).astype(np.float32)
