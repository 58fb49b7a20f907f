"""The geometry kernels as functions of Cholesky factors (n, F, m, m). Nothing is validated."""

from __future__ import annotations

import numpy as np

from .._checks.errors import Namer, SampleError
from .._kernels import coordinates, manifold
from .._kernels.compiler.lanes import WIDTH
from .._linalg.chunks import chunks
from .._linalg.factors import factors_and_margins
from .._linalg.matrices import dimension_of
from .._parallel import map_in_threads


def squared_distances(
    samples: np.ndarray, centres: np.ndarray, n_jobs: int | None = None
) -> np.ndarray:
    """Return the squared distances (K, F, n) from K centres to n samples, band by band."""
    out = np.empty((len(centres), samples.shape[1], len(samples)))
    by_sample = out.transpose(2, 0, 1)
    if len(samples) < min(len(centres), WIDTH):  # The larger set fills more lanes.
        samples, centres, by_sample = centres, samples, out.transpose(0, 2, 1)
    map_in_threads(
        lambda rows: manifold.squared_distances(samples[rows], centres, False, by_sample[rows]),
        chunks(len(samples), centres.size // 4 + 1),
        n_jobs,
    )
    return out


def summed_squares(samples: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the squared distances (K, n) in the product of the F manifolds."""
    squares = squared_distances(samples, centres)
    return squares[:, 0] if squares.shape[1] == 1 else squares.sum(axis=1)


def paired_squared_distances(samples: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the squared distances (n, F) from each sample to its own centre, or the only one."""
    out = np.empty((len(samples), 1, samples.shape[1]))
    manifold.squared_distances(samples, centres, len(centres) > 1, out)
    return out[:, 0]


def log_vectors(samples: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the log maps (n, F, p) of the samples, each at its own centre or at the only one."""
    out = np.empty((*samples.shape[:2], dimension_of(samples)))
    manifold.log_maps(samples, centres, out)
    return out


def exp_factors(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Invert `log_vectors`."""
    out = np.zeros((len(vectors), *centres.shape[1:]), centres.dtype)
    manifold.exp_maps(_one_per_row(centres, len(out)), vectors, out)
    return out


def tangent_matrices(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the Hermitian matrices (n, F, m, m) that have these coordinates at the centres."""
    out = np.empty((len(vectors), *centres.shape[1:]), centres.dtype)
    coordinates.tangent_matrices(_one_per_row(centres, len(out)), vectors, out)
    return out


def tangent_vectors(matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Invert `tangent_matrices`."""
    out = np.empty((*matrices.shape[:2], dimension_of(centres)))
    coordinates.tangent_vectors(_one_per_row(centres, len(out)), matrices, out)
    return out


def exp_matrices(vectors: np.ndarray, centres: np.ndarray, namer: Namer) -> np.ndarray:
    """Return the exp maps as matrices, or refuse one that float64 cannot hold."""
    factors = exp_factors(vectors, centres)
    # LL* is the tangent matrix whose coordinates at L are those of the identity.
    identity = np.arange(vectors.shape[-1]) < centres.shape[-1]
    matrices = tangent_matrices(np.broadcast_to(identity.astype(float), vectors.shape), factors)
    margins = factors_and_margins(matrices)[1]
    if not margins.all():
        raise SampleError(
            namer(*np.argwhere(margins == 0)[0]),
            "leads so far that the result is not "
            "positive definite in float64. Take a shorter step.",
        )
    return matrices


def _one_per_row(centres: np.ndarray, n: int) -> np.ndarray:
    return centres if len(centres) == n else np.broadcast_to(centres, (n, *centres.shape[1:]))


def tangent_basis(m: int, hermitian: bool) -> list[tuple[int, int, complex]]:
    """List, per coordinate of a tangent vector, its entry's row, column and unit (1 or 1j)."""
    units = (1, 1j) if hermitian else (1,)
    below = [(i, j, unit) for i in range(m) for j in range(i) for unit in units]
    return [(i, i, 1) for i in range(m)] + below
