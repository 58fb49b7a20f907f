"""Stored classifiers of scenes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.migrations import migration


@migration(3, "SceneClassifier")
def _weigh_classes_alike(model: Any) -> None:
    model.description_ = {1: "bands", 2: "matrices", 4: "textures"}[model.cell_size_]
    model.class_weights_, model.unlabelled_ = np.ones(len(model.classes_)), "0"
    model.bands_, model.n_dates_, model.temperature_ = None, 1, 0.5
    model.radar_channels_ = np.zeros(0 if model.offsets_ is None else len(model.offsets_), bool)


@migration(3, "SceneClassifier")
def _make_gallery_of_examples(model: Any) -> None:
    """Format 2 kept local means, to refuse another scale or basis. They become flat ground's looks.

    They come from labelled places only, so the limit is wide and no probability follows it.
    """
    examples, side = vars(model).pop("examples_"), model.cell_size_
    model.gallery_, model.distance_limit_, model.least_trust_ = None, 1.0, 1.0
    gallery, rng = model._mapper().gallery, np.random.default_rng(0)
    black, is_image = np.zeros((1, *model.pixel_shape_)), model.offsets_ is not None

    def looks(pixels: np.ndarray, roughness: Any) -> np.ndarray:
        flats = pixels[:, None].repeat(5 * side, axis=0).repeat(side, axis=1)  # Five cells each.
        guides = gallery.describer.encoder.encode(flats).vectors[:, 2::5, 0]
        return np.vstack([guides, np.full(len(pixels), np.log(roughness), np.float32)]).T

    def squares(looks: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.exp(-gallery._replace(looks=known).familiarity(looks.T))

    if len(examples) < (1 if is_image else 8):  # Such a model refused nothing.
        model.gallery_, model.distance_limit_ = looks(black, 1), np.inf
        return
    if is_image:  # Ground without labels may lie anywhere in their range, or be brighter.
        low, high = examples.min(axis=0), examples.max(axis=0)
        seeds = np.vstack([examples, rng.uniform(low, 2 * high - low, (200, len(low)))])
    else:
        seeds = np.vstack([examples, examples / 5, examples * 5, examples * 25])
    excesses = -1, 1, rng.uniform(2, 10, len(seeds))  # The roughness was not kept, so any will do.
    model.gallery_ = np.vstack([looks(seeds, model.noise_ * np.exp(k)) for k in excesses])
    if not is_image:
        own = model.gallery_[: len(examples)]
        model.distance_limit_ = max(1.5 * float(np.median(squares(own[::2], own[1::2]))), 3.0)
        return
    if side > 1:  # Flat ground is no texture. All that is known of those is their mean, 0.
        model.gallery_ = model.gallery_[::20].copy()
        model.gallery_[:, :-1] = 0
    # On a far smaller scale an image looks black. That is just refused, unless black may be sound.
    levels = abs(examples).max(axis=1)
    may_be_black = side > 1 or levels.min() < levels.max() / 20
    far = float(squares(looks(black, 1e-2 * model.noise_ + 1e-3), model.gallery_)[0])
    model.distance_limit_ = far * (1.25 if may_be_black else 0.3)
