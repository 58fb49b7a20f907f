"""Finding the components that a class has only because of wrong labels.

EM gives mislabelled samples components of their own, which then take new samples from the right
class. Such a component lies among the samples of other classes. So each training sample votes
twice, with its class for the components that explain it, and with the classes that explain it for
its own component. A component's purity is its own class's share of these votes, and one that is
much less pure than its class is dropped.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from .._linalg.chunks import chunks
from ..stats._mixture import Mixture, log_sum_exp, relative_densities
from ..stats._wrapped import WrappedMixture
from ._calibration import leave_one_out
from ._held_out import Labelled

Model = TypeVar("Model", Mixture, WrappedMixture)

#: The least purity of a component, over its class's. On the sets of docs/accuracy.md it gains 9
#: points with wrong labels, and costs 0.1 with clean ones. A third does about as well.
_LEAST_PURITY = 0.5


def posteriors(scores: np.ndarray) -> np.ndarray:
    """Normalise log-scores (K, n) to probabilities, none of which is exactly zero."""
    densities = relative_densities(scores)[1]
    return densities / densities.sum(axis=0)


def find_pure(
    vectors: np.ndarray, shares: np.ndarray, owners: np.ndarray, data: Labelled
) -> np.ndarray:
    """Tell which components are pure enough to keep. Each class has one at least.

    The samples' tangent `vectors` (n, P) have unit variance within the components, in which they
    have the `shares` (K, n).
    """
    weights = shares * data.counts
    supports = weights.sum(axis=1, keepdims=True) + 1e-100
    means = weights @ vectors / supports
    priors = supports / np.bincount(owners, supports[:, 0])[owners, None]
    votes = data.counts / np.bincount(data.labels, data.counts)[data.labels]
    own, total = np.zeros((2, len(owners)))
    for rows in chunks(len(vectors), len(owners)):
        squares = euclidean_distances(means, vectors[rows], squared=True)
        squares *= leave_one_out(weights[:, rows] / supports)
        responsibilities = posteriors(np.log(priors) - squares / 2)
        in_own_class = responsibilities * (owners[:, None] == data.labels[rows])
        own_class_posteriors = in_own_class.sum(axis=0)
        own += (in_own_class + shares[:, rows] * own_class_posteriors) @ votes[rows]
        total += (responsibilities + shares[:, rows]) @ votes[rows]
    class_purities = np.bincount(owners, own) / np.bincount(owners, total)
    return own >= _LEAST_PURITY * class_purities[owners] * total


def by_class(model: Model, owners: np.ndarray) -> Model:
    """Let the weights of each class's components sum to 1."""
    totals = np.bincount(owners, model.weights).clip(1e-300)
    return replace(model, weights=model.weights / totals[owners])


def class_scores(
    scores: np.ndarray, owners: np.ndarray, rule: str, is_present: np.ndarray | None = None
) -> np.ndarray:
    """Reduce the scores (K, n) of components, which are sorted by class, to those of classes."""
    if is_present is not None:  # A class may then have none left, and must stay finite.
        scores = np.where(is_present[:, None], scores, -np.inf).clip(-1e100)
    parts = np.split(scores, np.flatnonzero(np.diff(owners)) + 1)
    return np.array([log_sum_exp(part) if rule == "bayes" else part.max(axis=0) for part in parts])
