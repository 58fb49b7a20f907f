"""Tangent vectors as real coordinates.

The coordinates of a Hermitian matrix V, tangent at LL*, are those of L⁻¹VL⁻* in an orthonormal
basis: the diagonal, then, row by row, √2 times each entry below it (real part, then any
imaginary part).
"""

from __future__ import annotations

import math

from .compiler.jit import In, Out, helper, vector_kernel
from .compiler.lanes import WIDTH, Lanes, conj, from_parts, imag, lanes, real
from .compiler.memory import block, gather, scatter, scratch
from .products import clear_tiles, congruence, solve_lower
from .transfers import load_centre, load_rows, store_hermitian

_SQRT_2 = math.sqrt(2)


@helper
def to_vector(A: Lanes, vector: Lanes) -> None:
    """Set `vector` to the coordinates of the lower triangle of A."""
    m = position = len(A)
    hermitian = len(vector) == m * m
    for i in range(m):
        vector[i] = real(A[i, i])
        for j in range(i):
            vector[position] = _SQRT_2 * real(A[i, j])
            if hermitian:
                vector[position + 1] = _SQRT_2 * imag(A[i, j])
            position += 1 + hermitian


@helper
def store_vector(A: Lanes, vector: Lanes, out: Out, rows: tuple[int, ...], f: int) -> None:
    """Set ``out[rows, f]`` to the coordinates of the lower triangle of A, by way of `vector`."""
    to_vector(A, vector)
    for i in range(len(vector)):
        scatter(out, rows, (f, i), vector[i])


@helper
def from_vector(vectors: In, rows: tuple[int, ...], f: int, A: Lanes) -> None:
    """Set the lower triangle of A to the matrices with coordinates ``vectors[rows, f]``."""
    m = position = len(A)
    hermitian = vectors.shape[2] == m * m
    for i in range(m):
        A[i, i] = gather(vectors, rows, (f, i))
        for j in range(i):
            real_part = gather(vectors, rows, (f, position))
            imaginary_part = gather(vectors, rows, (f, position + hermitian))
            A[i, j] = from_parts(A, real_part, imaginary_part) * (1 / _SQRT_2)
            position += 1 + hermitian


@helper
def _invert_lower(L: Lanes, identity: Lanes, inverse: Lanes) -> None:
    """Set `inverse` as `solve_lower` does."""
    for i in range(len(L)):
        for j in range(i + 1):
            identity[i, j] = 1.0 if i == j else 0.0
    solve_lower(L, identity, inverse)


@vector_kernel
def inverses(factors: In, out: Out) -> None:
    """Fill `out` (n, F, p) with the coordinates of (LL*)⁻¹."""
    n, n_bands, m, _ = factors.shape
    L, A, inverse = scratch(factors, (m, m)), scratch(factors, (m, m)), scratch(factors, (m, m))
    vector = scratch(out, (out.shape[2],))
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            load_rows(L, factors, rows, f, False)
            _invert_lower(L, A, inverse)
            for i in range(m):
                for j in range(i + 1):
                    entry = lanes(0.0)
                    for k in range(i, m):
                        entry += conj(inverse[k, i]) * inverse[k, j]
                    A[i, j] = entry
            store_vector(A, vector, out, rows, f)


@vector_kernel
def tangent_matrices(centres: In, vectors: In, out: Out) -> None:
    """Fill `out` (n, F, m, m) with the tangent matrices that have coordinates `vectors`."""
    n, n_bands, m, _ = out.shape
    L, A, product = scratch(out, (m, m)), scratch(out, (m, m)), scratch(out, (m, m))
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            load_centre(L, centres, rows, start, f, False)
            clear_tiles(L)
            from_vector(vectors, rows, f, A)
            congruence(L, A, product, True)
            store_hermitian(A, out, rows, f)


@vector_kernel
def tangent_vectors(centres: In, matrices: In, out: Out) -> None:
    """Invert `tangent_matrices`."""
    n, n_bands, m, _ = matrices.shape
    L, A, inverse = scratch(centres, (m, m)), scratch(centres, (m, m)), scratch(centres, (m, m))
    vector = scratch(out, (out.shape[2],))
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            if load_centre(L, centres, rows, start, f, False):
                _invert_lower(L, A, inverse)
            load_rows(A, matrices, rows, f, False)
            congruence(inverse, A, L, True)
            store_vector(A, vector, out, rows, f)
