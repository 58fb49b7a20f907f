"""Dates of one scene, made comparable: on one grid, and as matrices of powers."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks.matrices import check_hermitian
from .._checks.parameters import check_choice
from .._linalg.factors import factors_and_margins, rank_tolerance
from .._rasters.scene import Scene, as_dates, as_pixels, has_data
from ._cells import pixel_namer
from ._decibels import holds_decibels


def read_dates(dates: Any, decibels: bool | str) -> list[Scene]:
    """Return each date of a list or a time axis as a scene of matrices, on one grid.

    The first has the coordinates that the results get, if any date has some.
    """
    check_choice("decibels", decibels, ("auto", False, True))
    first, *_ = scenes = as_dates(dates)
    if len(scenes) < 2:
        raise ValueError(
            "Change needs two dates or more: pass a list of scenes, or a DataArray with a time "
            "axis. If an array holds the dates on its first axis, pass list(array)."
        )
    located = next((scene for scene in scenes if scene.frame is not None), first)
    scenes[0] = replace(first, frame=located.frame)
    if not first.is_image:
        return scenes
    flags, is_radar = np.zeros((len(scenes), *first.pixel_shape), bool), first.radar_channels
    for bands in filter(np.any, (is_radar, ~is_radar)):
        flags[:, bands] = [[holds_decibels(scene, bands, decibels)] for scene in scenes]
    # Radar dates may differ in their units. An index may merely have changed its sign.
    flags |= flags.any(axis=0) & ~is_radar
    return [
        scene.converted(functools.partial(_as_matrices, in_decibels))
        for scene, in_decibels in zip(scenes, flags, strict=True)
    ]


def _as_matrices(in_decibels: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Make each band of an image a matrix of 1 x 1: a power, at least 0."""
    pixels = as_pixels(block)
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
        places = corner and np.column_stack(np.divmod(doubtful, pixels.shape[1])) + corner
        check_hermitian(matrices[doubtful], pixel_namer(places))
        factors[is_singular] = np.nan
    return factors
