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
from ..._rasters.grids import Grid
from ..._rasters.polarimetry import DUAL, POLARIZATIONS, QUAD, band_polarization
from ..._rasters.scene import WindowReader
from .._images import SUFFIXES, Picture
from ._bands import Band
from ._dimap import DIMAP_TAG, Dimap
from ._gdal import NoRasterError, open_raster, raster_bands, read_grid, read_image_bands, require
from ._polsarpro import Folder, is_in_product
from ._products import Product, common_shape, is_radar_band, named_product
from ._stacks import stack

#: The most pixels on a side of a scene on disk.
MAX_SCENE_SIDE = 2**19

#: GDAL's drivers of photographs and drawings, which are read as `read_image` reads them.
_PICTURES = ("BIGGIF", "BMP", "GIF", "JPEG", "PNG", "PNM", "TGA", "WEBP")
_ORIENTATION_TAG = 274

PathLike = str | os.PathLike[str]


def open_scene(path: PathLike | Sequence[PathLike], *, polarization: str | None = None) -> Any:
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

    Returns
    -------
    xarray.DataArray of shape (y, x, band), or (y, x, m, m) for matrices
        Backed by Dask, in single precision, and NaN where there is no data. Dates add the axis
        ``time`` after x. A picture, such as a PNG or a JPEG, is scaled from 0 to 1. The ``rio``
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
    require("rioxarray")
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise ValueError("The list of files is empty. Check the pattern that made it.")
    scenes = [_open(_locate(one)) for one in paths]
    for one, scene in zip(paths, scenes if polarization else [], strict=False):
        if "polarization" not in scene.attrs:
            raise ValueError(f"{one} is an image, so it has no polarization.")
        if (polarization == QUAD) != ((m := scene.shape[-1]) > 2):
            raise ValueError(f"{one} has {m} channels, so it cannot be {polarization}.")
        scene.attrs["polarization"] = polarization
    return stack(scenes, list(map(str, paths))) if scenes[1:] else scenes[0]


def _locate(name: PathLike) -> Path | str:
    """Return an absolute path, or else GDAL's own name for a part of a file."""
    if (path := Path(name).expanduser().absolute()).exists():
        return path
    if re.match(r"/vsi|\w\w+:", os.fspath(name)):
        return os.fspath(name)
    raise FileNotFoundError(f"{path} does not exist.")


def _open(name: Any) -> Any:
    """Open one file or folder: a product that only we read, or else whatever GDAL opens."""
    path = Path(name)
    suffix = path.suffix.lower()
    if suffix == ".dim" or (suffix == ".data" and path.is_dir()):
        path = path if suffix == ".dim" else path.with_suffix(".dim")
        dimap = Dimap(path, path.read_bytes())
        return _from_bands(path, dimap.envi_bands(), dimap.grid(), dimap.polarization(), least=1)
    if is_in_product(path):
        return _from_folder(path.parent)
    try:
        with open_raster(name) as file:
            driver, n_bands, has_pages = file.driver, file.count, len(file.subdatasets) > 1
            has_palette = any(kind.name == "palette" for kind in file.colorinterp)
    except NoRasterError:
        if path.is_dir():
            return _from_folder(path)
        if suffix not in SUFFIXES:
            raise
        return _from_picture(path, read_grid(path))
    if driver == "netCDF" or not n_bands:
        return _from_variables(name)
    grid, tags = read_grid(name), _tiff_tags(path) if driver == "GTiff" else {}
    is_turned = not grid and tags.get(_ORIENTATION_TAG, 1) != 1
    if driver in _PICTURES or (driver == "GTiff" and (has_palette or has_pages or is_turned)):
        return _from_picture(path, grid)
    bands: list[Any] = raster_bands(name)
    if "Dimap_Document" not in str(tags.get(DIMAP_TAG)):
        return _from_bands(path, bands, grid, DUAL)
    dimap = Dimap(path, tags[DIMAP_TAG])
    return _from_bands(path, dimap.tiff_bands(bands), grid, dimap.polarization())


def _tiff_tags(path: Path) -> dict[int, Any]:
    """Return the tags that GDAL does not show."""
    if not path.is_file():
        return {}
    with require("tifffile").TiffFile(path) as file:
        tags = file.pages[0].tags
        return {code: tags[code].value for code in (DIMAP_TAG, _ORIENTATION_TAG) if code in tags}


def _from_folder(path: Path) -> Any:
    folder = Folder(path)
    return _from_product(path, folder.product(), folder.grid())


def _from_product(path: Path, product: Product, grid: Grid | None) -> Any:
    read = functools.partial(product.read, wanted=product.common_basis)
    reader = WindowReader(read, (*product.shape, product.size, product.size), np.dtype("c8"))
    return _data_array(path, reader, grid).assign_attrs(polarization=product.polarization)


def _from_picture(path: Path, grid: Grid | None) -> Any:
    picture = Picture(path, upright=not grid)  # A GIS knows no orientation tags.
    return _data_array(path, WindowReader(picture.read, picture.shape, picture.dtype), grid)


def _from_bands(path: Path, bands: list[Band], grid: Grid | None, pair: str, least: int = 4) -> Any:
    """Return matrices if at `least` so many bands are named as their parts, or else an image."""
    if sum(is_radar_band(band.name) for band in bands) >= least:
        return _from_product(path, named_product(path, bands, pair), grid)
    shape = common_shape(path, bands)
    dtype = np.dtype("c8" if any(band.dtype.kind == "c" for band in bands) else "f4")
    read = functools.partial(read_image_bands, bands, dtype)
    image = _data_array(path, WindowReader(read, (*shape, len(bands)), dtype), grid)
    # GDAL writes Band 1 or Layer_1 for a band without a name.
    names = [re.sub(r"^(Band|Layer)[ _]\d+$", "", band.name) for band in bands]
    if names == [""]:  # Products with a file for each polarisation say which only in its name.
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
    a, b, c, d, e, f = transform = grid.transform if grid else (1, 0, 0, 0, 1, 0)
    coords = {"y": f + e * (np.arange(height) + 0.5), "x": c + a * (np.arange(width) + 0.5)}
    dims = ("y", "x", "band") if reader.ndim == 3 else ("y", "x", "i", "j")
    # A rotated grid has no x and y of its own.
    scene = require("xarray").DataArray(reader.lazy(), {} if b or d else coords, dims)
    if grid is None:
        return scene
    if grid.crs:
        scene.rio.write_crs(grid.crs, inplace=True)
    return scene.rio.write_transform(require("rasterio").Affine(*transform), inplace=True)
