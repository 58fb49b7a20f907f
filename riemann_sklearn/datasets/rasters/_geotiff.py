"""Rasters that GDAL reads, through rasterio."""

from __future__ import annotations

import contextlib
import importlib
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ._bands import Band, Tile

TIFF_SUFFIXES = (".tif", ".tiff")
#: Threads must take turns to change the warning filters.
_WARNINGS_LOCK = threading.Lock()


def require(module: str) -> Any:
    """Import a library of the ``radar`` extra."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Georeferenced rasters need {error.name}: pip install 'riemann-sklearn[radar]'."
        ) from error


@contextlib.contextmanager
def open_raster(path: Path | str, *args: Any, **options: Any) -> Iterator[Any]:
    """Open a raster, which need not be georeferenced."""
    rasterio = require("rasterio")
    unlocated = rasterio.errors.NotGeoreferencedWarning
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore", category=unlocated):
        file = rasterio.open(path, *args, **options)
    with file:
        yield file


class Grid(NamedTuple):
    """A coordinate system, if known, and the affine map from pixels to its coordinates."""

    crs: Any
    transform: Any


def read_grid(path: Path, driver: str | None = None) -> Grid | None:
    """Return a raster's georeferencing, from itself or the files beside it, if it has any."""
    with open_raster(path, driver=driver) as file:
        crs, transform = file.crs, file.transform
    if transform.is_identity and driver != "ENVI" and (world := world_file(path)):
        raise ValueError(
            f"{world} does not place {path.name}. A world file is six numbers, one to a line, in "
            "plain text without a byte order mark. Correct it, or remove it."
        )
    # PolSARpro writes pixels of 1 m from the origin of a UTM zone when it knows no better.
    if tuple(map(abs, transform[:6])) == (1, 0, 0, 0, 1, 0):
        return None
    # GDAL reads world files, but not the coordinate system that often lies beside them.
    if not crs and (named := _beside(path, [".prj"])):
        try:
            crs = require("rasterio").CRS.from_wkt(named.read_text("utf-8-sig").strip())
        except ValueError as error:
            raise ValueError(f"{named} is no coordinate system in WKT. Export it again.") from error
    return Grid(crs, transform)


def world_file(path: Path) -> Path | None:
    """Return the world file of an image: a.pgw, a.pngw or a.wld for a.png."""
    suffix = path.suffix
    return _beside(path, [f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"])


def _beside(path: Path, suffixes: list[str]) -> Path | None:
    names = {(path.stem + suffix).lower() for suffix in suffixes}
    return min((file for file in path.parent.iterdir() if file.name.lower() in names), default=None)


def _window(tile: Tile, shape: tuple[int, int]) -> tuple[tuple[int, int], ...]:
    return tuple(part.indices(length)[:2] for part, length in zip(tile, shape, strict=True))


@contextlib.contextmanager
def _open_pixels(path: Path) -> Iterator[Any]:
    with open_raster(path, driver="GTiff") as file:
        try:
            yield file
        except OSError as error:
            raise OSError(f"{path} is damaged. Copy or export it again.") from error


@dataclass(frozen=True, kw_only=True)
class RasterBand(Band):
    """The band `index` of a file, counted from 1."""

    index: int
    description: str

    def stored(self, tile: Tile) -> np.ndarray:
        with _open_pixels(self.path) as file:
            return file.read(self.index, window=_window(tile, self.shape))


def raster_bands(path: Path) -> list[RasterBand]:
    """Describe the bands of a file."""
    with open_raster(path, driver="GTiff") as file:
        return [
            RasterBand(
                path=path,
                shape=file.shape,
                dtype=np.dtype(file.dtypes[i].replace("complex_int16", "complex64")),
                gain=file.scales[i],
                offset=file.offsets[i],
                no_data=file.nodatavals[i],
                index=i + 1,
                description=file.descriptions[i] or "",
            )
            for i in range(file.count)
        ]


class RasterImage:
    """The bands of a GeoTIFF as an image, without any alpha band."""

    def __init__(self, path: Path) -> None:
        with open_raster(path, driver="GTiff") as file:
            kinds = [kind.name for kind in file.colorinterp]
            if "palette" in kinds or len(file.subdatasets) > 1:
                form = "a palette" if "palette" in kinds else "several pages"
                raise ValueError(f"{path} has {form}, not plain bands. Use read_image for it.")
        self.path = path
        self.bands = [b for b, k in zip(raster_bands(path), kinds, strict=True) if k != "alpha"]
        self.shape = (*self.bands[0].shape, len(self.bands))
        self.dtype = np.dtype(np.complex64 if self.bands[0].dtype.kind == "c" else np.float32)

    def read(self, tile: Tile) -> np.ndarray:
        """Return the pixels (rows, cols, bands), with NaN where there are none."""
        window, indices = _window(tile, self.shape[:2]), [band.index for band in self.bands]
        with _open_pixels(self.path) as file:
            stored = np.moveaxis(file.read(indices, window=window), 0, -1)
            present = file.read_masks(indices, window=window) > 0
        gains, offsets = np.array([(band.gain, band.offset) for band in self.bands], np.float32).T
        pixels = (stored * gains + offsets).astype(self.dtype, order="C")
        # One band alone may well be black or saturated.
        is_ordinary = stored.dtype == np.uint8 or self.bands[0].no_data == 0
        pixels[~(present.any(axis=0) if is_ordinary else present.all(axis=0))] = np.nan
        return pixels


def picture_grid(path: Path) -> Grid | None:
    """Return the georeferencing of a PNG, JPEG or the like, of which GDAL may not know the form."""
    try:
        return read_grid(path)
    except OSError as error:
        if world := world_file(path):
            raise ValueError(
                f"{path} cannot be read with its {world.name}. Export it as a GeoTIFF or PNG."
            ) from error
        return None
