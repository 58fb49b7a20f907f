"""Rasters that GDAL reads, through rasterio."""

from __future__ import annotations

import contextlib
import importlib
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..._rasters.grids import Grid, Region
from ..._rasters.polarimetry import band_polarization
from ._bands import Band

TIFF_SUFFIXES = (".tif", ".tiff")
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


class NoRasterError(OSError):
    """GDAL cannot open a file."""


@contextlib.contextmanager
def open_raster(path: Path | str, *args: Any, **options: Any) -> Iterator[Any]:
    """Open a raster, which need not be georeferenced. Failures to open or read it name it."""
    rasterio = require("rasterio")
    unlocated = rasterio.errors.NotGeoreferencedWarning
    # GDAL's quicker ways through a PNG or a raw file read one that is cut short without a word.
    with rasterio.Env(GDAL_PNG_WHOLE_IMAGE_OPTIM="NO", GDAL_ONE_BIG_READ="NO"):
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
        with file:
            try:
                yield file
            except rasterio.errors.RasterioIOError as error:
                raise OSError(f"{path} is cut short or damaged. Copy it again.") from error


def check_whole(file: Any) -> None:
    """Refuse a raster that is cut short now, and not after most of the work."""
    if file.driver == "ENVI" and not (header := file.tags(ns="ENVI")).get("file_compression"):
        # GDAL fills in with zeros what such a file lacks, and ignores what it has too much.
        row = file.width * np.dtype(file.dtypes[0]).itemsize
        size = int(header.get("header_offset", 0)) + file.count * file.height * row
        if not size <= Path(file.name).stat().st_size < size + row:
            raise OSError(
                f"{file.name} or its header is cut short or damaged: the header calls for {size:,} "
                "bytes. Copy or export it again."
            )
    file.read(file.count, window=((file.height - 1, file.height), (file.width - 1, file.width)))


def read_grid(name: Path | str) -> Grid | None:
    """Return a raster's georeferencing, from itself or the files beside it, if it has any."""
    path = Path(name)
    transform: tuple[float, ...] = (1, 0, 0, 0, 1, 0)
    crs, used = None, []
    with contextlib.suppress(NoRasterError), open_raster(name) as file:  # GDAL lacks some pictures.
        crs, transform, used = file.crs, file.transform[:6], file.files
    suffix = path.suffix
    world = _beside(path, [f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"])
    if world and (transform == (1, 0, 0, 0, 1, 0) or str(world) in used):
        transform = _read_world_file(world, path)
    # PolSARpro writes pixels of 1 m from the origin of a UTM zone when it knows no better.
    if tuple(map(abs, transform)) == (1, 0, 0, 0, 1, 0):
        return None
    # GDAL does not read the coordinate system that often lies beside a world file.
    if not crs and (named := _beside(path, [".prj"])):
        return checked_grid(named.read_text("utf-8-sig", "replace"), transform, named)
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


def _beside(path: Path, suffixes: list[str]) -> Path | None:
    names = {(path.stem + suffix).lower() for suffix in suffixes}
    files = path.parent.iterdir() if path.exists() else []
    return min((file for file in files if file.name.lower() in names), default=None)


def has_mask(file: Any) -> bool:
    """Tell whether an alpha band or a mask marks gaps in all bands."""
    return any(flag.name == "per_dataset" for flag in file.mask_flag_enums[0])


@dataclass(frozen=True, kw_only=True)
class RasterBand(Band):
    """The band `index` of a file, counted from 1."""

    index: int

    def stored(self, window: Region) -> np.ndarray:
        with open_raster(self.path) as file:
            return file.read(self.index, window=window)


def raster_bands(path: Path) -> list[RasterBand]:
    """Describe the bands of a file, without any alpha band."""
    with open_raster(path) as file:
        check_whole(file)
        return [
            RasterBand(
                path=path,
                shape=file.shape,
                dtype=np.dtype(file.dtypes[i].replace("complex_int16", "complex64")),
                gain=file.scales[i],
                offset=file.offsets[i],
                no_data=file.nodatavals[i],
                name=file.descriptions[i] or "",
                index=i + 1,
            )
            for i, kind in enumerate(file.colorinterp)
            if kind.name != "alpha"
        ]


def read_image_bands(bands: list[Any], dtype: np.dtype, window: Region) -> np.ndarray:
    """Return the pixels (rows, cols, bands), with NaN where there are none."""
    first, is_masked = bands[0], None
    if isinstance(first, RasterBand) and len({band.dtype for band in bands}) == 1:
        # All at once, since a file's bands are often interleaved.
        with open_raster(first.path) as file:
            planes: Any = file.read([band.index for band in bands], window=window)
            is_masked = file.read_masks(1, window=window) == 0 if has_mask(file) else None
    else:
        planes = [band.stored(window) for band in bands]
    values = np.stack(list(map(Band.scale, bands, planes)), dtype=dtype, casting="unsafe")
    gaps = np.stack(list(map(Band.is_gap, bands, planes)))
    if first.dtype == np.uint8 or (first.no_data == 0 and not band_polarization(first.name)):
        gaps[:] = gaps.all(axis=0)  # One band alone may well be black or saturated.
    values[gaps if is_masked is None else gaps | is_masked] = np.nan
    return np.ascontiguousarray(np.moveaxis(values, 0, -1))
