"""Files of labels: reading those that users draw, and writing maps."""

from __future__ import annotations

import colorsys
import contextlib
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._checks.limits import MAX_CLASSES
from ..._rasters.labels import as_labels, smallest_dtype, zero_is_no_gap
from ._geotiff import Grid, open_raster, read_grid, require

#: Red, green and blue from 0 to 255, by label.
Colours = dict[int, tuple[int, ...]]
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)


class Labels(NamedTuple):
    """What a file of labels says."""

    #: (rows, cols), with 0 where there is none.
    raster: np.ndarray
    colours: Colours
    #: The label that stands for the file's class 0, or 0 if it has none.
    zero: int = 0


def read_labels(path: Path, shape: tuple[int, int], grid: Grid | None) -> Labels:
    """Return the labels on a scene's grid, and the colours that the file has."""
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is not a file. Name a raster of labels, such as a GeoTIFF."
        )
    bands, palette, zeros = _read_bands(path, shape, grid)
    is_grey = all(np.array_equal(band, bands[0]) for band in bands[1:])
    if is_grey:
        labels, colours = as_labels(bands[0]), {label: c[:3] for label, c in palette.items()}
    elif len(bands) == 3 and bands.dtype == np.uint8:
        labels, colours = _number_colours(bands, path)
    else:
        raise ValueError(f"{path} has {len(bands)} bands. Labels are one band, or 8-bit colours.")
    spare = 0
    if zeros.any():
        _check_zero_class(labels, int(zeros.sum()), path)
        spare = max(int(labels.max()) + 1, 255 if is_grey else 0)
        labels = labels.astype(smallest_dtype(np.array([int(labels.min()), spare])))
        labels[zeros] = spare
        colours |= {spare: colours[0]} if colours else {}
    _check_classes(labels, colours, path)
    return Labels(labels, colours, spare if is_grey else 0)


def _read_bands(
    path: Path, shape: tuple[int, int], grid: Grid | None
) -> tuple[np.ndarray, Colours, np.ndarray]:
    """Return the bands (n, rows, cols), 0 in gaps; any palette; and where 0 is a class."""
    try:
        own_grid = read_grid(path)
    except OSError as error:
        raise OSError(
            f"{path} is not a readable raster. Save the labels as a PNG or a GeoTIFF; burn "
            "polygons into one first, as gdal_rasterize does."
        ) from error
    with open_raster(path) as file, _on_grid(file, own_grid, shape, grid) as raster:
        if "JPEG" in (file.driver, file.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")[-4:]):
            raise ValueError(f"{path} is a JPEG, which blurs labels. Save the original as a PNG.")
        if raster.shape != shape:
            raise ValueError(
                f"{path} has {raster.height} x {raster.width} pixels, but the scene has {shape[0]} "
                f"x {shape[1]}. Give both one size, or georeference both."
            )
        bands, gaps, palette = _read_pixels(raster, file)
        if raster is not file and not bands.any():
            raise ValueError(
                f"No label of {path} lies on the scene. Check that they show the same place, and "
                "that each states its true coordinate system."
            )
        # What lies beyond the file's edges says nothing of how it marks its gaps.
        own, own_gaps = (bands, gaps) if raster is file else _read_pixels(file, file)[:2]
    is_painted = palette and palette[0][:3] not in (_BLACK, _WHITE)
    is_class = is_painted or zero_is_no_gap(~own.any(axis=0), own_gaps)
    return bands, palette, ~(gaps | bands.any(axis=0)) if is_class else np.zeros((), bool)


def _read_pixels(raster: Any, file: Any) -> tuple[np.ndarray, np.ndarray, Colours]:
    """Return the bands, where they are transparent or have no data, and any palette of classes."""
    kinds = [kind.name for kind in file.colorinterp]
    bands = raster.read([i + 1 for i, kind in enumerate(kinds) if kind != "alpha"])
    palette = file.colormap(1) if kinds[0] == "palette" else {}
    gaps = raster.dataset_mask() == 0
    if bands.dtype.kind == "f":
        gaps |= np.isnan(bands[0])
    if clear := [index for index, colour in palette.items() if not colour[3]]:
        gaps |= np.isin(bands[0], clear)
    if palette and not gaps.all() and _is_an_editors(palette, bands[0][~gaps]):
        table = np.array([palette[i][:3] for i in range(len(palette))], np.uint8)
        bands, palette = np.moveaxis(table[bands[0]], -1, 0), {}
    bands[:, gaps] = 0
    return bands, gaps, palette


def _check_zero_class(labels: np.ndarray, n_zeros: int, path: Path) -> None:
    """Refuse a class 0 that may as well be a background, unless the map needs it for a second."""
    if n_zeros > np.count_nonzero(labels) and len(np.unique(labels[labels != 0])) > 1:
        raise ValueError(
            f"In {path}, 0 or black looks like a class, since it has a colour or the gaps are "
            "marked otherwise, but also like a background, since it outnumbers all other labels. "
            "If it is a class, give it another value; if not, make it transparent or no data."
        )


def _on_grid(file: Any, own: Grid | None, shape: tuple[int, int], grid: Grid | None) -> Any:
    """Resample by nearest neighbour, if both grids are known and differ."""
    if not (own and grid) or (own, file.shape) == (grid, shape):
        return contextlib.nullcontext(file)
    # A world file names no system, so it shares the other one. If neither has one, any will do.
    shared = own.crs or grid.crs or "EPSG:3857"
    return require("rasterio.vrt").WarpedVRT(
        file,
        src_crs=shared,
        crs=grid.crs or shared,
        transform=grid.transform,
        height=shape[0],
        width=shape[1],
        # Without a mask, what lies beyond the file's edges would read as 0.
        add_alpha=file.nodata is None and "alpha" not in (kind.name for kind in file.colorinterp),
    )


def _is_an_editors(palette: Colours, indices: np.ndarray) -> bool:
    """Tell whether an editor chose the numbers, so that only the colours mean anything.

    Its background, black or white, need not be number 0.
    """
    if not any(palette[0][:3]) or not palette[0][3]:
        return False
    values, counts = np.unique(indices, return_counts=True)
    commonest = int(values[counts.argmax()])
    has_black = any(not any(palette[i][:3]) for i in values.tolist())
    return has_black or (commonest != 0 and palette[commonest][:3] == _WHITE)


def _check_classes(labels: np.ndarray, colours: Colours, path: Path) -> None:
    """Refuse what would be learned as a class, but was hardly meant as one."""
    classes, counts = np.unique(labels[labels != 0], return_counts=True)
    if len(classes) < 2:
        raise ValueError(
            f"{path} labels {'one class' if len(classes) else 'nothing'}. A map needs two classes "
            "or more; a background of 0 or black is unlabelled, so give it a label of its own."
        )
    commonest = int(classes[counts.argmax()])
    is_white = colours.get(commonest) == _WHITE
    is_filler = is_white or commonest < 0 or (not colours and commonest in (255, 65535))
    if is_filler and counts.max() > labels.size / 2:
        raise ValueError(
            f"Most of {path} is {'white' if is_white else commonest}. If that means unlabelled, "
            "make it 0, black, transparent or the no-data value; if it is a class, give it "
            "another value."
        )
    # Blending leaves many values that occur only on the rims of others.
    on_rim = np.zeros(labels.shape, bool)
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        meet = (labels[first] != labels[second]) & (labels[first] != 0) & (labels[second] != 0)
        on_rim[first] |= meet
        on_rim[second] |= meet
    n_solid = len(np.unique(labels[~on_rim & (labels != 0)]))
    if len(classes) - n_solid > max(n_solid, 3):
        raise ValueError(
            f"{path} has {len(classes):,} classes, and most occur only on the rims of others. Draw "
            "with a hard brush that does not blend, and resize by nearest neighbour."
        )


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


def encode_map(found: Labels, driver: str, grid: Grid | None) -> bytes:
    """Return a GeoTIFF or PNG file of labels, with a palette if they fit.

    No data is 0, or else the number that stood for class 0.
    """
    labels, colours, gap = found
    rasterio = require("rasterio")
    dtype = smallest_dtype(np.array([int(labels.min()), int(labels.max()), gap]))
    labels = labels.astype(dtype, copy=bool(gap))
    if gap:
        labels[found.raster == 0], labels[found.raster == gap] = gap, 0
    profile = {"height": len(labels), "width": labels.shape[1], "count": 1, "dtype": dtype}
    if driver == "GTiff":
        profile |= {"compress": "deflate", "tiled": True} | (grid._asdict() if grid else {})
    with rasterio.MemoryFile() as memory:
        with open_raster(memory.name, "w", driver=driver, nodata=gap, **profile) as file:
            file.write(labels, 1)
            if dtype == np.uint8:
                table = {label: (*colours.get(label, _colour(label)), 255) for label in range(256)}
                file.write_colormap(1, table | {gap: (0, 0, 0, 0)})
        return memory.read()


def encode_sidecars(path: Path, grid: Grid | None) -> dict[Path, bytes | None]:
    """Return the files that place a PNG on the ground, with None for those that must not exist."""
    world = system = None
    if grid:
        a, b, c, d, e, f = grid.transform[:6]
        # A world file gives the middle of the first pixel.
        world = "".join(f"{n!r}\n" for n in (a, d, b, e, c + (a + b) / 2, f + (d + e) / 2)).encode()
    if grid and grid.crs:
        system = f"<PAMDataset><SRS>{escape(grid.crs.to_wkt())}</SRS></PAMDataset>\n".encode()
    return {path.with_suffix(".pgw"): world, path.with_name(f"{path.name}.aux.xml"): system}


def _colour(label: int) -> tuple[int, ...]:
    """Step round the hues by the golden angle, so that any run of labels is told apart."""
    parts = colorsys.hsv_to_rgb(label * 0.381966 % 1, 0.7, (0.95, 0.7)[label // 5 % 2])
    return tuple(round(255 * part) for part in parts)
