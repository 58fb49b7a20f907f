"""The operations of `operations`, by kernels that work on a block of matrices at once."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels import coordinates, exponential, hermitian, manifold, triangular
from .._kernels.compiler.jit import Constant
from .._kernels.compiler.lanes import WIDTH
from .._kernels.losses import N_STATISTICS
from .._kernels.spectrum import LOG_OF_QUOTIENT, ROOT_OF_PRODUCT
from .groups import Groups
from .matrices import dimension_of
from .rational import log_rules
from .sums import Trial, loss_number


def factorize(matrices: np.ndarray, factors: np.ndarray, margins: np.ndarray) -> None:
    triangular.factorize(matrices, _size(matrices), factors, margins)


def spectral_sums(
    samples: np.ndarray, centres: np.ndarray, way: int, paired: bool, root: bool, out: np.ndarray
) -> None:
    if way == ROOT_OF_PRODUCT:
        manifold.roots(samples, centres, False, out[:, 0, :, None])
        return
    if not paired and len(samples) < min(len(centres), WIDTH):
        # The distance is symmetric, and the larger set fills more lanes.
        samples, centres, out = centres, samples, out.swapaxes(0, 1)
    _resolve(manifold.squared_distances, samples, centres, paired, root, *_sized(samples), out)


def spectral_vectors(samples: np.ndarray, centres: np.ndarray, way: int) -> np.ndarray:
    out = np.empty((*samples.shape[:2], dimension_of(samples)))
    if way == ROOT_OF_PRODUCT:
        manifold.roots(samples, centres, True, out)
    else:
        _resolve(manifold.log_maps, samples, centres, way == LOG_OF_QUOTIENT, *_sized(samples), out)
    return out


def log_sums(samples: np.ndarray, groups: Groups, pieces: np.ndarray, trial: Trial) -> np.ndarray:
    out = np.zeros((len(pieces), samples.shape[1], dimension_of(samples) + N_STATISTICS))
    at = (trial.centres, trial.active, loss_number(trial.loss), trial.thresholds)
    members = groups.members, groups.weights, pieces
    _resolve(manifold.log_sums, samples, *members, *at, *_sized(samples), out)
    return out


def exp_factors(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    out = np.zeros((len(vectors), *centres.shape[1:]), centres.dtype)
    exponential.exp_factors(centres, vectors, out)
    return out


def exp_matrices(vectors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    out = np.empty((len(vectors), *frames.shape[1:]), frames.dtype)
    exponential.exp_matrices(frames, vectors, _size(frames), out)
    return out


def coloured(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    out = np.empty((len(vectors), *centres.shape[1:]), centres.dtype)
    coordinates.tangent_matrices(centres, vectors, out)
    return out


def whitened(matrices: np.ndarray, centres: np.ndarray) -> np.ndarray:
    out = np.empty((*matrices.shape[:2], dimension_of(centres)))
    coordinates.tangent_vectors(centres, matrices, out)
    return out


def congruences(matrices: np.ndarray, frames: np.ndarray) -> np.ndarray:
    out = np.empty(matrices.shape, frames.dtype)
    hermitian.congruences(frames, matrices, _size(frames), out)
    return out


def are_exactly_hermitian(matrices: np.ndarray) -> bool:
    return hermitian.are_exact(np.ascontiguousarray(matrices), _size(matrices))


def inverses(factors: np.ndarray) -> np.ndarray:
    out = np.empty((*factors.shape[:2], dimension_of(factors)))
    coordinates.inverses(factors, out)
    return out


def _size(matrices: np.ndarray) -> Constant:
    """Loops cost more than their bodies on the smallest matrices, so those get their own code."""
    m = matrices.shape[-1]
    return (0,) * (m if m in (2, 3) else 0)


def _sized(samples: np.ndarray) -> tuple[Constant, np.ndarray | None]:
    return _size(samples), None if samples.shape[-1] == 2 else log_rules()


def _resolve(kernel: Callable[..., float], *args: Any) -> None:
    """Run the thorough form of a kernel only if the usual one fails, as most data never need it."""
    if math.isnan(kernel(None, *args)) and math.isnan(kernel(True, *args)):
        raise ValueError(
            "Two of the matrices are too far apart for float64: from one to the other, some "
            "channels change over 1e28 times as much as others. Check the channels' units; if one "
            "is dead, add Regularizer() to the pipeline."
        )
