"""Pictures as a viewer shows them. OpenImageIO decodes those that GDAL lacks or shows otherwise."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._checks.limits import MAX_PIXELS, MAX_SIDE
from ..._rasters.tiles import squares
from .._images import full_scale, read_orientation, read_stored, upright
from ._bands import Band
from ._gdal import open_raster, tiff_tag
from ._pixels import is_transparency, mask_flags

_ORIENTATION_TAG = 274


def fits_in_memory(file: Any) -> bool:
    """Tell whether a raster is within the limits of one image."""
    return file.width * file.height <= MAX_PIXELS and max(file.shape) <= MAX_SIDE


def orientation_of(file: Any) -> int:
    """Return the Exif orientation of an open file, which is 1 for an upright one."""
    if file.driver in ("JPEG", "PNG", "WEBP") and os.path.isfile(file.name):
        return read_orientation(Path(file.name))
    return tiff_tag(file, _ORIENTATION_TAG) or 1


def is_misread(file: Any, is_located: bool) -> bool:
    """Tell whether GDAL would lose a picture's pages, its orientation or some of its levels."""
    if file.driver == "GTiff" and file.subdatasets[1:]:
        with open_raster(file.subdatasets[1]) as page:
            if page.width >= file.width:  # A smaller one is a thumbnail.
                return True
    is_decodable = os.path.isfile(file.name) and fits_in_memory(file)
    return (
        (not is_located and orientation_of(file) != 1)  # A GIS ignores the tag.
        or (file.driver == "GIF" and file.count > 1)
        # GDAL's decoder differs by up to 25 levels from that of viewers and of `read_image`.
        or (file.driver == "JPEG" and is_decodable and mask_flags(file) == {"all_valid"})
        or ("MINISWHITE" in file.tags(ns="IMAGE_STRUCTURE") and file.dtypes[0] == "uint16")
    )


def decode_picture(path: Path, alpha: bool | str, is_located: bool) -> tuple[np.ndarray, int]:
    """Return the pixels (rows, cols, bands), with NaN where they are transparent, and white."""
    stored, channel, orientation = read_stored(path)
    pixels = stored.astype("f4")
    if channel is not None and alpha == "auto":
        alpha = is_transparency(stored[..., channel], stored[..., 0], path)
    if channel is not None and alpha:
        pixels = np.delete(pixels, channel, axis=2)
        pixels[stored[..., channel] == 0] = np.nan
    return pixels if is_located else upright(pixels, orientation), full_scale(stored.dtype)


def colour_bands(indices: Band, palette: np.ndarray) -> list[Band]:
    """Describe the colours, or the one grey, that a band shows through a palette (entries, 4)."""
    n_channels = 3 if np.ptp(palette[:, :3], axis=1).any() else 1
    levels = np.where(palette[:, 3:], palette[:, :n_channels], np.float32("nan"))
    return [replace(indices, levels=colour, name="") for colour in levels.T]


def is_grey(pixels: Any) -> bool:
    """Tell whether there are three equal channels. A blank chip may have coloured neighbours."""
    is_blank = True
    for window in squares(pixels.shape, 512):
        block = pixels[window]
        if block.shape[2] != 3 or (abs(block - block[..., :1]) > 0).any():
            return False
        is_blank &= not np.fmin.reduce(block, None) < np.fmax.reduce(block, None)
    return not is_blank
