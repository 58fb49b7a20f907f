"""Writing maps, with the names and colours of their classes."""

from __future__ import annotations

import colorsys
import contextlib
import copy
import functools
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ..._linalg.streams import is_dask
from ..._rasters.frames import is_data_array, no_data_value, rows_first
from ..._rasters.grids import IDENTITY, apply_affine, grid_of
from ..._rasters.labels import COLOUR, LabelRaster, Labels, label_table, number_classes, read_marks
from ..._rasters.tiles import SIDE
from .._files import check_outputs, drafting
from ._gdal import TIFF_SUFFIXES, beside, open_raster, require, unwritten
from ._polsarpro import is_in_product
from ._sources import source_files

_GEOTIFF = {"driver": "GTiff", "compress": "deflate", "tiled": True, "bigtiff": "if_safer"}
#: What a GIS keeps beside a raster: names and statistics, pyramids, a mask and a table.
_SIDECARS = (".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".vat.dbf", ".vat.cpg")


def write_map(
    labels: Any,
    path: str | os.PathLike[str],
    *,
    classes: Any = None,
    colours: Mapping[Any, str] | None = None,
    overwrite: bool = False,
) -> dict[int, Any]:
    """Write a map as a GeoTIFF or a PNG, with its georeferencing, a palette and any class names.

    Numbers are stored as they are. Names are numbered from 1 in their sorted order, and stand in
    the GeoTIFF's tags and in an ``.aux.xml`` file, from which a GIS shows them. A georeferenced PNG
    gets a world file. The map appears whole with those files, or not at all. This function needs
    the ``radar`` extra.

    Parameters
    ----------
    labels : masked array or DataArray of shape (rows, cols)
        As from a model's `predict`. It may be lazy.
    path : path
        A name that ends in ``.tif`` or ``.png``.
    classes : array-like, optional
        The model's `classes_`, so that all its maps are numbered alike.
    colours : dict, optional
        A colour such as "#00ff00" for any class. A class that is named so has that colour.
    overwrite : bool, default=False
        Whether to replace a map. Its permissions stay, and its pyramids and other sidecars go.

    Returns
    -------
    dict
        The class that each stored number stands for, and None for the number that marks no data.

    See Also
    --------
    open_labels : Reads labels.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from riemann_sklearn.datasets import write_map
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_map(np.array([["water", "", "town"]]), f"{folder}/map.tif")
    {0: None, 1: 'town', 2: 'water'}
    """
    return write_and_number(labels, Path(path).expanduser(), classes, colours or {}, overwrite)[0]


def write_and_number(
    labels: Any, path: Path, classes: Any, colours: Mapping[Any, str], overwrite: bool
) -> tuple[dict[int, Any], np.ndarray]:
    """Do as `write_map`, and also return the codes: k + 1 for class k, and 0 in gaps."""
    check_map_path(path, [], overwrite)
    if np.ndim(labels) != 2 or 0 in np.shape(labels):
        raise ValueError(f"labels must be a map of shape (rows, cols); got {np.shape(labels)}.")
    frame = rows_first(labels) if is_data_array(labels) else None
    data, gap = (labels, None) if frame is None else (frame.data, no_data_value(frame))
    if classes is None:
        (codes,), classes, _ = _number(data.compute() if is_dask(data) else data, gap)
    else:
        classes = np.unique(classes)
        codes = _encode(classes, gap, data)
    names = _printable(classes) if classes.dtype.kind == "U" else []
    table = label_table(np.arange(1, len(names) + 1) if names else classes)
    is_png, gap = path.suffix.lower() == ".png", table[0].item()
    if is_png and table.dtype not in ("u1", "u2"):
        raise ValueError("A PNG holds labels from 0 to 65,535 only. Write a .tif file.")
    legend = dict(zip(table.tolist(), [None, *classes.tolist()], strict=True))
    palette = {k: _colour(k, colours.get(label, label)) for k, label in legend.items()}

    def describe(file: Any) -> None:
        file.update_tags(**{f"CLASS_{k}": name for k, name in enumerate(names, 1)})
        if table.dtype == np.uint8:
            unused = dict.fromkeys(range(256), (0, 0, 0, 255))
            file.write_colormap(1, unused | palette | {gap: (0, 0, 0, 0)})

    location, sidecars = _georeferencing(frame), _sidecars(path)
    with drafting(path, overwrite, sidecars) as draft:
        options = ({"driver": "PNG"} if is_png else _GEOTIFF) | location | {"nodata": gap}
        _write_raster(draft, table[codes][..., None], describe, options)
        if is_png and "transform" in location:
            _world_file(draft).write_text(require("affine").dumpsw(location["transform"]))
        if names:
            _add_category_names(draft.with_name(f"{path.name}.aux.xml"), names)
    return legend, codes


def write_probabilities(probabilities: Any, path: Path, overwrite: bool) -> None:
    """Write a DataArray (y, x, class) as a GeoTIFF, with a band named after each class."""

    def describe(file: Any) -> None:
        file.descriptions = _printable(probabilities["class"].values)

    options = _GEOTIFF | _georeferencing(probabilities) | {"nodata": np.nan, "zlevel": 1}
    with drafting(path, overwrite, _sidecars(path)) as draft:
        _write_raster(draft, probabilities.data, describe, options)


def check_map_path(path: Path, inputs: Iterable[Any], overwrite: bool) -> None:
    """Refuse now what would fail, or harm a file that an input depends on, after all the work."""
    check_outputs(map_files(path), source_files(inputs), overwrite)


def map_files(path: Path) -> list[Path]:
    """Return the files that writing a map may replace or delete, unless its name is refused."""
    if path.suffix.lower() not in (".png", *TIFF_SUFFIXES):
        raise ValueError(f"The name of the map must end in .tif or .png; got {path.name}.")
    if is_in_product(path):
        raise ValueError(f"{path} is named like an input, a radar band. Choose another name.")
    return [path, *_sidecars(path)]


def _sidecars(path: Path) -> list[Path]:
    own = [path.with_name(path.name + end) for end in ("w", *_SIDECARS)]
    # a.tfw also serves a.tiff and a.TIF, so it is left to them.
    twins = beside(path, list(TIFF_SUFFIXES) if path.suffix.lower() != ".png" else [".png"])
    is_shared = any(not (path.exists() and twin.samefile(path)) for twin in twins)
    return own if is_shared else [_world_file(path), *own]


def _world_file(path: Path) -> Path:
    return path.with_suffix(".pgw" if path.suffix.lower() == ".png" else ".tfw")


def _number(block: Any, gap: Any) -> Labels:
    """Take every value as a class, except in gaps."""
    return number_classes([read_marks(LabelRaster(np.asanyarray(block), no_data=gap), None)], None)


def _encode(classes: np.ndarray, gap: Any, block: Any) -> np.ndarray:
    """Return k + 1 for ``classes[k]``, and 0 in gaps."""
    if is_dask(block):  # Codes take far less memory than names.
        encode = functools.partial(_encode, classes, gap)
        return block.map_blocks(encode, meta=np.empty((0, 0), "u1")).compute()
    (codes,), found, _ = _number(block, gap)
    if unknown := found[~np.isin(found, classes)].tolist():
        raise ValueError(f"The map holds {unknown[0]!r}, which classes lacks. Leave classes out.")
    return np.append(0, 1 + classes.searchsorted(found)).astype(np.uint8)[codes]


def _printable(classes: np.ndarray) -> list[str]:
    """Return the classes as text without control characters, which XML cannot hold."""
    return [re.sub(r"[\x00-\x1f]", " ", str(label)) for label in classes]


def _georeferencing(frame: Any) -> dict[str, Any]:
    """Return rasterio's options that put a file where a DataArray lies."""
    grid = grid_of(frame)
    if grid is None or grid == (None, IDENTITY, None):
        return {}
    if not grid.control_points:
        transform = require("rasterio").Affine(*map(float, grid.transform))
        return {"crs": grid.crs, "transform": transform}
    points = copy.deepcopy(frame.rio.get_gcps())
    for point in points:  # They count the pixels of the file, of which this may be a crop.
        point.col, point.row = apply_affine(np.linalg.inv(grid.matrix), point.col, point.row)
    return {"crs": frame.rio.crs, "gcps": points}


def _write_raster(path: Path, pixels: Any, describe: Any, options: dict[str, Any]) -> None:
    """Write pixels (rows, cols, bands), which may be lazy, one row of tiles at a time."""
    height, width, count = pixels.shape
    windows = [np.s_[top : min(top + SIDE, height), 0:width] for top in range(0, height, SIDE)]
    size = {"height": height, "width": width, "count": count, "dtype": pixels.dtype}
    checksums = []
    with open_raster(path, "w", **size, **options) as file:
        describe(file)
        for window in windows:
            bands = np.ascontiguousarray(np.moveaxis(np.asarray(pixels[window]), 2, 0))
            checksums.append(zlib.crc32(bands.data))
            file.write(bands, window=window)
    # rasterio does not report a disk that fills up while it closes a file, so read it back.
    with contextlib.suppress(OSError), open_raster(path) as file:
        is_placed = file.crs or file.gcps[0] or not options.get("crs")
        if is_placed and checksums == [zlib.crc32(file.read(window=w)) for w in windows]:
            return
    raise unwritten(path, "it reads back otherwise")


def _add_category_names(path: Path, names: list[str]) -> None:
    """Add the names that a GIS shows to GDAL's sidecar. rasterio has no call for them."""
    root = ElementTree.parse(path).getroot() if path.exists() else ElementTree.Element("PAMDataset")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    categories = ElementTree.SubElement(band, "CategoryNames")
    for name in ["", *names]:
        ElementTree.SubElement(categories, "Category").text = name
    path.write_bytes(ElementTree.tostring(root, "utf-8"))


def _colour(number: int, wanted: Any) -> tuple[int, ...]:
    """Return the wanted colour. Or step round the hues by the golden angle, which parts any run."""
    if COLOUR.fullmatch(str(wanted)):
        return (*bytes.fromhex(wanted[1:]), 255)
    parts = colorsys.hsv_to_rgb(number * 0.381966 % 1, 0.7, (0.95, 0.7)[number // 5 % 2])
    return (*(round(255 * part) for part in parts), 255)
