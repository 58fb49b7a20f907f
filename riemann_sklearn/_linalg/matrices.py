"""Small operations on stacks of Hermitian matrices."""

from __future__ import annotations

import numpy as np


def dimension(m: int, hermitian: bool) -> int:
    """Return the dimension p of the manifold of m by m matrices."""
    return m * m if hermitian else m * (m + 1) // 2


def dimension_of(matrices: np.ndarray) -> int:
    """Return the dimension of the manifold that these matrices lie on."""
    return dimension(matrices.shape[-1], matrices.dtype.kind == "c")


def double_dtype(*arrays: np.ndarray) -> type:
    """Return the double-precision dtype that holds all these arrays."""
    return complex if any(array.dtype.kind == "c" for array in arrays) else float


def adjoint(matrices: np.ndarray) -> np.ndarray:
    """Return the conjugate transposes."""
    return matrices.swapaxes(-1, -2).conj()


def hermitian_part(matrices: np.ndarray) -> np.ndarray:
    """Return matrices that are Hermitian to the last bit."""
    half = np.multiply(matrices, 0.5, dtype=double_dtype(matrices))
    return half + adjoint(half)


def diagonals(matrices: np.ndarray) -> np.ndarray:
    """Return a real view of the diagonals."""
    return np.einsum("...ii->...i", matrices).real


def with_bands(matrices: np.ndarray) -> np.ndarray:
    """View (n, m, m) as (n, 1, m, m)."""
    return matrices[:, None] if matrices.ndim == 3 else matrices


def positive_median(values: np.ndarray) -> np.ndarray:
    """Return the median along the first axis of values >= 0, leaving out zeros unless all are."""
    ordered, count = np.sort(values, axis=0), len(values)
    doubled = count + (ordered == 0).sum(axis=0)
    middles = np.minimum([(doubled - 1) // 2, doubled // 2], count - 1)
    return np.take_along_axis(ordered, middles, axis=0).mean(axis=0)


def unit_diagonal(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices scaled to unit diagonal, and the divisors. Zero rows stay zero."""
    scales = np.sqrt(np.abs(diagonals(matrices), dtype=float))
    scales[scales == 0] = 1
    divisors = scales[..., :, None] * scales[..., None, :]
    return matrices / divisors, divisors


def raise_spectrum(matrices: np.ndarray, floor: float) -> np.ndarray:
    """Raise the eigenvalues that are below `floor` times their mean to that level."""
    values, vectors = np.linalg.eigh(matrices)
    deficits = np.maximum(floor * values.mean(axis=-1, keepdims=True) - values, 0)
    return hermitian_part(matrices + vectors * deficits[..., None, :] @ adjoint(vectors))


def raise_scaled_spectrum(matrices: np.ndarray, floor: float) -> np.ndarray:
    """Apply `raise_spectrum` at unit diagonal, so that the channels' units do not matter."""
    correlations, divisors = unit_diagonal(matrices)
    return raise_spectrum(correlations, floor) * divisors
