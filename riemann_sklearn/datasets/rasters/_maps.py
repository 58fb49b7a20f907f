"""Writing maps, with the names and colours of their classes."""

from __future__ import annotations

import colorsys
import functools
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np

from ..._linalg.streams import is_dask
from ..._rasters.frames import is_data_array, no_data_value, rows_first
from ..._rasters.grids import Grid, grid_of
from ..._rasters.labels import LabelRaster, Labels, label_table, number_classes, read_marks
from .._files import check_output, write_output
from ._gdal import TIFF_SUFFIXES, open_raster, require
from ._polsarpro import is_in_product

_DRIVERS = {".png": "PNG"} | dict.fromkeys(TIFF_SUFFIXES, "GTiff")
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
    gets a world file. The file appears only once it is whole. This function needs the ``radar``
    extra.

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
    check_map_path(path := Path(path).expanduser(), [], overwrite)
    frame = rows_first(labels) if is_data_array(labels) else None
    if np.ndim(labels) != 2 or 0 in np.shape(labels):
        raise ValueError(f"labels must be a map of shape (rows, cols); got {np.shape(labels)}.")
    data, gap = (labels, None) if frame is None else (frame.data, no_data_value(frame))
    if classes is None:
        (codes,), classes, _ = _number(data.compute() if is_dask(data) else data, gap)
    else:
        encode = functools.partial(_encode, classes := np.unique(classes), gap)
        if is_dask(data):  # Codes take far less memory than names.
            codes = data.map_blocks(encode, meta=np.empty((0, 0), "u1")).compute()
        else:
            codes = encode(data)
    are_names = classes.dtype.kind == "U"
    table = label_table(np.arange(1, len(classes) + 1) if are_names else classes)
    driver = _DRIVERS[path.suffix.lower()]
    if driver == "PNG" and table.dtype not in ("u1", "u2"):
        raise ValueError("A PNG holds labels from 0 to 65,535 only. Write a .tif file.")
    legend = dict(zip(table.tolist(), [None, *classes.tolist()], strict=True))
    grid = grid_of(frame)
    grid = None if grid == (None, (1, 0, 0, 0, 1, 0)) else grid  # These only count pixels.
    names = [re.sub(r"[\x00-\x1f]", " ", name) for name in classes] if are_names else []
    content = _encode_file(table[codes], driver, grid, legend, names, colours or {})
    write_output(path, content, overwrite)
    contents = _describe(path, grid if driver == "PNG" else None, names)
    for sidecar in _sidecars(path):
        if sidecar in contents:
            write_output(sidecar, contents[sidecar].encode(), overwrite)
        elif overwrite:
            sidecar.unlink(missing_ok=True)  # It spoke of the map that was replaced.
    return legend


def check_map_path(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse now what would fail, or do harm, after all the work."""
    if path.suffix.lower() not in _DRIVERS:
        raise ValueError(f"The name of the map must end in .tif or .png; got {path.name}.")
    if is_in_product(path):
        raise ValueError(f"{path} is named like an input, a radar band. Choose another name.")
    for file in path, *_sidecars(path):
        check_output(file, inputs, overwrite)


def _sidecars(path: Path) -> list[Path]:
    own = [path.with_name(path.name + end) for end in ("w", *_SIDECARS)]
    # a.tfw serves both a.tif and a.tiff.
    twin = {".tif": ".tiff", ".tiff": ".tif"}.get(path.suffix.lower())
    return own if twin and path.with_suffix(twin).exists() else [_world_file(path), *own]


def _world_file(path: Path) -> Path:
    return path.with_suffix(".pgw" if path.suffix.lower() == ".png" else ".tfw")


def _number(block: Any, gap: Any) -> Labels:
    """Take every value as a class, except in gaps."""
    return number_classes([read_marks(LabelRaster(np.asanyarray(block), no_data=gap), None)], None)


def _encode(classes: np.ndarray, gap: Any, block: np.ndarray) -> np.ndarray:
    """Return k + 1 for ``classes[k]``, and 0 in gaps."""
    (codes,), found, _ = _number(block, gap)
    if strangers := found[~np.isin(found, classes)].tolist():
        raise ValueError(f"The map holds {strangers[0]!r}, which classes lacks. Leave classes out.")
    return np.append(0, 1 + classes.searchsorted(found)).astype(np.uint8)[codes]


def _encode_file(
    numbers: np.ndarray,
    driver: str,
    grid: Grid | None,
    legend: dict[int, Any],
    names: list[str],
    colours: Mapping[Any, str],
) -> bytes:
    rasterio, gap = require("rasterio"), next(iter(legend))
    height, width = numbers.shape
    options: dict[str, Any] = {"compress": "deflate", "tiled": True} if driver == "GTiff" else {}
    if options and grid:
        options |= {"crs": grid.crs, "transform": rasterio.Affine(*grid.transform)}
    with rasterio.MemoryFile() as memory:
        with open_raster(
            memory.name, "w", driver, width, height, 1, dtype=numbers.dtype, nodata=gap, **options
        ) as file:
            file.write(numbers, 1)
            file.update_tags(**{f"CLASS_{k}": name for k, name in enumerate(names, 1)})
            if numbers.dtype == np.uint8:
                palette = {k: _colour(k, colours.get(label, label)) for k, label in legend.items()}
                unused = dict.fromkeys(range(256), (0, 0, 0, 255))
                file.write_colormap(1, unused | palette | {gap: (0, 0, 0, 0)})
        return memory.read()


def _describe(path: Path, grid: Grid | None, names: list[str]) -> dict[Path, str]:
    """Return the sidecars that name the classes, and that place a PNG on the ground."""
    files, facts = {}, ""
    if grid:
        affine = require("affine")
        files[_world_file(path)] = affine.dumpsw(affine.Affine(*map(float, grid.transform)))
        facts += f"<SRS>{escape(grid.crs)}</SRS>" if grid.crs else ""
    if names:
        listed = "".join(f"<Category>{escape(name)}</Category>" for name in ["", *names])
        facts += f'<PAMRasterBand band="1"><CategoryNames>{listed}</CategoryNames></PAMRasterBand>'
    if facts:
        files[path.with_name(f"{path.name}.aux.xml")] = f"<PAMDataset>{facts}</PAMDataset>\n"
    return files


def _colour(number: int, wanted: Any) -> tuple[int, ...]:
    """Return the wanted colour. Or step round the hues by the golden angle, which parts any run."""
    if re.fullmatch("#[0-9a-fA-F]{6}", str(wanted)):
        return (*bytes.fromhex(wanted[1:]), 255)
    parts = colorsys.hsv_to_rgb(number * 0.381966 % 1, 0.7, (0.95, 0.7)[number // 5 % 2])
    return (*(round(255 * part) for part in parts), 255)
