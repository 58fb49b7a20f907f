"""The operations of `operations`, by BLAS and LAPACK, one matrix after another.

LAPACK reads by columns, so it is handed transposes. A lower triangle here is an upper one there.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from .._kernels.spectrum import LOG_OF_QUOTIENT, MAX_SPREAD, ROOT_OF_PRODUCT
from .._kernels.triangular import ASYMMETRY_TOLERANCE, lone_inverse_trace
from . import lanes
from .coordinates import from_coordinates, to_coordinates
from .matrices import (
    adjoint,
    congruence,
    diagonals,
    dimension_of,
    from_factors,
    is_in_range,
    triangular_factors,
)


def factorize(matrices: np.ndarray, factors: np.ndarray, margins: np.ndarray) -> None:
    cholesky = get_lapack_funcs("potrf", (matrices,))
    with np.errstate(all="ignore"):
        for index in np.ndindex(margins.shape):
            matrix = matrices[index]
            scales = np.sqrt(matrix.diagonal().real)
            is_hermitian = lanes.are_exactly_hermitian(matrix[None, None])
            if not is_hermitian:
                mirror = matrix.conj().T
                skews = abs(matrix - mirror) / np.outer(scales, scales)
                is_hermitian = skews.max() < ASYMMETRY_TOLERANCE
                matrix = 0.5 * matrix + 0.5 * mirror
            factor = factors[index]
            factor[...] = matrix
            failed = cholesky(factor.T, lower=False, overwrite_a=True)[1]
            # The kernel takes half the time of LAPACK's triangular inverse.
            trace = lone_inverse_trace(factor, scales, 1 / factor.diagonal().real)
            margins[index] = np.reciprocal(trace) if is_hermitian and not failed else 0
        margins[~((margins > 0) & is_in_range(diagonals(matrices)))] = 0


def inverse_factors(factors: np.ndarray) -> np.ndarray:
    """Invert lower triangular matrices (n, F, m, m)."""
    (invert,), out = get_lapack_funcs(("trtri",), (factors,)), np.empty_like(factors, order="C")
    for index in np.ndindex(factors.shape[:2]):
        out[index] = invert(factors[index].T)[0].T
    return out


def _whiteners(centres: np.ndarray, way: int) -> np.ndarray:
    return inverse_factors(centres) if way == LOG_OF_QUOTIENT else centres


def _spectrum(
    whitener: np.ndarray, sample: np.ndarray, with_vectors: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the singular values of G = whitener @ sample and, if asked, its left vectors.

    Returns None where they spread so far that only the kernels' Jacobi method is accurate.
    """
    G = get_blas_funcs("trmm", (sample,))(1.0, sample.T, whitener.T).T
    with np.errstate(all="ignore"):
        gram = G @ G.conj().T
    if not 1e-200 < gram.diagonal().real.max() < 1e200:
        return None
    values, vectors = np.linalg.eigh(gram) if with_vectors else (np.linalg.eigvalsh(gram), G)
    if values[0] * MAX_SPREAD > values[-1]:
        return np.sqrt(values), vectors
    vectors, roots, _ = np.linalg.svd(G)
    return (roots, vectors) if roots[-1] * MAX_SPREAD > roots[0] else None


def _sum_of(singular_values: np.ndarray, way: int, root: bool) -> float:
    if way == ROOT_OF_PRODUCT:
        return singular_values.sum()
    squared_norm = 4 * (np.log(singular_values) ** 2).sum()
    return np.sqrt(squared_norm) if root else squared_norm


def spectral_sums(
    samples: np.ndarray, centres: np.ndarray, way: int, paired: bool, root: bool, out: np.ndarray
) -> None:
    whiteners = _whiteners(centres, way)
    for row, column, f in np.ndindex(out.shape):
        k = row if paired else column
        if way == LOG_OF_QUOTIENT and np.array_equal(samples[row, f], centres[k, f]):
            out[row, column, f] = 0
        elif (found := _spectrum(whiteners[k, f], samples[row, f], False)) is None:
            pair = samples[None, None, row, f], centres[None, None, k, f]
            lanes.spectral_sums(*pair, way, False, root, out[row:, column:, f:][:1, :1, :1])
        else:
            out[row, column, f] = _sum_of(found[0], way, root)


def spectral_vectors(samples: np.ndarray, centres: np.ndarray, way: int) -> np.ndarray:
    whiteners = _whiteners(centres, way)
    out = np.empty((*samples.shape[:2], dimension_of(samples)))
    for row, f in np.ndindex(samples.shape[:2]):
        k = row % len(centres)
        if (found := _spectrum(whiteners[k, f], samples[row, f], True)) is None:
            pair = samples[None, None, row, f], centres[None, None, k, f]
            out[row, f] = lanes.spectral_vectors(*pair, way)[0, 0]
        else:
            roots, vectors = found
            values = roots if way == ROOT_OF_PRODUCT else 2 * np.log(roots)
            out[row, f] = to_coordinates(vectors * values @ vectors.conj().T)
    return out


def _exp_roots(vectors: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Return matrices B with BB* = exp V."""
    values, axes = np.linalg.eigh(_matrices(vectors, like))
    return axes * np.exp(values / 2)[..., None, :]


def exp_factors(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return centres @ triangular_factors(_exp_roots(vectors, centres))


def exp_matrices(vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return from_factors(frames @ _exp_roots(vectors, frames))


def short_step_factors(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Take I + V + V²/2, which is always positive definite, for exp(V)."""
    V = _matrices(vectors, centres)
    series = V + 0.5 * (V @ adjoint(V))
    diagonals(series)[...] += 1
    return centres @ np.linalg.cholesky(series)


def coloured(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return congruence(centres, _matrices(vectors, centres))


def whitened(matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
    inverses = inverse_factors(centres)
    return to_coordinates(inverses @ matrices @ adjoint(inverses))


def congruences(matrices: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """With X = U + U* for a triangular U, WXW* takes three quarters of the multiplications."""
    multiply, out = get_blas_funcs("trmm", (frames,)), matrices.copy()
    diagonals(out)[...] *= 0.5
    for row, f in np.ndindex(out.shape[:2]):
        out[row, f] = multiply(1.0, out[row, f].T, frames[row % len(frames), f].T, lower=True).T
    halves = out @ adjoint(frames)
    return np.add(halves, adjoint(halves), out=out)


def inverses(factors: np.ndarray) -> np.ndarray:
    (invert,), out = get_lapack_funcs(("potri",), (factors,)), np.empty_like(factors, order="C")
    for index in np.ndindex(factors.shape[:2]):
        out[index] = invert(factors[index].T)[0].T
    return to_coordinates(out)


def _matrices(vectors: np.ndarray, like: np.ndarray) -> np.ndarray:
    return from_coordinates(vectors, like.shape[-1], like.dtype.kind == "c")
