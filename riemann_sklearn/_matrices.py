"""The gate that matrices pass once: shapes, rank and Cholesky factors.

Behind it, every array of matrices is (n, F, m, m), and factors are in double precision.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ._kernels import triangular
from ._parallel import map_rows

#: The largest m. Beyond it, the real normaliser underflows and a kernel needs over 300 MB.
MAX_SIZE = 512

#: Names the matrix at (row, band) in an error message.
Namer = Callable[[int, int], str]


@dataclass(frozen=True)
class Batch:
    """Valid matrices (n, F, m, m), as given, and their Cholesky factors."""

    matrices: np.ndarray
    factors: np.ndarray

    def __len__(self) -> int:
        return len(self.factors)

    def take(self, rows: np.ndarray) -> Batch:
        """Copy the samples with these indices."""
        return Batch(self.matrices.take(rows, axis=0), self.factors.take(rows, axis=0))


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


def as_numbers(X: Any, name: str) -> np.ndarray:
    """Return an array of numbers, without a copy if X is one. Masked entries become NaN."""
    if sparse.issparse(X):
        raise TypeError(f"{name} is sparse, but dense data is required: use {name}.toarray().")
    if np.ma.is_masked(X):
        return np.where(X.mask, np.nan, X.data)
    try:
        array = np.asarray(X)
        if array.dtype == object:
            array = np.array(array.tolist())
    except ValueError as error:
        shapes = [np.shape(sample) for sample in X]
        odd = next(i for i, shape in enumerate(shapes) if shape != shapes[0])
        raise ValueError(
            f"Sample {odd} of {name} has shape {shapes[odd]}, but sample 0 has {shapes[0]}. "
            "All samples must have one shape."
        ) from error
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must hold numbers; got dtype {array.dtype}.")
    return array


def as_matrices(X: ArrayLike, name: str = "X") -> np.ndarray:
    """Return an array (..., m, m), checked for shape alone."""
    array = as_numbers(X, name)
    if array.size == 0:
        raise ValueError(f"{name} is empty (shape {array.shape}); at least 1 sample is required.")
    if array.ndim < 2:
        raise ValueError(f"{name} must hold matrices, shape (..., m, m); got {array.shape}.")
    if array.shape[-1] != array.shape[-2]:
        cure = (
            f"If they are stacked on the last axis, as MATLAB saves them, pass "
            f"np.moveaxis({name}, -1, 0)."
            if array.ndim > 2 and array.shape[0] == array.shape[1]
            else "To get covariance matrices, use SignalCovariances or SubbandCovariances."
        )
        raise ValueError(f"Sample 0 of {name} is not square: {name} is {array.shape}. {cure}")
    if array.shape[-1] > MAX_SIZE:
        raise ValueError(
            f"The matrices of {name} are {array.shape[-1]} x {array.shape[-1]}; the limit is "
            f"{MAX_SIZE} x {MAX_SIZE}. Reduce the number of channels first."
        )
    return array


def as_samples(X: ArrayLike, name: str = "X") -> np.ndarray:
    """Return an array (n, m, m) or (n, F, m, m), checked for shape alone."""
    array = as_numbers(X, name)
    if array.size and array.ndim not in (3, 4):
        raise ValueError(
            f"{name} must have shape (n, m, m) or (n, F, m, m); got {array.shape}. Reshape your "
            f"data: a single matrix is {name}[None], and a scene goes to predict_map."
        )
    return as_matrices(array, name)


def check_same_space(samples: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Require samples of the shape and field of `reference`. Real ones pass as complex."""
    if samples.shape[1:] != reference.shape:
        raise ValueError(
            f"The samples of X have shape {samples.shape[1:]}, but the model expects "
            f"{reference.shape}. Compute them as you did those that it was made from."
        )
    if samples.dtype.kind != "c" or reference.dtype.kind == "c":
        return samples
    if len(rows := np.flatnonzero(samples.imag.any(axis=tuple(range(1, samples.ndim))))):
        raise ValueError(
            f"Sample {rows[0]} of X is complex, but the model is real, and its imaginary part "
            "would be lost. Make the model from complex matrices: X.astype(complex)."
        )
    return samples.real


def sample_namer(samples: np.ndarray, name: str = "X") -> Namer:
    """Name matrices by their sample, and by their band if there are bands."""
    if samples.ndim == 3:
        return lambda row, band: f"Sample {row} of {name}"
    return lambda row, band: f"Sample {row} of {name}, matrix {band},"


def from_row(start: int, namer: Namer) -> Namer:
    """Name the matrices of a chunk that begins at row `start`."""
    return lambda row, band: namer(start + row, band)


@functools.cache
def rank_tolerance(dtype: np.dtype, m: int) -> float:
    """Return the eigenvalue, at unit diagonal, that rounding in `dtype` can give a null space."""
    epsilon = float(np.finfo(dtype).eps) if dtype.kind in "fc" else 0.0
    return max(4 * epsilon * math.sqrt(m), 1e-13)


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


def check_finite(samples: np.ndarray, rows: Sequence[int]) -> None:
    """Refuse images or signals with NaN or inf. `rows` are their indices in X."""
    if not np.isfinite(samples).all():
        raise ValueError(
            f"Sample {rows[np.argwhere(~np.isfinite(samples))[0, 0]]} of X is not finite: it holds "
            "NaN or inf, or values too large to square. Drop or repair it."
        )


def check_hermitian(matrices: np.ndarray, namer: Namer, scales: np.ndarray | None = None) -> None:
    """Refuse matrices (n, F, m, m) that are not finite, or not Hermitian up to rounding."""
    if len(bad := np.argwhere(~np.isfinite(matrices))):
        raise ValueError(
            f"{namer(*bad[0, :2])} is not finite: it holds NaN or inf. Drop or repair it; in a "
            "scene, predict_map masks such pixels."
        )
    scales = unit_diagonal(matrices)[1] if scales is None else scales
    skews = np.abs(np.subtract(matrices, adjoint(matrices), dtype=double(matrices)))
    if len(bad := np.argwhere(skews > triangular.ASYMMETRY_TOLERANCE * scales)):
        raise ValueError(
            f"{namer(*bad[0, :2])} is not Hermitian (symmetric, if real). Fill in both triangles, "
            "and conjugate when you transpose; if samples lie on the last axis, as MATLAB saves "
            "them, pass np.moveaxis(X, -1, 0)."
        )


def _check_definite(matrix: np.ndarray, has_factor: bool, subject: str) -> None:
    check_hermitian(matrix[None, None], lambda row, band: subject)
    eigenvalues = np.linalg.eigvalsh(hermitian_part(unit_diagonal(matrix)[0]))
    tolerance = rank_tolerance(matrix.dtype, len(matrix))
    if has_factor and eigenvalues[0] > tolerance:
        return
    # Small negative eigenvalues are the rounding of a null space, and show its size.
    if eigenvalues[0] < -max(1e-5, 10 * tolerance):
        raise ValueError(
            f"{subject} is not positive definite: scaled to unit diagonal, it has the negative "
            f"eigenvalue {eigenvalues[0]:.3g}. If filtering or rounding did that, put "
            "Regularizer() first in the pipeline."
        )
    rank = np.count_nonzero(eigenvalues > max(tolerance, -10 * eigenvalues[0]))
    raise ValueError(
        f"{subject} is not positive definite: it is singular, with rank {rank} of {len(matrix)}. "
        "The usual causes are an average reference, ICA, a dead channel, or fewer time points "
        "than channels. Put Regularizer() first in the pipeline."
    )


def check_chunk(
    matrices: np.ndarray, rows: slice, namer: Namer, dtype: type | None = None
) -> Batch:
    """Validate ``matrices[rows]``. `dtype` may widen real matrices to complex."""
    part = matrices[rows]
    factors, margins = factors_and_margins(np.asarray(part, dtype or double(part)))
    tolerance = rank_tolerance(part.dtype, part.shape[-1])
    if margins.min() <= tolerance:
        for row, band in np.argwhere(margins <= tolerance):
            _check_definite(part[row, band], margins[row, band] > 0, namer(rows.start + row, band))
    return Batch(part, factors)


def check_batch(
    samples: np.ndarray,
    namer: Namer | None = None,
    dtype: type | None = None,
    n_jobs: int | None = None,
) -> Batch:
    """Validate all of what `as_samples` returned."""
    matrices, name = with_bands(samples), namer or sample_namer(samples)

    def factorize(rows: slice) -> np.ndarray:
        return check_chunk(matrices, rows, name, dtype).factors

    return Batch(matrices, map_rows(factorize, len(matrices), matrices[0].size, n_jobs))
