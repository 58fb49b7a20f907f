"""The default classifier of a scene's features."""

from __future__ import annotations

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from ..classification import LandmarkClassifier

#: The samples and landmarks of a classifier that only compares features.
TRIAL_SAMPLES, _TRIAL_LANDMARKS = 1500, 150


def fit_landmarks(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, count: int, alpha: float, seed: int
) -> tuple[LandmarkClassifier, np.ndarray]:
    """Return a classifier in which all classes weigh alike, and the factors (D,) on its input.

    Smoothing outvotes wrong labels and gives the familiarity, so the classifier needs neither.
    """
    factors = _relevance(X, y)
    options = {"whitening": 0, "threshold": np.inf, "check_familiarity": False}
    classifier = LandmarkClassifier(count, alpha=alpha, random_state=seed, **options)
    return classifier.fit(X * factors, y, groups, compute_sample_weight("balanced", y)), factors


def held_out_errors(X: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Return each sample's Brier score by a small classifier, or 0 if it cannot be held out."""
    found = fit_landmarks(X, y, groups, _TRIAL_LANDMARKS, 0.1, seed)[0].held_out_proba_
    return np.nan_to_num(np.square(found - np.eye(found.shape[1])[y]).sum(axis=1))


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
