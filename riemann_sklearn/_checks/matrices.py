"""The gate that matrices pass once, and the errors that name what is wrong with them.

Behind it, every array of matrices is (n, F, m, m), and factors are in double precision.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._kernels import triangular
from .._linalg.chunks import map_rows
from .._linalg.factors import Batch, factors_and_margins, find_doubtful, rank_tolerances
from .._linalg.matrices import adjoint, double_dtype, hermitian_part, unit_diagonal, with_bands
from .arrays import as_samples, check_same_space
from .errors import Namer, Place, SampleError, sample_namer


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


def _check_definite(matrix: np.ndarray, has_factor: bool, place: Place) -> None:
    check_hermitian(matrix[None, None], lambda row, band: place)
    eigenvalues = np.linalg.eigvalsh(hermitian_part(unit_diagonal(matrix)[0]))
    tolerance = float(rank_tolerances(matrix))
    if has_factor and eigenvalues[0] > tolerance:
        return
    # Small negative eigenvalues are the rounding of a null space, and show its size.
    if eigenvalues[0] < -max(1e-5, 10 * tolerance):
        raise SampleError(
            place,
            f"is not positive definite: scaled to unit diagonal, it has the negative "
            f"eigenvalue {eigenvalues[0]:.3g}. If filtering or rounding did that, add "
            "Regularizer() to the pipeline, just before this step.",
        )
    rank = np.count_nonzero(eigenvalues > max(tolerance, -10 * eigenvalues[0]))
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
    matrices, namer, dtype = with_bands(samples), sample_namer(samples), double_dtype(reference)
    return map_rows(
        lambda rows: compute(check_chunk(matrices, rows, namer, dtype)),
        len(matrices),
        reference.size + n_centres * matrices.shape[1],
        n_jobs,
        label,
    )
