"""The difference between two radar dates. Speckle is a factor, so it is a log-ratio."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._linalg.chunks import chunks
from .._linalg.matrices import diagonals, positive_median
from .._linalg.operations import whitened
from ._dates import is_measured, pixel_factors, rounding_step

#: Below this share of a channel's median, a power is the sensor's own noise.
_NOISE_FLOOR = 0.01
#: Below this many steps of its rounding, a power varies more by rounding than by speckle.
_BLACK_STEPS = 2.5
#: The share added to a diagonal, which gives full rank in single precision.
_RIDGE = 1e-4
#: The largest log-ratio of calibrated dates: 2 dB, twice the accuracy that Sentinel-1 states.
_DRIFT = 0.46

Corner = tuple[int, int] | None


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
    highest: ClassVar[float] = 6.5

    #: The second date's gains (F, 1), and what is added to the powers (F, m).
    gains: np.ndarray
    floors: np.ndarray
    #: The highest powers (F, m) that count as black.
    blacks: np.ndarray

    @classmethod
    def fit(cls, before: np.ndarray, after: np.ndarray) -> LogRatio:
        """Learn from samples (rows, cols, F, m, m) of both dates."""
        valid = is_measured(before) & is_measured(after)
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

    @np.errstate(all="ignore")
    def differences(self, before: np.ndarray, after: np.ndarray, corner: Corner) -> np.ndarray:
        """Return planes (d, rows, cols), with NaN in gaps and where both dates are black."""
        if before.shape[-1] == 1:
            planes = self._power_differences(before, after)
        else:
            planes = self._matrix_differences(before, after, corner)
        # Equal pixels, as those of a margin, did not change, whatever the gain.
        alike = np.nonzero(before[..., 0, 0, 0] == after[..., 0, 0, 0])
        planes[:, *alike] *= (before[alike] != after[alike]).any(axis=(1, 2, 3))
        return planes

    def _power_differences(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        first, second = (np.moveaxis(date[..., 0, 0].real, -1, 0) for date in (before, after))
        floors, gains = (values[..., None].astype("f4") for values in (self.floors, self.gains))
        planes = np.log((second / gains + floors) / (first + floors), dtype="f4", order="C")
        is_black = np.maximum(first, second / gains) <= self.blacks[..., None]
        planes[:, is_black.all(axis=0) | ~np.isfinite(planes.sum(axis=0))] = np.nan
        return planes

    def _matrix_differences(
        self, before: np.ndarray, after: np.ndarray, corner: Corner
    ) -> np.ndarray:
        (n_bands, m), dtype = self.floors.shape, np.result_type(before, after)
        floors = self.floors.astype(np.finfo(dtype).dtype)
        inverse_gains = np.broadcast_to(1 / self.gains[..., None], (n_bands, m, m)).astype(dtype)
        # A product with this gives each matrix's trace in floors, or NaN if a number is not finite.
        to_traces = np.einsum("fi,ij,fg->fijg", 1 / floors, np.eye(m), np.eye(n_bands)).astype(
            dtype
        )
        parts, radius = [], look_radius(m)
        for rows in chunks(len(before), before[0].size, multiple=16):
            top = max(rows.start - radius, 0)
            strip, inner = slice(top, rows.stop + radius), slice(rows.start - top, rows.stop - top)
            first, second = before[strip], after[strip] * inverse_gains
            traces = np.array([np.tensordot(date, to_traces, 3).real for date in (first, second)])
            valid = ((traces > 0) & (traces < np.inf)).all(axis=(0, 3))
            # All pixels get one weight, or a bright one would be the only look of its neighbours.
            weights = np.where(valid, 1 / (traces.sum(axis=(0, 3)) + 2 * floors.size), np.nan)
            total = first + second
            for i in range(m):
                total.real[..., i, i] += _RIDGE * total.real[..., i, i] + 2 * floors[:, i]
            total *= weights.astype(dtype)[..., None, None, None]
            total[~valid] = 0
            origin = corner and (corner[0] + rows.start, corner[1])
            factors = pixel_factors(_add_looks(total, radius)[inner], origin)
            changes = (second[inner] - first[inner]).astype(factors.dtype).reshape(factors.shape)
            vectors = whitened(changes, factors).reshape(len(factors), -1).T.astype("f4", order="C")
            scales = 2 * weights * _add_looks(valid.astype("f4"), radius)
            parts.append(vectors * scales[inner].ravel().astype("f4"))
        return np.hstack(parts).reshape(-1, *before.shape[:2])

    def uncorrected(self, before: np.ndarray, after: np.ndarray, planes: np.ndarray) -> np.ndarray:
        """Return the `planes` with the gains left in, so that a length of 1 is `_DRIFT`."""
        m = before.shape[-1]
        shifts = np.log(self.gains) if m == 1 else 2 * (self.gains - 1) / (self.gains + 1)
        shifts = shifts * (np.arange(len(planes) // len(shifts)) < m)  # Diagonals come first.
        return (planes + shifts.reshape(-1, 1, 1).astype("f4")) / (_DRIFT * self.floors.size**0.5)
