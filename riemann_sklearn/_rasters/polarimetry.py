"""The bases and the names of radar polarisations."""

from __future__ import annotations

import re

import numpy as np

#: All four channels; and two channels of a product that does not say which.
QUAD, DUAL = "quad", "dual"
POLARIZATIONS = (QUAD, "HH-HV", "VV-VH", "HH-VV", "RH-RV", "LH-LV", DUAL)


def band_polarization(name: str) -> str | None:
    """Return "VV" for a band named VV, Sigma0_VV or gamma0_vv_db, and None if it is no power."""
    words = set(re.findall("[A-Z]+", name.upper()))
    found = words & {"HH", "HV", "VH", "VV"}
    is_power = len(found) == 1 and not words & {"I", "Q", "PHASE", "COH", "COHERENCE"}
    return found.pop() if is_power else None


def to_pauli(m: int) -> np.ndarray:
    """Return the unitary U of T = U C U*.

    C is the covariance of (HH, VV), of (HH, √2 HV, VV), or of (HH, HV, VH, VV).
    """
    rows: dict[int, list[list[complex]]] = {
        2: [[1, 1], [1, -1]],
        3: [[1, 0, 1], [1, 0, -1], [0, 2**0.5, 0]],
        4: [[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1j, -1j, 0]],
    }
    if m not in rows:
        raise ValueError(f"Matrices of {m} x {m} have no Pauli basis; those up to 4 x 4 do.")
    return np.array(rows[m], complex) / 2**0.5


def change_basis(matrices: np.ndarray, unitary: np.ndarray) -> np.ndarray:
    """Return U X U*, in the precision of X."""
    # As one product of large matrices, which is far quicker than many small ones.
    flat = matrices.reshape(-1, len(unitary) ** 2) @ np.kron(unitary, unitary.conj()).T / 2
    half = flat.reshape(matrices.shape)
    return (half + half.swapaxes(-1, -2).conj()).astype(matrices.dtype, order="C")
