"""PolSARpro folders."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from .._checks.limits import MAX_BYTES
from .._linalg.chunks import chunks

_ELEMENT = re.compile(r"([tc])([1-9])([1-9])(_real|_imag)?\.bin(\.hdr)?")
_ENVI_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2"}
_MASK = "mask_valid_pixels.bin"


def read_polsarpro(
    folder: str | os.PathLike[str], *, memmap: str | os.PathLike[str] | None = None
) -> np.ndarray:
    """Read the coherency or covariance matrices of a PolSARpro folder (T3, C3, C2, T4, C4).

    The size comes from ``config.txt`` or the ENVI headers, and the byte order from the headers
    (little-endian without them). Letter case does not matter.

    Parameters
    ----------
    folder : path
        The folder with ``T11.bin``, ``T12_real.bin`` and so on.
    memmap : path, optional
        A new ``.npy`` file to hold the scene, for one that is too large for memory.

    Returns
    -------
    complex64 array of shape (rows, cols, m, m)
        Hermitian matrices, which are NaN where ``mask_valid_pixels.bin`` is zero.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import numpy as np
    >>> from riemann_sklearn.datasets import read_polsarpro
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "config.txt").write_text("Nrow\\n4\\n---\\nNcol\\n5\\n")
    ...     for name in ["C11", "C12_real", "C12_imag", "C22"]:
    ...         np.ones(20, "<f4").tofile(f"{folder}/{name}.bin")
    ...     print(read_polsarpro(folder).shape)
    (4, 5, 2, 2)
    """
    reader = _Folder(Path(folder).expanduser())
    letter, m = reader.matrix_kind()
    parts = {
        (i, j, part): reader.band(f"{letter}{i + 1}{j + 1}{'_' + part if i < j else ''}.bin")
        for i in range(m)
        for j in range(i, m)
        for part in (("real", "imag") if i < j else ("real",))
    }
    mask = reader.band(_MASK) if _MASK in reader.files else None
    shape = (*reader.shape, m, m)
    scene: np.ndarray
    if memmap is not None:
        Path(memmap).touch(exist_ok=False)  # Never overwrite a file.
        scene = open_memmap(memmap, "w+", np.complex64, shape)
    elif 8 * math.prod(shape) > MAX_BYTES:
        raise ValueError(
            f"The scene in {folder} needs {8 * math.prod(shape) / 1e9:.0f} GB; the limit in memory "
            f"is {MAX_BYTES / 1e9:g} GB. Pass memmap='scene.npy' to keep it on disk."
        )
    else:
        scene = np.zeros(shape, np.complex64)
    for rows in chunks(shape[0], math.prod(shape[1:]), multiple=1):
        for (i, j, part), band in parts.items():
            target = getattr(scene[rows], part)
            target[..., i, j] = band[rows]
            target[..., j, i] = band[rows] if part == "real" else -band[rows]
        if mask is not None:
            scene[rows][~(mask[rows] > 0)] = np.nan
    return scene


class _Folder:
    """The files of a folder by their lower-case names, and the size that they must all have."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise FileNotFoundError(f"{path} is not a folder. Name the one that holds T11.bin.")
        self.path, self.files = path, {file.name.lower(): file for file in path.iterdir()}
        config = self._numbers("config.txt", r"(nrow|ncol)\s+(\d+)")
        self._stated: dict[tuple[int, int], str] = {}
        if len(config) == 2:
            self._stated[config["nrow"], config["ncol"]] = "config.txt"
        for name, file in sorted(self.files.items()):
            header = self._header(name) if _ELEMENT.fullmatch(name) or name == _MASK else {}
            if {"lines", "samples"} <= header.keys():
                self._stated.setdefault(
                    (header["lines"], header["samples"]), f"the header of {file.name}"
                )

    def _numbers(self, name: str, pattern: str) -> dict[str, int]:
        text = self.files[name].read_text("latin-1").lower() if name in self.files else ""
        return {key: int(value) for key, value in re.findall(pattern, text)}

    def _header(self, name: str) -> dict[str, int]:
        """Read the ENVI header, which PolSARpro calls T11.bin.hdr and other tools T11.hdr."""
        pattern = r"(?m)^\s*(samples|lines|header offset|data type|byte order)\s*=\s*(\d+)"
        for candidate in (f"{name}.hdr", name.removesuffix(".bin") + ".hdr"):
            if candidate in self.files:
                if not (fields := self._numbers(candidate, pattern)):
                    raise ValueError(
                        f"{self.files[candidate]} is not an ENVI header in plain text, so the byte "
                        "order is unknown. Copy or export it again."
                    )
                return fields
        return {}

    @property
    def shape(self) -> tuple[int, int]:
        if not self._stated:
            raise FileNotFoundError(
                f"{self.path} has no config.txt with Nrow and Ncol, and no ENVI header with lines "
                "and samples, so the size of the scene is unknown."
            )
        if len(self._stated) > 1:
            claims = ", ".join(f"{name} says {r} x {c}" for (r, c), name in self._stated.items())
            raise ValueError(f"The sizes in {self.path} disagree: {claims}. Correct the wrong one.")
        return next(iter(self._stated))

    def matrix_kind(self) -> tuple[str, int]:
        """Return "T" or "C", and m. Any file of a row tells that the row should be there."""
        matches = [match for name in self.files if (match := _ELEMENT.fullmatch(name))]
        letters = {match[1].upper() for match in matches}
        if not letters:
            raise FileNotFoundError(
                f"{self.path} has no T11.bin or C11.bin. Name the matrix folder itself, such as T3."
            )
        if len(letters) > 1:
            raise ValueError(f"{self.path} holds both T and C files. Give each its own folder.")
        return letters.pop(), max(2, *(int(match[3]) for match in matches))

    def band(self, name: str) -> np.ndarray:
        """Map one file (rows, cols)."""
        if name.lower() not in self.files:
            raise FileNotFoundError(f"{name} is missing from {self.path}. Copy or export it again.")
        file, header = self.files[name.lower()], self._header(name.lower())
        if (code := header.get("data type", 4)) not in _ENVI_TYPES:
            raise ValueError(f"{file} has ENVI data type {code}. Export it as float32, type 4.")
        dtype = np.dtype((">" if header.get("byte order") else "<") + _ENVI_TYPES[code])
        offset, (height, width) = header.get("header offset", 0), self.shape
        if (size := file.stat().st_size) != (expected := offset + height * width * dtype.itemsize):
            raise ValueError(
                f"{file} is {'truncated' if size < expected else 'too long'}: {size:,} bytes, "
                f"but {height} x {width} pixels take {expected:,}. Copy or export it again."
            )
        return np.memmap(file, dtype, "r", offset, (height, width))
