"""Radar products and GeoTIFFs as lazy, georeferenced arrays."""

from __future__ import annotations

import functools
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from ..._checks.parameters import check_choice
from ..._rasters.polarimetry import DUAL, POLARIZATIONS, QUAD
from ..._rasters.scene import WindowReader
from .._images import SUFFIXES, Picture
from ._dimap import Dimap
from ._geotiff import (
    TIFF_SUFFIXES,
    Grid,
    RasterImage,
    picture_grid,
    raster_bands,
    read_grid,
    require,
)
from ._polsarpro import Folder, band_of
from ._products import Product, is_radar_band, named_product

#: The side of a Dask chunk.
_CHUNK = 512


def open_scene(path: str | os.PathLike[str], *, polarization: str | None = None) -> Any:
    """Open a radar product as a lazy, georeferenced array of matrices.

    Quad-pol always comes in Pauli's basis (T3, or T4 if the files hold 4 x 4 matrices), and two
    channels as their covariance C2, so that one model serves every form of a product. A single
    look (S2) gives matrices of rank 1. This function needs the ``radar`` extra.

    Parameters
    ----------
    path : path
        A folder of PolSARpro or polsartools (T3, C3, C2, T2, T4, C4, S2 or two channels, as
        ``.bin`` or ``.tif``), the ``.dim`` file or ``.data`` folder of SNAP, or one GeoTIFF whose
        bands are named after the elements. Any other GeoTIFF opens as an image, and so does a
        PNG, JPEG or other picture with a world file.
    polarization : {"HH-HV", "VV-VH", "HH-VV", "RH-RV", "LH-LV", "dual"}, optional
        The two channels, for a product that states none or the wrong ones. "dual" is unknown.

    Returns
    -------
    xarray.DataArray of shape (y, x, m, m), or (y, x, band) for an image
        Backed by Dask, in single precision, and NaN where there is no data. Its ``rio`` accessor
        gives the coordinate system and transform, and ``attrs["polarization"]`` is "quad" or one
        of the names above.

    See Also
    --------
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
    source, grid = _find(Path(path).expanduser().absolute())
    if isinstance(source, RasterImage | Picture):
        if polarization is not None:
            raise ValueError(f"{path} is an image, so it has no polarization.")
        reader = WindowReader(source.read, source.shape, source.dtype)
        return _data_array(reader, ("y", "x", "band"), grid, {})
    if polarization is not None and (polarization == QUAD) != (source.size > 2):
        raise ValueError(f"{path} has {source.size} channels, so it cannot be {polarization}.")
    read = functools.partial(source.read, wanted=source.common_basis)
    reader = WindowReader(read, (*source.shape, source.size, source.size), np.dtype(np.complex64))
    attributes = {"polarization": polarization or source.polarization}
    return _data_array(reader, ("y", "x", "i", "j"), grid, attributes)


def _find(path: Path) -> tuple[Product | RasterImage | Picture, Grid | None]:
    """Tell the format by the path."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    suffix = path.suffix.lower()
    if suffix == ".dim" or (suffix == ".data" and path.is_dir()):
        dimap = Dimap(path if suffix == ".dim" else path.with_suffix(".dim"))
        return dimap.product(), dimap.grid()
    if path.is_dir() or band_of(path.name):
        folder = Folder(path if path.is_dir() else path.parent)
        return folder.product(), folder.grid()
    if suffix not in TIFF_SUFFIXES:
        if suffix in SUFFIXES and (grid := picture_grid(path)):
            return Picture(path, upright=False), grid  # A GIS knows no orientation tags.
        raise ValueError(
            f"{path} is not a matrix folder, a .dim file or a GeoTIFF. Export the product with "
            "PolSARpro, polsartools or SNAP first; for a picture without a world file, use "
            "read_image."
        )
    bands = {band.description: band for band in raster_bands(path)}
    if sum(map(is_radar_band, bands)) >= 4:
        return named_product(path, bands, bands.__getitem__, DUAL), read_grid(path, "GTiff")
    return RasterImage(path), read_grid(path, "GTiff")


def _data_array(
    reader: WindowReader, dims: tuple[str, ...], grid: Grid | None, attributes: dict[str, str]
) -> Any:
    data = require("dask.array").from_array(
        reader,
        chunks=(_CHUNK, _CHUNK, *reader.shape[2:]),
        name=f"scene-{uuid.uuid4().hex}",
        fancy=False,
        meta=np.empty((0,) * reader.ndim, reader.dtype),
    )
    crs, transform = grid or (None, require("rasterio").Affine.identity())
    rows, columns = (np.arange(length) + 0.5 for length in reader.shape[:2])
    coords = {"y": transform.f + transform.e * rows, "x": transform.c + transform.a * columns}
    is_upright = transform.b == transform.d == 0  # A rotated grid has no x and y of its own.
    scene = require("xarray").DataArray(data, coords if is_upright else {}, dims, attrs=attributes)
    if crs is not None:
        scene.rio.write_crs(crs, inplace=True)
    return scene if grid is None else scene.rio.write_transform(transform, inplace=True)
