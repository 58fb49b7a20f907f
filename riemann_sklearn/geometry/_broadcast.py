"""Applying a function of factors to arrays of matrices that broadcast against each other."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .._checks.errors import Namer, Place
from .._checks.matrices import check_batch, check_chunk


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


def factor_reader(
    matrices: np.ndarray, name: str, shape: tuple[int, ...], dtype: type
) -> Callable[[slice], np.ndarray]:
    """Return a function from rows of the flattened `shape` to their validated factors.

    A lone matrix stays a single row, which the kernels share among all the others.
    """
    own_shape = matrices.shape[:-2]
    flat, namer = matrices.reshape(-1, 1, *matrices.shape[-2:]), index_namer(own_shape, name)
    if len(flat) == math.prod(shape):
        return lambda rows: check_chunk(flat, rows, namer, dtype).factors
    factors = check_batch(flat, namer, dtype).factors
    if len(flat) == 1:
        return lambda rows: factors
    sources = np.broadcast_to(np.arange(len(flat)).reshape(own_shape), shape)
    return lambda rows: factors.take(sources.flat[rows], axis=0)
