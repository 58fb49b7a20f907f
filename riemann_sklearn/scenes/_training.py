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
from ._shapes import N_FEATURES
from ._survey import class_spreads, survey
from ._windows import levels_of
from .landmarks import LandmarkClassifier


class Recipe(NamedTuple):
    """The defaults for one size of cell."""

    windows: tuple[int, ...]
    smoothing: int
    #: The squared distance that stops smoothing, in class spreads. Textures drift the most.
    tolerance: float
    #: The classifier's ridge. It can be light where wide smoothing averages its noise away.
    alpha: float | str
    #: The divisor of the smoothed log-probabilities. Many cells are surer than any one of them.
    temperature: float


#: By the side of a cell.
RECIPES = {
    1: Recipe((2, 8), smoothing=8, tolerance=2.0, alpha="auto", temperature=1.0),
    MATRIX_CELL: Recipe((4, 16, 64, 128), smoothing=64, tolerance=2.0, alpha=0.01, temperature=0.5),
    TEXTURE_CELL: Recipe((8, 32), smoothing=128, tolerance=4.0, alpha=0.01, temperature=0.5),
}
#: The samples and landmarks with which a description is tried.
_TRIAL_SAMPLES, _TRIAL_LANDMARKS = 1500, 150
#: By how much another description must lower the held-out squared error, with two standard
#: errors to spare. The simpler ones rely less on a pixel's surroundings, which may change.
_LEAST_GAIN = 0.005


class Described(NamedTuple):
    """The points that have data, their features (n, D) and their looks (n, d + 1)."""

    describer: Describer
    points: Points
    features: np.ndarray
    looks: np.ndarray

    def take(self, which: np.ndarray) -> Described:
        """Return some of the points."""
        describer, points, features, looks = self
        return Described(describer, points.take(which), features[which], looks[which])

    def clustered(self, n_clusters: int | str, seed: int) -> Described:
        """Give the points the clusters of their windows' means as classes."""
        means = self.features[:, : len(self.describer.levels) * (self.looks.shape[1] - 1)]
        codes = find_clusters(means, n_clusters, seed)
        return self._replace(points=self.points._replace(classes=codes))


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
        rng = np.random.default_rng(self.seed)
        encoder, noise, guides, codes = survey(self.scenes, labelled, side, self.may_project, rng)
        if len(guides) and self.n_clusters is not None:
            codes = find_clusters(guides, self.n_clusters, self.seed)
        spread = float(class_spreads(guides, codes, noise).mean()) if len(guides) else noise
        widths = RECIPES[side].windows if isinstance(self.windows, str) else self.windows
        describer = Describer(description, encoder, levels_of(widths, side), noise, spread)
        return Described(describer, *describer.at_points(self.scenes, self.points, self.n_jobs))

    def describe_picture(self, may_be_textures: bool) -> Described:
        """Take the plain bands, unless held-out labels surely speak for a richer description."""
        describer, points, features, looks = self.describe("shapes")
        n_means = len(describer.levels) * len(describer.encoder.scales)
        columns = {"bands": np.s_[:-N_FEATURES], "shapes": np.s_[:], "contrasts": np.s_[n_means:]}
        best, *rivals = (
            Described(replace(describer, description=name), points, features[:, kept], looks)
            for name, kept in columns.items()
        )
        least = self._held_out_errors(best)
        for rival in rivals + ([self.describe("textures")] if may_be_textures else []):
            gains = least - (errors := self._held_out_errors(rival))
            if gains.mean() - 2 * gains.std() / np.sqrt(len(gains)) > _LEAST_GAIN:
                best, least = rival, errors
        return best

    def _held_out_errors(self, described: Described) -> np.ndarray:
        labelled = described.take(described.points.classes >= 0)
        if len(np.unique(labelled.points.classes)) < 2:
            return np.zeros(1)
        rng = np.random.default_rng(self.seed)
        some = share_out(labelled.points.classes, _TRIAL_SAMPLES, rng)
        _, points, features, _ = labelled.take(some)
        trial = LandmarkClassifier(_TRIAL_LANDMARKS, random_state=self.seed)
        return trial._fit(features, points.classes, split_by_place(points, 3))
