"""Finding the regions that changed between two dates, without labels.

Each pixel gets a step: the tangent vector that leads from its first matrix to its second, which
for one power is the log-ratio. Speckle gives it the same law on bright and on dark ground. The
mean step in a window leads from one local Riemannian mean to the other: exactly for powers, and to
first order for matrices.

A wide window tells where change is beyond doubt. A narrow one then draws the outline, where the
step has half of its usual height, since that is where a blurred edge was before the blur.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.special import chdtr, chdtri, softmax

from .._linalg.chunks import chunks
from .._linalg.matrices import diagonals, positive_median
from .._linalg.operations import LOG_OF_QUOTIENT, spectral_vectors
from .._linalg.whitening import whitener
from ._dates import is_measured, pixel_factors, rounding_step

#: The standard deviations of the two windows, in pixels.
_NARROW, _WIDE = 1.0, 2.5
#: How many pixels a region may reach beyond its certain part.
_GROWTH = 16

#: Change is certain if speckle gives so long a step in fewer than this share of wide windows.
_CHANCE = 1e-5
#: It must also be this many times the usual step. With many dimensions chance alone would set the
#: limit so near that some kinds of ground, which are a little noisier than others, passed it.
_LEAST_EXCESS = 2
#: The share of unchanged windows, those with the shortest steps, from which noise is estimated.
_CALM = 0.975
#: Below this share of a channel's median, a power is the sensor's own noise.
_NOISE_FLOOR = 0.01
#: Below this many steps of its rounding, a power varies more by rounding than by speckle.
_BLACK_STEPS = 2.5
#: The share added to each power, which gives full rank to matrices larger than their looks.
_RIDGE = 1e-4
#: The least variance of a step, so that rounding is no change between dates without speckle.
_LEAST_VARIANCE = 1e-8


def _blur(planes: np.ndarray, sigma: float) -> np.ndarray:
    """Filter planes (..., rows, cols) as ``ndimage.gaussian_filter`` does, but twice as fast."""
    radius, out = round(3 * sigma), np.empty_like(planes)
    weights = softmax(-0.5 * (np.arange(-radius, radius + 1, dtype="f4") / sigma) ** 2)
    for index in np.ndindex(planes.shape[:-2]):
        plane = np.pad(planes[index], radius)
        for _ in "rows", "columns":
            plane = (sliding_window_view(plane, len(weights), axis=0) @ weights).T.copy()
        out[index] = plane
    return out


def _look_radius(m: int) -> int:
    """Return how far to add up pixels, so that single looks become about 2m."""
    return -(-m // 4)


def reach(m: int) -> int:
    """Return how far away a pixel with m x m matrices can still touch the result."""
    return _look_radius(m) + round(3 * _WIDE) + _GROWTH


def _add_looks(matrices: np.ndarray, radius: int) -> np.ndarray:
    """Add up 3 x 3 pixels, `radius` times, since a single look has no logarithm."""
    for _ in ("rows", "columns") * radius:
        sums = matrices.copy(order="K")
        sums[1:] += matrices[:-1]
        sums[:-1] += matrices[1:]
        matrices = sums.swapaxes(0, 1)
    return matrices


@dataclass(frozen=True)
class Stepper:
    """What gives pixels their steps."""

    #: The second date's gains (F, 1), and what is added to the powers (F, m).
    gains: np.ndarray
    floors: np.ndarray
    #: The highest powers (F, m) that count as black.
    blacks: np.ndarray

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray) -> Stepper:
        """Learn from samples (rows, cols, F, m, m) of both dates."""
        valid = is_measured(before) & is_measured(after)
        if not valid.any():
            raise ValueError(
                "No pixel was found that has data in every band of both dates. Crop the dates to "
                "the ground that both cover, and leave out empty bands."
            )
        some = np.unravel_index(np.flatnonzero(valid)[:: valid.sum() // 10_000 + 1], valid.shape)
        first, second = (diagonals(date[some]).astype(float).clip(0) for date in (before, after))
        old, new = (powers.sum(axis=2, keepdims=True) for powers in (first, second))
        gains = positive_median(np.divide(new, old, np.zeros_like(old), where=old > 0))
        gains[gains == 0] = 1
        rounding = np.maximum(rounding_step(first), rounding_step(second) / gains)
        medians = positive_median(first)
        floors = np.maximum(_NOISE_FLOOR * medians, rounding)
        blacks = np.minimum(_BLACK_STEPS * rounding, medians / 2)
        return cls(gains, np.where(floors > 0, floors, 1), blacks)

    def steps(
        self, before: np.ndarray, after: np.ndarray, corner: tuple[int, int] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the steps (d, rows, cols), and which pixels have data.

        A step is NaN where it says nothing: in a gap, or where both dates are black.
        """
        valid = is_measured(before) & is_measured(after)
        if before.shape[-1] == 1:
            first, second = (np.moveaxis(date[..., 0, 0].real, -1, 0) for date in (before, after))
            floors, gains = (values[..., None].astype("f4") for values in (self.floors, self.gains))
            with np.errstate(all="ignore"):
                steps = np.log((second / gains + floors) / (first + floors), dtype="f4", order="C")
            is_black = np.maximum(first, second / gains) <= self.blacks[..., None]
            is_silent = ~valid | is_black.all(axis=0)
        else:
            steps, is_silent = self._matrix_steps(before, after, valid, corner), ~valid
        steps[:, is_silent | ~np.isfinite(steps.sum(axis=0))] = np.nan
        return steps, valid

    def _matrix_steps(
        self,
        before: np.ndarray,
        after: np.ndarray,
        valid: np.ndarray,
        corner: tuple[int, int] | None,
    ) -> np.ndarray:
        dtype = np.result_type(before, after, np.float32)
        roots = np.sqrt([self.floors, self.floors * self.gains])
        units = (roots[..., None] * roots[..., None, :]).astype(np.finfo(dtype).dtype)
        parts, radius = [], _look_radius(before.shape[-1])
        for rows in chunks(len(valid), before[0].size, multiple=16):
            top = max(rows.start - radius, 0)
            strip = slice(top, rows.stop + radius)
            pair = np.array([before[strip], after[strip]], dtype)
            pair[:, ~valid[strip]] = 0
            pair *= 1 / units[:, None, None]
            diagonals(pair)[...] = diagonals(pair) * (1 + _RIDGE) + 1  # The floor is the unit.
            # All pixels get one weight, or a bright one would be the only look of its neighbours.
            pair *= 1 / np.einsum("tyxfii->yxf", pair.real)[..., None, None]
            means = [_add_looks(date, radius)[rows.start - top : rows.stop - top] for date in pair]
            # Seen from their sum, the two matrices commute. So the difference of their logarithms
            # is as long as the geodesic between them, and favours neither date.
            origin = corner and (corner[0] + rows.start, corner[1])
            *ends, middle = (pixel_factors(each, origin) for each in (*means, means[0] + means[1]))
            first, second = (spectral_vectors(end, middle, LOG_OF_QUOTIENT) for end in ends)
            vectors = second - first
            parts.append(vectors.reshape(len(vectors), -1).T.astype("f4", order="C"))
        return np.hstack(parts).reshape(-1, *valid.shape)


@dataclass(frozen=True)
class Noise:
    """The steps of unchanged ground: their `centre` (d,), and a `whitening` (rank, d).

    A wide window whose whitened step is longer than `limit` has certainly changed, and one below
    `calm` is like most of the unchanged ones.
    """

    centre: np.ndarray
    whitening: np.ndarray
    calm: float
    limit: float

    @classmethod
    def fit(cls, steps: np.ndarray) -> Noise:
        """Begin with the half of the wide windows that differ least, and clip repeatedly."""
        is_known = ~np.isnan(steps[0])
        if not is_known.any():
            return cls(np.zeros(len(steps)), np.eye(len(steps)), np.inf, np.inf)
        sums, shares = _blur(np.nan_to_num(steps), _WIDE), _blur(is_known.astype("f4"), _WIDE)
        places = np.flatnonzero(is_known)[:: is_known.sum() // 20_000 + 1]
        means = (sums.reshape(len(sums), -1)[:, places] / shares.ravel()[places]).T.astype(float)
        squares = np.square(means - np.median(means, axis=0)).sum(axis=1)
        is_calm, rank = squares <= np.median(squares), float(len(steps))
        for _ in range(15):
            centre = means[is_calm].mean(axis=0)
            calm = means[is_calm] - centre
            # Clipping shrinks a Gaussian's covariance by this known factor.
            shrinkage = chdtr(rank + 2, chdtri(rank, 1 - _CALM)) / _CALM
            covariance = calm.T @ calm / (len(calm) * shrinkage)
            whitening = whitener(covariance + _LEAST_VARIANCE * np.eye(len(steps)), null=0)
            rank = max(np.trace(whitening @ covariance @ whitening.T), 1)
            squares = np.square((means - centre) @ whitening.T).sum(axis=1)
            is_calm = squares <= max(chdtri(rank, 1 - _CALM), np.median(squares))
        limit = max(chdtri(rank, _CHANCE), _LEAST_EXCESS**2 * rank)
        return cls(centre, whitening, *np.sqrt([chdtri(rank, 1 - _CALM), limit]))

    def heights(self, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the narrow windows' steps along the wide ones, and where change is certain."""
        is_known = ~np.isnan(steps[0])
        centred = np.where(is_known, steps - self.centre[:, None, None].astype("f4"), 0)
        white = np.tensordot(self.whitening.astype("f4"), centred, 1)
        narrow, wide, shares = _blur(white, _NARROW), _blur(white, _WIDE), is_known.astype("f4")
        narrow_share, wide_share = (_blur(shares, sigma).clip(1e-3) for sigma in (_NARROW, _WIDE))
        lengths = np.sqrt(np.einsum("dyx,dyx->yx", wide, wide))
        heights = np.einsum("dyx,dyx->yx", narrow, wide) / (narrow_share * lengths.clip(1e-9))
        lengths /= np.sqrt(wide_share)  # The noise of a sum grows with the root of its pixels.
        return heights * (is_known & (lengths > self.calm)), lengths > self.limit


def usual_height(heights: np.ndarray, is_certain: np.ndarray, limit: float) -> float:
    """Return the height h such that 0 or h fits the pixels near certain ones best."""
    near = ndimage.maximum_filter(is_certain, 2 * _GROWTH + 1)
    sums = np.cumsum(np.sort(heights[near])[::-1], dtype=float)
    means = sums / np.arange(1, len(sums) + 1)
    # Giving h to the highest k pixels lowers the sum of squares by their sum times their mean.
    return max(means[np.argmax(sums * means)], limit) if len(sums) else limit


def grow_regions(heights: np.ndarray, is_certain: np.ndarray, height: float) -> np.ndarray:
    """Return the pixels above half of the `height` that are joined to a certain one."""
    is_high = heights > height / 2
    return ndimage.binary_dilation(is_certain & is_high, np.ones((3, 3)), _GROWTH, is_high)
