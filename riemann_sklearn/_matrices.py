"""Linear algebra on stacks of Hermitian matrices: factors, scaling and numerical rank."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from ._kernels import triangular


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


def dimension(m: int, hermitian: bool) -> int:
    """Return the dimension p of the manifold of m by m matrices."""
    return m * m if hermitian else m * (m + 1) // 2


def dimension_of(matrices: np.ndarray) -> int:
    """Return the dimension of the manifold that these matrices lie on."""
    return dimension(matrices.shape[-1], matrices.dtype.kind == "c")


def double(*arrays: np.ndarray) -> type:
    """Return the double-precision dtype that holds all these arrays."""
    return complex if any(array.dtype.kind == "c" for array in arrays) else float


def adjoint(matrices: np.ndarray) -> np.ndarray:
    """Return the conjugate transposes."""
    return matrices.swapaxes(-1, -2).conj()


def hermitian_part(matrices: np.ndarray) -> np.ndarray:
    """Return matrices that are Hermitian to the last bit."""
    half = np.multiply(matrices, 0.5, dtype=double(matrices))
    return half + adjoint(half)


def diagonals(matrices: np.ndarray) -> np.ndarray:
    """Return a real view of the diagonals."""
    return np.einsum("...ii->...i", matrices).real


def from_factors(factors: np.ndarray) -> np.ndarray:
    """Return the matrices LL*."""
    return hermitian_part(factors @ adjoint(factors))


def with_bands(matrices: np.ndarray) -> np.ndarray:
    """View (n, m, m) as (n, 1, m, m)."""
    return matrices[:, None] if matrices.ndim == 3 else matrices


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


def positive_median(values: np.ndarray) -> np.ndarray:
    """Return the median along the first axis of values >= 0, leaving out zeros unless all are."""
    ordered, count = np.sort(values, axis=0), len(values)
    doubled = count + (ordered == 0).sum(axis=0)
    middles = np.minimum([(doubled - 1) // 2, doubled // 2], count - 1)
    return np.take_along_axis(ordered, middles, axis=0).mean(axis=0)


def factors_and_margins(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `triangular.factorize` computes, for matrices (n, F, m, m)."""
    factors: np.ndarray = np.zeros(matrices.shape, double(matrices))
    margins = np.empty(matrices.shape[:2])
    # Size alone picks the method, so that equal matrices always get equal factors.
    is_large = matrices.shape[-1] > triangular.LARGEST_IN_LANES
    factorize = triangular.factorize_one_by_one if is_large else triangular.factorize
    factorize(np.asarray(matrices, factors.dtype), factors, margins)
    return factors, margins


def trusted_factors(matrices: np.ndarray) -> np.ndarray:
    """Return the factors (n, F, m, m) of matrices that are known to be valid."""
    return factors_and_margins(with_bands(matrices))[0]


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
