"""A picture's bands as a viewer shows them, in whatever format it was saved.

A palette gives its colours, an orientation tag is obeyed, and three equal channels are one grey.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._checks.limits import MAX_PIXELS, MAX_SIDE
from ..._rasters.grids import Region
from ..._rasters.tiles import squares
from .._images import full_scale, read_orientation, read_stored, upright
from ._bands import Band
from ._gdal import PICTURES, open_raster
from ._pixels import is_transparency, read_palette, read_pixels


@dataclass(frozen=True, kw_only=True)
class _DecodedBand(Band):
    values: np.ndarray

    def stored(self, window: Region) -> np.ndarray:
        return self.values[window]


def is_misread(file: Any) -> bool:
    """Tell whether GDAL would lose a picture's pages or frames, or the depth of its greys."""
    if file.driver == "GTiff" and file.subdatasets[1:]:
        with open_raster(file.subdatasets[1]) as page:
            return page.width >= file.width  # A smaller one is a thumbnail.
    is_inverted = "MINISWHITE" in file.tags(ns="IMAGE_STRUCTURE") and file.dtypes[0] == "uint16"
    return is_inverted or (file.driver == "GIF" and file.count > 1)


def as_shown(file: Any, bands: list[Any], orientation: int | None) -> tuple[list[Any], int | None]:
    """Return what the bands of an open file show and, for a picture, the value of white.

    `orientation` is a TIFF's tag, or None if the file is georeferenced, since a GIS ignores tags.
    A file too large for memory is neither turned nor searched for colour.
    """
    path, palette, is_picture = Path(file.name), read_palette(file), file.driver in PICTURES
    is_turned = orientation not in (1, None)
    white = full_scale(bands[0].dtype) if is_picture or is_turned else None
    if palette is not None:
        n_channels = 3 if np.ptp(palette[:, :3], axis=1).any() else 1
        levels = np.where(palette[:, 3:], palette[:, :n_channels], np.float32("nan"))
        bands, white = [replace(bands[0], levels=colour, name="") for colour in levels.T], 255
    if file.width * file.height > MAX_PIXELS:
        return bands, white
    if is_picture or is_turned:
        pixels = read_pixels(bands, np.dtype("f4"), np.s_[0 : file.height, 0 : file.width])
        if is_picture and orientation and path.is_file():
            orientation = read_orientation(path)
        if file.driver == "JPEG" and path.is_file() and max(file.shape) <= MAX_SIDE:
            # GDAL's decoder differs by up to 25 levels from that of viewers and of `read_image`.
            pixels = np.where(np.isnan(pixels), pixels, read_stored(path)[0])
        bands = _decoded(path, upright(pixels, orientation or 1), [band.name for band in bands])
    if file.colorinterp[0].name in ("red", "palette"):
        bands = _without_copies(bands)
    return bands, white


def read_other_picture(path: Path, alpha: bool | str, is_located: bool) -> tuple[list[Any], int]:
    """Do the same with OpenImageIO for what GDAL lacks, such as OpenEXR, or misreads."""
    stored, channel, orientation = read_stored(path)
    pixels = stored.astype("f4")
    if channel is not None and alpha == "auto":
        alpha = is_transparency(stored[..., channel], stored[..., 0], path)
    if channel is not None and alpha:
        pixels = np.delete(pixels, channel, axis=2)
        pixels[stored[..., channel] == 0] = np.nan
    bands = _decoded(
        path, pixels if is_located else upright(pixels, orientation), [""] * pixels.shape[2]
    )
    return _without_copies(bands), full_scale(stored.dtype)


def _decoded(path: Path, pixels: np.ndarray, names: list[str]) -> list[Band]:
    band = functools.partial(_DecodedBand, path=path, shape=pixels.shape[:2], dtype=pixels.dtype)
    return [band(name=name, values=pixels[..., k]) for k, name in enumerate(names)]


def _without_copies(bands: list[Band]) -> list[Band]:
    """Return one band for three equal ones. A blank chip keeps them, as its neighbours may."""
    if len(bands) != 3 or any(band.name for band in bands):
        return bands
    is_blank = True
    for window in squares(bands[0].shape, 512):
        pixels = read_pixels(bands, np.dtype("f4"), window)
        if (abs(pixels - pixels[..., :1]) > 0).any():
            return bands
        is_blank &= not np.fmin.reduce(pixels, None) < np.fmax.reduce(pixels, None)
    return bands if is_blank else bands[:1]
