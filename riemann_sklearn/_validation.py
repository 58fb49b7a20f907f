"""The gate that matrices pass once, and the errors that name what is wrong with them.

Behind it, every array of matrices is (n, F, m, m), and factors are in double precision.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ._kernels import triangular
from ._matrices import (
    Batch,
    adjoint,
    double,
    factors_and_margins,
    find_doubtful,
    hermitian_part,
    rank_tolerances,
    unit_diagonal,
    with_bands,
)
from ._parallel import map_rows

#: The largest m. Beyond it, the real normaliser underflows and a kernel needs over 300 MB.
MAX_SIZE = 512

#: Names the matrix at (row, band) in an error message.
Namer = Callable[[int, int], str]


def as_numbers(X: Any, name: str) -> np.ndarray:
    """Return an array of numbers, without a copy if X is one. Masked entries become NaN."""
    if sparse.issparse(X):
        raise TypeError(f"{name} is sparse, but dense data is required: use {name}.toarray().")
    if np.ma.is_masked(X):
        return np.where(X.mask, np.nan, X.data)
    try:
        if isinstance(X, list | tuple) and any(map(np.ma.is_masked, X)):
            return as_numbers(np.ma.stack(X), name)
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
    if array.dtype in (np.longdouble, np.clongdouble):
        return array.astype(double(array), copy=False)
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
            "them, pass np.moveaxis(X, -1, 0). Images need SubbandCovariances first."
        )


def _check_definite(matrix: np.ndarray, has_factor: bool, subject: str) -> None:
    check_hermitian(matrix[None, None], lambda row, band: subject)
    eigenvalues = np.linalg.eigvalsh(hermitian_part(unit_diagonal(matrix)[0]))
    tolerance = float(rank_tolerances(matrix))
    if has_factor and eigenvalues[0] > tolerance:
        return
    # Small negative eigenvalues are the rounding of a null space, and show its size.
    if eigenvalues[0] < -max(1e-5, 10 * tolerance):
        raise ValueError(
            f"{subject} is not positive definite: scaled to unit diagonal, it has the negative "
            f"eigenvalue {eigenvalues[0]:.3g}. If filtering or rounding did that, add "
            "Regularizer() to the pipeline, just before this step."
        )
    rank = np.count_nonzero(eigenvalues > max(tolerance, -10 * eigenvalues[0]))
    raise ValueError(
        f"{subject} is not positive definite: it is singular, with rank {rank} of {len(matrix)}. "
        "The usual causes are an average reference, ICA, a dead channel, or fewer time points "
        "than channels (is time on the last axis?). Add Regularizer() to the pipeline, just "
        "before this step."
    )


def check_chunk(
    matrices: np.ndarray, rows: slice, namer: Namer, dtype: type | None = None
) -> Batch:
    """Validate ``matrices[rows]``. `dtype` may widen real matrices to complex."""
    part = matrices[rows]
    factors, margins = factors_and_margins(np.asarray(part, dtype or double(part)))
    if (doubtful := find_doubtful(part, margins)).any():
        for row, band in np.argwhere(doubtful):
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


def map_samples(
    X: ArrayLike,
    reference: np.ndarray,
    compute: Callable[[Batch], np.ndarray],
    n_centres: int = 1,
    n_jobs: int | None = None,
    label: str | None = None,
) -> np.ndarray:
    """Validate X against one sample of a model's space, and stack `compute` chunk by chunk."""
    samples = check_same_space(as_samples(X), reference)
    matrices, namer, dtype = with_bands(samples), sample_namer(samples), double(reference)
    return map_rows(
        lambda rows: compute(check_chunk(matrices, rows, namer, dtype)),
        len(matrices),
        reference.size + n_centres * matrices.shape[1],
        n_jobs,
        label,
    )
