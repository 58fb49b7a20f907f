"""Opening rasters with GDAL, through rasterio, and finding where they lie."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._rasters.grids import IDENTITY, Grid

TIFF_SUFFIXES = (".tif", ".tiff")
#: GDAL's drivers of photographs and drawings. Most can only be decoded from the top.
PICTURES = ("BIGGIF", "BMP", "GIF", "JPEG", "PNG", "PNM", "TGA", "WEBP")
#: GDAL's quicker ways through a PNG or a raw file read one that is cut short without a word. And
#: some coordinate systems and all of a PNG's stand only in GDAL's sidecar, which it calls PAM.
_SETTINGS = {
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,
    "GDAL_ONE_BIG_READ": False,
    "GDAL_PAM_ENABLED": True,
}
#: Threads must take turns to change the warning filters.
_WARNINGS_LOCK = threading.Lock()


def require(module: str) -> Any:
    """Import a library of the ``radar`` extra."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Files of scenes and labels need {error.name}: pip install 'riemann-sklearn[radar]'."
        ) from error


def locate(name: str | os.PathLike[str]) -> Path | str:
    """Return an absolute path, or else GDAL's own name for a part of a file or an archive."""
    path = Path(name).expanduser().absolute()
    if path.exists():
        return path
    if re.match(r"/vsi|\w\w+:", os.fspath(name)):
        return os.fspath(name)
    raise FileNotFoundError(f"{path} does not exist.")


class NoRasterError(OSError):
    """GDAL cannot open a file."""


@contextlib.contextmanager
def open_raster(path: Path | str, *args: Any, **options: Any) -> Iterator[Any]:
    """Open a raster, which need not be georeferenced. Failures to open or read it name it."""
    rasterio = require("rasterio")
    unlocated = rasterio.errors.NotGeoreferencedWarning
    with rasterio.Env(**_SETTINGS):
        try:
            with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore", category=unlocated):
                file = rasterio.open(path, *args, **options)
                # This driver shows only some of SNAP's files, and scales them.
                if file.driver == "SNAP_TIFF":
                    file.close()
                    file = rasterio.open(path, driver="GTiff")
        except (OSError, ValueError) as error:
            raise NoRasterError(
                f"{path} is no raster that GDAL reads, or it or its header is damaged "
                f"({str(error).rstrip('.')}). Copy it again, or export it as a GeoTIFF."
            ) from error
        try:
            with file:
                yield file
        except rasterio.errors.RasterioIOError as error:
            raise OSError(f"{path} is cut short or damaged. Copy it again.") from error
        except rasterio._err.CPLE_BaseError as error:  # As when a PNG is closed on a full disk.
            raise OSError(f"{Path(path).name} could not be written or read ({error}).") from error


def check_whole(file: Any) -> None:
    """Refuse a raster that is cut short now, and not after most of the work."""
    header = file.tags(ns="ENVI")
    if file.driver == "ENVI" and os.path.exists(file.name) and not header.get("file_compression"):
        # GDAL fills in with zeros what such a file lacks, and ignores what it has too much.
        row = file.width * np.dtype(file.dtypes[0]).itemsize
        size = int(header.get("header_offset", 0)) + file.count * file.height * row
        if not size <= Path(file.name).stat().st_size < size + row:
            raise OSError(
                f"{file.name} or its header is cut short or damaged: the header calls for {size:,} "
                "bytes. Copy or export it again."
            )
    if file.driver not in PICTURES:
        file.read(file.count, window=((file.height - 1, file.height), (file.width - 1, file.width)))


def read_grid(name: Path | str) -> Grid | None:
    """Return a raster's georeferencing, from itself or the files beside it, if it has any."""
    path, crs, transform, used = Path(name), None, IDENTITY, []
    with contextlib.suppress(NoRasterError), open_raster(name) as file:  # GDAL lacks some pictures.
        if file.driver != "PNM":  # That driver leaves random numbers in a transform that it lacks.
            crs, transform, used = file.crs, file.transform[:6], file.files
    for world in beside(path, world_suffixes(path))[:1]:
        if transform == IDENTITY or str(world) in used:
            transform = _read_world_file(world, path)
    # PolSARpro writes pixels of 1 m from the origin of a UTM zone when it knows no better.
    if tuple(map(abs, transform)) == IDENTITY:
        return None
    # GDAL does not read the coordinate system that often lies beside a world file.
    if not crs and (named := beside(path, [".prj"])):
        return checked_grid(named[0].read_text("utf-8-sig", "replace"), transform, named[0])
    return checked_grid(crs and crs.to_wkt(), transform, path)


def checked_grid(crs: str | None, transform: tuple[float, ...], path: Path) -> Grid:
    """Return the grid that a file states, unless it is damaged."""
    try:
        wkt = require("rasterio").CRS.from_wkt(crs.strip()).to_wkt() if crs else None
    except ValueError as error:
        raise ValueError(f"{path} has no coordinate system in WKT. Export it again.") from error
    grid = Grid(wkt, transform)
    if not (np.isfinite(transform).all() and np.linalg.det(grid.matrix)):
        raise ValueError(f"{path} is damaged: its pixels have no size or place. Export it again.")
    return grid


def _read_world_file(world: Path, image: Path) -> tuple[float, ...]:
    """Return its transform. GDAL would take 500,005.0 for 500, and skip what it cannot parse."""
    text = world.read_text("utf-8-sig", "replace")
    try:
        transform = require("affine").loadsw(text if "." in text else text.replace(",", "."))
    except ValueError:
        raise ValueError(
            f"{world} does not place {image.name}. A world file is six numbers, one to a line, in "
            "plain text without thousands separators. Correct it, or remove it."
        ) from None
    return checked_grid(None, transform[:6], world).transform


def world_suffixes(path: Path) -> list[str]:
    """Return how the world file of a raster may end: .pgw, .pngw or .wld for a PNG."""
    return [f"{path.suffix[:2]}{path.suffix[-1:]}w", f"{path.suffix}w", ".wld"]


def beside(path: Path, suffixes: list[str]) -> list[Path]:
    """Return the files that have the path's stem and one of the suffixes, in any letter case."""
    names = {(path.stem + suffix).lower() for suffix in suffixes}
    listed = os.listdir(path.parent) if path.parent.is_dir() else []
    return [path.parent / name for name in sorted(n for n in listed if n.lower() in names)]
