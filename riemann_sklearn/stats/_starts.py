"""Where EM starts: the centres of Ward's clusters, as in mclust (Fraley and Raftery, 2002).

One tree serves every number of components, and its clusters are about as tight as the best of ten
runs of k-means.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import squareform

#: A tree takes time as the square of its samples. It reads this many, or some for each centre.
_SAMPLES, _SAMPLES_A_CENTRE, _MOST_SAMPLES = 500, 10, 5000


def draw_rows(
    weights: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return all rows or up to `most`, with weights that let them stand for all."""
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    drawn = rng.choice(len(weights), most, p=weights / weights.sum())
    rows, repeats = np.unique(drawn, return_counts=True)
    return rows, repeats.astype(float)


class WardStarts:
    """Gives `n_init` sets of centres for any K. All but the first come from random halves.

    ``vectors_of(rows)`` returns those samples' vectors (n, p).
    """

    def __init__(
        self,
        vectors_of: Callable[[np.ndarray], np.ndarray],
        weights: np.ndarray,
        n_init: int,
        seed: int,
    ) -> None:
        self._vectors_of, self._weights, self._n_init = vectors_of, weights, n_init
        self._rng = np.random.default_rng(seed)
        self._trees: list[tuple[np.ndarray, np.ndarray]] = []
        self._most_centres = 0

    def centres(self, count: int) -> list[np.ndarray]:
        """Return the centres (count, p) of each start."""
        if count > self._most_centres:
            self._most_centres = max(count, _SAMPLES // _SAMPLES_A_CENTRE)
            self._trees = [self._grow(is_first=i == 0) for i in range(self._n_init)]
        found = []
        for centres, parents in self._trees:
            n_nodes = len(centres) + 1 - count  # Those that exist when `count` clusters are left.
            found.append(centres[:n_nodes][parents[:n_nodes] >= n_nodes])
        return found

    def _grow(self, is_first: bool) -> tuple[np.ndarray, np.ndarray]:
        n, least = len(self._weights), self._most_centres
        size = max(min(_SAMPLES_A_CENTRE * least, _MOST_SAMPLES), least)
        odds = self._rng.exponential(size=n) / self._weights
        rows = np.sort(odds.argsort()[: size if is_first else min(size, max(n // 2, least))])
        return _ward_tree(self._vectors_of(rows))


def _ward_tree(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's centre and parent. The samples come first, and then the merges."""
    n, centred = len(vectors), vectors - vectors.mean(axis=0)
    gram = centred @ centred.T
    squares = squareform(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram, checks=False)
    merges = ward(np.sqrt(squares.clip(0)))
    children, sums = merges[:, :2].astype(int), list(vectors)
    for left, right in children.tolist():
        sums.append(sums[left] + sums[right])
    parents = np.full(2 * n - 1, 2 * n)
    parents[children] = np.arange(n, 2 * n - 1)[:, None]
    return np.array(sums) / np.append(np.ones(n), merges[:, 3])[:, None], parents
