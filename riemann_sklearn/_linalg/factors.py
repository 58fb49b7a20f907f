"""Cholesky factors and numerical rank."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from .._kernels import triangular
from .matrices import (
    adjoint,
    double_dtype,
    hermitian_part,
    with_bands,
)


@dataclass(frozen=True)
class Batch:
    """Valid matrices (n, F, m, m), as given, and their Cholesky factors."""

    matrices: np.ndarray
    factors: np.ndarray

    def __len__(self) -> int:
        return len(self.factors)

    def take(self, rows: np.ndarray) -> Batch:
        """Copy the samples with these indices."""
        # ``take`` is faster than indexing, but would first copy all of a strided array.
        given = self.matrices
        matrices = given.take(rows, axis=0) if given.flags.c_contiguous else given[rows]
        return Batch(matrices, self.factors.take(rows, axis=0))


def from_factors(factors: np.ndarray) -> np.ndarray:
    """Return the matrices LL*."""
    return hermitian_part(factors @ adjoint(factors))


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


def find_doubtful(matrices: np.ndarray, margins: np.ndarray, least: float = 0.0) -> np.ndarray:
    """Tell which matrices (n, F) have margins too small to prove their rank, or below `least`."""
    loosest = max(rank_tolerance(d, matrices.shape[-1]) for d in (matrices.dtype, np.dtype("f4")))
    doubtful = margins <= loosest
    if doubtful.any():
        doubtful[doubtful] = margins[doubtful] <= rank_tolerances(matrices[doubtful]).clip(least)
    return doubtful


def factors_and_margins(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `triangular.factorize` computes, for matrices (n, F, m, m)."""
    factors: np.ndarray = np.zeros(matrices.shape, double_dtype(matrices))
    margins = np.empty(matrices.shape[:2])
    # Size alone picks the method, so that equal matrices always get equal factors.
    is_large = matrices.shape[-1] > triangular.LARGEST_IN_LANES
    factorize = triangular.factorize_one_by_one if is_large else triangular.factorize
    factorize(np.asarray(matrices, factors.dtype), factors, margins)
    return factors, margins


def trusted_factors(matrices: np.ndarray) -> np.ndarray:
    """Return the factors (n, F, m, m) of matrices that are known to be valid."""
    return factors_and_margins(with_bands(matrices))[0]
