"""The affine-invariant metric. Points are Cholesky factors L, and vectors are those of L⁻¹VL⁻*."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._kernels.spectrum import LOG_OF_PRODUCT, LOG_OF_QUOTIENT, ROOT_OF_PRODUCT
from ..._linalg import operations
from ..._linalg.factors import symmetric_roots
from ..._linalg.groups import Groups
from ..._linalg.matrices import adjoint, from_factors
from ..._linalg.sums import Trial
from .base import Chart, Metric


class AffineInvariant(Metric):
    """d(A, B) is the norm of the log-eigenvalues of A⁻¹B."""

    longest_step = 30.0  # Longer ones could leave the range of float64.

    def squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.spectral_sums(points, centres, LOG_OF_QUOTIENT)

    def distances(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.spectral_sums(points, centres, LOG_OF_QUOTIENT, root=True)

    def all_squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.squared_distances(points, centres)

    def matrices(self, points: np.ndarray) -> np.ndarray:
        return from_factors(points)

    def log(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.spectral_vectors(points, centres, LOG_OF_QUOTIENT)

    def exp(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.exp_factors(vectors, centres)

    def exp_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.exp_matrices(vectors, centres)

    def step(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.step_factors(vectors, centres)

    def tangent_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.coloured(vectors, centres)

    def tangent_vectors(self, matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return operations.whitened(matrices, centres)

    def carrier(self, starts: np.ndarray, ends: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        # Where the start is the identity, transport is the congruence by the end's root.
        ends = np.broadcast_to(ends, np.broadcast_shapes(starts.shape, ends.shape))
        # An upper triangle is inverted without pivoting, which keeps small entries exact.
        whiteners = adjoint(np.linalg.inv(adjoint(starts)))
        roots = self._hermitian(operations.spectral_vectors(ends, whiteners, ROOT_OF_PRODUCT))
        frames = starts @ roots @ whiteners
        return lambda matrices: operations.congruences(matrices, frames)

    def chart(self, centre: np.ndarray, whitening: str = "symmetric") -> Chart:
        """Whiten by the symmetric root, or by the Cholesky factor, which favours early channels."""
        if whitening == "cholesky":
            return super().chart(centre)
        root, whitener = symmetric_roots(centre)
        return Chart(
            lambda points: operations.spectral_vectors(points, whitener, LOG_OF_PRODUCT),
            lambda vectors: operations.exp_matrices(vectors, root),
        )

    def _piece_sums(
        self, points: np.ndarray, groups: Groups, pieces: np.ndarray, trial: Trial
    ) -> np.ndarray:
        return operations.log_sums(points, groups, pieces, trial)
