"""From cells to the features that a classifier gets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from .._parallel import map_in_threads
from .._rasters.grids import Region
from .._rasters.scene import Scene
from .._rasters.tiles import Tile, tile_side
from . import _shapes
from ._cells import MARGIN, CellEncoder, Cells
from ._points import Points
from ._windows import reach, window_features


def takes_matrices(classifier: Any) -> bool:
    """Tell by the tags of a classifier, or of its first step, whether it takes matrices."""
    if isinstance(classifier, Pipeline):
        return takes_matrices(classifier[0])
    if hasattr(classifier, "estimator"):
        return takes_matrices(classifier.estimator)
    has_tags = hasattr(classifier, "__sklearn_tags__")
    return has_tags and not get_tags(classifier).input_tags.two_d_array


@dataclass(frozen=True)
class Describer:
    """What makes the features of cells. `spread` is the mean of the classes' spreads."""

    description: str
    encoder: CellEncoder
    levels: tuple[int, ...]
    noise: float
    spread: float

    @property
    def has_shapes(self) -> bool:
        """Tell whether the features include those of `_shapes`."""
        return self.description in ("shapes", "contrasts")

    @property
    def reach(self) -> int:
        """Return how many cells away a pixel can still touch a cell's features."""
        return max(MARGIN + reach(max(self.levels) + 1), _shapes.REACH * self.has_shapes)

    def features(self, cells: Cells, region: Region) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the blocks of features and the looks of a region of the cells."""
        blocks, looks = window_features(cells, region, self.levels, self.noise, self.spread)
        if self.has_shapes:
            blocks += [p[None, *region] for p in _shapes.shape_features(cells.vectors, cells.valid)]
        return blocks[len(self.levels) * (self.description == "contrasts") :], looks

    def at_points(
        self, scenes: list[Scene], points: Points, n_jobs: int | None
    ) -> tuple[Points, np.ndarray, np.ndarray]:
        """Return the points that have data, their features (n, D) and their looks (n, d + 1)."""
        side, tiles = self.encoder.side, points.squares(tile_side(scenes[0]))

        def describe(number: int) -> tuple[np.ndarray, ...]:
            """Read only as much of a tile and its margin as touches its points."""
            own = np.flatnonzero(tiles == number)
            scene, places = scenes[points.scenes[own[0]]], np.stack(points.take(own)[1:3])
            rows, columns = (slice(p.min() // side * side, p.max() + 1) for p in places)
            tile = Tile.around((rows, columns), (self.reach + 1) * side, scene.shape)
            cells = self.encoder.encode(scene.read([tile.window])[0], tile.corner)
            places -= np.array(tile.corner)[:, None]
            kept = cells.valid_pixels[*places]
            blocks, looks = self.features(cells, tuple(places[:, kept] // side))
            return own[kept], np.concatenate(blocks).T, looks.T

        parts = map_in_threads(describe, range(tiles.max() + 1), n_jobs)
        kept, features, looks = map(np.concatenate, zip(*parts, strict=True))
        order = kept.argsort()  # So that the classifier does not see how the scene was cut.
        return points.take(kept[order]), features[order], looks[order]

    def probabilities(self, classifier: Any, features: np.ndarray) -> np.ndarray:
        """Return the probabilities (K, n) that a fitted classifier gives to features (n, D)."""
        X = self.classifier_input(classifier, features)
        if hasattr(classifier, "predict_proba"):
            return classifier.predict_proba(X).T
        return classifier.predict(X) == classifier.classes_[:, None]

    def classifier_input(self, classifier: Any, features: np.ndarray) -> np.ndarray:
        """Return the features (n, D), or the windows' matrices if the classifier takes those."""
        if not takes_matrices(classifier):
            return features
        assert self.encoder.spaces is not None
        (space,) = self.encoder.spaces
        size, scales = len(space.get_feature_names_out()), self.encoder.scales
        matrices = space.inverse_transform(features[:, : len(self.levels) * size].reshape(-1, size))
        matrices = matrices * (scales[..., :, None] * scales[..., None, :])
        return matrices.reshape(len(features), -1, *matrices.shape[-2:])
