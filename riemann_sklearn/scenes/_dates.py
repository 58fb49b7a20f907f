"""Dates of one scene, made comparable: on one grid, in one unit, with a sample of their noise."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from .._checks.matrices import check_hermitian
from .._checks.parameters import check_choice
from .._linalg.factors import factors_and_margins, rank_tolerance
from .._rasters.frames import is_data_array, time_axis
from .._rasters.scene import CHANNELS_LAST, MAX_BANDS, Scene, as_list, as_scene, has_data
from .._rasters.tiles import Tile, map_tiles, squares, tile_side
from ._cells import pixel_namer
from ._decibels import holds_decibels
from ._noise_free import has_noise

SENSORS = ("auto", "radar", "optical")

#: Where some pixels begin in their scene, or None if they are not one piece of it.
Corner = tuple[int, int] | None


@dataclass(frozen=True)
class Dates:
    """Scenes on one grid, of which each holds one date or several.

    Radar dates are matrices (rows, cols, F, m, m), with powers as matrices of 1 x 1. Optical dates
    are images (rows, cols, bands).
    """

    #: The first has the coordinates that the results get, if any has some.
    scenes: list[Scene]
    sensor: str
    #: Which bands (dates, bands) of radar images are in decibels, or None for other scenes.
    in_decibels: np.ndarray | None
    #: Some patches (dates, rows, cols, ...), and which of their pixels have noise.
    sample: np.ndarray
    is_noisy: np.ndarray

    @classmethod
    def read(cls, given: Any, sensor: str, decibels: bool | str, n_patches: int) -> Dates:
        """Check a list or a time axis, and sample up to `n_patches` by `n_patches` patches."""
        check_choice("sensor", sensor, SENSORS)
        check_choice("decibels", decibels, ("auto", False, True))
        scenes = _aligned_scenes(given)
        for sample in _samples(scenes, n_patches):
            is_known = np.array([is_measured(date) for date in sample])
            if np.any(is_known.sum(axis=0) > 1):
                break
        else:
            raise ValueError(
                "No pixel was found that has data in every band of two dates. Crop the dates to "
                "the ground that they share, and leave out empty bands."
            )
        first, dates = scenes[0], cls(scenes, "radar", None, sample, has_noise(sample, is_known))
        if not first.is_image:
            if sensor == "optical":
                raise ValueError('These dates hold matrices, so sensor must be "radar".')
            return dates
        noisy, is_named = dates.noisy(), first.radar_channels[: sample.shape[-1]]
        if sensor == "auto" and decibels is not True and not is_named.any():
            sensor = "radar" if first.bands is None and _could_be_radar(noisy) else "optical"
        if sensor == "optical":
            return replace(dates, sensor=sensor)
        in_decibels = _find_decibels(noisy, is_named, decibels)
        powers = np.array(list(map(_as_powers, sample, in_decibels)))
        return replace(dates, in_decibels=in_decibels, sample=powers)

    def noisy(self) -> np.ndarray:
        """Return the sample with NaN for the pixels that have no noise."""
        sample = self.sample.copy()
        sample[~self.is_noisy] = np.nan
        return sample

    def map(self, compute: Callable[..., np.ndarray], dtype: Any, **options: Any) -> Any:
        """Join ``compute(tile, *dates)`` over all tiles, with the `options` of `map_tiles`."""
        task = functools.partial(_on_dates, compute, self.sample.shape[3], self.in_decibels)
        return map_tiles(task, self.scenes, np.empty((), dtype), **options)

    def wrap(self, values: Any, name: str, gap: int | None = None) -> Any:
        """Return a result as `Scene.wrap` does. A DataArray also tells the sensor."""
        result = self.scenes[0].wrap(values, name, gap=gap)
        return result.assign_attrs(sensor=self.sensor) if is_data_array(result) else result


def _aligned_scenes(given: Any) -> list[Scene]:
    """Return the scenes on the first one's grid and bands. A time axis is read as one scene."""
    first, *later = map(_as_scene, as_list(given))
    if first.n_dates == 1 and not later:
        raise ValueError(
            "Change needs two dates or more: pass a list of scenes, or a DataArray with a time "
            "axis. If an array holds the dates on its first axis, pass list(array)."
        )
    n_bands, *matrix_shape = first.pixel_shape
    scenes = [first]
    for number, scene in enumerate(later, first.n_dates + 1):
        scene = scene.with_bands(first.bands, "the first date")
        pixel_shape = (n_bands // first.n_dates * scene.n_dates, *matrix_shape)
        scene.check_kind(pixel_shape, first.polarization, "the first date")
        scenes.append(scene.aligned(first, f"Dates 1 and {number}"))
    located = next((scene for scene in scenes if scene.frame is not None), first)
    return [replace(first, frame=located.frame), *scenes[1:]]


def _as_scene(given: Any) -> Scene:
    if is_data_array(given) and (time := time_axis(given)):
        # Without their coordinates, the dates keep the caller's order.
        given = given.drop_vars(time, errors="ignore").rename({time: "time"})
    scene = as_scene(given)
    (rows, columns), n_bands = scene.shape, scene.pixel_shape[0] // scene.n_dates
    if n_bands > MAX_BANDS:
        raise ValueError(
            f"A date has {n_bands} bands; the limit is {MAX_BANDS}. Select some.{CHANNELS_LAST}"
        )
    if scene.frame is None and 2 * rows < min(columns, n_bands):
        raise ValueError(
            f"A date has {n_bands} bands, but only {rows} rows.{CHANNELS_LAST} If they are not, "
            'name the axes: xarray.DataArray(scene, dims=["y", "x", "band"]).'
        )
    return scene


def _split(blocks: Any, n_bands: int) -> list[np.ndarray]:
    """Return each date of the scenes' pixels, as floats."""
    floats = (block.astype(np.result_type(block, np.float32), copy=False) for block in blocks)
    return [date for block in floats for date in np.split(block, block.shape[2] // n_bands, 2)]


def _samples(scenes: list[Scene], n_patches: int) -> Iterator[np.ndarray]:
    """Yield patches of all dates, and then tiles: a swath's edge can slip between the patches."""
    side, n_bands = tile_side(*scenes), scenes[0].pixel_shape[0] // scenes[0].n_dates
    patches = (scene.sample(side=32, count=min(n_patches, side // 64)) for scene in scenes)
    yield np.array(_split(patches, n_bands))
    for window in squares(scenes[0].shape, side):
        yield np.array(_split((scene.read([window])[0] for scene in scenes), n_bands))


def _on_dates(
    compute: Callable[..., np.ndarray], n_bands: int, in_decibels: Any, tile: Tile, *blocks: Any
) -> np.ndarray:
    dates = _split(blocks, n_bands)
    return compute(tile, *(dates if in_decibels is None else map(_as_powers, dates, in_decibels)))


def _could_be_radar(dates: np.ndarray) -> bool:
    """Tell whether unnamed bands are one or two, of decibels or powers. Copies do not count."""
    if len({band.tobytes() for band in dates[:, ::7].T if np.nan_to_num(band).any()}) > 2:
        return False
    for date in dates:
        if holds_decibels(Scene(date), np.ones(date.shape[-1], bool)):
            # An index stays above -1, or goes far below -100 if it is scaled to whole numbers.
            return bool(-100 < np.nanquantile(date, 0.1) < -1)
    # Removing noise leaves single powers below zero, but only an index has negative ground.
    return not ndimage.binary_erosion(dates < 0, np.ones((1, 5, 5, 1))).any()


def _find_decibels(dates: np.ndarray, is_named: np.ndarray, decibels: bool | str) -> np.ndarray:
    """Tell which bands (dates, bands) are in decibels. Only polarisations may differ by date."""
    flags = np.zeros((len(dates), len(is_named)), bool)
    for bands in filter(np.any, (is_named, ~is_named)):
        flags[:, bands] = [[holds_decibels(Scene(date), bands, decibels)] for date in dates]
    is_blank = np.isnan(dates).all(axis=(1, 2))
    flags |= is_blank & flags.any(axis=0)
    if (flags != flags[0])[:, ~is_named].any():
        raise ValueError(
            "Most values are negative on some dates, but not on others. If all are in decibels, "
            'set decibels=True (--decibels), and if they are no radar, sensor="optical". Otherwise '
            "give them one unit."
        )
    return flags


def _as_powers(image: np.ndarray, in_decibels: np.ndarray) -> np.ndarray:
    """Make each band of an image a matrix of 1 x 1: a power, at least 0."""
    powers = image.copy()
    with np.errstate(over="ignore"):
        powers[..., in_decibels] = 10 ** (powers[..., in_decibels] / 10)
    return powers.clip(0)[..., None, None]


def is_measured(pixels: np.ndarray) -> np.ndarray:
    """Tell which pixels have data. A power of zero is a measurement; a matrix of zeros is not."""
    return has_data(pixels[..., 0, 0] if pixels.shape[3:] == (1, 1) else pixels)


def rounding_step(powers: np.ndarray) -> np.ndarray:
    """Return the least difference between values along the first axis: 1 for whole numbers."""
    gaps = np.diff(np.sort(powers, axis=0), axis=0, prepend=0)
    least = gaps.min(axis=0, where=gaps > 0, initial=np.inf)
    return np.where(least < np.inf, least, 0)


def pixel_factors(pixels: np.ndarray, corner: Corner) -> np.ndarray:
    """Return the Cholesky factors (n, F, m, m) of pixels, and NaN for those that have none."""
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
