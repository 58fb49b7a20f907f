"""The default classifier of a scene's features, its prior, and what its held-out errors choose."""

from __future__ import annotations

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from ..classification import LandmarkClassifier
from ._points import TrainingPixels, distance_between_classes, share_out

#: More landmarks gain nothing on any scene of the benchmark; 200 cost Dubai a point of mean IoU.
_LANDMARKS = 300
#: The samples and landmarks of a classifier that only compares features.
TRIAL_SAMPLES, _TRIAL_LANDMARKS = 1500, 150
#: A later description must lower the held-out Brier score by this share of it, and by this much,
#: with a standard error to spare. The earlier ones rely less on a pixel's surroundings.
_LEAST_SHARE, _LEAST_GAIN = 0.1, 0.005
#: Where classes lie within the textures' widest window, those must halve the score. They blur
#: thin shapes, which costs Dubai 12 points of mean IoU.
_TEXTURES_WIDTH, _TEXTURES_SHARE = 32, 0.5
#: Random points leave little ground farther than this many pixels from a label; strokes do.
#: Telling them apart gains North Carolina's points a point, and keeps rare classes to their area.
_NEAR = 16


def fit_landmarks(
    X: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    seed: int,
    count: int = _LANDMARKS,
    whitening: float = 0.25,
) -> tuple[LandmarkClassifier, np.ndarray]:
    """Return a classifier in which all classes weigh alike, and the factors (D,) on its input."""
    classifier = LandmarkClassifier(
        count,
        # Held-out pixels are not smoothed, so they would choose a ridge that costs Indian Pines a
        # point. A few labels do need a heavy one: it gains 2 points on the flood with 20.
        alpha=max(0.1, 100 / len(y)),
        whitening=whitening,
        threshold=np.inf,  # Smoothing outvotes wrong labels.
        discriminant=False,  # Land covers differ too much in spread: it costs Dubai 5 of IoU.
        check_familiarity=False,
        random_state=seed,
    )
    factors = _relevance(X, y)
    return classifier.fit(X * factors, y, groups, compute_sample_weight("balanced", y)), factors


def _relevance(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each feature's correlation ratio with the class, over its deviation within classes."""
    members = [X[y == k] for k in np.unique(y)]
    within = np.mean([own.var(axis=0, dtype=float) for own in members], axis=0)
    between = np.var([own.mean(axis=0, dtype=float) for own in members], axis=0)
    # The floors keep a feature that is constant, in a class or in all, from taking over.
    within += 1e-3 * between + 1e-3 * (within + between).mean() + 1e-30
    return np.sqrt(between / (between + within) / within).astype(np.float32)


def estimate_shares(pixels: TrainingPixels, probabilities: np.ndarray) -> np.ndarray:
    """Return the classes' shares of the ground, given the nearby pixels' probabilities (K, k).

    Where labels cover the ground, they state the shares. The rest takes one step of EM (Saerens
    and others, 2002); further steps follow the classifier's errors, and lose rare classes. It
    starts from equal shares, or nearer to the labels' own as far as they are spread evenly.
    """
    counted = pixels.label_counts / pixels.label_counts.sum()
    prior = counted ** (np.mean(pixels.distances < _NEAR) / 2)
    posteriors = prior[:, None] * probabilities
    # The floor lets a class be mapped that none of these pixels shows.
    estimated = (posteriors / posteriors.sum(axis=0)).mean(axis=1) + 1e-4
    covered = np.mean(pixels.distances == 0)
    return covered * counted + (1 - covered) * estimated


def held_out_errors(X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each sample's Brier score by a small classifier, or 0 if it cannot be held out."""
    trial = fit_landmarks(X, y, groups, seed=0, count=_TRIAL_LANDMARKS, whitening=1)[0]
    found = trial.held_out_proba_
    return np.nan_to_num(np.square(found - np.eye(found.shape[1])[y]).sum(axis=1))


def choose_description(candidates: dict[str, TrainingPixels], seed: int) -> str:
    """Return the last description that predicts held-out labels clearly better than all before."""
    best, least = "", np.zeros(0)
    for name, pixels in candidates.items():
        rows = share_out(pixels.y, TRIAL_SAMPLES, np.random.default_rng(seed))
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
