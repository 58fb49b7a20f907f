"""Exp and log maps, and geodesics."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_matrices, as_numbers
from .._checks.errors import from_row
from .._checks.matrices import check_hermitian
from .._checks.parameters import check_n_jobs
from .._linalg.chunks import map_rows
from .._linalg.matrices import adjoint, double_dtype
from ._broadcast import common_shape, factor_reader, index_namer
from ._core import exp_matrices, log_vectors, tangent_matrices, tangent_vectors


def _map_matrices(
    compute: Callable[[slice], np.ndarray], shape: tuple[int, ...], m: int, n_jobs: int | None
) -> np.ndarray:
    check_n_jobs(n_jobs)
    return map_rows(compute, math.prod(shape), 4 * m * m, n_jobs).reshape(*shape, m, m)


def _log_reader(
    X: np.ndarray, base: np.ndarray, names: tuple[str, str], shape: tuple[int, ...]
) -> Callable[[slice], tuple[np.ndarray, np.ndarray]]:
    """Return a function from rows to the coordinates of their log maps, and the base factors."""
    read_points = factor_reader(X, names[0], shape, double_dtype(X, base))
    read_bases = factor_reader(base, names[1], shape, double_dtype(X, base))

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        points, bases = read_points(rows), read_bases(rows)
        points = np.broadcast_to(points, (rows.stop - rows.start, *points.shape[1:]))
        return log_vectors(points, bases), bases

    return read


def log_map(X: ArrayLike, base: ArrayLike, *, n_jobs: int | None = None) -> np.ndarray:
    """Map matrices to the tangent space at B: B^½ log(B^-½ X B^-½) B^½.

    Parameters
    ----------
    X, base : array-like of shape (..., m, m)
        Positive definite matrices. The leading axes broadcast.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (..., m, m)
        Hermitian matrices: the velocities of the geodesics from `base` to X.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import log_map
    >>> log_map(np.diag([np.e, np.e**2]), np.eye(2)).diagonal()
    array([1., 2.])
    """
    X, base = as_matrices(X), as_matrices(base, "base")
    shape = common_shape(X=X, base=base)
    read = _log_reader(X, base, ("X", "base"), shape)
    return _map_matrices(lambda rows: tangent_matrices(*read(rows)), shape, X.shape[-1], n_jobs)


def exp_map(V: ArrayLike, base: ArrayLike, *, n_jobs: int | None = None) -> np.ndarray:
    """Map tangent matrices at B back to the manifold: B^½ exp(B^-½ V B^-½) B^½.

    Parameters
    ----------
    V : array-like of shape (..., m, m)
        Hermitian matrices.
    base : array-like of shape (..., m, m)
        Positive definite matrices. The leading axes broadcast against those of V.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (..., m, m)
        Positive definite matrices.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import exp_map
    >>> exp_map(np.diag([0.0, 1.0]), np.eye(2)).diagonal().round(3)
    array([1.   , 2.718])
    """
    V, base = as_matrices(V, "V"), as_matrices(base, "base")
    shape, dtype, m = common_shape(V=V, base=base), double_dtype(V, base), V.shape[-1]
    tangents = np.broadcast_to(V, (*shape, m, m)).reshape(-1, 1, m, m)
    read_bases, namer = factor_reader(base, "base", shape, dtype), index_namer(shape, "V")

    def compute(rows: slice) -> np.ndarray:
        part, name = np.asarray(tangents[rows], dtype), from_row(rows.start, namer)
        if not (np.isfinite(part).all() and np.array_equal(part, adjoint(part))):
            # A tangent matrix may have a zero diagonal, so its largest entry sets the scale.
            check_hermitian(part, name, np.abs(part).max((-1, -2), keepdims=True))
        bases = read_bases(rows)
        return exp_matrices(tangent_vectors(part, bases), bases, name)

    return _map_matrices(compute, shape, m, n_jobs)


def geodesic(
    A: ArrayLike, B: ArrayLike, t: ArrayLike = 0.5, *, n_jobs: int | None = None
) -> np.ndarray:
    """Find the point at position t on the geodesic from A (t = 0) to B (t = 1).

    Parameters
    ----------
    A, B : array-like of shape (..., m, m)
        Positive definite matrices.
    t : float or array-like of shape (...), default=0.5
        Positions, which may lie outside [0, 1]. They broadcast with the leading axes.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (..., m, m)
        Positive definite matrices.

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
    read, namer = _log_reader(B, A, ("B", "A"), shape), index_namer(shape, "t")

    def compute(rows: slice) -> np.ndarray:
        vectors, bases = read(rows)
        return exp_matrices(vectors * positions[rows], bases, from_row(rows.start, namer))

    return _map_matrices(compute, shape, A.shape[-1], n_jobs)
