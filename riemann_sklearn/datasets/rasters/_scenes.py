"""Radar products, rasters and pictures as lazy, georeferenced arrays."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._checks.parameters import check_choice
from ..._rasters.frames import rows_first
from ..._rasters.grids import Grid, apply_affine
from ..._rasters.polarimetry import DUAL, POLARIZATIONS, QUAD, band_polarization
from ..._rasters.scene import Scene, WindowReader
from .._images import SUFFIXES, full_scale
from ._bands import Band
from ._dimap import DIMAP_TAG, Dimap, snap_document
from ._gdal import PICTURES, NoRasterError, locate, open_raster, read_grid, require, tiff_tag
from ._pictures import colour_bands, decode_picture, fits_in_memory, is_grey, is_misread
from ._pixels import pixel_type, raster_bands, read_palette, read_pixels
from ._polsarpro import Folder, is_in_product
from ._products import Product, common_shape, is_radar_band, named_product
from ._stacks import stack

#: The most pixels on a side of a scene on disk.
MAX_SCENE_SIDE = 2**19

PathLike = str | os.PathLike[str]


def open_scene(
    path: PathLike | Sequence[PathLike],
    *,
    polarization: str | None = None,
    alpha: bool | str = "auto",
) -> Any:
    """Open a raster, a radar product or a picture as a lazy, georeferenced array.

    Quad-pol always comes in Pauli's basis (T3, or T4 if the files hold 4 x 4 matrices), and two
    channels as their covariance C2, so that one model serves every form of a product. A single
    look (S2) gives matrices of rank 1. This function needs the ``radar`` extra.

    Parameters
    ----------
    path : path, or list of paths
        Any raster that GDAL opens, a picture, a folder of PolSARpro or polsartools, or the ``.dim``
        file of SNAP. A list holds one file for each band or date, which are put on the grid of the
        largest. They are dates if their bands' names repeat, or if they have no names and equally
        many bands, more than one.
    polarization : {"HH-HV", "VV-VH", "HH-VV", "RH-RV", "LH-LV", "dual"}, optional
        The two channels, for a product that states none or the wrong ones. "dual" is unknown.
    alpha : bool or "auto", default="auto"
        Whether a band that the file calls alpha is transparency, which marks gaps, or else data
        such as infrared. "auto" takes it for transparency if at most a fifth of the visible pixels
        are partly transparent, and for data if half or more are. Otherwise it is refused.

    Returns
    -------
    xarray.DataArray of shape (y, x, band), or (y, x, m, m) for matrices
        Backed by Dask, in single precision, and NaN where there is no data. Dates add the axis
        ``time`` after x. A picture, such as a PNG or a JPEG, keeps its numbers too. The ``rio``
        accessor gives the coordinate system and transform, the coordinate ``band`` any names, and
        ``attrs["polarization"]`` of matrices is "quad" or one of the names above.

    See Also
    --------
    open_labels : Puts labels on its grid.
    read_polsarpro : Reads a folder into memory, with no extra.
    riemann_sklearn.SceneClassifier : Maps the scene, and keeps its georeferencing.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> from riemann_sklearn.datasets import open_scene
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "config.txt").write_text("Nrow\\n4\\n---\\nNcol\\n5\\n")
    ...     for name in ["s11", "s12", "s21", "s22"]:
    ...         np.ones(20, "<c8").tofile(f"{folder}/{name}.bin")
    ...     scene = open_scene(folder)
    ...     print(scene.shape, scene.polarization, scene[0, 0].values.diagonal().real.round(3))
    (4, 5, 3, 3) quad [2. 0. 2.]
    """
    if polarization is not None:
        check_choice("polarization", polarization, POLARIZATIONS)
    check_choice("alpha", alpha, ("auto", True, False))
    require("rioxarray")
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise ValueError("The list of files is empty. Check the pattern that made it.")
    scenes = [_open(locate(one), alpha) for one in paths]
    for one, scene in zip(paths, scenes if polarization else [], strict=False):
        if "polarization" not in scene.attrs:
            raise ValueError(f"{one} is an image, so it has no polarization.")
        if (polarization == QUAD) != (scene.shape[-1] > 2):
            raise ValueError(f"{one} has {scene.shape[-1]} channels, so it is not {polarization}.")
        scene.attrs["polarization"] = polarization
    if scenes[1:]:
        return stack(scenes, list(map(str, paths)))
    scenes[0].encoding["source"] = os.fspath(paths[0])  # As in xarray. Labels are paired by it.
    return scenes[0]


def _open(name: Any, alpha: bool | str) -> Any:
    """Open one file or folder: a product that only we read, or else whatever GDAL opens."""
    path = Path(name)
    if document := snap_document(path):
        dimap = Dimap(document, document.read_bytes())
        return _from_bands(document, dimap.envi_bands(), dimap.grid(), dimap.polarization(), 1)
    if is_in_product(path):
        return _from_folder(path.parent)
    grid = read_grid(name)
    try:
        with open_raster(name) as file:
            if file.driver == "netCDF" or not file.count:
                return _from_variables(name)
            if not is_misread(file, is_located=bool(grid)):
                return _with_control_points(_from_raster(file, name, alpha, grid), file)
    except NoRasterError:
        if path.is_dir():
            return _from_folder(path)
        if not (path.suffix.lower() in SUFFIXES and path.exists()):
            raise
    pixels, white = decode_picture(path, alpha, is_located=bool(grid))
    return _from_picture(path, pixels, white, [], grid)


def _from_raster(file: Any, name: Any, alpha: bool | str, grid: Grid | None) -> Any:
    path, bands, palette = Path(name), raster_bands(name, alpha), read_palette(file)
    xml = tiff_tag(file, DIMAP_TAG)
    if "Dimap_Document" in str(xml):
        dimap = Dimap(path, xml)
        return _from_bands(path, dimap.tiff_bands(bands), grid, dimap.polarization())
    white = full_scale(bands[0].dtype) if file.driver in PICTURES else None
    if palette is not None:
        bands, white = colour_bands(bands[0], palette), 255
    pixels, is_rgb = _reader(path, bands), file.colorinterp[0].name == "red"
    # Most pictures can only be decoded from the top, so that is done once.
    if fits_in_memory(file) and (white or (is_rgb and is_grey(pixels))):
        return _from_picture(path, pixels[:, :], white, [band.name for band in bands], grid)
    return _from_bands(path, bands, grid, DUAL)


def _from_picture(
    path: Path, pixels: np.ndarray, white: int | None, names: list[str], grid: Grid | None
) -> Any:
    pixels = pixels[..., :1] if not any(names) and is_grey(pixels) else pixels
    scene = _from_image(path, Scene(pixels).converted(np.copy).data, names, grid)
    scene.encoding["full_scale"] = white
    return scene


def _with_control_points(scene: Any, file: Any) -> Any:
    """Keep the control points of a scene that has no grid, for its maps."""
    points, crs = file.gcps
    if file.rpcs and not points:  # A camera's model places any point, so take some at mean height.
        rasterio = require("rasterio")
        rows, columns = np.mgrid[0 : file.height : 5j, 0 : file.width : 5j].reshape(2, -1)
        x, y = rasterio.transform.xy(file.rpcs, rows, columns, file.rpcs.height_off, offset="ul")
        points, crs = list(map(rasterio.control.GroundControlPoint, rows, columns, x, y)), 4326
    return scene.rio.write_gcps(points, crs) if points and file.transform.is_identity else scene


def _from_folder(path: Path) -> Any:
    folder = Folder(path)
    return _from_product(path, folder.product(), folder.grid())


def _from_product(path: Path, product: Product, grid: Grid | None) -> Any:
    read = functools.partial(product.read, wanted=product.common_basis)
    reader = WindowReader(read, (*product.shape, product.size, product.size), np.dtype("c8"))
    return _data_array(path, reader, grid).assign_attrs(polarization=product.polarization)


def _from_bands(path: Path, bands: list[Band], grid: Grid | None, pair: str, least: int = 4) -> Any:
    """Return matrices if at `least` so many bands are named as their parts, or else an image."""
    if sum(is_radar_band(band.name) for band in bands) >= least:
        return _from_product(path, named_product(path, bands, pair), grid)
    return _from_image(path, _reader(path, bands), [band.name for band in bands], grid)


def _reader(path: Path, bands: list[Band]) -> WindowReader:
    shape = (*common_shape(path, bands), len(bands))
    return WindowReader(functools.partial(read_pixels, bands), shape, pixel_type(bands))


def _from_image(path: Path, reader: WindowReader, names: list[str], grid: Grid | None) -> Any:
    image = _data_array(path, reader, grid)
    # GDAL writes Band 1 or Layer_1 for a band without a name.
    names = [re.sub(r"^(Band|Layer)[ _]\d+$", "", name) for name in names]
    if reader.shape[2] == 1 and not any(names):  # A file of one polarisation says which by name.
        names = [band_polarization(path.stem) or ""]
    if not any(names):
        return image
    return image.assign_coords(band=[name or f"band_{k}" for k, name in enumerate(names, 1)])


def _from_variables(name: Any) -> Any:
    """Open a container, such as netCDF, whose variables are the bands."""
    found = require("rioxarray").open_rasterio(
        name, mask_and_scale=True, decode_times=False, chunks={"y": 512, "x": 512}
    )
    if isinstance(found, list):
        with open_raster(name) as file:
            raise ValueError(
                f"{name} holds rasters of several sizes. Name those to open instead: "
                f"{', '.join(file.subdatasets[:8])}."
            )
    if found.sizes.get("band") == 1:
        found = found.squeeze("band", drop=True)
    scene = rows_first(found if hasattr(found, "data_vars") else found.to_dataset())
    return scene.astype("c8" if scene.dtype.kind == "c" else "f4")


def _data_array(path: Path, reader: WindowReader, grid: Grid | None) -> Any:
    height, width = reader.shape[:2]
    if max(height, width) > MAX_SCENE_SIDE:
        raise ValueError(
            f"{path} claims {height:,} x {width:,} pixels; the limit is {MAX_SCENE_SIDE:,} on a "
            "side. If its header is sound, cut out a part."
        )
    matrix = grid.matrix if grid else np.eye(3)
    rows, columns = np.arange(height) + 0.5, np.arange(width) + 0.5
    if matrix[0, 1] or matrix[1, 0]:  # As in rioxarray, each pixel gets its x and y, but lazily.
        lazy = functools.partial(require("dask.array").from_array, chunks=4096)
        x, y = apply_affine(matrix, lazy(columns[None]), lazy(rows[:, None]))
        coords = {"xc": (("y", "x"), x), "yc": (("y", "x"), y)}
    else:
        x, y = apply_affine(matrix, columns, rows)
        coords = {"y": y, "x": x}
    dims = ("y", "x", "band") if reader.ndim == 3 else ("y", "x", "i", "j")
    scene = require("xarray").DataArray(reader.lazy(), coords, dims)
    if grid and grid.crs:
        scene.rio.write_crs(grid.crs, inplace=True)
    if grid:
        scene.rio.write_transform(require("rasterio").Affine(*grid.transform), inplace=True)
    return scene
