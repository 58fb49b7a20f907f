"""What other groups can teach about a new one: where the classes differ, and how.

People differ in how a task changes their signals, but far less in which channels and frequencies
it changes. So tangent vectors V are first stretched to HVH, where H is large along the directions
in which the pool's groups change most. A ridge on those has the matrix-normal prior of multitask
learning, so it needs fewer samples.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from .._base.folds import make_folds, splits
from .._base.steps import apply_steps, fit_steps
from .._linalg.chunks import chunks
from .._linalg.coordinates import from_coordinates, to_coordinates
from .._linalg.matrices import diagonals, dimension_of
from .._linalg.whitening import matrix_power
from ._calibration import Discriminants
from ._labels import memberships
from ._ridge import fit_ridge

#: H is this power of the changes' mean square. A half would take that noisy estimate at its word.
_EMPHASIS = 0.25
#: The pool's probabilities are calibrated on this many folds of whole groups.
_N_FOLDS = 3


def _as_matrices(vectors: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Return the matrices (n, F, m, m) of tangent vectors, without any further features."""
    coordinates = vectors[:, : len(like) * dimension_of(like)].reshape(len(vectors), len(like), -1)
    return from_coordinates(coordinates, like.shape[-1], like.dtype.kind == "c")


def _fit_emphasis(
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


def _emphasise(vectors: np.ndarray, emphasis: np.ndarray) -> np.ndarray:
    """Return the tangent vectors of HVH. The map is its own transpose, so it serves weights too."""
    stretched = vectors.copy()
    for rows in chunks(len(vectors), 4 * emphasis.size, 1):
        found = to_coordinates(emphasis @ _as_matrices(vectors[rows], emphasis) @ emphasis)
        stretched[rows, : found[0].size] = found.reshape(len(found), -1)
    return stretched


def fit_pool(
    head: list[Any], vectors: np.ndarray, y: np.ndarray, groups: np.ndarray, like: np.ndarray
) -> tuple[np.ndarray, list[Discriminants]]:
    """Return H, and the model that the linear steps `head` learn from the stretched vectors.

    `vectors` (2, n, p) are centred on their own groups, which is what is learnt from, and on the
    whole pool. The model is returned twice, with the held-out scores of each kind.
    """
    labels = np.unique(y, return_inverse=True)[1]
    if np.bincount(labels).min() < 2:
        raise ValueError("Every class of the pool needs more than 1 sample.")

    def fit(rows: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        centred = vectors[0, rows]
        emphasis = _fit_emphasis(centred, labels[rows], groups[rows], like)
        coef = _emphasise(
            _fit_linear(clone(head), _emphasise(centred, emphasis), y[rows], groups[rows]), emphasis
        )
        return emphasis, coef, -coef @ centred.mean(axis=0)

    held_out = np.zeros((2, len(labels), labels.max() + 1))
    for train, test in splits(make_folds(labels, groups, _N_FOLDS)):
        _, coef, intercept = fit(train)
        held_out[:, test] = vectors[:, test] @ coef.T + intercept
    emphasis, coef, intercept = fit(slice(None))
    unit = held_out[0].std() or 1.0  # Each kind of linear model has its own.
    return emphasis, [
        Discriminants(coef / unit, intercept / unit, each / unit) for each in held_out
    ]


def fit_own(
    vectors: np.ndarray, labels: np.ndarray, emphasis: np.ndarray, pool_coef: np.ndarray
) -> Discriminants:
    """Fit a new group with the pool's help and without, and average by the held-out errors."""
    prior = _emphasise(pool_coef, np.linalg.inv(emphasis))
    helped = fit_ridge(_emphasise(vectors, emphasis), labels, prior=prior)
    models = helped._replace(coef=_emphasise(helped.coef, emphasis)), fit_ridge(vectors, labels)
    members = memberships(labels)
    shares = members.mean(axis=0)
    losses = [((members - shares * (1 + model.held_out)) ** 2).sum() for model in models]
    weights = softmax(-len(labels) / 2 * np.log(losses))
    return Discriminants(*(np.tensordot(weights, pair, 1) for pair in zip(*models, strict=True)))


def _fit_linear(
    steps: list[Any], vectors: np.ndarray, y: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Fit steps that together are linear, and return their weights (classes, p) on the vectors."""
    *middle, last = steps
    features = np.asarray(fit_steps(middle, vectors, y))
    last.fit(features, y, **{"groups": groups} if has_fit_parameter(last, "groups") else {})
    coef = np.atleast_2d(getattr(last, "coef_", []))
    n_classes = len(np.unique(y))
    is_linear = coef.shape == (n_classes if n_classes > 2 else 1, features.shape[1])
    is_linear &= not len(getattr(last, "landmarks_", ()))
    if is_linear and middle:
        scores, p = (features - features[0]) @ coef.T, vectors.shape[1]
        probes = (vectors[0] + np.eye(r.stop - r.start, p, r.start) for r in chunks(p, p, 1))
        changes = (np.asarray(apply_steps(middle, "transform", x)) - features[0] for x in probes)
        coef = np.hstack([coef @ change.T for change in changes])
        is_linear = abs((vectors - vectors[0]) @ coef.T - scores).max() <= 1e-4 * abs(scores).max()
    if not is_linear:
        raise ValueError(
            f"The steps after the TangentSpace must be linear, and end in a row of coef_ for each "
            f"class, as CalibratedRidgeClassifier, LogisticRegression and LinearSVC do; got "
            f"{steps!r}."
        )
    return coef * [[-0.5], [0.5]] if len(coef) == 1 else coef - coef.mean(axis=0)
