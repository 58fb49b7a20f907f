"""Applying a function of points to arrays of matrices that broadcast against each other."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .._checks.errors import Namer, Place, from_row
from .._checks.matrices import check_batch, check_chunk, check_hermitian
from .._linalg.matrices import hermitian_part
from .._linalg.operations import are_exactly_hermitian
from .metrics import Distance


def common_shape(**operands: np.ndarray) -> tuple[int, ...]:
    """Return the leading shape that arrays of matrices of one size broadcast to."""
    shapes = [array.shape for array in operands.values()]
    try:
        if len({shape[-1] for shape in shapes}) == 1:
            return np.broadcast_shapes(*shapes)[:-2]
    except ValueError:
        pass
    found = " and ".join(f"{name} is {array.shape}" for name, array in operands.items())
    raise ValueError(f"The matrices must have one size, and shapes that broadcast; {found}.")


def index_namer(shape: tuple[int, ...], name: str) -> Namer:
    """Name a matrix by its index in an array with the leading shape `shape`."""

    def namer(row: int, band: int) -> Place:
        index = tuple(int(i) for i in np.unravel_index(row, shape)) if shape else ()
        words = f"Sample {index[0] if len(index) == 1 else index} of {name}" if index else name
        return Place(row, words)

    return namer


def point_reader(
    metric: Distance, matrices: np.ndarray, name: str, shape: tuple[int, ...]
) -> Callable[[slice], np.ndarray]:
    """Return a function from rows of the flattened `shape` to their validated points.

    A lone matrix stays a single row, which is shared among all the others.
    """
    own_shape = matrices.shape[:-2]
    flat, namer = matrices.reshape(-1, 1, *matrices.shape[-2:]), index_namer(own_shape, name)
    if len(flat) == math.prod(shape):
        return lambda rows: metric.points(check_chunk(flat, rows, namer, metric.dtype))
    points = metric.kept_points(check_batch(flat, namer, metric.dtype))
    if len(flat) == 1:
        return lambda rows: points
    sources = np.broadcast_to(np.arange(len(flat)).reshape(own_shape), shape)
    return lambda rows: points.take(sources.flat[rows], axis=0)


def matrix_reader(matrices: np.ndarray, shape: tuple[int, ...]) -> Callable[[slice], np.ndarray]:
    """Return a function from rows of the flattened `shape` to their matrices, unchecked."""
    size = matrices.shape[-2:]
    spread = np.broadcast_to(matrices, (*shape, *size))
    if matrices.size in (spread.size, math.prod(size)):  # Then reshaping makes no copies of any.
        return spread.reshape(-1, 1, *size).__getitem__
    return lambda rows: spread[np.unravel_index(range(rows.start, rows.stop), shape)][:, None]


def tangent_reader(
    V: np.ndarray, shape: tuple[int, ...], dtype: type
) -> Callable[[slice], np.ndarray]:
    """Return a function from rows of the flattened `shape` to validated tangent matrices."""
    read_tangents, namer = matrix_reader(V, shape), index_namer(shape, "V")

    def read(rows: slice) -> np.ndarray:
        part: np.ndarray = np.asarray(read_tangents(rows), dtype)
        if not are_exactly_hermitian(part):
            # A tangent matrix may have a zero diagonal, so its largest entry sets the scale.
            scales = np.abs(part).max((-1, -2), keepdims=True)
            check_hermitian(part, from_row(rows.start, namer), scales)
            return hermitian_part(part)
        return part

    return read
