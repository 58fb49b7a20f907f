"""The path of one tile: pixels, cells, features, probabilities, and pixels again."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from .._base.estimator import StackEstimator
from .._parallel import map_in_threads
from .._rasters.scene import Scene
from .._rasters.tiles import Region, Tile, tile_side
from . import _borders, _windows
from ._cells import MARGIN, CellEncoder, Cells
from ._points import Points

#: The tiles on which smoothing is tried, and how much mean recall it may cost the training labels.
_TRIAL_TILES, _BEARABLE_LOSS = 4, 0.01


def takes_matrices(classifier: Any) -> bool:
    """Tell whether the classifier, or the first step of its pipeline, is one of this package's."""
    if isinstance(classifier, Pipeline):
        return takes_matrices(classifier[0])
    if isinstance(classifier, StackEstimator):
        return True
    return hasattr(classifier, "estimator") and takes_matrices(classifier.estimator)


class Visit(NamedTuple):
    """A window of a training scene, the indices of the points in it, and their places (2, n)."""

    scene: Scene
    tile: Tile
    points: np.ndarray
    places: np.ndarray


@dataclass(frozen=True)
class Describer:
    """What makes the features of cells. `spread` is the mean of the classes' spreads."""

    encoder: CellEncoder
    levels: tuple[int, ...]
    noise: float
    spread: float

    @property
    def reach(self) -> int:
        """Return how many cells away a pixel can still touch a cell's features."""
        return MARGIN + _windows.reach(max(self.levels) + 1)

    def features(self, cells: Cells, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """Return the features and the guide of a region of the cells."""
        return _windows.window_features(cells, region, self.levels, self.noise, self.spread)

    def windows_around(self, scenes: list[Scene], points: Points, reach: int) -> list[Visit]:
        """Group the points by tile, and give each group a window with a margin of `reach` cells."""
        side, span = self.encoder.side, tile_side(scenes[0])
        keys = np.stack([points.scenes, points.rows // span, points.columns // span], axis=1)
        groups, visits = np.unique(keys, axis=0, return_inverse=True)[1].ravel(), []
        for group in range(groups.max() + 1):
            own = np.flatnonzero(groups == group)
            scene, places = scenes[points.scenes[own[0]]], np.stack(points.take(own)[1:3])
            rows, columns = (slice(p.min() // side * side, p.max() + 1) for p in places)
            tile = Tile.around((rows, columns), (reach + 1) * side, scene.shape)
            visits.append(Visit(scene, tile, own, places - np.array(tile.corner)[:, None]))
        return visits

    def cells(self, visit: Visit) -> Cells:
        """Read and encode the window."""
        return self.encoder.encode(visit.scene.read([visit.tile.window])[0], visit.tile.corner)

    def at_points(
        self, scenes: list[Scene], points: Points, n_jobs: int | None
    ) -> tuple[Points, np.ndarray, np.ndarray]:
        """Return the points that have data, their features (n, D) and their guides (n, d)."""

        def describe(visit: Visit) -> tuple[np.ndarray, ...]:
            cells = self.cells(visit)
            kept = cells.valid_pixels[*visit.places]
            found = self.features(cells, tuple(visit.places[:, kept] // self.encoder.side))
            return visit.points[kept], *(values.T for values in found)

        parts = map_in_threads(describe, self.windows_around(scenes, points, self.reach), n_jobs)
        kept, features, guides = map(np.concatenate, zip(*parts, strict=True))
        order = kept.argsort()  # So that the classifier does not see how the scene was cut.
        return points.take(kept[order]), features[order], guides[order]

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


@dataclass(frozen=True)
class Mapper:
    """What maps a tile."""

    describer: Describer
    classifier: Any
    tolerances: np.ndarray
    smoothing_levels: int

    @property
    def _smoothing_reach(self) -> int:
        return 2**self.smoothing_levels + _borders.REACH

    @property
    def halo(self) -> int:
        """Return how many pixels away a pixel can still touch the result."""
        return (self.describer.reach + self._smoothing_reach) * self.describer.encoder.side

    def _classify(self, features: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Return the probabilities (K, h, w) of the cells, before smoothing."""
        out = np.zeros((len(self.tolerances), valid.size), np.float32)
        flat, present = features.reshape(len(features), -1), np.flatnonzero(valid)
        for start in range(0, len(present), 2**14):
            part = present[start : start + 2**14]
            X = self.describer.classifier_input(self.classifier, flat.take(part, axis=1).T)
            if hasattr(self.classifier, "predict_proba"):
                out[:, part] = self.classifier.predict_proba(X).T
            else:
                out[self.classifier.predict(X), part] = 1
        return out.reshape(-1, *valid.shape)

    def fitting_levels(self, scenes: list[Scene], points: Points) -> int:
        """Return the most levels of smoothing, up to ours, that the training labels survive.

        Labels on small objects, or close to each other's borders, do not survive wide smoothing.
        """
        visits = self.describer.windows_around(scenes, points, self.describer.reach)
        visits.sort(key=lambda visit: -len(np.unique(points.classes[visit.points])))
        hits, counts = np.zeros((self.smoothing_levels + 1, len(self.tolerances))), np.zeros(1, int)
        for visit in visits[:_TRIAL_TILES]:
            if np.ptp(truth := points.classes[visit.points]) == 0:
                break  # One class alone says nothing about borders.
            cells, places = self.describer.cells(visit), visit.places // self.describer.encoder.side
            features, guide = self.describer.features(cells, np.s_[:, :])
            found = self._classify(features, cells.valid)
            steps = _windows.smoothing_steps(found, cells.valid, guide, self.tolerances)
            for row, found in zip(hits, steps, strict=False):
                row += np.bincount(truth, found[:, *places].argmax(axis=0) == truth, len(row))
            counts = counts + np.bincount(truth, minlength=len(self.tolerances))
        if not np.any(counts):
            return self.smoothing_levels
        recalls = (hits / np.maximum(counts, 1)).sum(axis=1) / np.count_nonzero(counts)
        return int(np.flatnonzero(recalls >= recalls.max() - _BEARABLE_LOSS)[-1])

    def __call__(self, table: np.ndarray | None, tile: Tile, pixels: np.ndarray) -> np.ndarray:
        """Return the labels (rows, cols) of the tile's core or, with no table, its probabilities.

        `table` holds the value for no data, and then the label of each class.
        """
        encoder, side = self.describer.encoder, self.describer.encoder.side
        cells = encoder.encode(pixels, tile.corner)
        # Features need the whole window. All later steps need only this much around the core.
        near = Tile.around(tile.inner, self._smoothing_reach * side, pixels.shape)
        rows, columns = (slice(part.start // side, -(-part.stop // side)) for part in near.window)
        features, guide = self.describer.features(cells, (rows, columns))
        valid, valid_pixels = cells.valid[rows, columns], cells.valid_pixels[tile.inner]
        found = self._classify(features, valid)
        del cells, features
        steps = _windows.smoothing_steps(found, valid, guide, self.tolerances)
        # An average of many cells is surer than any one of them. Squaring changes no cell's label.
        found = np.square(next(itertools.islice(steps, self.smoothing_levels, None)))
        found /= found.sum(axis=0).clip(1e-30)

        def finish(probabilities: np.ndarray) -> np.ndarray:
            return probabilities if table is None else table[1 + probabilities.argmax(axis=-1)]

        out = finish(np.moveaxis(found, 0, -1)).repeat(side, axis=0).repeat(side, axis=1)
        costs = None
        if encoder.offsets is None:
            noise = self.describer.noise
            costs = _borders.WishartCosts(pixels[near.window], encoder.scales, valid, guide, noise)
        if side > 1:
            for y, x, mixed in _borders.border_probabilities(found, valid, side, costs):
                out[y, x] = finish(mixed)
        out = out[near.inner].copy()
        out[~valid_pixels] = np.nan if table is None else table[0]
        return out
