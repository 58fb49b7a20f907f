"""Classes for a scene that has no labels."""

from __future__ import annotations

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score

#: The numbers of clusters that "auto" tries, and the samples that it tries them on.
_MOST_CLUSTERS, _TRIAL_SAMPLES = 16, 1000
#: More clusters say more, so they win if their silhouette is at least this share of the best.
_GOOD_ENOUGH = 0.9


def find_clusters(X: np.ndarray, n_clusters: int | str, seed: int) -> np.ndarray:
    """Return each row's cluster by k-means, numbered from 0 in order of size."""
    n_distinct = len(np.unique(X.round(3), axis=0))
    if n_clusters == "auto":
        n_clusters = _best_count(X[:: len(X) // _TRIAL_SAMPLES + 1], seed)
    labels = KMeans(min(int(n_clusters), n_distinct), n_init=4, random_state=seed).fit_predict(X)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _best_count(X: np.ndarray, seed: int) -> int:
    distances = pairwise_distances(X.astype(float))
    most = min(_MOST_CLUSTERS, len(np.unique(X.round(3), axis=0)), len(X) - 1)
    scores = {
        count: silhouette_score(
            distances,
            KMeans(count, n_init=2, random_state=seed).fit_predict(X),
            metric="precomputed",
        )
        for count in range(2, most + 1)
    }
    least = _GOOD_ENOUGH * max(scores.values(), default=0)
    return max((count for count, score in scores.items() if score >= least), default=1)
