"""Cross-validating texture pipelines under both protocols."""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from sklearn.base import clone
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import Pipeline, make_pipeline

from ..classification.centroid import HuberCentroidClassifier
from ..classification.familiarity import UnfamiliarWarning
from ..classification.mixture import MixtureClassifier
from ..classification.recipes import make_matrix_classifier
from ..mixture import RiemannianGaussianMixture, WishartMixture, WrappedGaussianMixture
from .recipes import make_texture_classifier
from .subbands import SubbandCovariances

Split = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Scores:
    """Per split: accuracy and κ in percent, and the seconds to fit and predict."""

    accuracy: np.ndarray
    kappa: np.ndarray
    seconds: np.ndarray
    altered: np.ndarray  #: The accuracy on altered test samples, or NaN.


def pipelines() -> dict[str, Pipeline]:
    """Return our best pipelines, then the papers'. Each begins with its features."""
    wrapped, gaussian, wishart = (
        MixtureClassifier(Mixture("bic"), random_state=0)
        for Mixture in (WrappedGaussianMixture, RiemannianGaussianMixture, WishartMixture)
    )
    steps = {
        "DT-CWT + matrix recipe": ("dtcwt", make_matrix_classifier()),
        "DT-CWT + wrapped mixtures": ("dtcwt", wrapped),
        "DT-CWT + Gaussian mixtures": ("dtcwt", gaussian),
        "CWT + Gaussian mixtures": ("cwt", gaussian),
        "Gabor + Gaussian mixtures": ("gabor", gaussian),
        "DT-CWT + Wishart mixtures": ("dtcwt", wishart),
        "db4 + Huber centroids": ("db4", HuberCentroidClassifier()),
    }
    return {"make_texture_classifier()": make_texture_classifier()} | {
        name: make_pipeline(SubbandCovariances(wavelet), classifier)
        for name, (wavelet, classifier) in steps.items()
    }


def half_splits(target: np.ndarray, n_splits: int) -> list[Split]:
    """Return the papers' protocol: random halves, whose patches overlap."""
    return list(
        StratifiedShuffleSplit(n_splits, test_size=0.5, random_state=0).split(target, target)
    )


def defocused(images: Any) -> Any:
    """Blur an array or a list of images by a Gaussian of one pixel."""
    if isinstance(images, np.ndarray):
        return ndimage.gaussian_filter(images, 1, axes=(1, 2))
    return [ndimage.gaussian_filter(image, 1, axes=(0, 1)) for image in images]


def evaluate(
    model: Any, X: Any, target: np.ndarray, splits: Sequence[Split], altered: Any = None
) -> Scores:
    """Fit a clone of the model to each split, and score it, also on an `altered` form of X."""
    rows = []
    for train, test in splits:
        start, truth = time.perf_counter(), target[test]
        fitted = clone(model).fit(_take(X, train), target[train])
        with warnings.catch_warnings(action="ignore", category=UnfamiliarWarning):
            predicted = fitted.predict(_take(X, test))
            seconds = time.perf_counter() - start
            other = np.nan if altered is None else fitted.score(_take(altered, test), truth)
        accuracy, kappa = np.mean(predicted == truth), cohen_kappa_score(truth, predicted)
        rows.append((100 * accuracy, 100 * kappa, seconds, 100 * other))
    return Scores(*np.transpose(rows))


def _take(X: Any, rows: np.ndarray) -> Any:
    return X[rows] if isinstance(X, np.ndarray) else [X[row] for row in rows]
