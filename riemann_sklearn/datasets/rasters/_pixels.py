"""The one reader of what GDAL opens, be it a scene, a radar band or labels.

A pixel is a gap where GDAL's mask or the no-data value says so, or where it is transparent.
"""

from __future__ import annotations

import itertools
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..._rasters.grids import Region
from ..._rasters.polarimetry import band_polarization
from ._bands import Band
from ._gdal import PICTURES, check_size, open_raster

#: Transparency is partial only along edges, whereas data hardly ever sits at its largest value.
#: These are the shares of partial values up to which a band is alpha, and from which it is data.
_ALPHA_UP_TO, _DATA_FROM = 0.2, 0.5


def raster_bands(path: Any, alpha: bool | str = "auto") -> list[Band]:
    """Describe the bands of a file that hold data. `alpha` is as for `open_scene`."""
    with open_raster(path) as file:
        _check_whole(file)
        transparency = _find_transparency(file, alpha, path)
        # A PNG's transparent colour is a mask, and no no-data value of each band.
        is_colour = {"nodata", "per_dataset"} <= mask_flags(file)
        facts = file.dtypes, file.scales, file.offsets, file.nodatavals, file.descriptions
        return [
            Band(
                path=path,
                shape=file.shape,
                dtype=np.dtype(dtype.replace("complex_int16", "complex64")),
                gain=gain,
                offset=offset,
                no_data=None if is_colour else no_data,
                name=name or "",
                index=index,
                alpha=transparency,
            )
            for index, dtype, gain, offset, no_data, name in zip(file.indexes, *facts, strict=True)
            if index != transparency
        ]


def _check_whole(file: Any) -> None:
    """Refuse a raster that is cut short now, and not after most of the work."""
    header = file.tags(ns="ENVI")
    if file.driver == "ENVI" and os.path.exists(file.name) and not header.get("file_compression"):
        start = header.get("header_offset", 0)
        check_size(file.name, start, file.count * file.height, file.width, file.dtypes[0])
    if file.driver not in PICTURES:
        file.read(file.count, window=((file.height - 1, file.height), (file.width - 1, file.width)))


def _find_transparency(file: Any, alpha: bool | str, path: Path) -> int | None:
    kinds = [kind.name for kind in file.colorinterp]
    if "alpha" not in kinds[1:]:
        return None
    index = kinds.index("alpha", 1) + 1
    if alpha == "auto":  # Evenly spaced rows will do, and spare reading most of a large file.
        shape = min(file.height, 64), min(file.width, 4096)
        values, first_band = (file.read(k, out_shape=shape) for k in (index, 1))
        alpha = is_transparency(values, first_band, path)
    return index if alpha else None


def is_transparency(values: np.ndarray, first_band: np.ndarray, path: Path) -> bool:
    """Tell whether a band that is called alpha is that. GDAL so calls any fourth band of bytes."""
    # A margin has one value in all bands, and would pass for opaque.
    visible = values[(values != 0) & (values != first_band) & np.isfinite(values)]
    if not visible.size or visible.min() == visible.max():
        return True
    partial = np.mean(visible < (255 if values.dtype == np.uint8 else visible.max()))
    if _ALPHA_UP_TO < partial < _DATA_FROM:
        raise ValueError(
            f"{path} has an alpha band that may be transparency, or data such as infrared. Pass "
            "alpha=True (--alpha) if it is transparency, and alpha=False (--no-alpha) if not."
        )
    return bool(partial <= _ALPHA_UP_TO)


def read_palette(file: Any) -> np.ndarray | None:
    """Return the red, green, blue and alpha (entries, 4) of a file that has a palette."""
    if file.colorinterp[0].name == "palette":
        return np.array(list(file.colormap(1).values()), np.uint8)
    bits = int(file.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8))
    if file.driver == "PNG" and bits < 8:  # GDAL gives a palette to a TIFF of few greys only.
        return np.linspace([0, 0, 0, 255], [255] * 4, 2**bits).round().astype(np.uint8)
    return None


def mask_flags(file: Any) -> set[str]:
    """Return the kind of mask of the first band that has one, or else all_valid."""
    kinds = ({flag.name for flag in flags} for flags in file.mask_flag_enums)
    return next((kind for kind in kinds if kind != {"all_valid"}), {"all_valid"})


def read_planes(file: Any, bands: list[Any], window: Region) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the stored numbers of each band of an open file, and the gaps (bands, rows, cols)."""
    first, flags, planes = bands[0], mask_flags(file), []
    # Bands are often interleaved, so all those of one type are read at once.
    for _, alike in itertools.groupby(bands, lambda band: band.dtype):
        planes += list(file.read([band.index for band in alike], window=window))
    gaps = np.stack(list(map(Band.is_gap, bands, planes)))
    # GDAL's mask allows for a no-data value that was rounded. But it follows a false alpha band
    # too, and a true one only in files of 2 or 4 bands.
    may_be_rounded = first.no_data and first.dtype.kind == "f"
    if flags.isdisjoint(["all_valid", "alpha"]) and (flags != {"nodata"} or may_be_rounded):
        indices = 1 if "per_dataset" in flags else [band.index for band in bands]
        gaps |= file.read_masks(indices, window=window) == 0
    if first.alpha:
        gaps |= file.read(first.alpha, window=window) == 0
    return planes, _true_gaps(gaps, first)


def _true_gaps(gaps: np.ndarray, band: Band) -> np.ndarray:
    """Keep only the gaps of all bands, if one band alone may well be black or saturated."""
    if band.dtype == np.uint8 or (band.no_data == 0 and not band_polarization(band.name)):
        gaps[:] = gaps.all(axis=0)
    return gaps


def read_pixels(bands: list[Band], window: Region) -> np.ndarray:
    """Return the pixels (rows, cols, bands) of one file or of raw ones, with NaN in gaps."""
    if bands[0].start is None:
        with open_raster(bands[0].path) as file:
            planes, gaps = read_planes(file, bands, window)
    else:
        planes = [np.memmap(b.path, b.dtype, "r", b.start or 0, b.shape)[window] for b in bands]
        gaps = _true_gaps(np.stack(list(map(Band.is_gap, bands, planes))), bands[0])
    scaled = list(map(Band.scale, bands, planes))
    with np.errstate(over="ignore"):  # The lowest double marks gaps.
        values = np.stack(scaled, dtype=pixel_type(bands), casting="unsafe")
    values[gaps] = np.nan
    return np.ascontiguousarray(np.moveaxis(values, 0, -1))


def pixel_type(bands: list[Band]) -> np.dtype:
    """Return the type of their pixels, which has single precision."""
    return np.dtype("c8" if any(band.dtype.kind == "c" for band in bands) else "f4")
