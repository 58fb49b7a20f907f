"""Cross-validating texture pipelines under both protocols."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline

from ..classification.centroid import HuberCentroidClassifier
from ..classification.mixture import MixtureClassifier
from ..mixture.wishart import WishartMixture
from .recipes import make_texture_classifier
from .subbands import SubbandCovariances

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Scores:
    """Per split: accuracy and κ in percent, and the seconds to fit and predict."""

    accuracy: np.ndarray
    kappa: np.ndarray
    seconds: np.ndarray


def pipelines() -> dict[str, Pipeline]:
    """Return our best pipeline, then the papers'. Each begins with its features."""
    gaussian = {
        f"{name} + Gaussian mixtures": make_pipeline(
            SubbandCovariances(wavelet), MixtureClassifier(random_state=0)
        )
        for name, wavelet in [("DT-CWT", "dtcwt"), ("CWT", "cwt"), ("Gabor", "gabor")]
    }
    return {
        "make_texture_classifier()": make_texture_classifier(),
        **gaussian,
        "DT-CWT + Wishart mixtures": make_pipeline(
            SubbandCovariances("dtcwt"), MixtureClassifier(WishartMixture("bic"), random_state=0)
        ),
        "db4 + Huber centroids": make_pipeline(
            SubbandCovariances("db4"), HuberCentroidClassifier()
        ),
    }


def half_splits(target: np.ndarray, n_splits: int) -> list[Split]:
    """Return the papers' protocol: random halves, whose patches overlap."""
    return list(
        StratifiedShuffleSplit(n_splits, test_size=0.5, random_state=0).split(target, target)
    )


def evaluate(
    model: Any, features: np.ndarray, target: np.ndarray, splits: Sequence[Split]
) -> Scores:
    """Fit a clone of the model to each split, and score it."""
    rows = []
    for train, test in splits:
        start = time.perf_counter()
        predicted = clone(model).fit(features[train], target[train]).predict(features[test])
        seconds = time.perf_counter() - start
        accuracy, kappa = (
            np.mean(predicted == target[test]),
            cohen_kappa_score(target[test], predicted),
        )
        rows.append((100 * accuracy, 100 * kappa, seconds))
    return Scores(*np.transpose(rows))
