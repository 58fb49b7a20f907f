"""The files that scenes and labels depend on, which no output may replace."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ._dimap import snap_document
from ._gdal import NoRasterError, beside, open_raster, world_suffixes
from ._polsarpro import band_of, is_in_product

#: What belongs to a shapefile, a GeoPackage or a table. GDAL lists only a raster's files.
_COMPANIONS = [".shx", ".dbf", ".prj", ".cpg", ".csvt", ".gpkg-wal"]


def source_files(inputs: Iterable[Any]) -> Iterator[Path]:
    """Yield the inputs and all that they depend on, such as the sources of a VRT's sources."""
    found: set[str] = set()
    pending = {os.fspath(name) for name in inputs}
    while pending:
        yield from map(Path, pending)
        found |= pending
        parts = [part for name in pending for part in _parts(name)]
        pending = {str(part.parent.resolve() / part.name) for part in parts} - found


def _parts(name: str) -> list[Path]:
    """Return the files that one file or folder needs directly."""
    path = Path(name)
    parts: list[Any] = beside(path, [*_COMPANIONS, *world_suffixes(path)])
    if document := snap_document(path):
        return [document, *document.with_suffix(".data").rglob("*")]
    if path.is_dir():
        is_part = re.compile(r"config\.txt|mask_valid_pixels\.", re.IGNORECASE).match
        parts += [file for file in path.iterdir() if band_of(file.name) or is_part(file.name)]
    elif is_in_product(path):
        parts.append(path.parent)
    with contextlib.suppress(NoRasterError), open_raster(name) as file:
        parts += file.files
    return [found for part in [name, *parts] for found in _on_disk(os.fspath(part))]


def _on_disk(name: str) -> list[Path]:
    """Return the file of a name such as /vsizip/a.zip/b.tif or NETCDF:"a.nc":red, if it is here."""
    if os.path.exists(name):
        return [Path(name)]
    inner = Path(re.sub(r'^(/vsi\w+/\{?)+|^\w\w+:"|":[^"]*$|\}', "", name))
    return [path for path in (inner, *inner.parents) if os.path.isfile(path)]
