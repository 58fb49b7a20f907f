"""Operations on stacks of matrices (n, F, m, m): the one place that picks lanes or LAPACK.

Samples are Cholesky factors, and vectors are coordinates (n, F, p). There is a centre for each
sample, or one for all. Values are not validated, but shapes are, since kernels check no bounds.
"""

from __future__ import annotations

import functools
import math
from types import ModuleType

import numpy as np

from .._kernels.compiler.lanes import WIDTH
from .._kernels.spectrum import LOG_OF_QUOTIENT, ROOT_OF_PRODUCT
from . import lanes, lapack
from .coordinates import from_coordinates
from .groups import Groups
from .matrices import dimension_of, double_dtype
from .sums import Trial, is_worth_packing, sum_log_maps

#: Per kind of work, the largest real size at which a full block of lanes beats LAPACK.
_CROSSOVERS = {
    "norms": 600,
    "logarithms": 560,
    "eigenvectors": 200,
    "exponentials": 380,
    "products": 320,
    "congruences": 60,
}
#: Beyond this size, a block's scratch arrays would take over 100 MB.
_LARGEST_IN_LANES = 1600 / math.sqrt(WIDTH)
#: An exponential loses half of the digits that its eigenvalues span, which leaves about four here.
_WIDEST_SPAN = math.log(1e22)
#: Size alone picks the method here, so that equal matrices always get equal factors.
_LARGEST_FACTORIZED_IN_LANES = 128


def _real_size(like: np.ndarray) -> float:
    """Return the size of real matrices that would take about as long."""
    return like.shape[-1] * (1.5 if like.dtype.kind == "c" else 1)


def _path(work: str, like: np.ndarray, count: float) -> ModuleType:
    """Return the faster way to do this work on `count` matrices at a time.

    Lanes cost the same whether they are full or idle, and large blocks of them leave the cache.
    """
    fullness = count / (math.ceil(count / WIDTH) * WIDTH)
    largest = min(_CROSSOVERS[work] * fullness, _LARGEST_IN_LANES)
    return lanes if _real_size(like) <= largest else lapack


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise ValueError("The shapes of the samples and of the centres do not match.")


def _require_centres(samples: np.ndarray, centres: np.ndarray) -> None:
    _require(samples.shape[1:] == centres.shape[1:] and len(centres) in (1, len(samples)))


def _require_vectors(vectors: np.ndarray, centres: np.ndarray) -> None:
    shape = centres.shape[1], dimension_of(centres)
    _require(vectors.shape[1:] == shape and len(centres) in (1, len(vectors)))


def factors_and_margins(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the Cholesky factors, and how far (n, F) each matrix is from singular.

    A margin is a lower bound on the smallest eigenvalue at unit diagonal, tight within a factor
    m. It is zero for a matrix that is not finite, Hermitian, positive definite and within range.
    """
    _require(matrices.shape[-1] == matrices.shape[-2])
    factors: np.ndarray = np.zeros(matrices.shape, double_dtype(matrices))
    margins = np.empty(matrices.shape[:2])
    path = lanes if _real_size(matrices) <= _LARGEST_FACTORIZED_IN_LANES else lapack
    path.factorize(np.asarray(matrices, factors.dtype), factors, margins)
    return factors, margins


def spectral_sums(
    samples: np.ndarray, centres: np.ndarray, way: int, *, root: bool = False
) -> np.ndarray:
    """Return Σ log²λ of a quotient, or Σ √λ of a product, over the eigenvalues (n, F) of GG*.

    `root` takes the square root of the former, which NumPy would take far longer over.
    """
    _require_centres(samples, centres)
    out = np.empty((len(samples), 1, samples.shape[1]))
    path = _path("norms" if way == LOG_OF_QUOTIENT else "logarithms", samples, len(samples))
    path.spectral_sums(samples, centres, way, len(centres) > 1, root, out)
    return out[:, 0]


def squared_distances(samples: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the squared affine-invariant distances (K, F, n) from K centres to n samples."""
    _require(samples.shape[1:] == centres.shape[1:])
    n, n_centres = len(samples), len(centres)
    if max(n, n_centres) < WIDTH and is_worth_packing([n] * n_centres, samples.shape[-1]):
        owners, rows = np.indices((n_centres, n)).reshape(2, -1)
        squares = spectral_sums(samples[rows], centres[owners], LOG_OF_QUOTIENT)
        return squares.reshape(n_centres, n, -1).swapaxes(1, 2)
    out = np.empty((n_centres, samples.shape[1], n))
    path = _path("norms", samples, max(n, n_centres))
    path.spectral_sums(samples, centres, LOG_OF_QUOTIENT, False, False, out.transpose(2, 0, 1))
    return out


def spectral_vectors(samples: np.ndarray, centres: np.ndarray, way: int) -> np.ndarray:
    """Return the coordinates of the logarithm or the root of GG*, as `way` says."""
    _require_centres(samples, centres)
    work = "eigenvectors" if way == ROOT_OF_PRODUCT else "logarithms"
    return _path(work, samples, len(samples)).spectral_vectors(samples, centres, way)


def log_sums(samples: np.ndarray, groups: Groups, pieces: np.ndarray, trial: Trial) -> np.ndarray:
    """Return `sums.sum_log_maps` in the affine-invariant geometry."""
    _require(trial.centres.shape == (len(groups), *samples.shape[1:]))
    m, lengths = samples.shape[-1], [stop - start for _, start, stop in pieces.tolist()]
    path = _path("logarithms", samples, sum(lengths) / len(lengths))
    if path is lanes and not is_worth_packing(lengths, m):
        return lanes.log_sums(samples, groups, pieces, trial)
    log = functools.partial(spectral_vectors, way=LOG_OF_QUOTIENT)
    shape = m, dimension_of(samples)
    return sum_log_maps(log, samples, groups, pieces, trial, shape, curved=True)


def exp_factors(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the Cholesky factors of L exp(V) L*, for the centres' factors L."""
    _require_vectors(vectors, centres)
    return _path("exponentials", centres, len(vectors)).exp_factors(vectors, centres)


def exp_matrices(vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return the matrices W exp(V) W*, for any frames W, or NaN where float64 cannot find one."""
    _require_vectors(vectors, frames)
    out = _path("exponentials", frames, len(vectors)).exp_matrices(vectors, frames)
    if not np.abs(vectors).max() < _WIDEST_SPAN / math.sqrt(2 * vectors.shape[-1]):
        out[_spans_too_far(vectors, frames)] = np.nan
    return out


def _spans_too_far(vectors: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Tell which exponentials (n, F) lose their small eigenvalues. Diagonal ones never do."""
    m, is_complex = like.shape[-1], like.dtype.kind == "c"
    with np.errstate(all="ignore"):
        # The norm bounds the span. Without the trace, it does so for matrices in any unit.
        squares = np.einsum("nfp,nfp->nf", vectors, vectors)
        is_wide = 2 * (squares - (vectors[..., :m] @ np.ones(m)) ** 2 / m) > _WIDEST_SPAN**2
    if is_wide.any():
        long = vectors[is_wide]
        values = np.linalg.eigvalsh(from_coordinates(long, m, is_complex))
        is_wide[is_wide] = (np.ptp(values, axis=1) > _WIDEST_SPAN) & long[:, m:].any(axis=1)
    return is_wide


def step_factors(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return `exp_factors`, or for short vectors its second order, where that is faster."""
    _require_vectors(vectors, centres)
    path, m = _path("exponentials", centres, len(vectors) / 2), centres.shape[-1]
    if path is lapack and np.vdot(vectors, vectors) < min(m / 16, 9):
        return lapack.short_step_factors(vectors, centres)
    return exp_factors(vectors, centres)


def coloured(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the matrices LVL*, for the centres' factors L."""
    _require_vectors(vectors, centres)
    return _path("products", centres, len(vectors)).coloured(vectors, centres)


def congruences(matrices: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return the matrices WXW*, for Hermitian X and any square frames W."""
    _require_centres(matrices, frames)
    return _path("congruences", frames, len(matrices)).congruences(matrices, frames)


def are_exactly_hermitian(matrices: np.ndarray) -> bool:
    """Tell whether matrices in double precision are all finite, and Hermitian to the last bit."""
    _require(matrices.shape[-1] == matrices.shape[-2])
    return lanes.are_exactly_hermitian(matrices)


def inverses(factors: np.ndarray) -> np.ndarray:
    """Return the coordinates of (LL*)⁻¹."""
    return _path("products", factors, len(factors)).inverses(factors)


def whitened(matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Invert `coloured`."""
    _require_centres(matrices, centres)
    return _path("products", centres, len(matrices)).whitened(matrices, centres)
