"""The difference between two radar dates. Speckle is a factor, so it is a log-ratio."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._kernels.differences import sum_and_subtract
from .._linalg.chunks import chunks
from .._linalg.matrices import diagonals, double_dtype, positive_median
from .._linalg.operations import whitened
from ._dates import Corner, pixel_factors, rounding_step

#: Below this share of a channel's median, a power is the sensor's own noise. It is added to the
#: powers, so that a zero has a logarithm.
_NOISE_FLOOR = 0.01


def look_radius(m: int) -> int:
    """Return how far to add up pixels, so that single looks become about 2m."""
    return -(-m // 4)


def _add_looks(matrices: np.ndarray, radius: int) -> np.ndarray:
    """Add up 3 x 3 pixels, `radius` times, since a single look has no inverse."""
    for _ in ("rows", "columns") * radius:
        sums = matrices.copy(order="K")
        sums[1:] += matrices[:-1]
        sums[:-1] += matrices[1:]
        matrices = sums.swapaxes(0, 1)
    return matrices


@dataclass(frozen=True)
class LogRatio:
    """Radar's difference: the tangent vector from a pixel's first matrix A to its second, B.

    For powers that is log(B / A) (Rignot and van Zyl, 1993). For matrices it is B - A, whitened by
    the local mean of both dates, which is the same to first order and needs no eigenvalues.
    """

    #: The standard deviation of the window that tells change from speckle, in pixels.
    window: ClassVar[float] = 2.5
    #: The most that the main change counts for, in limits of the noise. Bern's flood has 6.3.
    #: Beside a stronger change, it keeps Bern's κ at 86, which would fall to 79.
    highest: ClassVar[float] = 6.5
    #: The largest log-ratio of calibrated dates: 2 dB, twice the accuracy that Sentinel-1 states.
    drift: ClassVar[float] = 0.46
    #: Whether unchanged ground usually has the same values on both dates.
    is_calibrated: ClassVar[bool] = True

    #: The second date's gains (F, 1), and what is added to the powers (F, m).
    gains: np.ndarray
    floors: np.ndarray
    #: The pixels of the sample that were learnt from.
    is_used: np.ndarray

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray, is_noisy: np.ndarray) -> LogRatio:
        """Learn from samples (rows, cols, F, m, m), where both have noise (2, rows, cols)."""
        is_used = is_noisy.all(axis=0)
        places = np.flatnonzero(is_used)
        some = np.unravel_index(places[:: len(places) // 10_000 + 1], is_used.shape)
        first, second = (diagonals(date[some]).astype(float).clip(0) for date in (before, after))
        old, new = (powers.sum(axis=2, keepdims=True) for powers in (first, second))
        gains = positive_median(np.divide(new, old, np.zeros_like(old), where=old > 0))
        gains[gains == 0] = 1
        rounding = np.maximum(rounding_step(first), rounding_step(second) / gains)
        floors = np.maximum(_NOISE_FLOOR * positive_median(first), rounding)
        return cls(gains, np.where(floors > 0, floors, 1), is_used)

    @np.errstate(all="ignore")
    def differences(self, before: np.ndarray, after: np.ndarray, corner: Corner) -> np.ndarray:
        """Return planes (d, rows, cols), with NaN in gaps."""
        if before.shape[-1] > 1:
            return self._matrix_differences(before, after, corner)
        first, second = (np.moveaxis(date[..., 0, 0].real, -1, 0) for date in (before, after))
        floors, gains = (values[..., None].astype("f4") for values in (self.floors, self.gains))
        planes = np.log((second / gains + floors) / (first + floors), dtype="f4", order="C")
        np.copyto(planes, np.nan, where=~np.isfinite(planes).all(axis=0))
        return planes

    def _matrix_differences(
        self, before: np.ndarray, after: np.ndarray, corner: Corner
    ) -> np.ndarray:
        parts, radius = [], look_radius(before.shape[-1])
        for rows in chunks(len(before), before[0].size, multiple=16):
            top = max(rows.start - radius, 0)
            strip, inner = slice(top, rows.stop + radius), slice(rows.start - top, rows.stop - top)
            sums, changes, is_known = self._sum_and_subtract(before[strip], after[strip])
            origin = corner and (corner[0] + rows.start, corner[1])
            factors = pixel_factors(_add_looks(sums, radius)[inner], origin)
            vectors = whitened(changes[inner].reshape(factors.shape), factors)
            n_looks = _add_looks(is_known.astype("f4"), radius)
            scales = np.where(is_known, 2 * n_looks, np.nan)[inner].ravel()
            parts.append(vectors.reshape(len(scales), -1).T.astype("f4", order="C") * scales)
        return np.hstack(parts).reshape(-1, *before.shape[:2])

    def _sum_and_subtract(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the sums and the differences of matrices in units of the floors, and which exist.

        All sums get one trace, or a bright pixel would be the only look of its neighbours.
        """
        dtype, (n_bands, m) = np.result_type(before, after), self.floors.shape
        n_parts, single = (2, np.complex64) if dtype.kind == "c" else (1, np.float32)
        roots = np.sqrt([self.floors, self.floors * self.gains])
        factors = 1 / (roots[..., None] * roots[..., None, :]).repeat(n_parts).reshape(2, -1)
        powers = n_parts * np.add.outer(m * m * np.arange(n_bands), (m + 1) * np.arange(m))
        sums = np.empty(before.shape, single)
        changes: np.ndarray = np.empty(before.shape, double_dtype(sums))
        is_known = np.empty(before.shape[:2], bool)
        pair = np.ascontiguousarray(before, dtype), np.ascontiguousarray(after, dtype)
        numbers = [a.view(a.real.dtype).reshape(is_known.size, -1) for a in (*pair, sums, changes)]
        sum_and_subtract(*numbers[:2], factors, powers, *numbers[2:], is_known.reshape(-1))
        return sums, changes, is_known

    def uncorrected(self, before: np.ndarray, after: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """Return the `planes` with the gains left in, so that a length of 1 is the `drift`."""
        m = before.shape[-1]
        shifts = np.log(self.gains) if m == 1 else 2 * (self.gains - 1) / (self.gains + 1)
        shifts = shifts * (np.arange(len(planes) // len(shifts)) < m)  # Diagonals come first.
        unit = self.drift * self.floors.size**0.5
        return (planes + shifts.reshape(-1, 1, 1).astype("f4")) / unit
