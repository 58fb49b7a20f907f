"""Small operations on stacks of Hermitian matrices."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._kernels.triangular import DIAGONAL_RANGE, DIAGONAL_SPREAD


def dimension(m: int, hermitian: bool) -> int:
    """Return the dimension p of the manifold of m by m matrices."""
    return m * m if hermitian else m * (m + 1) // 2


def dimension_of(matrices: np.ndarray) -> int:
    """Return the dimension of the manifold that these matrices lie on."""
    return dimension(matrices.shape[-1], matrices.dtype.kind == "c")


def double_dtype(*arrays: np.ndarray) -> type:
    """Return the double-precision dtype that holds all these arrays."""
    return complex if "c" in [array.dtype.kind for array in arrays] else float


def adjoint(matrices: np.ndarray) -> np.ndarray:
    """Return the conjugate transposes."""
    return matrices.swapaxes(-1, -2).conj()


def hermitian_part(matrices: np.ndarray) -> np.ndarray:
    """Return matrices that are Hermitian to the last bit."""
    half = np.multiply(matrices, 0.5, dtype=double_dtype(matrices))
    return half + adjoint(half)


def from_factors(factors: np.ndarray) -> np.ndarray:
    """Return the matrices BB*."""
    return hermitian_part(factors @ adjoint(factors))


def congruence(transforms: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Return WXW*, Hermitian to the last bit."""
    return hermitian_part(transformed(transforms, matrices))


def transformed(transforms: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Return WXW* or its adjoint, as it comes out: it is only as Hermitian as X is."""
    r, m = transforms.shape[-2:]
    if transforms.size > r * m or transforms.ndim > matrices.ndim or matrices.size < 16 * m * m:
        return transforms @ matrices @ adjoint(transforms)
    # With one W, two tall products replace a call to BLAS for each matrix.
    right = np.ascontiguousarray(adjoint(transforms.reshape(r, m)))
    half = adjoint((matrices.reshape(-1, m) @ right).reshape(-1, m, r))
    return (half.reshape(-1, m) @ right).reshape(*matrices.shape[:-2], r, r)


def diagonals(matrices: np.ndarray) -> np.ndarray:
    """Return a real view of the diagonals."""
    return np.einsum("...ii->...i", matrices).real


def with_bands(matrices: np.ndarray) -> np.ndarray:
    """View (n, m, m) as (n, 1, m, m)."""
    return matrices[:, None] if matrices.ndim == 3 else matrices


def is_in_range(variances: np.ndarray) -> np.ndarray:
    """Tell which diagonals (..., m) can be compared with any other without overflow."""
    lowest, highest = variances.min(axis=-1).astype(float), variances.max(axis=-1).astype(float)
    least = np.maximum(highest / DIAGONAL_SPREAD, 1 / DIAGONAL_RANGE)
    return (lowest > least) & (highest < DIAGONAL_RANGE)


def plain_median(values: np.ndarray, axis: int) -> np.ndarray:
    """Return medians, keeping the axis. NumPy's vectorised sort is faster than its median."""
    ordered, count = np.sort(values, axis=axis), values.shape[axis]
    return 0.5 * ordered.take([(count - 1) // 2], axis) + 0.5 * ordered.take([count // 2], axis)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the median along the first axis, as if values were repeated as the weights say."""
    if weights.min() == weights.max():
        return plain_median(values, axis=0)[0]
    order = values.argsort(axis=0)
    below = np.take_along_axis(np.broadcast_to(weights, values.shape), order, 0).cumsum(axis=0)
    ranks = np.array(
        [(below < half * below[-1]).sum(axis=0) for half in (0.5 - 1e-12, 0.5 + 1e-12)]
    )
    return np.take_along_axis(values, np.take_along_axis(order, ranks, 0), 0).mean(axis=0)


def positive_median(values: np.ndarray) -> np.ndarray:
    """Return the median along the first axis of values >= 0, leaving out zeros unless all are."""
    return weighted_median(values, values > 0)


def follow_median(
    median: np.ndarray, seen: float, values: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the running median (F,) of positive values (n, F), after others of weight `seen`.

    Each new value pulls its logarithm up or down by its share of all the weight, but the result
    never passes the new values' own median.
    """
    own = weighted_median(values, weights[:, None]) if len(values) > 1 else values[0]
    pulled = median * np.exp(weights @ np.sign(values - median) / (seen + weights.sum()))
    bounded = np.minimum(np.maximum(pulled, np.minimum(own, median)), np.maximum(own, median))
    return np.where(median > 0, bounded, own)


def triangular_factors(roots: np.ndarray) -> np.ndarray:
    """Return the Cholesky factors of BB*. Forming BB* would square the condition number."""
    lower = adjoint(np.linalg.qr(adjoint(roots), "r"))
    return lower * np.sign(diagonals(lower))[..., None, :]


def polar_ascent(
    gradient: Callable[[np.ndarray], np.ndarray], rotation: np.ndarray, max_steps: int, tol: float
) -> np.ndarray:
    """Maximise a convex function over unitary matrices, from `rotation`.

    Each step takes the unitary matrix nearest to the gradient, which can only raise the function.
    """
    for _ in range(max_steps):
        left, _, right = np.linalg.svd(gradient(rotation))
        previous, rotation = rotation, left @ right
        if np.abs(rotation - previous).max() < tol:
            break
    return rotation


def unit_diagonal(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices scaled to unit diagonal, and the divisors. Zero rows stay zero."""
    scales = np.sqrt(np.abs(diagonals(matrices), dtype=float))
    scales[scales == 0] = 1
    divisors = scales[..., :, None] * scales[..., None, :]
    return matrices / divisors, divisors


def raise_spectrum(matrices: np.ndarray, floor: float) -> np.ndarray:
    """Raise the eigenvalues that are below `floor` times their mean to that level."""
    values, vectors = np.linalg.eigh(matrices)
    # Negative eigenvalues must not cancel the mean.
    mean = np.maximum(values.mean(axis=-1), values[..., -1] / (10 * values.shape[-1]))
    deficits = np.maximum(floor * mean[..., None] - values, 0)
    return hermitian_part(matrices + vectors * deficits[..., None, :] @ adjoint(vectors))


def raise_scaled_spectrum(matrices: np.ndarray, floor: float) -> np.ndarray:
    """Apply `raise_spectrum` at unit diagonal, so that the channels' units do not matter."""
    correlations, divisors = unit_diagonal(matrices)
    return raise_spectrum(correlations, floor) * divisors


def first_largest(scores: np.ndarray) -> np.ndarray:
    """Return ``scores.argmax(axis=0)`` for scores (K, n) without NaN.

    NumPy's takes the columns one by one, which costs more than distances of 2 by 2 matrices do.
    """
    if scores.shape[1] < 1000:
        return scores.argmax(axis=0)
    countdown = np.arange(len(scores), 0, -1, dtype=np.min_scalar_type(len(scores)))[:, None]
    return len(scores) - ((scores == scores.max(axis=0)) * countdown).max(axis=0).clip(1).astype(
        int
    )
