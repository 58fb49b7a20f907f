"""Testing whether a pixel has one mean on all dates: the shared steps, and the optical law."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc, chdtri

from .._linalg.chunks import chunks
from .._rasters.tiles import Tile
from ._alteration import project
from ._changed_regions import RegionFinder
from ._dates import Corner, Dates
from ._noise import Noise
from ._noise_free import FEWEST_PIXELS, spread_over_dates


@dataclass(frozen=True)
class Series:
    """Some pixels on all dates. A pixel has no weight on a date that it misses."""

    #: The weights (dates, rows, cols): looks for radar, and inverse variances for optical dates.
    weights: np.ndarray
    #: The pixels (dates, rows, cols, ...), times their weights.
    sums: np.ndarray
    #: The cost (rows, cols) if each date has a mean of its own.
    own_cost: np.ndarray


class PixelTest(ABC):
    """A likelihood-ratio test. A subclass has the sensor's law."""

    @abstractmethod
    def series(self, pixels: Sequence[np.ndarray], corner: Corner) -> Series:
        """Weigh the pixels of all dates."""

    @abstractmethod
    def cost(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the negative log-likelihood of dates with one mean, or NaN if there are none."""

    @abstractmethod
    def test(self, series: Series) -> np.ndarray:
        """Return the p-values."""

    def statistics(self, series: Series) -> np.ndarray:
        """Return -log Q, or NaN where fewer than two dates have weight."""
        cost = self.cost(series.sums.sum(axis=0), series.weights.sum(axis=0))
        return np.where(np.count_nonzero(series.weights, 0) > 1, cost - series.own_cost, np.nan)

    def p_values(self, tile: Tile, *pixels: np.ndarray) -> np.ndarray:
        """Return the p-values of a tile."""
        return np.vstack([self.test(series) for series in self._strips(tile, pixels)])

    def dates(self, rate: float, order: np.ndarray, tile: Tile, *pixels: np.ndarray) -> np.ndarray:
        """Return the result of `change_dates` for a tile. `order` sorts its dates by time."""
        parts = []
        for series in self._strips(tile, pixels):
            p_values = self.test(series)
            found = np.where(p_values < rate, self._likeliest_dates(series, order), 0)
            parts.append(np.where(np.isnan(p_values), -1, found))
        return np.vstack(parts).astype(np.int16)

    def _likeliest_dates(self, series: Series, order: np.ndarray) -> np.ndarray:
        """Cut the dates into the two runs that fit best, and return the one beyond the cut."""
        runs = series.sums[order], series.weights[order]
        earlier = zip(*(np.cumsum(each[:-1], axis=0) for each in runs), strict=True)
        later = zip(*(np.cumsum(each[:0:-1], axis=0)[::-1] for each in runs), strict=True)
        costs = [self.cost(*a) + self.cost(*b) for a, b in zip(earlier, later, strict=True)]
        beyond = order[order > 0]  # Of each cut's two dates, the one further from the index 0.
        is_barred = np.isnan(costs) | (series.weights[beyond] == 0)
        return beyond[np.where(is_barred, np.inf, costs).argmin(axis=0)]

    def _strips(self, tile: Tile, pixels: Sequence[np.ndarray]) -> Iterator[Series]:
        top, left = tile.corner
        for rows in chunks(len(pixels[0]), len(pixels) * pixels[0][0].size, multiple=1):
            yield self.series([date[rows] for date in pixels], (top + rows.start, left))


@dataclass(frozen=True)
class GaussianTest(PixelTest):
    """The chi-squared test of optical dates, all mapped to one. For two dates, it is IR-MAD's."""

    #: Each date's affine map (k, bands + 1), after which the noise is white, and its weight.
    maps: np.ndarray
    weights: np.ndarray
    #: The degrees of freedom of one date's noise.
    rank: float

    @classmethod
    def fit(cls, dates: Dates) -> GaussianTest:
        """Map all dates to the one that has the most data. One without enough gets no weight."""
        sample, reference = dates.sample, int(dates.is_noisy.sum(axis=(1, 2)).argmax())
        overlaps = np.sum(dates.is_noisy & dates.is_noisy[reference], axis=(1, 2))
        overlaps[reference] = -1
        others = np.flatnonzero(overlaps >= min(FEWEST_PIXELS, overlaps.max())).tolist()
        models: list[Any] = [RegionFinder.fit(dates, (reference, date)).model for date in others]
        common = models[0].components[0]
        maps, residuals = np.array([common] * len(sample)), []
        for date, model in zip(others, models, strict=True):
            first, second = model.components
            maps[date] = np.linalg.solve(*model.variates) @ second
            maps[date, :, -1] += common[:, -1] - first[:, -1]  # Each pair has its own mean.
            planes = project(maps[date], sample[date]) - project(common, sample[reference])
            residuals.append(np.where(model.is_used, planes, np.nan).reshape(len(planes), -1).T)
        pooled = np.concatenate([_some_known(points) for points in residuals])[:: len(others)]
        noise = Noise.fit(pooled, len(pooled), least_share=0.5)
        variances = np.array([_variance(points, noise) for points in residuals])
        # Each is the sum of two dates' variances. The three-cornered hat tells the reference's.
        own = variances.min() / 2
        if len(others) > 1:
            i, j = np.argsort(variances)[:2]
            hat = (variances[i] + variances[j] - _variance(residuals[i] - residuals[j], noise)) / 2
            own = own if np.isnan(hat) else np.clip(hat, 0.1 * own, 1.9 * own)
        weights = np.zeros(len(sample))
        weights[others], weights[reference] = 1 / (variances - own), 1 / own
        return cls(noise.whitening @ maps, weights, noise.rank)

    def series(self, pixels: Sequence[np.ndarray], corner: Corner) -> Series:
        white = np.moveaxis(np.array(list(map(project, self.maps, pixels)), float), 1, -1)
        weights = self.weights[:, None, None] * ~np.isnan(white[..., 0])
        # Pixels that are equal on all dates did not change, whatever the maps make of them.
        white[(weights == 0) | (spread_over_dates(pixels) == 0)] = 0
        sums = white * weights[..., None]
        return Series(weights, sums, -np.einsum("tyxk,tyxk->yx", sums, white) / 2)

    def cost(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return -np.einsum("yxk,yxk->yx", sums, sums) / np.where(weights > 0, 2 * weights, np.nan)

    def test(self, series: Series) -> np.ndarray:
        degrees = self.rank * (np.count_nonzero(series.weights, axis=0) - 1)
        return chdtrc(degrees, 2 * self.statistics(series).clip(0))


def _some_known(points: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(points[:, 0]))
    return points[known[:: len(known) // 8000 + 1]].astype(float)


def _variance(points: np.ndarray, noise: Noise) -> float:
    """Return how many times the `noise` the points (n, k) vary, or NaN if none is known."""
    squares = noise.squares(_some_known(points))
    return max(np.median(squares) / chdtri(noise.rank, 0.5), 1e-3) if len(squares) else np.nan
