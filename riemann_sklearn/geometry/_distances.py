"""Affine-invariant distances."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_matrices, as_samples
from .._checks.errors import sample_namer
from .._checks.limits import MAX_BYTES
from .._checks.matrices import check_batch, check_chunk
from .._checks.parameters import check_n_jobs
from .._kernels.compiler.lanes import WIDTH
from .._linalg.chunks import chunks, map_rows
from .._linalg.matrices import double_dtype, with_bands
from .._parallel import map_in_threads
from ._broadcast import common_shape, factor_reader
from ._core import paired_squared_distances, summed_squares


def _check_count(count: int) -> None:
    if count > (limit := MAX_BYTES // 8):
        raise ValueError(f"That makes {count:,} distances; the limit is {limit:,}. Work in blocks.")


def distance(
    A: ArrayLike, B: ArrayLike, *, squared: bool = False, n_jobs: int | None = None
) -> np.ndarray:
    """Compute the Riemannian distance, the norm of the log-eigenvalues of A⁻¹B.

    Parameters
    ----------
    A, B : array-like of shape (..., m, m)
        Positive definite matrices, real or Hermitian. The leading axes broadcast.
    squared : bool, default=False
        Whether to return squared distances.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (...)
        One distance per pair of matrices.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import distance
    >>> distance(np.eye(2), [np.eye(2), np.diag([np.e**3, np.e**-4])])
    array([0., 5.])
    """
    check_n_jobs(n_jobs)
    A, B = as_matrices(A, "A"), as_matrices(B, "B")
    shape, dtype = common_shape(A=A, B=B), double_dtype(A, B)
    _check_count(math.prod(shape))
    readers = [factor_reader(A, "A", shape, dtype), factor_reader(B, "B", shape, dtype)]
    read_samples, read_centres = readers if A.size >= B.size else readers[::-1]

    def compute(rows: slice) -> np.ndarray:
        squares = paired_squared_distances(read_samples(rows), read_centres(rows))[:, 0]
        return squares if squared else np.sqrt(squares, out=squares)

    return map_rows(compute, math.prod(shape), 2 * A.shape[-1] ** 2, n_jobs).reshape(shape)[()]


def pairwise_distances(
    X: ArrayLike, Y: ArrayLike | None = None, *, squared: bool = False, n_jobs: int | None = None
) -> np.ndarray:
    """Compute the distances between all pairs of samples. Squares add over the F bands.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices, real or Hermitian.
    Y : array-like of shape (k, m, m) or (k, F, m, m), optional
        The second set. By default it is X, and the result is exactly symmetric.
    squared : bool, default=False
        Whether to return squared distances.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (n, k)
        The distances.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import pairwise_distances
    >>> pairwise_distances([np.eye(2), np.diag([1, np.e])])
    array([[0., 1.],
           [1., 0.]])
    """
    check_n_jobs(n_jobs)
    X = as_samples(X)
    other = X if Y is None else as_samples(Y, "Y")
    if X.shape[1:] != other.shape[1:]:
        raise ValueError(
            f"Samples of X have shape {X.shape[1:]}, but those of Y {other.shape[1:]}."
        )
    _check_count(len(X) * len(other))
    out = np.empty((len(X), len(other)))
    if Y is None:
        _fill_within(check_batch(X, n_jobs=n_jobs).factors, out, n_jobs)
    elif len(X) >= len(other):
        _fill_between((X, "X"), (other, "Y"), out.T, n_jobs)
    else:
        _fill_between((other, "Y"), (X, "X"), out, n_jobs)
    return out if squared else np.sqrt(out, out=out)


def _fill_within(factors: np.ndarray, out: np.ndarray, n_jobs: int | None) -> None:
    """Fill in squared distances by square tiles, small enough that little is computed twice."""
    side = WIDTH * min(max(len(factors) // (16 * WIDTH), 1), 16)
    spans = [slice(start, start + side) for start in range(0, len(factors), side)]

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        squares = summed_squares(factors[columns], factors[rows])
        squares = np.minimum(squares, squares.T) if rows == columns else squares
        out[rows, columns], out[columns, rows] = squares, squares.T

    map_in_threads(fill, list(itertools.combinations_with_replacement(spans, 2)), n_jobs)


def _fill_between(
    many: tuple[np.ndarray, str], few: tuple[np.ndarray, str], out: np.ndarray, n_jobs: int | None
) -> None:
    """Fill `out` (few, many) with squared distances, reading the larger set chunk by chunk."""
    samples, namer, dtype = with_bands(many[0]), sample_namer(*many), double_dtype(many[0], few[0])
    centres = check_batch(few[0], sample_namer(*few), dtype, n_jobs).factors

    def fill(rows: slice) -> None:
        out[:, rows] = summed_squares(check_chunk(samples, rows, namer, dtype).factors, centres)

    row_size = samples[0].size + len(centres) * samples.shape[1]
    map_in_threads(fill, chunks(len(samples), row_size), n_jobs)
