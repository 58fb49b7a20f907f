"""The likelihood-ratio test of whether a pixel has one Wishart mean on all dates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._checks.parameters import check_number
from .._linalg.matrices import diagonals, double_dtype
from ._dates import Corner, is_measured, pixel_factors, rounding_step
from ._noise_free import FEWEST_PIXELS
from ._pixel_tests import PixelTest, Series
from ._wishart_law import MAX_LOOKS, NullLaw

#: Pixels this far apart share no speckle, even after a filter of 7 x 7.
_LAG = 8
#: Two estimates of the looks differ by less than this factor through chance alone.
_CHANCE_FACTOR = 1.25


def _find_law(samples: np.ndarray) -> NullLaw:
    """Return the law for matrices (n, F, m, m). Entries that are always zero part their blocks."""
    links: Any = samples.any(axis=0) if len(samples) else np.ones(samples.shape[1:])
    blocks = (connected_components(band, directed=False)[1] for band in links)
    sizes = tuple(size for labels in blocks for size in np.bincount(labels).tolist())
    # An intensity is real, but it is the power of a complex channel.
    return NullLaw(sizes, is_complex=samples.dtype.kind == "c" or max(sizes) == 1)


def _log_determinants(pixels: np.ndarray, corner: Corner = None) -> np.ndarray:
    """Return each pixel's summed log-determinants, or NaN if a matrix is not positive definite."""
    if pixels.shape[-1] == 1:
        powers = pixels[..., 0, 0].real
        is_usable = (powers > 0) & (powers < np.inf)
        return np.einsum("yxf->yx", np.log(np.where(is_usable, powers, np.nan)))
    logs = np.log(diagonals(pixel_factors(pixels, corner)))
    return 2 * np.einsum("nfi->n", logs).reshape(pixels.shape[:2])


@dataclass(frozen=True)
class WishartTest(PixelTest):
    """The test for the tiles of some dates."""

    law: NullLaw
    looks: tuple[float, ...]
    #: What a power of zero stands for in each band (F, 1, 1): half a step of its rounding.
    zeros: np.ndarray

    @classmethod
    def fit(cls, samples: np.ndarray, looks: float | Sequence[float] | None) -> WishartTest:
        """Find the blocks from samples of all dates, and the looks unless they are given."""
        n_dates = len(samples)
        known = samples[np.array([is_measured(sample) for sample in samples])]
        zeros = rounding_step(diagonals(known)[..., :1].astype(float))[..., None] / 2
        test = cls(_find_law(known), (1.0,) * n_dates, zeros)
        series = test.series(list(samples), None)
        if np.count_nonzero(series.weights) < len(known) / 2:
            raise ValueError(
                "Most pixels are singular, as those of a single look are. Average each date first, "
                "with multilook(scene, window), and leave out any channel that is empty."
            )
        if looks is None:
            looks = test._estimate_looks(series, samples)
        counts = np.ravel(looks).tolist() * (1 if np.ndim(looks) else n_dates)
        if len(counts) != n_dates:
            raise ValueError(f"looks must be one number, or one for each date; got {looks!r}.")
        for count in counts:
            check_number("looks", count, max(test.law.sizes) - 1, 2 * MAX_LOOKS, above=True)
        return replace(test, looks=tuple(map(float, counts)))

    def _estimate_looks(self, series: Series, samples: np.ndarray) -> float:
        """Compare the dates of a `series` with one look each, and distant pixels of one date."""
        counts = np.count_nonzero(series.weights, axis=0)
        n_dates = int(np.bincount(counts.ravel(), counts.ravel() > 1).argmax())  # The usual number.
        if np.sum(counts == n_dates) < FEWEST_PIXELS:
            raise ValueError("Too few pixels have two dates or more to estimate looks. Pass it.")
        statistics = self.statistics(series)[counts == n_dates] / n_dates
        over_time = self.law.estimate_looks(statistics, n_dates)
        # Change lowers that estimate, and texture lowers this one, so the higher is the better.
        rows = np.concatenate(samples)[:: 2 * len(samples)]
        pair = replace(self, looks=(1.0, 1.0))
        statistics = pair.statistics(pair.series([rows[:, _LAG:], rows[:, :-_LAG]], None)) / 2
        statistics = statistics[statistics > 0]
        if len(statistics) < 20 * FEWEST_PIXELS:
            return over_time
        over_space = self.law.estimate_looks(statistics, 2)
        return over_space if over_space > _CHANCE_FACTOR * over_time else over_time

    def series(self, pixels: Sequence[np.ndarray], corner: Corner) -> Series:
        matrices: np.ndarray = np.array(pixels, double_dtype(*pixels), order="C")
        if matrices.shape[-1] == 1:
            matrices = np.where(matrices == 0, self.zeros, matrices)
        logs = np.array([_log_determinants(date, corner) for date in matrices])
        is_missing = np.isnan(logs)
        matrices[is_missing], logs[is_missing] = 0, 0
        looks = np.reshape(self.looks, (-1, 1, 1)) * ~is_missing
        matrices.view(float)[...] *= looks[..., None, None, None]
        return Series(looks, matrices, np.einsum("tyx,tyx->yx", looks, logs))

    def cost(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        of_weights = sum(self.law.sizes) * np.log(np.where(weights > 0, weights, np.nan))
        return weights * (_log_determinants(sums) - of_weights)

    def test(self, series: Series) -> np.ndarray:
        statistics = self.statistics(series) / series.weights.sum(axis=0)
        p_values = self.law.p_values(statistics, self.looks)
        # A pixel that misses some dates is tested on the others, whose looks give another law.
        partial = np.flatnonzero(~series.weights.all(axis=0) & ~np.isnan(statistics))
        if not len(partial):
            return p_values
        looks = np.sort(series.weights.reshape(len(self.looks), -1)[:, partial], axis=0)
        kinds, kind_of = np.unique(looks, axis=1, return_inverse=True)
        for k, kind in enumerate(kinds.T):
            places, own_looks = partial[kind_of.ravel() == k], tuple(kind[kind > 0])
            p_values.flat[places] = self.law.p_values(statistics.flat[places], own_looks)
        return p_values
