"""From the bands of a radar product, whoever wrote it, to its matrices."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..._linalg.chunks import chunks
from ..._linalg.matrices import hermitian_part
from ..._rasters.grids import Region
from ..._rasters.polarimetry import DUAL, POLARIZATIONS, QUAD, change_basis, to_pauli
from ._bands import Band

#: The name of a band of a coherency (T) or covariance (C) matrix, in lower case.
ELEMENT = re.compile(r"([tc])([1-9])([1-9])(_real|_imag)?")

#: SNAP's names of bands: an element, or the i or q of a channel. Around that may stand a
#: subswath, as in i_IW1_VV, or the date in a stack, as in C11_mst_02Jan2020.
_SNAP_BAND = re.compile(
    rf"(?P<element>{ELEMENT.pattern})(_.*)?|(?P<part>[iq])_(.*_)?(?P<channel>([hv]|[rl]c?)[hv])(_.*)?"
)


@dataclass(frozen=True)
class Product:
    """A scene of matrices `size` x `size` on disk.

    `basis` is "T" for Pauli's, and "C" for that of the channels themselves.
    """

    shape: tuple[int, int]
    bands: list[Band]
    #: What makes matrices of the values of the bands.
    assemble: Callable[[list[np.ndarray]], np.ndarray]
    size: int
    basis: str
    polarization: str
    mask: Band | None = None

    @property
    def common_basis(self) -> str:
        """Return the basis that all forms of this product are given in: Pauli's for quad-pol."""
        return {2: "C", 3: "T", 4: "T"}.get(self.size, self.basis)

    def read(self, window: Region, wanted: str) -> np.ndarray:
        """Return the matrices of a window in this basis, all NaN where a band has no value."""
        planes, m = [band.read(window) for band in self.bands], self.size
        out = np.empty((*planes[0].shape, m, m), np.complex64)
        for rows in chunks(len(out), 4 * out[0].size, multiple=1):  # Few enough to stay in cache.
            with np.errstate(invalid="ignore", over="ignore"):
                matrices = self.assemble([plane[rows] for plane in planes])
                if wanted != self.basis:
                    unitary = to_pauli(m) if wanted == "T" else to_pauli(m).conj().T
                    matrices = change_basis(matrices, unitary)
                sums = np.einsum("yxij->yx", matrices.view(np.float32))
            matrices[~np.isfinite(sums)] = np.nan
            out[rows] = matrices
        if self.mask is not None:
            out[~(self.mask.read(window) > 0)] = np.nan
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
    bands: list[Band] = []
    for i, j in zip(*np.triu_indices(m), strict=True):
        name = f"{letter}{i + 1}{j + 1}"
        parts = [band(name)] if i == j else [band(f"{name}_real"), band(f"{name}_imag")]
        # T44 is the power of HV - VH, which is zero once the two have been made equal.
        bands += parts if i == j and name != "T44" else map(_with_ordinary_zeros, parts)
    polarization = {2: pair, 3: QUAD, 4: QUAD}.get(m, f"{letter}{m}")
    return Product(common_shape(source, bands), bands, _from_triangle, m, letter, polarization)


def _from_triangle(planes: list[np.ndarray]) -> np.ndarray:
    """Return Hermitian matrices, given the real numbers of their upper triangle, row by row."""
    m, remaining = math.isqrt(len(planes)), iter(planes)
    matrices = np.zeros((*planes[0].shape, m, m), np.complex64)
    for i, j in zip(*np.triu_indices(m), strict=True):
        matrices.real[..., i, j] = matrices.real[..., j, i] = next(remaining)
        if i != j:
            matrices.imag[..., i, j] = imaginary = np.asarray(next(remaining), np.float32)
            matrices.imag[..., j, i] = -imaginary
    return matrices


def single_look_product(
    source: Path, bands: list[Band], polarization: str, is_bistatic: bool = False
) -> Product:
    """Combine two channels, or HH, HV, VH and VV. One antenna makes HV and VH the same.

    Each channel is one complex band, or a real and then an imaginary one.
    """
    is_quad = polarization == QUAD
    mixing = to_pauli(4)[: 4 if is_bistatic else 3] if is_quad else np.eye(2)
    if len(bands) > mixing.shape[1]:
        mixing = np.kron(mixing, [1, 1j])
    elif real := [band.path for band in bands if band.dtype.kind != "c"]:
        raise ValueError(f"{real[0]} is not complex. Export it with its phase.")
    shape, bands = common_shape(source, bands), list(map(_with_ordinary_zeros, bands))
    assemble = functools.partial(_from_channels, mixing)
    return Product(shape, bands, assemble, len(mixing), "T" if is_quad else "C", polarization)


def _from_channels(mixing: np.ndarray, planes: list[np.ndarray]) -> np.ndarray:
    """Return the matrices kk*, where `mixing` makes the vector k of a pixel's values."""
    vectors = np.stack(planes, axis=-1, dtype=complex) @ mixing.T
    matrices = vectors[..., :, None] * vectors[..., None, :].conj()
    matrices[~vectors.any(axis=-1)] = np.nan
    # Fused products are not exactly Hermitian.
    return np.ascontiguousarray(hermitian_part(matrices), np.complex64)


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
    return agreed_shape(source, {band.shape: band.name or Path(band.path).name for band in bands})


def agreed_shape(source: Path, claims: dict[tuple[int, int], str]) -> tuple[int, int]:
    """Return the size of the scene, given who claims which."""
    if len(claims) > 1:
        listed = ", ".join(f"{name} says {r} x {c}" for (r, c), name in claims.items())
        raise ValueError(f"The sizes in {source} disagree: {listed}. Correct the wrong one.")
    return next(iter(claims))
