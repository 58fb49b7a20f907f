"""Classes for a scene that has no labels."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances, silhouette_score

#: The numbers of clusters that "auto" tries, and the samples that it tries them on.
_MOST_CLUSTERS, _TRIAL_SAMPLES = 16, 1000
#: The share of the best silhouette, and of the best explained variance, that is good enough.
_GOOD_ENOUGH = 0.9


def find_clusters(X: np.ndarray, n_clusters: int | str, seed: int) -> np.ndarray:
    """Return each row's cluster by k-means, numbered from 0 in order of size."""
    n_distinct = len(np.unique(X.round(3), axis=0))
    if n_clusters == "auto":
        n_clusters = _best_count(X[:: len(X) // _TRIAL_SAMPLES + 1], seed)
    labels = _kmeans(X, min(int(n_clusters), n_distinct), 4, seed).labels_
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def _best_count(X: np.ndarray, seed: int) -> int:
    most = min(_MOST_CLUSTERS, len(np.unique(X.round(3), axis=0)), len(X) - 1)
    if most < 2:
        return 1
    models = [_kmeans(X, count, 2, seed) for count in range(2, most + 1)]
    distances = pairwise_distances(X.astype(float))
    silhouettes = [silhouette_score(distances, m.labels_, metric="precomputed") for m in models]
    explained = X.var(axis=0).sum() * len(X) - np.array([model.inertia_ for model in models])
    is_distinct = np.array(silhouettes) >= _GOOD_ENOUGH * max(silhouettes)
    last_distinct = np.flatnonzero(is_distinct).max(initial=0)
    # The silhouette favours one great divide, such as land and sea, whatever lies within it.
    return 2 + int(last_distinct or np.argmax(explained >= _GOOD_ENOUGH * explained.max()))


def _kmeans(X: np.ndarray, count: int, n_init: int, seed: int) -> Any:
    from sklearn.cluster import KMeans  # It would slow every import of the package.

    return KMeans(count, n_init=n_init, random_state=seed).fit(X)
