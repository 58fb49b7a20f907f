"""Finding the components that a class has only because of wrong labels.

EM gives mislabelled samples components of their own, which then take new samples from the right
class. Such a component lies among the samples of other classes. So each training sample votes
twice, with its class for the components that explain it, and with the classes that explain it for
its own component. A component that another class wins is dropped.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..stats._mixture import Mixture, log_sum_exp, relative_densities
from ..stats._wrapped import WrappedMixture

Model = TypeVar("Model", Mixture, WrappedMixture)


def posteriors(scores: np.ndarray) -> np.ndarray:
    """Normalise log-scores (K, n) to probabilities, none of which is exactly zero."""
    densities = relative_densities(scores)[1]
    return densities / densities.sum(axis=0)


def count_votes(
    scores: np.ndarray, shares: np.ndarray, owners: np.ndarray, members: np.ndarray
) -> np.ndarray:
    """Return the votes (K, classes), which add up over samples.

    `scores` (K, n) leave each sample out of its own component, in which it has the `shares`.
    `members` (n, classes) holds each sample's weight at its class.
    """
    explaining = posteriors(scores)
    classes = explaining.T @ np.eye(members.shape[1])[owners]
    return explaining @ members + (shares * members.sum(axis=1)) @ classes


def pruned(model: Model, votes: np.ndarray, owners: np.ndarray) -> Model:
    """Take the weight from the components that another class wins. Each class keeps its best."""
    own = votes[np.arange(len(owners)), owners]
    best = np.zeros(votes.shape[1])
    np.maximum.at(best, owners, own)
    is_kept = (own >= votes.max(axis=1)) | (own == best[owners])
    return by_class(replace(model, weights=model.weights * is_kept), owners)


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
