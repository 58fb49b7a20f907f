"""From the bands of a radar product, whoever wrote it, to its matrices."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..._linalg.chunks import chunks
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

#: One complex band, or a real and an imaginary one.
Parts = tuple[Band, ...]


@dataclass(frozen=True, kw_only=True)
class Product:
    """A scene on disk.

    `basis` is "T" for Pauli's, and "C" for that of the channels themselves.
    """

    shape: tuple[int, int]
    basis: str
    polarization: str
    mask: Band | None = None

    @property
    def size(self) -> int:
        """Return m."""
        raise NotImplementedError

    def _planes(self, window: Region) -> list[np.ndarray]:
        """Read the bands."""
        raise NotImplementedError

    def _matrices(self, planes: list[np.ndarray]) -> np.ndarray:
        """Put some rows of the `_planes` together."""
        raise NotImplementedError

    @property
    def common_basis(self) -> str:
        """Return the basis that all forms of this product are given in: Pauli's for quad-pol."""
        return {2: "C", 3: "T", 4: "T"}.get(self.size, self.basis)

    def read(self, window: Region, wanted: str) -> np.ndarray:
        """Return the matrices of a window in this basis, all NaN where a band has no value."""
        planes, m = self._planes(window), self.size
        out = np.empty((*planes[0].shape, m, m), np.complex64)
        for rows in chunks(len(out), 4 * out[0].size, multiple=1):  # Few enough to stay in cache.
            with np.errstate(invalid="ignore", over="ignore"):
                matrices = self._matrices([plane[rows] for plane in planes])
                if wanted != self.basis:
                    matrices = change_basis(
                        matrices, to_pauli(m) if wanted == "T" else to_pauli(m).conj().T
                    )
                sums = np.einsum(
                    "yxi->yx", matrices.view(np.float32).reshape(-1, out.shape[1], 2 * m * m)
                )
            matrices[~np.isfinite(sums)] = np.nan
            out[rows] = matrices
        if self.mask is not None:
            out[~(self.mask.read(window) > 0)] = np.nan
        return out


@dataclass(frozen=True, kw_only=True)
class MatrixProduct(Product):
    """The upper triangle of a Hermitian matrix, by row and column."""

    elements: dict[tuple[int, int], Parts]

    @property
    def size(self) -> int:
        return max(self.elements)[0] + 1

    def _planes(self, window: Region) -> list[np.ndarray]:
        return [
            # T44 is the power of HV - VH, which is zero once the two have been made equal.
            band.read(window, is_power=i == j and (self.basis, i) != ("T", 3))
            for (i, j), parts in self.elements.items()
            for band in parts
        ]

    def _matrices(self, planes: list[np.ndarray]) -> np.ndarray:
        matrices = np.zeros((*planes[0].shape, self.size, self.size), np.complex64)
        remaining = iter(planes)
        for i, j in self.elements:
            matrices.real[..., i, j] = matrices.real[..., j, i] = next(remaining)
            if i != j:
                matrices.imag[..., i, j] = imaginary = np.asarray(next(remaining), np.float32)
                matrices.imag[..., j, i] = -imaginary
        return matrices


@dataclass(frozen=True, kw_only=True)
class SingleLookProduct(Product):
    """Complex channels, which `mixing` turns into the vector k of the matrix kk*."""

    channels: list[Parts]
    mixing: np.ndarray

    @property
    def size(self) -> int:
        return len(self.mixing)

    def _planes(self, window: Region) -> list[np.ndarray]:
        return [
            first.read(window) + 1j * second[0].read(window) if second else first.read(window)
            for first, *second in self.channels
        ]

    def _matrices(self, planes: list[np.ndarray]) -> np.ndarray:
        vectors = np.stack(planes, axis=-1, dtype=complex) @ self.mixing.T
        matrices = (vectors[..., :, None] * vectors[..., None, :].conj()).astype(np.complex64)
        matrices = (
            matrices + matrices.swapaxes(-1, -2).conj()
        ) / 2  # Fused products are not exact.
        matrices[~vectors.any(axis=-1)] = np.nan
        return np.ascontiguousarray(matrices)


def matrix_product(
    source: Path,
    names: Collection[str],
    band: Callable[[str], Band],
    dual_polarization: str,
    mask: Band | None = None,
) -> MatrixProduct:
    """Gather the elements among the lower-case `names`. Any element of a row calls for all."""
    matches = [match for name in names if (match := ELEMENT.fullmatch(name))]
    if len(letters := {match[1].upper() for match in matches}) > 1:
        raise ValueError(f"{source} holds both T and C elements. Give each matrix its own folder.")
    letter, m = letters.pop(), max(2, *(int(match[3]) for match in matches))
    elements = {
        (i, j): tuple(
            band(f"{letter}{i + 1}{j + 1}{part}")
            for part in (["_real", "_imag"] if i < j else [""])
        )
        for i in range(m)
        for j in range(i, m)
    }
    return MatrixProduct(
        shape=_common_shape(source, elements.values()),
        basis=letter,
        polarization={2: dual_polarization, 3: QUAD, 4: QUAD}.get(m, f"{letter}{m}"),
        mask=mask,
        elements=elements,
    )


def single_look_product(
    source: Path,
    channels: list[Parts],
    dual_polarization: str,
    mask: Band | None = None,
    is_bistatic: bool = False,
) -> SingleLookProduct:
    """Combine two channels, or HH, HV, VH and VV. One antenna makes HV and VH the same."""
    for parts in channels:
        if len(parts) == 1 and parts[0].dtype.kind != "c":
            raise ValueError(f"{parts[0].path} is not complex. Export it with its phase.")
    is_quad = len(channels) == 4
    return SingleLookProduct(
        shape=_common_shape(source, channels),
        basis="T" if is_quad else "C",
        polarization=QUAD if is_quad else dual_polarization,
        mask=mask,
        channels=channels,
        mixing=to_pauli(4)[: 4 if is_bistatic else 3] if is_quad else np.eye(2),
    )


def polarization_of(channels: Collection[str]) -> str:
    """Name the pair among these channels, such as "VH" and "VV"."""
    known = {name.replace("C", "") for name in channels if re.fullmatch("([HV]|[RL]C?)[HV]", name)}
    return next((name for name in POLARIZATIONS if set(name.split("-")) == known), DUAL)


def is_radar_band(name: str) -> bool:
    """Tell whether `named_product` has a use for a band with this name."""
    return bool(_SNAP_BAND.fullmatch(name.lower()))


def named_product(source: Path, bands: list[Band], dual_polarization: str) -> Product:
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
        return matrix_product(source, found, named_band, dual_polarization)
    channels = {key[2:].upper() for key in found}
    polarization = polarization_of(channels)
    if polarization == DUAL and len(channels) < 3:
        raise ValueError(
            f"{source} holds neither a matrix (T11, C11, ...) nor two complex channels (i_VV, "
            f"...), but {', '.join(band.name for band in bands[:6])}. Export a polarimetric "
            "matrix, or intensities."
        )
    order = ["HH", "HV", "VH", "VV"] if polarization == DUAL else polarization.split("-")
    parts: list[Parts] = [(named_band(f"i_{name}"), named_band(f"q_{name}")) for name in order]
    return single_look_product(source, parts, polarization)


def _common_shape(source: Path, entries: Collection[Parts]) -> tuple[int, int]:
    return agreed_shape(source, {band.shape: band.path.name for parts in entries for band in parts})


def agreed_shape(source: Path, claims: dict[tuple[int, int], str]) -> tuple[int, int]:
    """Return the size of the scene, given who claims which."""
    if len(claims) > 1:
        listed = ", ".join(f"{name} says {r} x {c}" for (r, c), name in claims.items())
        raise ValueError(f"The sizes in {source} disagree: {listed}. Correct the wrong one.")
    return next(iter(claims))
