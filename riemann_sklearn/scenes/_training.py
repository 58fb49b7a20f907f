"""The descriptions of a scene, and choosing among those of a picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._rasters.scene import Scene
from ._cells import MATRIX_CELL
from ._clusters import find_clusters
from ._describing import Describer
from ._filtering import TEXTURE_CELL
from ._points import Points, share_out, split_by_place
from ._survey import choose_middles, class_spreads, survey
from ._windows import levels_of
from .landmarks import LandmarkClassifier


class Recipe(NamedTuple):
    """What "auto" stands for, and the squared distance that stops smoothing, in class spreads."""

    windows: tuple[int, ...]
    smoothing: int
    tolerance: float
    alpha: float | str


#: By the side of a cell. Textures drift more across an image than a radar class does. Wide
#: smoothing averages a classifier's noise away, so the ridge before it can be light.
RECIPES = {
    1: Recipe(windows=(2, 8, 32), smoothing=8, tolerance=2.0, alpha="auto"),
    MATRIX_CELL: Recipe(windows=(4, 16, 64, 128), smoothing=64, tolerance=2.0, alpha=0.01),
    TEXTURE_CELL: Recipe(windows=(8, 32), smoothing=128, tolerance=4.0, alpha=0.01),
}
#: The samples and landmarks with which a description is tried.
_TRIAL_SAMPLES, _TRIAL_LANDMARKS = 1500, 150
#: By how much another description must lower the held-out squared error, to replace shapes.
_LEAST_GAIN = 0.005


class Described(NamedTuple):
    """The points that have data, their features (n, D) and their looks (n, d + 1)."""

    describer: Describer
    points: Points
    features: np.ndarray
    looks: np.ndarray

    def take(self, which: np.ndarray) -> Described:
        """Return some of the points."""
        return Described(
            self.describer, self.points.take(which), self.features[which], self.looks[which]
        )


@dataclass(frozen=True)
class Trainer:
    """What describes the training points. Without labels, it looks for `n_clusters`."""

    scenes: list[Scene]
    points: Points
    windows: Sequence[int] | str
    n_clusters: int | str | None
    may_project: bool
    seed: int
    n_jobs: int | None

    def describe(self, description: str) -> Described:
        """Learn the units of a description from small patches, and apply it."""
        side = {"matrices": MATRIX_CELL, "textures": TEXTURE_CELL}.get(description, 1)
        labelled = self.points.take(self.points.classes >= 0)
        middles = choose_middles(labelled, np.random.default_rng(self.seed))
        found = survey(self.scenes, middles, side, self.may_project)
        spread = found.noise
        if len(found.guides):
            codes = found.classes
            if self.n_clusters is not None:
                codes = find_clusters(found.guides, self.n_clusters, self.seed)
            spread = float(class_spreads(found.guides, codes, found.noise).mean())
        widths = RECIPES[side].windows if isinstance(self.windows, str) else self.windows
        levels = levels_of(widths, side)
        return self._apply(Describer(description, found.encoder, levels, found.noise, spread))

    def _apply(self, describer: Describer) -> Described:
        return Described(describer, *describer.at_points(self.scenes, self.points, self.n_jobs))

    def describe_picture(self, may_be_textures: bool) -> Described:
        """Take shapes, unless held-out labels speak for textures or for contrasts."""
        shapes = self.describe("shapes")
        errors = self._held_out_errors(shapes)
        if may_be_textures:
            textures = self.describe("textures")
            if _is_surely_gain(errors - self._held_out_errors(textures)):
                return textures
        contrasts = self._apply(replace(shapes.describer, description="contrasts"))
        return contrasts if _is_surely_gain(errors - self._held_out_errors(contrasts)) else shapes

    def _held_out_errors(self, described: Described) -> np.ndarray:
        labelled = described.take(described.points.classes >= 0)
        if len(np.unique(labelled.points.classes)) < 2:
            return np.zeros(1)
        rng = np.random.default_rng(self.seed)
        _, points, features, _ = labelled.take(
            share_out(labelled.points.classes, _TRIAL_SAMPLES, rng)
        )
        trial = LandmarkClassifier(_TRIAL_LANDMARKS, random_state=self.seed)
        return trial._fit(features, points.classes, split_by_place(points, 3))


def _is_surely_gain(gains: np.ndarray) -> bool:
    """Tell whether the samples' mean gain is enough, with two standard errors to spare."""
    return bool(gains.mean() - 2 * gains.std() / np.sqrt(len(gains)) > _LEAST_GAIN)
