"""Spatial filters whose power differs between groups of matrices: CSP and SPoC."""

from __future__ import annotations

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from sklearn.utils.multiclass import type_of_target

from .._linalg.matrices import adjoint, diagonals, hermitian_part, polar_ascent
from .._linalg.whitening import whitener
from ._channels import leading_axes

_MAX_ROTATIONS, _ROTATION_TOL = 1000, 1e-10
#: Up to this many whole numbers are classes. Few tasks have more, and most measurements do.
_FEW_CLASSES = 12


def choose_method(y: ArrayLike) -> str:
    """Return "spoc" for measurements and "csp" for classes, or refuse numbers that may be either.

    Many whole numbers are classes if they count from 0 or 1 and are about equally frequent.
    """
    if (
        isinstance(y, np.ndarray)
        and y.dtype.kind in "iu"
        and int(y.max()) - int(y.min()) < _FEW_CLASSES
    ):
        return "csp"  # The usual case, spared the slow tests.
    if type_of_target(y, "y").startswith("continuous"):
        return "spoc"
    values, counts = np.unique(np.asarray(y), return_counts=True)
    if len(values) > _FEW_CLASSES and isinstance(values[0], Real):
        is_numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
        if not (is_numbered and counts.max() <= 2 * counts.min()):
            raise ValueError(
                f"y holds {len(values)} different whole numbers. Pass method='spoc' if they are a "
                "measurement such as age, or method='csp' if they are classes."
            )
    return "csp"


def check_measurements(y: ArrayLike | None, count: int) -> np.ndarray:
    """Return one finite number for each sample."""
    target = np.atleast_1d(np.squeeze(y))  # type: ignore[arg-type]
    is_valid = target.dtype.kind in "biuf" and target.shape == (count,) and not np.ma.is_masked(y)
    if not (is_valid and np.isfinite(target).all()):
        raise ValueError(
            f"SPoC requires y to be {count} finite numbers, one for each sample. Leave out the "
            "samples whose target is unknown."
        )
    return target.astype(float)


def sides(target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return weights (2, n): how far each value lies above the mean, and how far below.

    The difference of the two weighted means is the matrices' covariance with the target, which
    SPoC diagonalises. In this form it can use robust centroids, as CSP does.
    """
    if (target == target[0]).all():
        raise ValueError("SPoC needs a y that varies, and so more than 1 sample.")
    deviations = target - np.average(target, weights=weights / weights.max())
    return np.array([deviations, -deviations]).clip(0) / np.abs(deviations).max()


def pair_filters(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the filters that diagonalise two centroids, best first, and the mean they whiten."""
    ratios, vectors = eigh(first, second, check_finite=False)
    order = np.argsort(-np.abs(np.log(ratios)))
    patterns = second @ vectors * ratios**0.25
    return adjoint(vectors / ratios**0.25)[order], patterns @ adjoint(patterns)


def contrast_filters(centroids: np.ndarray, centre: np.ndarray, count: int) -> np.ndarray:
    """Return the filters (count, m) along which the centroids (K, m, m) lie farthest apart.

    `centre` is their geometric mean, which the filters whiten. They are diagonalised as nearly as
    a rotation can.
    """
    white = whitener(centre, null=0)
    values, vectors = np.linalg.eigh(white @ centroids @ adjoint(white))
    logs = hermitian_part(vectors * np.log(values)[:, None] @ adjoint(vectors))
    axes = leading_axes((logs @ logs).sum(axis=0), count)
    return _diagonalise_jointly(axes @ logs @ adjoint(axes)) @ axes @ white


def _diagonalise_jointly(matrices: np.ndarray) -> np.ndarray:
    """Return the rotation that maximises the squared diagonals, its strongest row first."""
    identity = np.eye(matrices.shape[-1])
    # Made semi-definite, the matrices give a convex objective.
    shifted = matrices - np.linalg.eigvalsh(matrices)[:, :1, None] * identity

    def gradient(rotation: np.ndarray) -> np.ndarray:
        turned = rotation @ shifted
        ascent = (diagonals(turned @ adjoint(rotation))[..., None] * turned).sum(axis=0)
        return ascent + 1e-12 * rotation

    rotation = polar_ascent(gradient, identity, _MAX_ROTATIONS, _ROTATION_TOL)
    contrasts = (diagonals(rotation @ matrices @ adjoint(rotation)) ** 2).sum(axis=0)
    return rotation[np.argsort(-contrasts)]
