"""Folders with a file for each element, as PolSARpro and polsartools write them."""

from __future__ import annotations

import math
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap

from ..._checks.limits import MAX_BYTES
from ..._checks.parameters import check_choice
from ..._linalg.chunks import chunks
from ..._rasters.grids import Grid
from ..._rasters.polarimetry import DUAL, QUAD
from ._bands import GAIN, OFFSET, Band, envi_band, read_envi_header
from ._gdal import TIFF_SUFFIXES, read_grid
from ._pixels import raster_bands
from ._products import ELEMENT, Product, agreed, matrix_product, single_look_product

_MASK = "mask_valid_pixels"
_BAND_SUFFIXES = (".bin", ".hdr", ".bin.hdr", *TIFF_SUFFIXES)
_CHANNELS = ("s11", "s12", "s21", "s22")
#: Which channels make a dual-pol scene, in their order. PolSARpro calls the first three pp1, pp2
#: and pp3. polsartools stores any two as the first or the last pair, so those name none.
_PAIRS: dict[tuple[str, ...], str | None] = {
    ("s11", "s21"): None,
    ("s12", "s22"): "VV-VH",
    ("s11", "s22"): "HH-VV",
    ("s11", "s12"): None,
}
#: The channels by the PolarType of config.txt, and by the names that polsartools gives to folders.
_POLARIZATIONS = {
    **dict.fromkeys(["pp1", "c2hx"], "HH-HV"),
    **dict.fromkeys(["pp2", "c2vx"], "VV-VH"),
    **dict.fromkeys(["pp3", "c2hv", "t2hv"], "HH-VV"),
}


def read_polsarpro(
    folder: str | os.PathLike[str],
    *,
    memmap: str | os.PathLike[str] | None = None,
    basis: str | None = None,
) -> np.ndarray:
    """Read the matrices of a PolSARpro folder (T3, C3, C2, T2, T4, C4 or S2) into an array.

    The size comes from ``config.txt`` or the ENVI headers. The headers also give the gain,
    the offset, the no-data value and the byte order, which is little-endian if none states it.
    Letter case does not matter.

    Parameters
    ----------
    folder : path
        The folder with ``T11.bin``, ``T12_real.bin`` and so on.
    memmap : path, optional
        A new ``.npy`` file to hold the scene, for one that is too large for memory.
    basis : {"T", "C"}, optional
        Whether to give coherency (T) or covariance (C) matrices, whichever the files hold. An
        array does not say which it is, and a model is right only in the basis that it was fitted
        in. So by default quad-pol comes as T and two channels as C, as from :func:`open_scene`,
        and a folder in the other basis (C3, C4 or T2) is refused until you choose.

    Returns
    -------
    complex64 array of shape (rows, cols, m, m)
        Hermitian matrices, which are NaN where a file has no data, or where
        ``mask_valid_pixels.bin`` is zero.

    See Also
    --------
    open_scene : Opens more formats, lazily, and keeps the georeferencing and the polarisation.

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
    product = Folder(Path(folder).expanduser()).product()
    wanted = _choose_basis(product, basis, folder)
    shape = (*product.shape, product.size, product.size)
    scene: np.ndarray
    if memmap is not None:
        Path(memmap).touch(exist_ok=False)  # Never overwrite a file.
        scene = open_memmap(memmap, "w+", np.complex64, shape)
    elif 8 * math.prod(shape) > MAX_BYTES:
        raise ValueError(
            f"The scene in {folder} needs {8 * math.prod(shape) / 1e9:.0f} GB; the limit in memory "
            f"is {MAX_BYTES / 1e9:g} GB. Use open_scene, or pass memmap='scene.npy'."
        )
    else:
        scene = np.empty(shape, np.complex64)
    for rows in chunks(shape[0], math.prod(shape[1:]), multiple=1):
        scene[rows] = product.read((rows, slice(0, shape[1])), wanted)
    return scene


def _choose_basis(product: Product, basis: str | None, folder: object) -> str:
    """Never guess: converting would mislead one model, and not converting another."""
    stored, common, m = product.basis, product.common_basis, product.size
    if basis is None:
        if stored != common:
            raise ValueError(
                f"{folder} holds {stored}{m} matrices, and a model is right only in the basis "
                f"that it was fitted in. Pass basis={common!r} to convert them to {common}{m}, as "
                f"open_scene does, or basis={stored!r} for a model that was fitted on {stored}{m}."
            )
        return common
    check_choice("basis", basis, ("T", "C"))
    if basis not in (stored, common) and product.polarization not in (QUAD, "HH-VV"):
        raise ValueError(
            f"{folder} holds {stored}{m} matrices of neither quad-pol nor HH-VV, so they have no "
            "other basis. Leave out basis."
        )
    return basis


def band_of(filename: str) -> str | None:
    """Return the band, in lower case, that a file holds or describes."""
    stem, _, suffix = filename.lower().partition(".")
    is_band = ELEMENT.fullmatch(stem) or stem in _CHANNELS
    return stem if is_band and f".{suffix}" in _BAND_SUFFIXES else None


def is_in_product(path: Path) -> bool:
    """Tell whether a file is named as a band, in a folder that holds a radar product.

    Any picture may be called t12.tif or s11.tif, so it takes raw files, or phases, to make one.
    """
    siblings = path.parent.glob("*") if band_of(path.name) else []
    return any(
        file.suffix.lower() not in TIFF_SUFFIXES
        or file.stem.lower().endswith("_imag")
        or raster_bands(file)[0].dtype.kind == "c"
        for file in siblings
        if band_of(file.name)
    )


class Folder:
    """The files of a folder by their lower-case names, and what they say of each other."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.files = {file.name.lower(): file for file in sorted(self.path.glob("*"))}
        #: The bands that any file speaks of, be it only a header.
        self.names = set(filter(None, map(band_of, self.files)))
        if not self.names:
            raise FileNotFoundError(
                f"{self.path} has no T11.bin, C11.bin or s11.bin, nor such a GeoTIFF. "
                "Name the matrix folder itself, such as T3, or else the files of the bands."
            )
        config = self.files["config.txt"].read_text("latin-1") if "config.txt" in self.files else ""
        self.config = dict(re.findall(r"(nrow|ncol|polarcase|polartype)\s+(\w+)", config.lower()))
        self.headers = {
            name: read_envi_header(file)
            for name, file in self.files.items()
            if name.endswith(".hdr") and (band_of(name) or name == f"{_MASK}.bin.hdr")
        }

    def _stated(self, field: str, claims: dict[int, str]) -> int | None:
        """Return the value of a field that the `claims` and all headers with it agree on."""
        stated = {h[field]: self.files[name].name for name, h in self.headers.items() if field in h}
        return agreed(self.path, field, stated | claims)

    def _header(self, name: str) -> dict[str, Any]:
        """Return a band's ENVI header, completed from the others, since one program wrote all."""
        # PolSARpro calls it T11.bin.hdr, and other tools T11.hdr.
        own = self.headers.get(f"{name}.hdr", {}) | self.headers.get(f"{name}.bin.hdr", {})
        scales = {(h.get(GAIN, 1), h.get(OFFSET, 0)) for h in self.headers.values()}
        if not own and name != _MASK and scales - {(1, 0)}:
            raise ValueError(f"No header gives the gain of {self.files[f'{name}.bin']}. Add it.")
        if "byte order" not in own:
            own["byte order"] = self._stated("byte order", {}) or 0
        for field, key in ("lines", "nrow"), ("samples", "ncol"):
            size = self.config.get(key, "")
            own[field] = self._stated(field, {int(size): "config.txt"} if size.isdecimal() else {})
            if not own[field]:
                raise FileNotFoundError(
                    f"{self.path} has no config.txt with Nrow and Ncol, and no ENVI header with "
                    "lines and samples, so the size of the scene is unknown."
                )
        return {"data type": 6 if name in _CHANNELS else 4} | own

    def band(self, name: str) -> Band:
        """Describe the band with this name, such as T12_real."""
        key = name.lower()
        # A band that is there in both forms is read in the one that the first element has.
        first = min(self.names)
        suffixes = sorted((".bin", *TIFF_SUFFIXES), key=lambda end: first + end not in self.files)
        for suffix in suffixes:
            if file := self.files.get(key + suffix):
                if suffix in TIFF_SUFFIXES:
                    return raster_bands(file)[0]
                return envi_band(file, self._header(key))
        raise FileNotFoundError(
            f"{name}{suffixes[0]} is missing from {self.path}. Copy or export it again."
        )

    def _element(self, name: str) -> Band:
        """Describe an element. polsartools leaves the 1/√2 out of T2, which doubles it."""
        band, is_t2 = self.band(name), max(self.names) == "t22"
        # PolSARpro writes no GeoTIFFs, and always a config.txt and a T11.bin.hdr.
        has_its_files = "config.txt" in self.files or "t11.bin.hdr" in self.files
        is_polsarpro = has_its_files and band.path.suffix.lower() == ".bin"
        return replace(band, gain=band.gain / 2) if is_t2 and not is_polsarpro else band

    def product(self) -> Product:
        """Describe the scene."""
        by_config = _POLARIZATIONS.get(self.config.get("polartype", ""), DUAL)
        pair = _POLARIZATIONS.get(self.path.name.lower(), by_config)
        if self.names <= set(_CHANNELS):
            names = tuple(sorted(self.names))
            channels = names if names in _PAIRS else _CHANNELS
            polarization = _PAIRS.get(channels, QUAD) or pair
            is_bistatic = self.config.get("polarcase") == "bistatic"
            bands = list(map(self.band, channels))
            product = single_look_product(self.path, bands, polarization, is_bistatic)
        else:
            product = matrix_product(self.path, self.names, self._element, pair)
        return replace(product, mask=self.band(_MASK) if f"{_MASK}.bin" in self.files else None)

    def grid(self) -> Grid | None:
        """Return the georeferencing, which often only the first element's header holds."""
        grids = (read_grid(self.band(name).path) for name in sorted(self.names))
        return next(filter(None, grids), None)
