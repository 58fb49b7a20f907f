"""Exp and log maps, geodesics and parallel transport."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_matrices, as_numbers
from .._checks.errors import from_row
from .._checks.parameters import check_n_jobs
from .._linalg.chunks import map_rows
from ._broadcast import common_shape, index_namer, point_reader, tangent_reader
from .metrics import Metric, find_metric
from .metrics.base import check_reached


def _map_matrices(
    compute: Callable[[slice], np.ndarray], shape: tuple[int, ...], m: int, n_jobs: int | None
) -> np.ndarray:
    check_n_jobs(n_jobs)
    return map_rows(compute, math.prod(shape), 4 * m * m, n_jobs).reshape(*shape, m, m)


def _log_reader(
    metric: Metric, X: np.ndarray, base: np.ndarray, names: tuple[str, str], shape: tuple[int, ...]
) -> Callable[[slice], tuple[np.ndarray, np.ndarray]]:
    """Return a function from rows to the coordinates of their log maps, and the base points."""
    read_points = point_reader(metric, X, names[0], shape)
    read_bases = point_reader(metric, base, names[1], shape)

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        points, bases = read_points(rows), read_bases(rows)
        points = np.broadcast_to(points, (rows.stop - rows.start, *points.shape[1:]))
        return metric.log(points, bases), bases

    return read


def log_map(
    X: ArrayLike, base: ArrayLike, *, metric: str = "riemann", n_jobs: int | None = None
) -> np.ndarray:
    """Map matrices to the tangent space at a base B.

    In the affine-invariant metric, this is B^½ log(B^-½ X B^-½) B^½.

    Parameters
    ----------
    X, base : array-like of shape (..., m, m)
        Positive definite matrices. The leading axes broadcast.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (..., m, m)
        Hermitian matrices: the velocities of the geodesics from `base` to X.

    See Also
    --------
    exp_map : The inverse.
    riemann_sklearn.TangentSpace : Tangent vectors as features.

    References
    ----------
    .. [1] X. Pennec, P. Fillard and N. Ayache, "A Riemannian framework for tensor computing",
       International Journal of Computer Vision 66, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import log_map
    >>> log_map(np.diag([np.e, np.e**2]), np.eye(2)).diagonal()
    array([1., 2.])
    """
    X, base = as_matrices(X), as_matrices(base, "base")
    shape, geometry = common_shape(X=X, base=base), find_metric(metric, X, base)
    read = _log_reader(geometry, X, base, ("X", "base"), shape)
    return _map_matrices(
        lambda rows: geometry.tangent_matrices(*read(rows)), shape, geometry.m, n_jobs
    )


def exp_map(
    V: ArrayLike, base: ArrayLike, *, metric: str = "riemann", n_jobs: int | None = None
) -> np.ndarray:
    """Map tangent matrices at a base B back to the manifold.

    In the affine-invariant metric, this is B^½ exp(B^-½ V B^-½) B^½.

    Parameters
    ----------
    V : array-like of shape (..., m, m)
        Hermitian matrices.
    base : array-like of shape (..., m, m)
        Positive definite matrices. The leading axes broadcast against those of V.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (..., m, m)
        Positive definite matrices.

    See Also
    --------
    log_map : The inverse.

    References
    ----------
    .. [1] X. Pennec, P. Fillard and N. Ayache, "A Riemannian framework for tensor computing",
       International Journal of Computer Vision 66, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import exp_map
    >>> exp_map(np.diag([0.0, 1.0]), np.eye(2)).diagonal().round(3)
    array([1.   , 2.718])
    """
    V, base = as_matrices(V, "V"), as_matrices(base, "base")
    shape, geometry = common_shape(V=V, base=base), find_metric(metric, V, base)
    read_tangents, namer = tangent_reader(V, shape, geometry.dtype), index_namer(shape, "V")
    read_bases = point_reader(geometry, base, "base", shape)

    def compute(rows: slice) -> np.ndarray:
        tangents, bases = read_tangents(rows), read_bases(rows)
        ends = geometry.exp_matrices(geometry.tangent_vectors(tangents, bases), bases)
        return check_reached(ends, from_row(rows.start, namer))

    return _map_matrices(compute, shape, geometry.m, n_jobs)


def geodesic(
    A: ArrayLike,
    B: ArrayLike,
    t: ArrayLike = 0.5,
    *,
    metric: str = "riemann",
    n_jobs: int | None = None,
) -> np.ndarray:
    """Find the point at position t on the geodesic from A (t = 0) to B (t = 1).

    Parameters
    ----------
    A, B : array-like of shape (..., m, m)
        Positive definite matrices.
    t : float or array-like of shape (...), default=0.5
        Positions, which may lie outside [0, 1]. They broadcast with the leading axes.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (..., m, m)
        Positive definite matrices.

    See Also
    --------
    mean : The midpoint of more than two matrices.

    References
    ----------
    .. [1] R. Bhatia, *Positive Definite Matrices*, Princeton University Press, 2007.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import geodesic
    >>> geodesic(np.eye(2), 9 * np.eye(2), [0, 0.5, 1])[:, 0, 0]
    array([1., 3., 9.])
    """
    A, B, t = as_matrices(A, "A"), as_matrices(B, "B"), as_numbers(t, "t")
    if t.size == 0 or t.dtype.kind == "c" or not np.isfinite(t).all():
        raise ValueError(f"t must hold finite real numbers; got {t}.")
    shape = np.broadcast_shapes(common_shape(A=A, B=B), t.shape)
    positions = np.broadcast_to(t.astype(float), shape).reshape(-1, 1, 1)
    geometry = find_metric(metric, A, B)
    read, namer = _log_reader(geometry, B, A, ("B", "A"), shape), index_namer(shape, "t")

    def compute(rows: slice) -> np.ndarray:
        vectors, bases = read(rows)
        ends = geometry.exp_matrices(vectors * positions[rows], bases)
        return check_reached(ends, from_row(rows.start, namer))

    return _map_matrices(compute, shape, A.shape[-1], n_jobs)


def transport(
    V: ArrayLike,
    start: ArrayLike,
    end: ArrayLike,
    *,
    metric: str = "riemann",
    n_jobs: int | None = None,
) -> np.ndarray:
    """Carry tangent matrices along a geodesic, keeping their lengths and the angles between them.

    In the affine-invariant metric, this is EVE* with E = (end start⁻¹)^½. The Wasserstein metric
    has no such formula, and is integrated numerically.

    Parameters
    ----------
    V : array-like of shape (..., m, m)
        Hermitian matrices, tangent at `start`.
    start, end : array-like of shape (..., m, m)
        Positive definite matrices. The leading axes broadcast against those of V.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (..., m, m)
        Hermitian matrices, tangent at `end`.

    See Also
    --------
    riemann_sklearn.Recenter : Moves whole groups of matrices to one centre.

    References
    ----------
    .. [1] O. Yair, M. Ben-Chen and R. Talmon, "Parallel transport on the cone manifold of SPD
       matrices for domain adaptation", IEEE Transactions on Signal Processing 67, 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import transport
    >>> transport([[0, 1], [1, 0]], np.eye(2), np.diag([4, 9])).round(9)
    array([[0., 6.],
           [6., 0.]])
    """
    V, start, end = as_matrices(V, "V"), as_matrices(start, "start"), as_matrices(end, "end")
    shape, geometry = common_shape(V=V, start=start, end=end), find_metric(metric, V, start, end)
    read_tangents = tangent_reader(V, shape, geometry.dtype)
    read_starts = point_reader(geometry, start, "start", shape)
    read_ends = point_reader(geometry, end, "end", shape)

    def carrier(rows: slice) -> Callable[[np.ndarray], np.ndarray]:
        return geometry.carrier(read_starts(rows), read_ends(rows))

    shared = carrier(slice(0, 1)) if start.size == end.size == geometry.m**2 else None
    return _map_matrices(
        lambda rows: (shared or carrier(rows))(read_tangents(rows)), shape, geometry.m, n_jobs
    )
