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


class DamagedFileError(OSError, ValueError):
    """A file cannot be made sense of."""


class NoRasterError(OSError):
    """GDAL cannot open a file."""


def damaged(path: object, cause: object) -> DamagedFileError:
    """Return the error for a file that cannot be made sense of."""
    words = str(cause).rstrip(".")
    return DamagedFileError(f"{path} is damaged or incomplete ({words}). Copy or export it again.")


def unwritten(path: Path | str, cause: object) -> OSError:
    """Return the error for a file that was not written whole."""
    return OSError(f"{Path(path).name} could not be written ({cause}). Check its disk for room.")


@contextlib.contextmanager
def parsing(path: object) -> Iterator[None]:
    """Name the file if its text cannot be parsed, or refers to a file that is not there."""
    try:
        yield
    except DamagedFileError:
        raise
    except KeyError as error:
        raise damaged(path, f"{error} is missing or unknown") from error
    except (ValueError, LookupError, SyntaxError, FileNotFoundError) as error:
        raise damaged(path, error) from error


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
                f"({str(error).rstrip('.')}). Check that it is the file you meant, and then copy "
                "it again or export it as a GeoTIFF."
            ) from error
        try:
            with file:
                yield file
        except (rasterio.errors.RasterioIOError, rasterio._err.CPLE_BaseError) as error:
            cause = error.__cause__ or error
            raise unwritten(path, cause) if file.mode == "w" else damaged(path, cause) from error


def tiff_tag(file: Any, code: int) -> Any:
    """Return a tag that GDAL does not show, if an open file is a TIFF on disk that has it."""
    if file.driver != "GTiff" or not os.path.isfile(file.name):
        return None
    with require("tifffile").TiffFile(file.name) as tiff:
        return tiff.pages[0].tags.valueof(code)


def check_size(path: Path | str, start: Any, n_rows: int, width: int, dtype: Any) -> None:
    """Refuse a raw file that does not have these rows. GDAL would fill in zeros, or shear it."""
    row, size = width * np.dtype(dtype).itemsize, os.path.getsize(path)
    expected = int(start) + n_rows * row
    if not expected <= size < expected + row:
        raise damaged(f"{path} or its header", f"{size:,} bytes instead of {expected:,}")


def read_grid(name: Path | str) -> Grid | None:
    """Return a raster's georeferencing, from itself or the files beside it, if it has any."""
    path, crs, transform, used = Path(name), None, IDENTITY, []
    with contextlib.suppress(NoRasterError), open_raster(name) as file:  # GDAL lacks some pictures.
        if file.driver != "PNM":  # That driver leaves random numbers in a transform that it lacks.
            crs, transform, used = file.crs and file.crs.to_wkt(), file.transform[:6], file.files
    for world in beside(path, world_suffixes(path))[:1]:
        if transform == IDENTITY or str(world) in used:
            # GDAL would take 500,005.0 for 500, and skip a file that it cannot parse.
            with parsing(world):
                text = world.read_text("utf-8-sig")
                affine = require("affine").loadsw(text if "." in text else text.replace(",", "."))
                transform = checked_grid(None, affine[:6]).transform
    # PolSARpro writes pixels of 1 m from the origin of a UTM zone when it knows no better.
    if tuple(map(abs, transform)) == IDENTITY:
        return None
    # GDAL does not read the coordinate system that often lies beside a world file.
    named = [] if crs else beside(path, [".prj"])
    with parsing(named[0] if named else path):
        return checked_grid(named[0].read_text("utf-8-sig", "replace") if named else crs, transform)


def checked_grid(crs: str | None, transform: tuple[float, ...]) -> Grid:
    """Return a grid, given any coordinate system as WKT."""
    grid = Grid(require("rasterio").CRS.from_wkt(crs.strip()).to_wkt() if crs else None, transform)
    if not (np.isfinite(transform).all() and np.linalg.det(grid.matrix)):
        raise ValueError("its pixels have no size or place")
    return grid


def world_suffixes(path: Path) -> list[str]:
    """Return how the world file of a raster may end: .pgw, .pngw or .wld for a PNG."""
    end = path.suffix
    return [f"{end[:2]}{end[-1]}w", f"{end}w", ".wld"] if end else [".wld"]


def beside(path: Path, suffixes: list[str]) -> list[Path]:
    """Return the files that have the path's stem and one of the suffixes, in any letter case."""
    names = {(path.stem + suffix).lower() for suffix in suffixes}
    listed = os.listdir(path.parent) if path.parent.is_dir() else []
    return [path.parent / name for name in sorted(n for n in listed if n.lower() in names)]
