"""Stored classifiers of scenes."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from .._base.migrations import migration
from ..classification import NearestGallery
from ..scenes import SceneClassifier, SceneFeatures
from ._tools import Retired

#: What format 3 kept in the classifier, and `SceneFeatures` keeps now.
_MOVED = (
    "description_ windows_ cell_size_ unlabelled_ pixel_shape_ bands_ n_dates_ radar_channels_ "
    "polarization_ dtype_ scales_ offsets_ ridges_ tangent_spaces_ projection_ noise_ spread_"
)


class ScaledSceneClassifier(Retired, SceneClassifier):
    """A model from when `open_scene` scaled a picture's values from 0 to 1.

    It also kept the three equal channels of a grey TIFF.
    """

    def _open(self, given: Any) -> Any:
        encoding = getattr(given, "encoding", {})
        is_grey = "full_scale" in encoding and given.shape[2:] == (1,)
        if is_grey and self.features_.pixel_shape_ == (3,):
            given = given.isel(band=[0, 0, 0])
        white = encoding.get("full_scale")
        return super()._open(given.copy(data=given.data / np.float32(white)) if white else given)


@migration(3, "SceneClassifier")
def _weigh_classes_alike(model: Any) -> None:
    description = {1: "bands", 2: "matrices", 4: "textures"}[model.cell_size_]
    vars(model).update(description_=description, unlabelled_="0")
    model.class_weights_ = np.ones(len(model.classes_))
    model.bands_, model.n_dates_, model.temperature_, model.least_trust_ = None, 1, 0.5, 1.0
    model.radar_channels_ = np.zeros(0 if model.offsets_ is None else len(model.offsets_), bool)


@migration(4, "SceneClassifier")
def _split_off_features_and_gallery(model: Any) -> None:
    """The radar bands' unit was not kept. A model of powers goes by their sign, as all did."""
    state = vars(model)
    model.features_ = features = SceneFeatures(decibels=state.get("decibels", "auto"))
    vars(features).update({name: state.pop(name) for name in _MOVED.split()})
    features.classes_, features.decibels_, features.bound_ = model.classes_, False, np.inf
    model.tolerances_ = (4 if features.cell_size_ == 4 else 2) * state.pop("class_spreads_")
    model.factors_, model.colours_ = np.float32(1), state.get("colours_", {})
    model.bounds_ = np.array([-np.inf, np.inf], np.float32)
    if features.description_ != "matrices":
        model.__class__ = ScaledSceneClassifier
    if "examples_" in state:
        local, limit = _gallery_of_examples(features, state.pop("examples_"))
    else:
        local, limit = model.gallery_, state.pop("distance_limit_")
    # The spread was added to every squared distance. One more coordinate does that.
    model.whitening_ = np.pad(_whitening(features, local), [(0, 0), (0, 1)])
    model.gallery_ = gallery = NearestGallery(false_alarm_rate=0.01)
    gallery.gallery_ = local @ model.whitening_
    gallery.gallery_[:, -1] = np.sqrt(features.spread_)
    vars(gallery).update(distance_limit_=limit, offset_=0.0, n_features_in_=local.shape[1] + 1)
    model.refusal_limit_ = -np.log(3)


def _whitening(features: Any, local: np.ndarray) -> np.ndarray:
    """Return the matrix by which format 3 multiplied local features (n, d + 1)."""
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(local[:, :-1].T, bias=True)))
    values += 1e-9
    squares = 1 / (values + 0.3 * values.mean())
    squares *= (
        values.sum() / (squares @ values) / (100 if features.description_ == "contrasts" else 1)
    )
    return block_diag(vectors * np.sqrt(squares), 0.5).astype(np.float32)


def _gallery_of_examples(features: Any, examples: np.ndarray) -> tuple[np.ndarray, float]:
    """Return local features and a limit, given the mean pixels that format 2 kept.

    They served to refuse another scale or basis. They come from labelled places only, so the limit
    is wide and no probability follows it.
    """
    side, is_image, rng = features.cell_size_, examples.ndim == 2, np.random.default_rng(0)
    narrow, black = copy.copy(features), np.zeros((1, *features.pixel_shape_), features.dtype_)
    narrow.windows_ = (2 * side,)

    def describe(pixels: np.ndarray, roughness: Any) -> np.ndarray:
        """Return the local features of uniform ground, in runs of seven cells."""
        scene = pixels[:, None].repeat(7 * side, axis=0).repeat(side, axis=1)
        means = narrow.transform(scene)[3 * side :: 7 * side, 0].filled(0)
        return np.column_stack([means, np.full(len(pixels), np.log(roughness), np.float32)])

    def squares(local: np.ndarray, known: np.ndarray) -> np.ndarray:
        matrix = _whitening(features, known)
        return cdist(local @ matrix, known @ matrix).min(axis=1) ** 2 + features.spread_

    if len(examples) < (1 if is_image else 8):  # Such a model refused nothing.
        return describe(black, 1), np.inf
    if is_image:  # Ground without labels may lie anywhere in their range, or be brighter.
        low, high = examples.min(axis=0), examples.max(axis=0)
        seeds = np.vstack([examples, rng.uniform(low, 2 * high - low, (200, len(low)))])
    else:
        seeds = np.vstack([examples, examples / 5, examples * 5, examples * 25])
    excesses = -1, 1, rng.uniform(2, 10, len(seeds))  # The roughness was not kept, so any will do.
    local = np.vstack([describe(seeds, features.noise_ * np.exp(k)) for k in excesses])
    if not is_image:
        own = local[: len(examples)]
        return local, max(1.5 * float(np.median(squares(own[::2], own[1::2]))), 3.0)
    if side > 1:  # Uniform ground is no texture. All that is known of those is their mean, 0.
        local = local[::20].copy()
        local[:, :-1] = 0
    # On a far smaller scale an image looks black. That is just refused, unless black may be sound.
    levels = abs(examples).max(axis=1)
    may_be_black = side > 1 or levels.min() < levels.max() / 20
    far = float(squares(describe(black, 1e-2 * features.noise_ + 1e-3), local)[0])
    return local, far * (1.25 if may_be_black else 0.3)
