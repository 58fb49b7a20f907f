"""Files of labels: reading those that users draw, and writing maps."""

from __future__ import annotations

import colorsys
import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from .._checks.limits import MAX_CLASSES
from ..scenes._labels import as_labels, smallest_dtype
from ._geotiff import Grid, open_raster, read_grid, require

#: Red, green and blue from 0 to 255, by label.
Colours = dict[int, tuple[int, ...]]


def read_labels(
    path: Path, shape: tuple[int, int], grid: Grid | None
) -> tuple[np.ndarray, Colours]:
    """Return the labels on a scene's grid, with 0 for none, and the colours that the file has."""
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is not a file. Name a raster of labels, such as a GeoTIFF."
        )
    own_grid = read_grid(path)
    with open_raster(path) as file, _on_grid(file, own_grid, shape, grid) as raster:
        if "JPEG" in (file.driver, file.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")[-4:]):
            raise ValueError(f"{path} is a JPEG, which blurs labels. Save the original as a PNG.")
        if raster.shape != shape:
            raise ValueError(
                f"{path} has {raster.height} x {raster.width} pixels, but the scene has {shape[0]} "
                f"x {shape[1]}. Give both one size, or georeference both."
            )
        kinds = [kind.name for kind in file.colorinterp]
        bands = raster.read([i + 1 for i, kind in enumerate(kinds) if kind != "alpha"])
        bands[:, raster.dataset_mask() == 0] = 0
        palette = file.colormap(1) if kinds[0] == "palette" else {}
    if palette and any(palette[0][:3]) and palette[0][3] and _has_black(bands[0], palette):
        # An editor chose the numbers, so only the colours mean anything.
        table = np.array([palette[i][:3] for i in range(len(palette))], np.uint8)
        bands, palette = np.moveaxis(table[bands[0]], -1, 0), {}
    if all(np.array_equal(band, bands[0]) for band in bands[1:]):
        return as_labels(bands[0]), {label: colour[:3] for label, colour in palette.items()}
    if len(bands) != 3 or bands.dtype != np.uint8:
        raise ValueError(f"{path} has {len(bands)} bands. Labels are one band, or 8-bit colours.")
    return _number_colours(bands, path)


def _on_grid(file: Any, own: Grid | None, shape: tuple[int, int], grid: Grid | None) -> Any:
    """Resample by nearest neighbour, if both grids are known and differ."""
    if not (own and grid and own.crs and grid.crs) or (own, file.shape) == (grid, shape):
        return contextlib.nullcontext(file)
    return require("rasterio.vrt").WarpedVRT(
        file, crs=grid.crs, transform=grid.transform, height=shape[0], width=shape[1]
    )


def _has_black(indices: np.ndarray, palette: Colours) -> bool:
    return any(not any(palette[i][:3]) for i in np.unique(indices).tolist())


def _number_colours(bands: np.ndarray, path: Path) -> tuple[np.ndarray, Colours]:
    packed = (bands[0].astype(np.uint32) << 16) | (bands[1].astype(np.uint32) << 8) | bands[2]
    used = np.union1d(packed[packed > 0], np.zeros(1, np.uint32))
    if len(used) > MAX_CLASSES + 1:
        raise ValueError(
            f"{path} has {len(used):,} colours; the limit is {MAX_CLASSES} classes. Draw on black, "
            "with a hard brush that does not blend."
        )
    colours = {label: tuple(colour.to_bytes(3)) for label, colour in enumerate(used.tolist())}
    return used.searchsorted(packed).astype(np.uint8), colours


def encode_map(labels: np.ndarray, driver: str, grid: Grid | None, colours: Colours) -> bytes:
    """Return a GeoTIFF or PNG file of labels, in which 0 is no data, with a palette if they fit."""
    rasterio = require("rasterio")
    dtype = smallest_dtype(labels)
    profile = {"height": len(labels), "width": labels.shape[1], "count": 1, "dtype": dtype}
    if driver == "GTiff":
        profile |= {"compress": "deflate", "tiled": True} | (grid._asdict() if grid else {})
    with rasterio.MemoryFile() as memory:
        with open_raster(memory.name, "w", driver=driver, nodata=0, **profile) as file:
            file.write(labels.astype(dtype, copy=False), 1)
            if dtype == np.uint8:
                table = {label: (*colours.get(label, _colour(label)), 255) for label in range(256)}
                file.write_colormap(1, table | {0: (0, 0, 0, 0)})
        return memory.read()


def _colour(label: int) -> tuple[int, ...]:
    """Step round the hues by the golden angle, so that any run of labels is told apart."""
    parts = colorsys.hsv_to_rgb(label * 0.381966 % 1, 0.7, (0.95, 0.7)[label // 5 % 2])
    return tuple(round(255 * part) for part in parts)
