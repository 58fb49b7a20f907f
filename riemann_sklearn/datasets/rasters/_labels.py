"""Files of labels: rasters of numbers or colours, and polygons or points."""

from __future__ import annotations

import contextlib
import functools
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._checks.groups import check_spellings
from ..._linalg.chunks import chunks
from ..._rasters.grids import Region
from ..._rasters.labels import (
    BLACK,
    GREY_LEVELS,
    WHITE,
    LabelRaster,
    Marks,
    check_pairs,
    factorize,
    label_table,
    number_classes,
    read_marks,
)
from ..._rasters.scene import Scene, WindowReader, as_list, as_scene, is_list
from .._images import upright
from .._pairing import pair_by_name
from ._gdal import NoRasterError, locate, open_raster, read_grid, require
from ._pictures import orientation_of
from ._pixels import raster_bands, read_palette, read_planes
from ._shapes import OUTSIDE_SHAPES, TABLE_SUFFIXES, burn_shapes, read_shapes


def open_labels(path: Any, scene: Any, field: str | None = None, unlabelled: Any = "auto") -> Any:
    """Put a raster of labels, or polygons and points, on the grid of a scene.

    Only the part that covers the scene is read, in any coordinate system. A pixel belongs to the
    smallest shape that holds its centre, and every shape gets at least one pixel. This function
    needs the ``radar`` extra.

    Parameters
    ----------
    path : path or GeoDataFrame, or a list with one for each scene
        A raster with a number or a colour for each class, a CSV file of points, or any file that
        geopandas reads. Files are paired with the scenes' files by their names, if those match.
    scene : DataArray or array, or a list of them
        As from :func:`open_scene`. Without coordinates, a raster must have the scene's size, and
        shapes count pixels from the top left corner. A list shares one numbering of the classes.
    field : str, optional
        The attribute that holds a shape's class. It is needed if there are several.
    unlabelled : "auto", None, value or list of values, default="auto"
        What is no class, beside the pixels that the file declares as such: its no-data value, a
        mask, NaN or transparency. "auto" adds nothing if there are such pixels; otherwise negative
        numbers; otherwise 0 or black, unless that leaves a single class. If none of these occurs,
        white or the type's largest number beside two or more classes is refused. None adds
        nothing, and makes 0 a class even if it is the file's no-data value.

    Returns
    -------
    xarray.DataArray of shape (y, x), or a list of them
        Numbers or names; painted classes are named by colour, such as "#ff0000". Unlabelled pixels
        hold ``attrs["_FillValue"]``, and ``attrs["unlabelled"]`` says what was taken as such.

    See Also
    --------
    held_out_report : Tests a model on these labels.

    Examples
    --------
    >>> import geopandas
    >>> import numpy as np
    >>> from shapely import Point, box
    >>> from riemann_sklearn.datasets import open_labels
    >>> shapes = geopandas.GeoDataFrame({"crop": ["rye", "oats"]})
    >>> shapes = shapes.set_geometry([box(0, 0, 2, 1), Point(3.5, 1.5)])
    >>> open_labels(shapes, np.ones((2, 4)), field="crop").values.tolist()
    [['rye', 'rye', '', ''], ['', '', '', 'oats']]
    """
    require("rioxarray")
    scenes = [as_scene(one) for one in as_list(scene)]
    sources = list(path) if isinstance(path, list | tuple) else [path] * len(scenes)
    check_pairs(scenes, sources)
    origins = [getattr(one.frame, "encoding", {}).get("source") for one in scenes]
    sources = pair_by_name(origins, sources)
    found = [_read(*pair, field, unlabelled) for pair in zip(sources, scenes, strict=True)]
    codes, classes, words = number_classes(found, unlabelled)
    check_spellings(classes.tolist(), "classes")
    if not any(own.any() for own in codes):
        raise ValueError(
            f"No label of {_name(sources[0])} lies on the scene. Check that they show the same "
            "place, and that each states its true coordinate system. In a CSV file, degrees must "
            "be called longitude and latitude."
        )
    table, are_names, results = label_table(classes), classes.dtype.kind == "U", []
    for one, own, marks in zip(scenes, codes, found, strict=True):
        # Names take many bytes a pixel, so they are spelled out only where they are read.
        values = Scene(own).converted(table.take).data.lazy() if are_names else table[own]
        result = _with_frame(one).wrap(values, "label", gap=table[0])
        if marks.colours and not are_names:
            result.attrs["colours"] = marks.colours
        if marks.gaps == OUTSIDE_SHAPES:
            result.attrs["drawn_as"] = "shapes"
        results.append(result.assign_attrs(unlabelled=words))
    return results if is_list(scene) else results[0]


def _with_frame(scene: Scene) -> Scene:
    if scene.frame is not None:
        return scene
    return as_scene(require("xarray").DataArray(np.broadcast_to(0, scene.shape), dims=("y", "x")))


def _name(source: Any) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "the GeoDataFrame"


def _read(source: Any, scene: Scene, field: str | None, unlabelled: Any) -> Marks:
    """Return what is marked on the scene."""
    if hasattr(source, "geometry"):
        return burn_shapes(source, scene, field, _name(source))
    if not isinstance(source, str | os.PathLike):
        raise ValueError("open_labels takes a file or a GeoDataFrame. Pass an array to fit.")
    path = locate(source)
    if Path(path).suffix.lower() not in TABLE_SUFFIXES:  # GDAL takes some tables for rasters.
        with contextlib.suppress(NoRasterError), open_raster(path) as file:
            if file.count and field is not None:
                raise ValueError(f"{path} is a raster, so it has no field. Leave that out.")
            if file.count:
                return _read_raster(file, path, scene, unlabelled)
    return burn_shapes(read_shapes(path, scene, field), scene, field, str(path))


def _read_raster(file: Any, path: Any, scene: Scene, unlabelled: Any) -> Marks:
    if "JPEG" in (file.driver, file.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "")[-4:]):
        raise ValueError(f"{path} is a JPEG, which blurs labels. Save the original as a PNG.")
    bands, palette, grid = raster_bands(path, alpha=True), read_palette(file), read_grid(path)
    is_painted = len(bands) == 3 and bands[0].dtype == np.uint8
    if len(bands) != 1 and not is_painted:
        raise ValueError(f"{path} has {len(bands)} bands. Labels are one band, or 8-bit colours.")
    if len(file.subdatasets) > 1:
        raise ValueError(f"{path} is a stack of images. Save each one's labels to its own file.")
    clear = [] if palette is None else np.flatnonzero(palette[:, 3] == 0).tolist()
    # Programs declare 0 as no data by habit, also in a mask of 0 and 1.
    if unlabelled is None and file.nodata == 0:
        bands, clear = [replace(b, no_data=None) for b in bands], [k for k in clear if k]
    read = functools.partial(_read_block, file, bands, clear)
    reader = WindowReader(read, file.shape, np.dtype("u4") if is_painted else bands[0].dtype)
    gap = None if is_painted else bands[0].no_data
    orientation = 1 if grid else orientation_of(file)
    data = reader if orientation == 1 else upright(reader[:, :], orientation)
    marks = read_marks(LabelRaster(data, grid, gap, str(path)), scene)
    _refuse_blended(marks, path)
    values = marks.values.tolist()
    if is_painted:
        return _by_colour(marks._replace(colours={k: f"#{k:06x}" for k in values}))
    if palette is None:  # A binary mask is black and white, as others may be through a palette.
        is_binary = set(values) <= {0, 255} and not grid
        return marks._replace(colours={0: BLACK, 255: WHITE} if is_binary else None)
    entries = ["#" + bytes(entry[:3]).hex() for entry in palette]
    colours = {k: entries[k] if k < len(entries) else BLACK for k in values}
    if len(set(colours.values())) < len(colours):
        return marks  # Only the numbers tell these classes apart.
    # An editor numbers colours as it likes. Numbers are meant in a GIS's file, if the user names
    # one, and after the black background of a tool for labelling, unless the palette is of greys.
    names_number = any(isinstance(name, int) for name in np.ravel(unlabelled).tolist())
    is_grey = len(set(entries)) > 2 and set(entries) <= GREY_LEVELS.keys()
    are_numbers = grid or file.nodata is not None or names_number
    marks = marks._replace(colours=colours)
    return marks if are_numbers or (entries[0] == BLACK and not is_grey) else _by_colour(marks)


def _by_colour(marks: Marks) -> Marks:
    """Name the classes by their colours, or by their levels if all are grey."""
    painted = marks.by_colour()
    if not set(painted.values) <= GREY_LEVELS.keys():
        return painted
    colours = {GREY_LEVELS[colour]: colour for colour in painted.values.tolist()}
    return marks._replace(values=np.array(list(colours), "u1"), white=255, colours=colours)


def _read_block(file: Any, bands: list[Any], clear: list[int], window: Region) -> np.ndarray:
    """Return values, or colours packed in one number, masked where there are none."""
    (values, *others), gaps = read_planes(file, bands, window)
    if others:
        values = values.astype("u4") << 16 | others[0].astype("u4") << 8 | others[1]
    return np.ma.MaskedArray(values, gaps[0] | np.isin(values, clear))


def _refuse_blended(marks: Marks, path: Path) -> None:
    """Refuse the many values that a soft brush leaves, which occur only on the rims of others."""
    if len(marks.values) < 6:
        return
    solid: set[int] = set()
    for rows in chunks(len(marks.indices), marks.indices.shape[1], multiple=64):
        indices = marks.indices[rows]
        # Sparse points lie on the rim of the background, so the lowest value is no neighbour.
        is_paint = (indices > 0) & (indices != 1 + int(marks.values.argmin()))
        is_inner = is_paint.copy()
        for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
            meet = (indices[first] != indices[second]) & is_paint[first] & is_paint[second]
            is_inner[first] &= ~meet
            is_inner[second] &= ~meet
        solid.update(factorize(indices[is_inner])[0].tolist())
    if len(marks.values) - 1 - len(solid) > max(len(solid), 3):
        raise ValueError(
            f"{path} has {len(marks.values):,} values, and most occur only on the rims of others. "
            "Draw with a hard brush that does not blend, and resize by nearest neighbour."
        )
