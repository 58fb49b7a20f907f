"""Finding the components that a class has only because of wrong labels.

EM gives mislabelled samples components of their own, which then take new samples from the right
class. Such a component lies among the samples of other classes. So each training sample votes
twice, with its class for the components that explain it, and with the classes that explain it for
its own component. A component that another class clearly wins is dropped.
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
from ._labels import memberships

Model = TypeVar("Model", Mixture, WrappedMixture)

#: Another class must have this many times a component's own votes. At 1, classes that overlap lose
#: sound components, which costs the radar pixels of benchmarks/jobs.py 0.9 points.
_CLEAR_LEAD = 1.5


def posteriors(scores: np.ndarray) -> np.ndarray:
    """Normalise log-scores (K, n) to probabilities, none of which is exactly zero."""
    densities = relative_densities(scores)[1]
    return densities / densities.sum(axis=0)


def find_kept(
    vectors: np.ndarray, shares: np.ndarray, owners: np.ndarray, data: Labelled
) -> np.ndarray:
    """Tell which components no other class clearly wins. Each class keeps its best.

    The samples' tangent `vectors` (n, P) have unit variance within the components, in which they
    have the `shares` (K, n).
    """
    votes = _count_votes(vectors, shares, owners, data)
    own = votes[np.arange(len(owners)), owners]
    best = np.zeros(votes.shape[1])
    np.maximum.at(best, owners, own)
    return (_CLEAR_LEAD * own >= votes.max(axis=1)) | (own == best[owners])


def _count_votes(
    vectors: np.ndarray, shares: np.ndarray, owners: np.ndarray, data: Labelled
) -> np.ndarray:
    """Return the votes (K, classes)."""
    weights, members = shares * data.counts, data.balanced_members()
    supports = weights.sum(axis=1, keepdims=True) + 1e-100
    means = weights @ vectors / supports
    priors = supports / np.bincount(owners, supports[:, 0])[owners, None]
    votes = np.zeros((len(owners), members.shape[1]))
    for rows in chunks(len(vectors), len(owners)):
        squares = euclidean_distances(means, vectors[rows], squared=True)
        squares *= leave_one_out(weights[:, rows] / supports)
        explaining = posteriors(np.log(priors) - squares / 2)
        classes = explaining.T @ memberships(owners)
        votes += explaining @ members[rows]
        votes += (shares[:, rows] * members[rows].sum(axis=1)) @ classes
    return votes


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
