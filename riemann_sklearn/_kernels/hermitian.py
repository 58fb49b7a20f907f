"""Hermitian matrices (n, F, m, m) that need not be positive definite."""

from __future__ import annotations

from .compiler.jit import Constant, Dense, In, Out, kernel
from .compiler.lanes import WIDTH
from .compiler.memory import block, scratch
from .products import congruence
from .transfers import load_centre, load_rows, store_hermitian


@kernel
def are_exact(matrices: Dense, size: Constant) -> bool:
    """Tell whether all the matrices are finite, and Hermitian to the last bit."""
    m, is_exact = len(size) or matrices.shape[2], True
    for row in range(len(matrices)):
        for f in range(matrices.shape[1]):
            for i in range(m):
                for j in range(i + 1):
                    is_exact &= matrices[row, f, i, j] - matrices[row, f, j, i].conjugate() == 0
    return is_exact


@kernel
def congruences(frames: In, matrices: In, size: Constant, out: Out) -> None:
    """Fill `out` with WXW*, for one frame W or each row's own."""
    n, n_bands, m = len(out), out.shape[1], len(size) or out.shape[2]
    W, A, product = scratch(out, (m, m)), scratch(out, (m, m)), scratch(out, (m, m))
    for f in range(n_bands):
        for start in range(0, n, WIDTH):
            rows = block(start, n)
            load_centre(W, frames, rows, start, f, True)
            load_rows(A, matrices, rows, f, False)
            congruence(W, A, product, False)
            store_hermitian(A, out, rows, f)
