"""The Bures-Wasserstein metric. Points are Cholesky factors.

A geodesic from A is (I + tB)A(I + tB) with a Hermitian B. In the eigenbasis of A, the vector is B
with each entry multiplied by √((λᵢ + λⱼ)/2).
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from ..._kernels.spectrum import ROOT_OF_PRODUCT
from ..._linalg import operations
from ..._linalg.coordinates import coordinate_entries, to_coordinates
from ..._linalg.groups import Groups
from ..._linalg.matrices import adjoint, from_factors, hermitian_part, triangular_factors
from ..._linalg.sums import Trial, sum_log_maps
from .base import Metric

#: A squared distance below this share of the traces has lost too many digits to them.
_CANCELLED = 1e-5


class Wasserstein(Metric):
    """d²(A, B) = tr A + tr B - 2 tr (AB)^½."""

    has_units = True

    def squares(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        roots = operations.spectral_sums(points, adjoint(centres), ROOT_OF_PRODUCT)
        traces = _traces(points) + _traces(centres)
        squares = traces - 2 * roots
        if (near := squares < _CANCELLED * traces).any():
            starts, ends = np.broadcast_to(centres, points.shape)[near], points[near]
            differ = (starts != ends).any(axis=(1, 2))
            exact = np.zeros(len(ends))
            exact[differ] = _traces(_aligned(ends[differ], starts[differ]) - starts[differ])
            squares[near] = exact
        return squares

    def matrices(self, points: np.ndarray) -> np.ndarray:
        return from_factors(points)

    def _log_in_eigenbasis(self, points: np.ndarray, whiteners: np.ndarray) -> np.ndarray:
        """`whiteners` are Λ^½U*, and I + B is Λ^-½ (Λ^½U*XUΛ^½)^½ Λ^-½."""
        roots, (i, j, _) = (
            np.linalg.norm(whiteners, axis=-1),
            coordinate_entries(self.m, self.hermitian),
        )
        first, second = roots[..., i], roots[..., j]
        vectors = operations.spectral_vectors(points, whiteners, ROOT_OF_PRODUCT)
        vectors *= np.hypot(1 / first, 1 / second) * np.sqrt(0.5)
        vectors[..., : self.m] -= roots
        return vectors

    def _rotated(self, vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
        """Leave the eigenbasis, whose signs and order jump from point to point."""
        return to_coordinates(axes @ self._hermitian(vectors) @ adjoint(axes))

    def log(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        axes, roots, _ = np.linalg.svd(centres)
        return self._rotated(
            self._log_in_eigenbasis(points, roots[..., None] * adjoint(axes)), axes
        )

    def _piece_sums(
        self, points: np.ndarray, groups: Groups, pieces: np.ndarray, trial: Trial
    ) -> np.ndarray:
        # Only the sums are rotated, not each sample's vector.
        owners, whiteners = pieces[:, 0], np.empty_like(trial.centres)
        axes, roots, _ = np.linalg.svd(trial.centres[owners])
        whiteners[owners] = roots[..., None] * adjoint(axes)
        trial, shape = trial._replace(centres=whiteners), (self.m, self.p)
        sums = sum_log_maps(self._log_in_eigenbasis, points, groups, pieces, trial, shape)
        sums[..., : self.p] = self._rotated(sums[..., : self.p], axes)
        return sums

    def exp(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return triangular_factors(
            centres + _scaled(self._hermitian(vectors), centres, -1) @ centres
        )

    def tangent_matrices(self, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return hermitian_part(2 * _scaled(self._hermitian(vectors), centres, 1))

    def tangent_vectors(self, matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return to_coordinates(_scaled(matrices, centres, -1) / 2)

    def carrier(self, starts: np.ndarray, ends: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        return functools.partial(_transport, starts, _aligned(ends, starts))

    def units(self, points: np.ndarray) -> np.ndarray:
        return np.sqrt(_traces(points))


def _transport(starts: np.ndarray, ends: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Integrate between aligned roots, as there is no closed form.

    A root R of the matrix moves on a straight line. The velocity W of R turns by RΩ, with the
    skew Ω that keeps R*W Hermitian.
    """
    from scipy.integrate import solve_ivp

    first, stride = _scaled(matrices, starts, -2) / 2 @ starts, ends - starts
    sizes = np.maximum(np.abs(first).max(axis=(-2, -1), keepdims=True), 1e-300)

    def turn(t: float, flat: np.ndarray) -> np.ndarray:
        roots, twist = starts + t * stride, adjoint(flat.reshape(first.shape)) @ stride
        return (roots @ _scaled(twist - adjoint(twist), adjoint(roots), -2) / 2).ravel()

    path = solve_ivp(turn, (0, 1), (first / sizes).ravel(), "DOP853", [1], rtol=1e-11, atol=1e-13)
    half = path.y.reshape(first.shape) * sizes @ adjoint(ends)
    return half + adjoint(half)


def _traces(roots: np.ndarray) -> np.ndarray:
    """Return the traces of RR*."""
    numbers = np.ascontiguousarray(roots).view(float)
    return np.einsum("...ij,...ij->...", numbers, numbers)


def _aligned(roots: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the roots RQ, with Q unitary, that are nearest to the targets."""
    left, _, right = np.linalg.svd(adjoint(roots) @ targets)
    return roots @ (left @ right)


def _scaled(matrices: np.ndarray, roots: np.ndarray, power: int) -> np.ndarray:
    """Multiply by a power of √((λᵢ + λⱼ)/2), entry by entry in the eigenbasis of RR*."""
    axes, values, _ = np.linalg.svd(roots)
    gains = (np.hypot(values[..., :, None], values[..., None, :]) * np.sqrt(0.5)) ** power
    return axes @ (adjoint(axes) @ matrices @ axes * gains) @ adjoint(axes)
