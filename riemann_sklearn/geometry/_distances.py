"""Distances between matrices."""

from __future__ import annotations

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_matrices, as_samples
from .._checks.errors import sample_namer
from .._checks.limits import check_distance_count
from .._checks.matrices import check_batch, check_chunk
from .._checks.parameters import check_n_jobs
from .._linalg.chunks import chunks, map_rows
from .._linalg.matrices import double_dtype, with_bands
from .._parallel import map_in_threads
from ._broadcast import common_shape, matrix_reader, point_reader
from .metrics import Distance, euclid, find_distance


def distance(
    A: ArrayLike,
    B: ArrayLike,
    *,
    metric: str = "riemann",
    squared: bool = False,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Compute the distance between positive definite matrices.

    ==============  ======================================================================
    `metric`        Distance
    ==============  ======================================================================
    "riemann"       The norm of the log-eigenvalues of A⁻¹B; the affine-invariant metric.
    "logeuclid"     ‖log A - log B‖
    "logchol"       That of the Cholesky factors, with logarithms on their diagonals.
    "wasserstein"   The root of tr A + tr B - 2 tr (AB)^½.
    "euclid"        ‖A - B‖
    "logdet"        The root of log det (A + B)/2 - ½ log det AB.
    "kullback_sym"  ½ tr (A⁻¹B + B⁻¹A) - m
    ==============  ======================================================================

    The first and the last two do not depend on the channels' units or on any mixing of them.
    The last two have no geodesics or centroids. "euclid" only needs the matrices to be finite, and
    checks no more than that.

    Parameters
    ----------
    A, B : array-like of shape (..., m, m)
        Positive definite matrices, real or Hermitian. The leading axes broadcast.
    metric : str, default="riemann"
        One of the above.
    squared : bool, default=False
        Whether to return squared distances.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (...)
        One distance per pair of matrices.

    See Also
    --------
    pairwise_distances : Distances between all pairs of two sets.

    References
    ----------
    .. [1] R. Bhatia, *Positive Definite Matrices*, Princeton University Press, 2007.
    .. [2] V. Arsigny, P. Fillard, X. Pennec and N. Ayache, "Geometric means in a novel vector space
       structure on symmetric positive-definite matrices", SIAM Journal on Matrix Analysis and
       Applications 29, 2007.
    .. [3] Z. Lin, "Riemannian geometry of symmetric positive definite matrices via Cholesky
       decomposition", SIAM Journal on Matrix Analysis and Applications 40, 2019.
    .. [4] R. Bhatia, T. Jain and Y. Lim, "On the Bures-Wasserstein distance between positive
       definite matrices", Expositiones Mathematicae 37, 2019.
    .. [5] S. Sra, "Positive definite matrices and the S-divergence", Proceedings of the American
       Mathematical Society 144, 2016.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import distance
    >>> distance(np.eye(2), [np.eye(2), np.diag([np.e**3, np.e**-4])])
    array([0., 5.])
    """
    check_n_jobs(n_jobs)
    A, B = as_matrices(A, "A"), as_matrices(B, "B")
    shape, geometry = common_shape(A=A, B=B), find_distance(metric, A, B)
    check_distance_count(math.prod(shape))
    if metric == "euclid" and (squares := _frobenius_squares(A, B, shape, n_jobs)) is not None:
        return squares if squared else np.sqrt(squares)
    readers = [point_reader(geometry, A, "A", shape), point_reader(geometry, B, "B", shape)]
    read_samples, read_centres = readers if A.size >= B.size else readers[::-1]
    compare = geometry.squares if squared else geometry.distances

    def compute(rows: slice) -> np.ndarray:
        return compare(read_samples(rows), read_centres(rows))[:, 0]

    return map_rows(compute, math.prod(shape), A.shape[-1] ** 2, n_jobs).reshape(shape)[()]


def _frobenius_squares(
    A: np.ndarray, B: np.ndarray, shape: tuple[int, ...], n_jobs: int | None
) -> np.ndarray | None:
    """Return ‖A - B‖² of any matrices, or None if it is not finite or may have underflowed."""
    read_first, read_second = matrix_reader(A, shape), matrix_reader(B, shape)

    def compute(rows: slice) -> np.ndarray:
        with np.errstate(all="ignore"):
            gaps = np.subtract(
                read_first(rows), read_second(rows), dtype=double_dtype(A, B), order="C"
            )
        numbers = gaps.reshape(len(gaps), -1).view(float)
        return np.einsum("np,np->n", numbers, numbers)

    squares = map_rows(compute, math.prod(shape), A.shape[-1] ** 2, n_jobs).reshape(shape)[()]
    size = squares.max() ** 0.5 or float(np.abs(A).max())
    return squares if 1 / euclid.RANGE < size < euclid.RANGE else None


def pairwise_distances(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    *,
    metric: str = "riemann",
    squared: bool = False,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Compute the distances between all pairs of samples. Squares add over the F bands.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices, real or Hermitian.
    Y : array-like of shape (k, m, m) or (k, F, m, m), optional
        The second set. By default it is X, and the result is exactly symmetric.
    metric : str, default="riemann"
        As in :func:`distance`.
    squared : bool, default=False
        Whether to return squared distances.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (n, k)
        The distances.

    See Also
    --------
    distance : The formulas, and distances pair by pair.
    riemann_sklearn.PairwiseDistances : The same as a step of a pipeline.

    References
    ----------
    .. [1] R. Bhatia, *Positive Definite Matrices*, Princeton University Press, 2007.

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
    check_distance_count(len(X) * len(other))
    geometry, out = find_distance(metric, X, other), np.empty((len(X), len(other)))
    if Y is None:
        _fill_within(
            geometry, geometry.kept_points(check_batch(X, n_jobs=n_jobs), n_jobs), out, n_jobs
        )
    elif len(X) >= len(other):
        _fill_between(geometry, (X, "X"), (other, "Y"), out.T, n_jobs)
    else:
        _fill_between(geometry, (other, "Y"), (X, "X"), out, n_jobs)
    return out if squared else np.sqrt(out, out=out)


def _fill_within(metric: Distance, points: np.ndarray, out: np.ndarray, n_jobs: int | None) -> None:
    """Fill in squared distances by square tiles, small enough that little is computed twice."""
    side = min(metric.tile_side * max(len(points) // 256, 1), 256)
    spans = [slice(start, start + side) for start in range(0, len(points), side)]

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        squares = metric.summed_squares(points[columns], points[rows])
        squares = np.minimum(squares, squares.T) if rows == columns else squares
        out[rows, columns], out[columns, rows] = squares, squares.T

    map_in_threads(fill, list(itertools.combinations_with_replacement(spans, 2)), n_jobs)


def _fill_between(
    metric: Distance,
    many: tuple[np.ndarray, str],
    few: tuple[np.ndarray, str],
    out: np.ndarray,
    n_jobs: int | None,
) -> None:
    """Fill `out` (few, many) with squared distances, reading the larger set chunk by chunk."""
    samples, namer = with_bands(many[0]), sample_namer(*many)
    centres = metric.kept_points(check_batch(few[0], sample_namer(*few), metric.dtype, n_jobs))

    def fill(rows: slice) -> None:
        points = metric.points(check_chunk(samples, rows, namer, metric.dtype))
        out[:, rows] = metric.summed_squares(points, centres)

    row_size = samples[0].size + len(centres) * samples.shape[1]
    map_in_threads(fill, chunks(len(samples), row_size), n_jobs)
