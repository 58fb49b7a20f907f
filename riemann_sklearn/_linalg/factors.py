"""Cholesky factors and numerical rank."""

from __future__ import annotations

import functools
import math

import numpy as np

from .matrices import adjoint, diagonals, from_factors, hermitian_part, with_bands
from .operations import factors_and_margins

#: Beyond this spread of eigenvalues, only the slower SVD of a factor finds the small ones exactly.
_STIFF = 1e-6


@functools.cache
def rank_tolerance(dtype: np.dtype, m: int) -> float:
    """Return the eigenvalue, at unit diagonal, that rounding in `dtype` can give a null space."""
    epsilon = float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0.0
    return max(4 * epsilon * math.sqrt(m), 1e-13)


def rank_tolerances(matrices: np.ndarray) -> np.ndarray:
    """Return each matrix's `rank_tolerance`: that of single precision if it was widened from it.

    Whole numbers fit single precision too, but are exact.
    """
    single = np.dtype(np.complex64 if matrices.dtype.kind == "c" else np.float32)
    with np.errstate(all="ignore"):
        fits, is_whole = matrices.astype(single) == matrices, matrices.round() == matrices
    own, widened = (rank_tolerance(dtype, matrices.shape[-1]) for dtype in (matrices.dtype, single))
    return np.where(fits.all(axis=(-2, -1)) & ~is_whole.all(axis=(-2, -1)), max(own, widened), own)


@functools.cache
def sure_margin(dtype: np.dtype, m: int) -> float:
    """Return the margin that proves full rank, even if the matrix once was in single precision."""
    return max(rank_tolerance(dtype, m), rank_tolerance(np.dtype(np.float32), m))


def find_doubtful(matrices: np.ndarray, margins: np.ndarray, least: float = 0.0) -> np.ndarray:
    """Tell which matrices (n, F) have margins too small to prove their rank, or below `least`."""
    doubtful = margins <= sure_margin(matrices.dtype, matrices.shape[-1])
    if doubtful.any():
        doubtful[doubtful] = margins[doubtful] <= rank_tolerances(matrices[doubtful]).clip(least)
    return doubtful


def spectrum_exceeds(matrices: np.ndarray, levels: np.ndarray | float) -> np.ndarray:
    """Tell which Hermitian matrices (n, m, m) have all their eigenvalues above a level."""
    shifted = hermitian_part(matrices)
    diagonals(shifted)[...] -= np.reshape(levels, (-1, 1))
    return factors_and_margins(shifted[:, None])[1][:, 0] > 0 if len(shifted) else np.zeros(0, bool)


def trusted_factors(matrices: np.ndarray) -> np.ndarray:
    """Return the factors (n, F, m, m) of matrices that are known to be valid."""
    return factors_and_margins(with_bands(matrices))[0]


def symmetric_roots(factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return B and B⁻¹, where BB* = LL* and B is the symmetric root at unit diagonal.

    Whitening by it treats all channels alike, whatever their order and units.
    """
    scales = np.linalg.norm(factors, axis=-1, keepdims=True)
    values, axes = np.linalg.eigh(from_factors(factors / scales))
    roots = np.sqrt(values.clip(0))
    if (is_stiff := values[..., 0] < _STIFF * values[..., -1]).any():
        axes[is_stiff], roots[is_stiff], _ = np.linalg.svd((factors / scales)[is_stiff])
    back, roots = adjoint(axes), roots[..., None, :]
    return scales * (axes * roots @ back), axes / roots @ back / scales.swapaxes(-1, -2)
