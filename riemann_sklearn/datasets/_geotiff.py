"""Rasters that GDAL reads, through rasterio."""

from __future__ import annotations

import contextlib
import importlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._bands import Band, Tile

TIFF_SUFFIXES = (".tif", ".tiff")


def require(module: str) -> Any:
    """Import a library of the ``radar`` extra."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Georeferenced rasters need {error.name}: pip install 'riemann-sklearn[radar]'."
        ) from error


@contextlib.contextmanager
def open_raster(path: Path, *args: Any, **options: Any) -> Iterator[Any]:
    """Open a raster, which need not be georeferenced."""
    rasterio = require("rasterio")
    # ``catch_warnings`` is not safe among threads, so this one message stays off.
    warnings.filterwarnings("ignore", "Dataset has no geotransform", module="rasterio")
    with rasterio.open(path, *args, **options) as file:
        yield file


@dataclass(frozen=True, kw_only=True)
class RasterBand(Band):
    """The band `index` of a file, counted from 1."""

    index: int
    description: str

    def stored(self, tile: Tile) -> np.ndarray:
        window = [part.indices(length)[:2] for part, length in zip(tile, self.shape, strict=True)]
        with open_raster(self.path) as file:
            try:
                return file.read(self.index, window=window)
            except OSError as error:
                raise OSError(f"{self.path} is damaged. Copy or export it again.") from error


def raster_bands(path: Path) -> list[RasterBand]:
    """Describe the bands of a file."""
    with open_raster(path) as file:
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
