"""One band on disk, and ENVI's description of the raw bands of radar products.

GDAL could read most of those, but it needs a header for each band, fills a short file with zeros,
and is not installed without the ``radar`` extra.
"""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..._rasters.grids import Region

_ENVI_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16", 12: "u2", 13: "u4"}
#: ``key = value``, where a value in braces may span lines.
_ENVI_FIELD = re.compile(r"(?m)^([^=\n]*)=[ \t]*(?:\{([^{}]*)\}|(.*))")
#: The fields that are read, and the range of those that are whole numbers.
_ENVI_NUMBERS = {
    "samples": range(1, 2**31),
    "lines": range(1, 2**31),
    "header offset": range(2**31),
    "data type": range(16),
    "byte order": range(2),
    "data ignore value": None,
    "data gain values": None,
    "data offset values": None,
}


@dataclass(frozen=True, kw_only=True)
class Band:
    """A raster whose stored number v stands for ``gain * v + offset``.

    It holds no open file, so it can be sent to other processes, and pages that were read
    do not stay in memory.
    """

    path: Path
    shape: tuple[int, int]
    dtype: np.dtype
    gain: float = 1.0
    offset: float = 0.0
    no_data: float | None = None
    name: str = ""

    def __post_init__(self) -> None:
        if not (np.isfinite([self.gain, self.offset]).all() and self.gain):
            raise ValueError(f"The gain or offset of {self.path} is damaged. Export it again.")

    def stored(self, window: Region) -> np.ndarray:
        """Return the numbers as they are in the file."""
        raise NotImplementedError

    def read(self, window: Region) -> np.ndarray:
        """Return the values, with NaN where there are none."""
        stored = self.stored(window)
        values = self.scale(stored)
        return values if self.no_data is None else np.where(self.is_gap(stored), np.nan, values)

    def scale(self, stored: np.ndarray) -> np.ndarray:
        """Return the values that stored numbers stand for."""
        is_scaled = (self.gain, self.offset) != (1, 0)
        return stored * np.float64(self.gain) + self.offset if is_scaled else stored

    def is_gap(self, stored: np.ndarray) -> np.ndarray:
        """Tell which stored numbers are the no-data value."""
        marker = np.nan if self.no_data is None else self.no_data
        with np.errstate(over="ignore"):  # Headers round the largest float32 upwards.
            return stored == (np.float32(marker) if self.dtype.char in "fF" else marker)


@dataclass(frozen=True, kw_only=True)
class RawBand(Band):
    """Numbers row after row, from the byte `start` to the end of the file."""

    start: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        height, width = self.shape
        size, expected = self.path.stat().st_size, self.start + height * width * self.dtype.itemsize
        if size != expected:
            raise ValueError(
                f"{self.path} is {'truncated' if size < expected else 'too long'}: {size:,} bytes, "
                f"but {height} x {width} pixels take {expected:,}. Copy or export it again."
            )

    def stored(self, window: Region) -> np.ndarray:
        return np.array(np.memmap(self.path, self.dtype, "r", self.start, self.shape)[window])


def number(text: str, field: str, path: Path, allowed: range | None = None) -> float:
    """Parse a field of a header."""
    with contextlib.suppress(ValueError):
        if allowed is None or int(text) in allowed:
            return float(text)
    raise ValueError(
        f"{path} is damaged: its '{field}' is {text.strip()[:40]!r}, not one valid number. Export "
        "it again, with one band to each file."
    )


def read_envi_header(path: Path) -> dict[str, float]:
    """Return the fields that say how to read a single band."""
    fields = {}
    for key, listed, plain in _ENVI_FIELD.findall(path.read_text("latin-1").lower()):
        key = key.strip()
        if key in _ENVI_NUMBERS:
            fields[key] = number(listed or plain, key, path, _ENVI_NUMBERS[key])
    if not fields:
        raise ValueError(
            f"{path} is not an ENVI header in plain text, so the byte order is unknown. "
            "Copy or export it again."
        )
    return fields


def envi_band(path: Path, shape: tuple[int, int], header: dict[str, float]) -> RawBand:
    """Describe the file by its header's fields."""
    code = int(header.get("data type", 4))
    if code not in _ENVI_TYPES:
        raise ValueError(f"{path} has ENVI data type {code}. Export it as float32, type 4.")
    return RawBand(
        path=path,
        shape=shape,
        dtype=np.dtype((">" if header.get("byte order") else "<") + _ENVI_TYPES[code]),
        start=int(header.get("header offset", 0)),
        gain=header.get("data gain values", 1.0),
        offset=header.get("data offset values", 0.0),
        no_data=header.get("data ignore value"),
    )
