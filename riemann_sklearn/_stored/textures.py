"""Stored estimators of textures."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches
from sklearn.utils.validation import validate_data

from .._base.migrations import migration
from ..classification.familiarity import FamiliarityMixin
from ..classification.landmark import LandmarkClassifier
from ._tools import Retired, restore_path


class ConditionClassifier(Retired, FamiliarityMixin):
    """The last step of 0.2.0's and 0.3.0's texture models: a mixture of nearest-neighbour experts.

    Each expert projects a vector onto the unit sphere, where a class's likelihood is d⁻⁶ for the
    squared distance d to its nearest sample. A linear gate weighs the experts.
    """

    conditions_: np.ndarray
    projections_: np.ndarray
    gate_: np.ndarray
    least_weights_: np.ndarray
    lookalikes_: np.ndarray
    background_: np.ndarray
    means_: np.ndarray
    galleries_: list[np.ndarray]
    gallery_classes_: list[np.ndarray]
    temperature_: float

    def __init__(self, shrinkage: float = 0.04) -> None:
        self.shrinkage = shrinkage

    def __sklearn_clone__(self) -> LandmarkClassifier:
        return LandmarkClassifier(class_weight="balanced")

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Any:
        """Become today's last step, fitted anew. Pipelines look for `groups` in this signature."""
        return super().fit(X, y, groups=groups)

    def _expert_likelihoods(self, k: int, X: np.ndarray) -> np.ndarray:
        if self.conditions_[k] == "any":
            X = np.copysign(np.sqrt(np.abs(X, dtype=np.float32)), X, dtype=np.float32)
        projection, gallery = self.projections_[k], self.galleries_[k]
        points = np.column_stack([np.full(len(X), 3.0), X @ projection[:-1] + projection[-1]])
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        cosines = gallery @ points[:, : gallery.shape[1]].T
        classes = self.gallery_classes_[k]
        nearest = np.array([cosines[classes == c].max(axis=0) for c in range(len(self.classes_))])
        return (2 - 2 * nearest + 1e-3) ** -6

    def _likelihoods(self, X: np.ndarray) -> np.ndarray:
        names = self.conditions_
        gate = (X @ self.gate_[:-1] + self.gate_[-1]).T
        sharp = gate[np.isin(names, ["same", "farther", "nearer"])].max(axis=0)
        gate[np.isin(names, ["turned", "any"])] = sharp
        weights = np.exp(gate - gate.max(axis=0)) * ~np.isin(names, ["mixed", "any"])[:, None]
        experts = np.array([self._expert_likelihoods(k, X) for k in range(len(names))])
        total = (experts * np.maximum(weights[:, None], self.least_weights_[..., None])).sum(axis=0)
        # Among the likeliest class and its lookalikes, the expert for real images sets the order.
        is_rival = self.lookalikes_[:, total.argmax(axis=0)]
        real = experts[names.tolist().index("same")] * is_rival
        total = np.where(is_rival, real / real.max(axis=0) * total.max(axis=0), total)
        if len(self.background_):  # Nearer to an image without texture counts as that much farther.
            to_background = euclidean_distances(X, self.background_, squared=True).min(axis=1)
            to_means = euclidean_distances(X, np.vstack([*self.means_]), squared=True).min(axis=1)
            total /= (to_means / to_background.clip(1e-3)).clip(1) ** 12
        return total

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        vectors = validate_data(self, X, dtype=np.float64, reset=False)
        found = np.hstack(
            [self._likelihoods(vectors[rows]) for rows in gen_batches(len(vectors), 256)]
        )
        largest = found.max(axis=0)
        shared = np.minimum(5 / len(self.classes_), 1e3 * largest)
        return np.log(found + shared) / self.temperature_, largest ** (-1 / 6)


restore_path("textures.classifier", ConditionClassifier)


@migration(2, "SubbandCovariances")
def _widen_power_range(model: Any) -> None:
    """Only the first images' power is known, so the range is wider than a fit's."""
    vars(model).pop("_dtype", None)
    model.power_range_ = (model.power_ / 1e4, model.power_ * 1e4)


@migration(3, "ConditionClassifier")
def _keep_uncalibrated_experts(model: Any) -> None:
    """Format 2 gave the real images' expert a least weight by class, and had two fixed weights."""
    count, names = len(model.classes_), model.conditions_
    model.least_weights_ = np.zeros((len(names), count))
    model.least_weights_[names == "same"] = vars(model).pop("least_real_weights_")
    model.least_weights_[names == "mixed"] = np.exp(-2)
    model.gate_ = model.gate_.copy()
    model.gate_[-1, names == "blurred"] -= 6
    model.priors_, model.lookalikes_ = np.full(count, 1 / count), np.eye(count, dtype=bool)
    model.temperature_ = model.distance_limit_ = 1.0
    model._fading = 0


@migration(4, "TexturePipeline")
def _keep_judging_images_alike(model: Any) -> None:
    """An image had at most 8 x 8 patches, whose mean probability and median score were final."""
    if hasattr(model, "file_settings_"):
        patches = {"max_patches": 64, "max_per_side": 8}
        model.file_settings_ |= {**patches, "temperature": 1.0, "familiarity_offset": 0.0}


@migration(4, "NetworkEstimator")
def _keep_ignoring_the_processors_flags(model: Any) -> None:
    """The model has learnt from pixels that were always rescaled and normalised, at one size."""
    flags = {"do_rescale": True, "do_normalize": True}
    model._processor_settings = {**flags, "rescale_factor": 1 / 255, "size": 224}
