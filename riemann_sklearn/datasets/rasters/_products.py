"""From the bands of a radar product, whoever wrote it, to its matrices."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..._linalg.chunks import chunks
from ..._linalg.matrices import hermitian_part
from ..._rasters.grids import Region
from ..._rasters.polarimetry import DUAL, POLARIZATIONS, QUAD, change_basis, to_pauli
from ._bands import Band
from ._pixels import read_pixels

#: The name of a band of a coherency (T) or covariance (C) matrix, in lower case.
ELEMENT = re.compile(r"([tc])([1-9])([1-9])(_real|_imag)?")

#: SNAP's names of bands: an element, or the i or q of a channel. Around that may stand a
#: subswath, as in i_IW1_VV, or the date in a stack, as in C11_mst_02Jan2020.
_SNAP_BAND = re.compile(
    rf"(?P<element>{ELEMENT.pattern})(_.*)?|(?P<part>[iq])_(.*_)?(?P<channel>([hv]|[rl]c?)[hv])(_.*)?"
)


@dataclass(frozen=True)
class Product:
    """A scene of matrices on disk. `basis` is "T" for Pauli's, and "C" for the channels' own."""

    shape: tuple[int, int]
    bands: list[Band]
    #: What each band adds for a value of 1: to the matrix, or to the vector k of a single look,
    #: whose matrix is kk*. The shape is (bands, m, m) or (bands, m).
    weights: np.ndarray
    basis: str
    polarization: str
    mask: Band | None = None

    @property
    def size(self) -> int:
        """Return the number of channels, m."""
        return self.weights.shape[1]

    @property
    def common_basis(self) -> str:
        """Return the basis that all forms of this product are given in: Pauli's for quad-pol."""
        return {2: "C", 3: "T", 4: "T"}.get(self.size, self.basis)

    def read(self, window: Region, wanted: str) -> np.ndarray:
        """Return the matrices of a window in this basis, all NaN where a band has no value."""
        planes, m = [read_pixels([band], window)[..., 0] for band in self.bands], self.size
        out = np.empty((*planes[0].shape, m, m), np.complex64)
        for rows in chunks(len(out), 4 * out[0].size, multiple=1):  # Few enough to stay in cache.
            values = np.stack([plane[rows] for plane in planes])
            with np.errstate(invalid="ignore", over="ignore"):
                matrices = np.tensordot(values, self.weights, (0, 0))
                if self.weights.ndim == 2:  # Fused products are not exactly Hermitian.
                    matrices = hermitian_part(matrices[..., None] * matrices[..., None, :].conj())
                    matrices[~values.any(axis=0)] = np.nan
                if wanted != self.basis:
                    unitary = to_pauli(m) if wanted == "T" else to_pauli(m).conj().T
                    matrices = change_basis(matrices, unitary)
            matrices[~np.isfinite(values).all(axis=0)] = np.nan
            out[rows] = matrices
        if self.mask is not None:
            out[~(read_pixels([self.mask], window)[..., 0] > 0)] = np.nan
        return out


def matrix_product(
    source: Path, names: Collection[str], band: Callable[[str], Band], pair: str
) -> Product:
    """Gather the elements among the lower-case `names`. Any element of a row calls for all.

    `pair` is the polarisation if there are two channels.
    """
    matches = list(filter(None, map(ELEMENT.fullmatch, names)))
    letters = {match[1].upper() for match in matches}
    if len(letters) > 1:
        raise ValueError(f"{source} holds both T and C elements. Give each matrix its own folder.")
    letter, m = letters.pop(), max(2, *(int(match[3]) for match in matches))
    bands, weights = [], []
    for i, j in zip(*np.triu_indices(m), strict=True):
        name, unit = f"{letter}{i + 1}{j + 1}", np.outer(np.eye(m)[i], np.eye(m)[j])
        parts = [band(name)] if i == j else [band(f"{name}_real"), band(f"{name}_imag")]
        # T44 is the power of HV - VH, which is zero once the two have been made equal.
        bands += parts if i == j and name != "T44" else list(map(_with_ordinary_zeros, parts))
        weights += [unit] if i == j else [unit + unit.T, 1j * (unit - unit.T)]
    polarization = {2: pair, 3: QUAD, 4: QUAD}.get(m, f"{letter}{m}")
    shape = common_shape(source, bands)
    return Product(shape, bands, np.array(weights, "c8"), letter, polarization)


def single_look_product(
    source: Path, bands: list[Band], polarization: str, is_bistatic: bool = False
) -> Product:
    """Combine two channels, or HH, HV, VH and VV. One antenna makes HV and VH the same.

    Each channel is one complex band, or a real and then an imaginary one.
    """
    is_quad, real = polarization == QUAD, [band.path for band in bands if band.dtype.kind != "c"]
    mixing = to_pauli(4)[: 4 if is_bistatic else 3] if is_quad else np.eye(2)
    if len(bands) > mixing.shape[1]:
        mixing = np.kron(mixing, [1, 1j])
    elif real:
        raise ValueError(f"{real[0]} is not complex. Export it with its phase.")
    shape, bands = common_shape(source, bands), list(map(_with_ordinary_zeros, bands))
    return Product(shape, bands, mixing.T, "T" if is_quad else "C", polarization)


def _with_ordinary_zeros(band: Band) -> Band:
    """Writers declare 0 as no data in every band, but only as a power is it no ordinary value."""
    return replace(band, no_data=band.no_data or None)


def polarization_of(channels: Collection[str]) -> str:
    """Name the pair among these channels, such as "VH" and "VV"."""
    known = {name.replace("C", "") for name in channels if re.fullmatch("([HV]|[RL]C?)[HV]", name)}
    return next((name for name in POLARIZATIONS if set(name.split("-")) == known), DUAL)


def is_radar_band(name: str) -> bool:
    """Tell whether `named_product` has a use for a band with this name."""
    return bool(_SNAP_BAND.fullmatch(name.lower()))


def named_product(source: Path, bands: list[Band], pair: str) -> Product:
    """Describe a product whose bands are named as SNAP names them."""
    found: dict[str, Band] = {}
    for band in bands:
        if match := _SNAP_BAND.fullmatch(band.name.lower()):
            key = match["element"] or f"{match['part']}_{match['channel'].replace('c', '')}"
            if found.setdefault(key, band) is not band:
                raise ValueError(
                    f"{source} holds several dates or subswaths: {found[key].name} and "
                    f"{band.name}. Export each to a product of its own, and open them as a list."
                )

    def named_band(key: str) -> Band:
        if key.lower() not in found:
            raise ValueError(f"{source} lacks the band {key}. Export it with all its bands.")
        return found[key.lower()]

    if any(map(ELEMENT.fullmatch, found)):
        return matrix_product(source, found, named_band, pair)
    channels = {key[2:].upper() for key in found}
    polarization = polarization_of(channels)
    if polarization == DUAL and len(channels) < 3:
        raise ValueError(
            f"{source} holds neither a matrix (T11, C11, ...) nor two complex channels (i_VV, "
            f"...), but {', '.join(band.name for band in bands[:6])}. Export a polarimetric "
            "matrix, or intensities."
        )
    order = ["HH", "HV", "VH", "VV"] if polarization == DUAL else polarization.split("-")
    parts = [named_band(f"{part}_{name}") for name in order for part in "iq"]
    return single_look_product(source, parts, QUAD if len(order) == 4 else polarization)


def common_shape(source: Path, bands: list[Band]) -> tuple[int, int]:
    """Return the size that all the bands have."""
    claims = {band.shape: band.name or Path(band.path).name for band in bands}
    return agreed(source, "size", claims)


def agreed(source: Path, what: str, claims: dict[Any, str]) -> Any:
    """Return the one value that is claimed, if any is, given who claims which."""
    if len(claims) > 1:
        listed = ", ".join(f"{name} says {value}" for value, name in claims.items())
        raise ValueError(f"In {source}, {listed} for the {what}. Correct the wrong one.")
    return next(iter(claims), None)
