"""The gate that matrices pass once, and the errors that name what is wrong with them.

Behind it, every array of matrices is (n, F, m, m), and factors are in double precision.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._kernels import triangular
from .._linalg.chunks import map_rows
from .._linalg.factors import factors_and_margins, find_doubtful, rank_tolerances, sure_margin
from .._linalg.matrices import (
    adjoint,
    diagonals,
    double_dtype,
    hermitian_part,
    is_in_range,
    unit_diagonal,
    with_bands,
)
from .._linalg.operations import are_exactly_hermitian
from .._linalg.samples import Batch, Samples
from .._linalg.streams import as_stream, is_dask, map_blocks, release
from .arrays import as_lazy_samples, as_samples, check_same_space, check_sample_shape
from .errors import Namer, Place, SampleError, from_row, sample_namer


def check_hermitian(matrices: np.ndarray, namer: Namer, scales: np.ndarray | None = None) -> None:
    """Refuse matrices (n, F, m, m) that are not finite, or not Hermitian up to rounding."""
    if len(bad := np.argwhere(~np.isfinite(matrices))):
        raise SampleError(
            namer(*bad[0, :2]),
            "is not finite: it holds NaN or inf. Drop or repair it; in a "
            "scene, predict_map masks such pixels.",
        )
    scales = unit_diagonal(matrices)[1] if scales is None else scales
    skews = np.abs(np.subtract(matrices, adjoint(matrices), dtype=double_dtype(matrices)))
    if len(bad := np.argwhere(skews > triangular.ASYMMETRY_TOLERANCE * scales)):
        raise SampleError(
            namer(*bad[0, :2]),
            "is not Hermitian (symmetric, if real). Fill in both triangles, "
            "and conjugate when you transpose; if samples lie on the last axis, as MATLAB saves "
            "them, pass np.moveaxis(X, -1, 0). Images need SubbandCovariances first.",
        )


def as_covariances(results: np.ndarray) -> np.ndarray | None:
    """Return the Hermitian parts of sums or products of unchecked samples, if they look valid.

    They must be finite and Hermitian up to rounding, with positive variances. If not, checking the
    samples will tell which is to blame.
    """
    if not is_in_range(diagonals(results)).all():
        return None
    if are_exactly_hermitian(results.reshape(-1, 1, *results.shape[-2:])):
        return results
    with np.errstate(all="ignore"):
        skews = np.abs(results - adjoint(results)) / unit_diagonal(results)[1]
    return hermitian_part(results) if skews.max() < triangular.ASYMMETRY_TOLERANCE else None


def could_be_polarimetric(matrices: np.ndarray) -> bool:
    """Tell whether matrices have the field and size of radar pixels."""
    return matrices.dtype.kind == "c" and 2 <= matrices.shape[-1] <= 4


def single_look_error(place: Place, m: int) -> SampleError:
    """Return the error for a radar pixel of rank 1."""
    return SampleError(
        place,
        f"is not positive definite: it is singular, with rank 1 of {m}, as a single-look radar "
        "pixel is. Average neighbouring pixels with multilook(scene, window), or use "
        "SceneClassifier, which does. Regularizer cannot stand in for the missing looks.",
    )


def _check_rank(matrix: np.ndarray, has_factor: bool, place: Place) -> int:
    """Return the rank of a matrix, which must be Hermitian and positive semi-definite."""
    check_hermitian(matrix[None, None], lambda row, band: place)
    if (variances := diagonals(matrix)).min() > 0 and not is_in_range(variances):
        raise SampleError(
            place,
            f"has variances from {variances.min():.0e} to {variances.max():.0e}, too extreme for "
            f"float64: they must lie within a factor {triangular.DIAGONAL_RANGE:g} of 1, and "
            f"{triangular.DIAGONAL_SPREAD:g} of each other. Change the channels' units.",
        )
    if matrix.any() and not variances.any():
        raise SampleError(
            place,
            "is not positive definite: its diagonal is zero, as connectomes are often saved. Put "
            "the variances back, or ones if it holds correlations.",
        )
    eigenvalues = np.linalg.eigvalsh(hermitian_part(unit_diagonal(matrix)[0]))
    tolerance = float(rank_tolerances(matrix))
    if has_factor and eigenvalues[0] > tolerance:
        return len(matrix)
    # Small negative eigenvalues are the rounding of a null space, and show its size.
    if eigenvalues[0] < -max(1e-5, 10 * tolerance):
        raise SampleError(
            place,
            f"is not positive definite: scaled to unit diagonal, it has the negative "
            f"eigenvalue {eigenvalues[0]:.3g}. If filtering or rounding did that, add "
            "Regularizer() to the pipeline, just before this step.",
        )
    rank = np.count_nonzero(eigenvalues > max(tolerance, -10 * eigenvalues[0]))
    return min(int(rank), len(matrix) - 1)


def _check_definite(matrix: np.ndarray, has_factor: bool, place: Place) -> None:
    if (rank := _check_rank(matrix, has_factor, place)) == len(matrix):
        return
    if rank == 1 and could_be_polarimetric(matrix):
        raise single_look_error(place, len(matrix))
    raise SampleError(
        place,
        f"is not positive definite: it is singular, with rank {rank} of {len(matrix)}. "
        "The usual causes are an average reference, ICA, a dead channel, or fewer time points "
        "than channels (is time on the last axis?). Add Regularizer() to the pipeline, just "
        "before this step.",
    )


def check_chunk(
    matrices: np.ndarray, rows: slice, namer: Namer, dtype: type | None = None
) -> Batch:
    """Validate ``matrices[rows]``. `dtype` may widen real matrices to complex."""
    part = matrices[rows]
    factors, margins = factors_and_margins(np.asarray(part, dtype or double_dtype(part)))
    if np.count_nonzero(margins <= sure_margin(part.dtype, part.shape[-1])):
        for row, band in np.argwhere(find_doubtful(part, margins)):
            _check_definite(part[row, band], margins[row, band] > 0, namer(rows.start + row, band))
    return Batch(part, factors)


def check_semidefinite_chunk(
    matrices: np.ndarray, namer: Namer, stand_in: np.ndarray
) -> tuple[Batch, np.ndarray]:
    """Validate samples that may be singular. Tell which are, and put a valid one in their place."""
    factors, margins = factors_and_margins(np.asarray(matrices, double_dtype(stand_in)))
    is_singular = np.zeros(len(matrices), bool)
    for row, band in np.argwhere(find_doubtful(matrices, margins)):
        rank = _check_rank(matrices[row, band], margins[row, band] > 0, namer(row, band))
        is_singular[row] |= rank < matrices.shape[-1]
    if is_singular.any():
        return Batch(np.where(is_singular[:, None, None, None], stand_in, matrices)), is_singular
    return Batch(matrices, factors), is_singular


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


def _check_part(part: Batch, namer: Namer) -> None:
    check_batch(part.matrices, namer)


def check_training_samples(samples: Any, n_jobs: int | None = None) -> Samples:
    """Validate all of what `as_lazy_samples` returned. What is not in memory stays out of it."""
    if (stream := as_stream(with_bands(samples), n_jobs)) is None:
        return check_batch(np.asarray(samples), n_jobs=n_jobs)
    namer = sample_namer(samples)
    list(stream.map(_check_part, lambda rows: (from_row(rows.start, namer),)))
    return stream


def map_unchecked(
    X: ArrayLike,
    reference: np.ndarray,
    compute: Callable[[np.ndarray, Namer], np.ndarray],
    numbers_per_row: int,
    n_jobs: int | None = None,
    label: str | None = None,
) -> Any:
    """Stack `compute` over chunks of X, checked only for the shape and field of a valid sample.

    A Dask array gives a lazy one.
    """

    def run(given: Any, first_row: int = 0) -> np.ndarray:
        samples = check_same_space(as_samples(given), reference)
        matrices, namer = with_bands(samples), sample_namer(samples)

        def compute_rows(rows: slice) -> np.ndarray:
            if rows.start:
                release(matrices)
            return compute(matrices[rows], from_row(first_row + rows.start, namer))

        return map_rows(compute_rows, len(matrices), numbers_per_row, n_jobs, label)

    if not is_dask(X):
        return run(X)
    check_sample_shape(as_lazy_samples(X), reference)
    return map_blocks(run, X, run(reference[None]))


def map_samples(
    X: ArrayLike,
    reference: np.ndarray,
    compute: Callable[[Batch], np.ndarray],
    n_centres: int = 1,
    n_jobs: int | None = None,
    label: str | None = None,
) -> Any:
    """Do what `map_unchecked` does, and validate each chunk."""
    dtype, n_bands = double_dtype(reference), reference.size // reference.shape[-1] ** 2

    def checked(matrices: np.ndarray, namer: Namer) -> np.ndarray:
        return compute(check_chunk(matrices, slice(0, None), namer, dtype))

    return map_unchecked(X, reference, checked, reference.size + n_centres * n_bands, n_jobs, label)
