"""What other groups can teach about a new one: where the classes differ, and how.

People differ in how a task changes their signals, but far less in which channels and frequencies
it changes. So tangent vectors V are first stretched to HVH, where H is large along the directions
in which the pool's groups change most. A ridge on those has the matrix-normal prior of multitask
learning, so it needs fewer samples.
"""

from __future__ import annotations

import numpy as np

from .._linalg.coordinates import from_coordinates, to_coordinates
from .._linalg.matrices import congruence, diagonals, dimension_of
from .._linalg.whitening import matrix_power
from ._labels import memberships

#: H is this power of the changes' mean square. A half would take that noisy estimate at its word.
_EMPHASIS = 0.25


def _as_matrices(vectors: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Return the matrices (n, F, m, m) of tangent vectors, without any further features."""
    coordinates = vectors[:, : len(like) * dimension_of(like)].reshape(len(vectors), len(like), -1)
    return from_coordinates(coordinates, like.shape[-1], like.dtype.kind == "c")


def fit_emphasis(
    vectors: np.ndarray, labels: np.ndarray, groups: np.ndarray, like: np.ndarray
) -> np.ndarray:
    """Return H (F, m, m), from the tangent vectors of matrices `like` this one."""
    squares = np.zeros_like(like)
    for group in np.unique(groups):
        own = groups == group
        members = memberships(labels[own])
        # Each class's mean less the group's, in units of its standard error.
        contrasts = (members - members.mean(axis=0)) / np.sqrt(members.sum(axis=0).clip(1))
        changes = _as_matrices(contrasts.T @ vectors[own], like)
        squares += (changes @ changes).sum(axis=0)
    # The floor leaves every direction some weight, also if no group holds two classes.
    squares /= diagonals(squares).mean() or 1
    return matrix_power(squares + 1e-3 * np.eye(like.shape[-1]), _EMPHASIS)


def emphasise(vectors: np.ndarray, emphasis: np.ndarray) -> np.ndarray:
    """Return the tangent vectors of HVH."""
    stretched = to_coordinates(congruence(emphasis, _as_matrices(vectors, emphasis)))
    stretched = stretched.reshape(len(vectors), -1)
    return np.hstack([stretched, vectors[:, stretched.shape[1] :]])
