"""The path of one tile: pixels, cells, features, probabilities, and pixels again."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._rasters.tiles import Tile
from ..classification.familiarity import trust
from . import _borders, _windows
from ._cells import scatter
from ._describing import Describer
from ._familiarity import Gallery

#: The cells that the classifier gets at once.
_BATCH = 2**14


@dataclass(frozen=True)
class Mapper:
    """What maps a tile."""

    describer: Describer
    classifier: Any
    tolerances: np.ndarray
    smoothing_levels: int
    class_weights: np.ndarray
    temperature: float
    gallery: Gallery
    least_trust: float

    @property
    def _smoothing_reach(self) -> int:
        return 2**self.smoothing_levels + _borders.REACH

    @property
    def halo(self) -> int:
        """Return how many pixels away a pixel can still touch the result."""
        return (self.describer.reach + self._smoothing_reach) * self.describer.encoder.side

    def _classify(self, blocks: list[np.ndarray], valid: np.ndarray) -> np.ndarray:
        """Return the probabilities (K, h, w) of the cells, before smoothing."""
        out = np.zeros((len(self.tolerances), *valid.shape), np.float32)
        length = _BATCH // valid.shape[1] + 1
        for top in range(0, len(valid), length):
            rows = slice(top, top + length)
            if (present := valid[rows] > 0).any():
                planes = np.concatenate([block[:, rows] for block in blocks])
                features = planes.reshape(len(planes), -1) if present.all() else planes[:, present]
                found = self.describer.probabilities(self.classifier, features.T)
                scatter(found, present, out[:, rows])
        return out

    def __call__(self, table: np.ndarray | None, tile: Tile, pixels: np.ndarray) -> np.ndarray:
        """Return the labels (rows, cols) of the tile's core or, with no table, its probabilities.

        `table` holds the value for no data, and then the label of each class.
        """
        encoder, side = self.describer.encoder, self.describer.encoder.side
        cells = encoder.encode(pixels, tile.corner)
        # Features need the whole window. All later steps need only this much around the core.
        near = Tile.around(tile.inner, self._smoothing_reach * side, pixels.shape)
        rows, columns = (slice(part.start // side, -(-part.stop // side)) for part in near.window)
        blocks, looks = self.describer.features(cells, (rows, columns))
        valid, guide = cells.valid[rows, columns], looks[:-1]
        found = self._classify(blocks, valid)
        del blocks
        found = _windows.smooth(found, valid, guide, self.tolerances, self.smoothing_levels)
        found *= self.class_weights.astype(np.float32)[:, None, None]
        found **= 1 / self.temperature
        found /= found.sum(axis=0).clip(1e-30)

        def finish(probabilities: np.ndarray) -> np.ndarray:
            if table is None:
                return np.moveaxis(probabilities, 0, -1)
            return table[1:].take(_borders.likeliest(probabilities))

        out, costs = _to_pixels(finish(found), side), None
        if cells.means is not None:
            means = cells.means[:, rows, columns]
            for level in range(2):
                means = _windows.average(means, valid, level, guide, self.describer.noise)
            costs = partial(_borders.wishart_costs, pixels[near.window], encoder.scales, means)
        if side > 1:
            for y, x, mixed in _borders.border_probabilities(found, valid, side, costs):
                out[y, x] = finish(mixed)
        if table is None:  # Equal shares have the rest, so that no label changes.
            trusted = trust(self.gallery.familiarity(looks)).clip(self.least_trust)
            trusted = _to_pixels(trusted, side)[..., None]
            out = trusted * out + (1 - trusted) / len(self.tolerances)
        out = out[near.inner].copy()
        out[~cells.valid_pixels[tile.inner]] = np.nan if table is None else table[0]
        return out

    def familiarity(self, tile: Tile, pixels: np.ndarray) -> np.ndarray:
        """Return the familiarity (rows, cols) of the tile's core."""
        encoder = self.describer.encoder
        cells = encoder.encode(pixels, tile.corner)
        looks = _windows.looks_of(cells, np.s_[:, :], self.describer.noise)
        found = _to_pixels(self.gallery.familiarity(looks), encoder.side)[tile.inner]
        return np.where(cells.valid_pixels[tile.inner], found, np.float32("nan"))


def _to_pixels(values: np.ndarray, side: int) -> np.ndarray:
    return values.repeat(side, axis=1).repeat(side, axis=0)
