"""One band on disk, and ENVI's description of the raw bands of radar products.

GDAL could read most of those, but it needs a header for each band, fills a short file with zeros,
and is not installed without the ``radar`` extra.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._gdal import check_size, damaged, parsing

_ENVI_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16", 12: "u2", 13: "u4"}
#: ``key = value``, where a value in braces may span lines.
_ENVI_FIELD = re.compile(r"(?m)^([^=\n]*)=[ \t]*(?:\{([^{}]*)\}|(.*))")
#: The fields that are read.
_REALS = NO_DATA, GAIN, OFFSET = "data ignore value", "data gain values", "data offset values"
_INTEGERS = "samples", "lines", "header offset", "data type", "byte order"


@dataclass(frozen=True, kw_only=True)
class Band:
    """A raster whose stored number v stands for ``gain * v + offset``, or for ``levels[v]``.

    It holds no open file, so it can be sent to other processes, and pages that were read
    do not stay in memory.
    """

    path: Any
    shape: tuple[int, int]
    dtype: np.dtype
    gain: float = 1.0
    offset: float = 0.0
    no_data: float | None = None
    name: str = ""
    #: For one colour of a palette, the level of each entry; NaN for a transparent one.
    levels: np.ndarray | None = None
    #: GDAL's numbers of this band and of the one that is transparency, which count from 1.
    index: int = 1
    alpha: int | None = None
    #: The first byte of a raw band, which is read without GDAL.
    start: int | None = None

    def __post_init__(self) -> None:
        if not (np.isfinite([self.gain, self.offset]).all() and self.gain):
            raise damaged(self.path, f"its gain is {self.gain} and its offset {self.offset}")

    def scale(self, stored: np.ndarray) -> np.ndarray:
        """Return the values that stored numbers stand for."""
        if self.levels is not None:
            return self.levels.take(stored, mode="clip")
        is_scaled = (self.gain, self.offset) != (1, 0)
        return stored * np.float64(self.gain) + self.offset if is_scaled else stored

    def is_gap(self, stored: np.ndarray) -> np.ndarray:
        """Tell which stored numbers are the no-data value."""
        marker = np.nan if self.no_data is None else self.no_data
        with np.errstate(over="ignore"):  # Headers round the largest float32 upwards.
            return stored == (np.float32(marker) if self.dtype.char in "fF" else marker)


def read_envi_header(path: Path) -> dict[str, Any]:
    """Return the fields that say how to read a single band."""
    with parsing(path):
        found = _ENVI_FIELD.findall(path.read_text("latin-1").lower())
        texts = {key.strip(): listed or plain for key, listed, plain in found}
        fields: dict[str, Any] = {key: int(texts[key]) for key in _INTEGERS if key in texts}
        fields |= {key: float(texts[key]) for key in _REALS if key in texts}
    if not fields:
        raise damaged(path, "it is not an ENVI header in plain text")
    return fields


def envi_band(path: Path, header: dict[str, Any]) -> Band:
    """Describe the file by its header's fields."""
    with parsing(f"The header of {path}"):
        order = {0: "<", 1: ">"}[header["byte order"]]
        band = Band(
            path=path,
            shape=(header["lines"], header["samples"]),
            dtype=np.dtype(order + _ENVI_TYPES[header["data type"]]),
            start=header.get("header offset", 0),
            gain=header.get(GAIN, 1.0),
            offset=header.get(OFFSET, 0.0),
            no_data=header.get(NO_DATA),
        )
    check_size(path, band.start, *band.shape, band.dtype)
    return band
