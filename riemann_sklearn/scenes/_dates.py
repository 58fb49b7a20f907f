"""Dates of one scene, made comparable: on one grid, as powers, and with a sample of each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks.errors import Place
from .._checks.matrices import check_hermitian
from .._checks.parameters import check_choice
from .._linalg.factors import factors_and_margins, rank_tolerance
from .._rasters.scene import Scene, as_dates, has_data
from ._decibels import holds_decibels


@dataclass(frozen=True)
class Dates:
    """Scenes on one grid, and which of their bands (dates, bands) are in decibels."""

    scenes: list[Scene]
    in_decibels: np.ndarray

    def sample(self, side: int, count: int) -> list[np.ndarray]:
        """Return the same pixels of each date: all, or `count` by `count` patches in a column."""
        rows, columns = self.scenes[0].shape
        if rows * columns <= (side * count) ** 2:
            return [scene.read([np.s_[:rows, :columns]])[0] for scene in self.scenes]
        return [np.concatenate(scene.sample(side, count)) for scene in self.scenes]

    def wrap(self, values: Any, name: str, gap: Any = None) -> Any:
        """Return a result in the container of the first date that has coordinates."""
        located = (scene for scene in self.scenes if scene.frame is not None)
        return next(located, self.scenes[0]).wrap(values, name, gap=gap)


def read_dates(dates: Any, decibels: bool | str) -> Dates:
    """Check and align a list of scenes, or a scene with a time axis."""
    check_choice("decibels", decibels, ("auto", False, True))
    first, *_ = scenes = as_dates(dates)
    if len(scenes) < 2:
        raise ValueError(
            "Change needs two dates or more: pass a list of scenes, or a DataArray with a time "
            "axis. If an array holds the dates on its first axis, pass list(array)."
        )
    flags = np.zeros((len(scenes), first.pixel_shape[0]), bool)
    if first.is_image:
        is_radar = first.radar_channels
        for bands in filter(np.any, (is_radar, ~is_radar)):
            flags[:, bands] = [[holds_decibels(scene, bands, decibels)] for scene in scenes]
        # Radar dates may differ in their units. An index may merely have changed its sign.
        flags |= flags.any(axis=0) & ~is_radar
    return Dates(scenes, flags)


def as_matrices(pixels: np.ndarray, in_decibels: np.ndarray) -> np.ndarray:
    """Return matrices (rows, cols, F, m, m). Each band of an image is one power, at least 0."""
    if pixels.ndim == 5:
        return pixels
    powers = pixels.astype(np.result_type(pixels, np.float32))
    with np.errstate(over="ignore"):
        powers[..., in_decibels] = 10 ** (powers[..., in_decibels] / 10)
    return powers.clip(0)[..., None, None]


def is_measured(matrices: np.ndarray) -> np.ndarray:
    """Tell which pixels have data. A power of zero is a measurement; a matrix of zeros is not."""
    return has_data(matrices[..., 0, 0] if matrices.shape[-1] == 1 else matrices)


def rounding_step(powers: np.ndarray) -> np.ndarray:
    """Return the least difference between values along the first axis: 1 for whole numbers."""
    gaps = np.diff(np.sort(powers, axis=0), axis=0, prepend=0)
    least = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    return np.where(least < np.inf, least, 0)


def pixel_factors(pixels: np.ndarray, corner: tuple[int, int] | None) -> np.ndarray:
    """Return the Cholesky factors (n, F, m, m) of pixels, and NaN for those that have none.

    `corner` is where the pixels begin in their scene, if they are one piece of it.
    """
    matrices = pixels.reshape(-1, *pixels.shape[2:])
    factors, margins = factors_and_margins(matrices)
    # Single looks may have passed through single precision, whatever their type is now.
    is_singular = margins <= rank_tolerance(np.dtype("f4"), pixels.shape[-1]) / 4
    if is_singular.any():
        doubtful = np.flatnonzero(is_singular.any(axis=1) & has_data(pixels).ravel())

        def name(row: int, band: int) -> Place:
            if corner is None:
                return Place(row, "A pixel")
            y, x = np.add(corner, divmod(doubtful[row], pixels.shape[1]))
            return Place(row, f"The pixel at (row, column) ({y}, {x})")

        check_hermitian(matrices[doubtful], name)
        factors[is_singular] = np.nan
    return factors
