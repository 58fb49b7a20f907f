"""Hermitian matrices as real vectors of the same norm.

The order is the diagonal and then, row by row, √2 times each entry below it: its real part, then
any imaginary part.
"""

from __future__ import annotations

import functools
import math

import numpy as np


@functools.cache
def coordinate_entries(m: int, hermitian: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each coordinate's row and column, and whether it is an imaginary part."""
    below = np.repeat(np.tril_indices(m, -1), 1 + hermitian, axis=1)
    rows, columns = np.hstack([np.diag_indices(m), below])
    return rows, columns, (rows > columns) & hermitian & ((np.arange(len(rows)) - m) % 2 == 1)


@functools.cache
def _gathering(m: int, hermitian: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each coordinate's position among a matrix's real numbers, and its factor."""
    rows, columns, imaginary = coordinate_entries(m, hermitian)
    positions = (rows * m + columns) * (1 + hermitian) + imaginary
    return positions, np.where(rows > columns, math.sqrt(2), 1.0)


@functools.cache
def _scattering(m: int, hermitian: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the coordinate that each of a matrix's real numbers comes from, and its factor."""
    rows, columns, imaginary = coordinate_entries(m, hermitian)
    sources, factors = np.zeros((m, m, 1 + hermitian), np.intp), np.zeros((m, m, 1 + hermitian))
    part, shrink = imaginary.astype(np.intp), 1 / _gathering(m, hermitian)[1]
    sources[rows, columns, part] = sources[columns, rows, part] = np.arange(len(rows))
    factors[columns, rows, part] = np.where(imaginary, -shrink, shrink)
    factors[rows, columns, part] = shrink
    return sources.ravel(), factors.ravel()


def lower_entries(matrices: np.ndarray) -> np.ndarray:
    """Return the real numbers (..., p) of the lower triangles of double-precision matrices."""
    positions = _gathering(matrices.shape[-1], matrices.dtype.kind == "c")[0]
    numbers = np.ascontiguousarray(matrices).reshape(*matrices.shape[:-2], -1).view(float)
    return numbers.take(positions, axis=-1, mode="clip")  # That mode skips the test of bounds.


def to_coordinates(matrices: np.ndarray) -> np.ndarray:
    """Return the coordinates (..., p) of Hermitian matrices, from their lower triangles."""
    vectors = lower_entries(matrices)
    vectors *= _gathering(matrices.shape[-1], matrices.dtype.kind == "c")[1]
    return vectors


def from_coordinates(vectors: np.ndarray, m: int, hermitian: bool) -> np.ndarray:
    """Return the Hermitian matrices (..., m, m) that have these coordinates."""
    sources, factors = _scattering(m, hermitian)
    numbers = vectors.take(sources, axis=-1)
    numbers *= factors
    return numbers.view(complex if hermitian else float).reshape(*vectors.shape[:-1], m, m)
