"""The likelihood-ratio test of whether a pixel has one Wishart mean on all dates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._checks.parameters import check_number
from .._linalg.chunks import chunks
from .._linalg.matrices import diagonals, double_dtype
from .._rasters.scene import Scene
from .._rasters.tiles import Tile
from ._dates import is_measured, pixel_factors, rounding_step
from ._wishart_law import MAX_LOOKS, NullLaw


def _find_law(samples: np.ndarray) -> NullLaw:
    """Return the law for matrices (n, F, m, m). Entries that are always zero part their blocks."""
    links: Any = samples.any(axis=0) if len(samples) else np.ones(samples.shape[1:])
    blocks = (connected_components(band, directed=False)[1] for band in links)
    sizes = tuple(size for labels in blocks for size in np.bincount(labels).tolist())
    # An intensity is real, but it is the power of a complex channel.
    return NullLaw(sizes, is_complex=samples.dtype.kind == "c" or max(sizes) == 1)


def _log_determinants(pixels: np.ndarray, corner: tuple[int, int] | None = None) -> np.ndarray:
    """Return each pixel's summed log-determinants, or NaN if a matrix is not positive definite."""
    if pixels.shape[-1] == 1:
        powers = pixels[..., 0, 0].real
        is_usable = (powers > 0) & (powers < np.inf)
        return np.einsum("yxf->yx", np.log(np.where(is_usable, powers, np.nan)))
    logs = np.log(diagonals(pixel_factors(pixels, corner)))
    return 2 * np.einsum("nfi->n", logs).reshape(pixels.shape[:2])


@dataclass(frozen=True)
class Series:
    """Some pixels on all dates. A date without a positive definite matrix has no looks."""

    #: The looks (dates, rows, cols).
    looks: np.ndarray
    #: The matrices (dates, rows, cols, F, m, m), times their looks.
    sums: np.ndarray
    #: The sum over the dates of the looks times the log-determinant (rows, cols).
    own_cost: np.ndarray

    @staticmethod
    def cost(sums: np.ndarray, looks: np.ndarray) -> np.ndarray:
        """Return the looks times the log-determinant of the mean, or NaN if there are no looks."""
        means = sums / np.where(looks > 0, looks, 1)[..., None, None, None]
        return looks * _log_determinants(means)

    def statistics(self) -> np.ndarray:
        """Return -log Q per look, or NaN where fewer than two dates have looks."""
        total = self.looks.sum(axis=0)
        counted = np.where(np.count_nonzero(self.looks, axis=0) > 1, total, np.nan)
        return (self.cost(self.sums.sum(axis=0), total) - self.own_cost) / counted

    def likeliest_cuts(self) -> np.ndarray:
        """Return the date that begins the second of the two runs which fit the pixels best."""
        runs = self.sums, self.looks
        earlier = zip(*(np.cumsum(each[:-1], axis=0) for each in runs), strict=True)
        later = zip(*(np.cumsum(each[:0:-1], axis=0)[::-1] for each in runs), strict=True)
        costs = [self.cost(*a) + self.cost(*b) for a, b in zip(earlier, later, strict=True)]
        return 1 + np.where(np.isnan(costs) | (self.looks[1:] == 0), np.inf, costs).argmin(axis=0)


@dataclass(frozen=True)
class WishartTest:
    """The test for the tiles of some dates."""

    law: NullLaw
    looks: tuple[float, ...]
    #: What a power of zero stands for in each band (F, 1, 1): half a step of its rounding.
    zeros: np.ndarray

    @classmethod
    def fit(cls, dates: list[Scene], looks: float | Sequence[float] | None) -> WishartTest:
        """Find the blocks from a sample, and the looks unless they are given."""
        n_dates, samples = len(dates), np.array([date.sample(side=16, count=12) for date in dates])
        measured = np.array([is_measured(sample) for sample in samples])
        known = samples[measured]
        zeros = rounding_step(diagonals(known)[..., :1].astype(float))[..., None] / 2
        test = cls(_find_law(known), (1.0,) * n_dates, zeros)
        series = test._series(list(samples), None)
        if np.count_nonzero(series.looks) < len(known) / 2:
            raise ValueError(
                "Most pixels are singular, as those of a single look are. Average each date first, "
                "with multilook(scene, window), and leave out any channel that is empty."
            )
        if looks is None:
            # Black pixels have no speckle, so they say nothing of the looks.
            is_usable = series.looks.all(axis=0) & samples.any(axis=(0, 3, 4, 5))
            if is_usable.sum() < 50:
                raise ValueError("Too few pixels have all dates to estimate looks. Pass it.")
            looks = test.law.estimate_looks(series.statistics()[is_usable], n_dates)
        counts = np.ravel(looks).tolist() * (1 if np.ndim(looks) else n_dates)
        if len(counts) != n_dates:
            raise ValueError(f"looks must be one number, or one for each date; got {looks!r}.")
        for count in counts:
            check_number("looks", count, max(test.law.sizes) - 1, 2 * MAX_LOOKS, above=True)
        return replace(test, looks=tuple(map(float, counts)))

    def p_values(self, tile: Tile, *pixels: np.ndarray) -> np.ndarray:
        """Return the p-values of a tile."""
        return np.vstack([self._p_values(series) for series in self._strips(tile, pixels)])

    def first_dates(self, rate: float, tile: Tile, *pixels: np.ndarray) -> np.ndarray:
        """Return a tile's first dates after a change: 0 without one, and -1 in gaps."""
        parts = []
        for series in self._strips(tile, pixels):
            p_values = self._p_values(series)
            cuts = np.where(p_values < rate, series.likeliest_cuts(), 0)
            parts.append(np.where(np.isnan(p_values), -1, cuts))
        return np.vstack(parts).astype(np.int16)

    def _strips(self, tile: Tile, pixels: Sequence[np.ndarray]) -> Iterator[Series]:
        top, left = tile.corner
        for rows in chunks(len(pixels[0]), len(pixels) * pixels[0][0].size, multiple=1):
            yield self._series([date[rows] for date in pixels], (top + rows.start, left))

    def _series(self, pixels: Sequence[np.ndarray], corner: tuple[int, int] | None) -> Series:
        matrices: np.ndarray = np.array(pixels, double_dtype(*pixels))
        if matrices.shape[-1] == 1:
            matrices = np.where(matrices == 0, self.zeros, matrices)
        logs = np.array([_log_determinants(date, corner) for date in matrices])
        is_missing = np.isnan(logs)
        matrices[is_missing], logs[is_missing] = 0, 0
        looks = np.reshape(self.looks, (-1, 1, 1)) * ~is_missing
        matrices *= looks[..., None, None, None]
        return Series(looks, matrices, np.einsum("tyx,tyx->yx", looks, logs))

    def _p_values(self, series: Series) -> np.ndarray:
        statistics = series.statistics()
        p_values = self.law.p_values(statistics, self.looks)
        # A pixel that misses some dates is tested on the others, whose looks give another law.
        partial = np.flatnonzero(~series.looks.all(axis=0) & ~np.isnan(statistics))
        looks = np.sort(series.looks.reshape(len(self.looks), -1)[:, partial], axis=0)
        kinds, kind_of = np.unique(looks, axis=1, return_inverse=True)
        for k, kind in enumerate(kinds.T):
            places, own_looks = partial[kind_of.ravel() == k], tuple(kind[kind > 0])
            p_values.flat[places] = self.law.p_values(statistics.flat[places], own_looks)
        return p_values
