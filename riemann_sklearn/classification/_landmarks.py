"""The kernel features of `LandmarkClassifier`: a metric, centres of each class, and the kernel."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular

from .._base.matrices import spread_rows
from ._labels import memberships

#: The samples from which the directions of most variance are found.
_METRIC_SAMPLES = 1000
#: The steps of k-means, and the samples that they read for each centre.
_STEPS, _SAMPLES_A_CENTRE = 2, 25


def fit_directions(vectors: np.ndarray, labels: np.ndarray, strength: float) -> np.ndarray:
    """Return the rows D (r, p) for which x - D'Dx whitens the variation within classes.

    Only the eigenvalues that chance cannot explain are shrunk, to the power 1 - `strength`: those
    above the edge of Marchenko and Pastur's law.
    """
    members = memberships(labels).astype(vectors.dtype)
    means = members.T @ vectors / members.sum(axis=0)[:, None]
    rows = spread_rows(len(labels), _METRIC_SAMPLES)
    residuals = vectors[rows] - means[labels[rows]]
    # A wild sample counts as a typical one, so that it sets no direction.
    norms = np.linalg.norm(residuals, axis=1)
    residuals /= np.maximum(norms, np.median(norms) or 1)[:, None]
    n, p = residuals.shape
    values, axes = np.linalg.eigh(residuals.T @ residuals if p <= n else residuals @ residuals.T)
    edge = values.sum() / p * (1 + (p / n) ** 0.5) ** 2
    values, axes = values[values > edge], axes[:, values > edge]
    axes = axes if p <= n else residuals.T @ (axes / np.sqrt(values))
    return (axes * np.sqrt(1 - (values / edge) ** (-strength / 2))).T


def find_centres(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `count` centres of points (n, p), by a few steps of k-means."""
    if count == 0 or count >= len(points):
        return points[:count]
    points = points[rng.permutation(len(points))[: _SAMPLES_A_CENTRE * max(count, 40)]]
    centres = points[:count]
    for _ in range(_STEPS):
        nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        members = (nearest == np.unique(nearest)[:, None]).astype(points.dtype)
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return centres


def kernel(landmarks: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the rational quadratic kernel (1 + d²)⁻² (k, n), in the precision of the points."""
    # One product gives 1 + d², if each point x is extended to (x, |x|², 1).
    extended = np.ones((points.shape[1] + 2, len(points)), points.dtype)
    extended[:-2] = points.T
    extended[-2] = np.einsum("pn,pn->n", extended[:-2], extended[:-2])
    squares = np.einsum("kp,kp->k", landmarks, landmarks)
    duals = np.column_stack([-2 * landmarks, np.ones(len(squares)), 1 + squares])
    values = duals.astype(points.dtype) @ extended
    return np.square(np.reciprocal(values, out=values), out=values)


def nystrom_map(landmarks: np.ndarray) -> np.ndarray:
    """Return the matrix (k, k) that makes the dot products of kernel features the kernel."""
    gram = kernel(landmarks, landmarks)
    gram.flat[:: len(gram) + 1] += 1e-4  # Landmarks may coincide.
    factor = np.linalg.cholesky(gram)
    return solve_triangular(factor, np.eye(len(gram)), lower=True, check_finite=False).T
