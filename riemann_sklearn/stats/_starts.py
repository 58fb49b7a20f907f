"""Where EM starts: the centres of Ward's clusters, as in mclust (Fraley and Raftery, 2002).

One tree serves every number of components, and its clusters are about as tight as the best of ten
runs of k-means.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import squareform

#: A tree takes time as the square of its samples. It reads this many, or some for each centre.
_SAMPLES, _SAMPLES_A_CENTRE, _MOST_SAMPLES = 500, 10, 5000
#: Up to this multiple of the mean, distance earns no more draws. Else tails would draw the centres.
_USUAL_REMOTENESS = 3


def draw_rows(
    weights: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return all rows or up to `most`, with weights that let them stand for all."""
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    drawn = rng.choice(len(weights), most, p=weights / weights.sum())
    rows, repeats = np.unique(drawn, return_counts=True)
    return rows, repeats.astype(float)


class Sampled(Protocol):
    """What a tree reads of EM's samples."""

    @property
    def weights(self) -> np.ndarray: ...

    def at_once(self, count: int) -> int:
        """Return `count`, or fewer if memory is short."""

    def remoteness(self) -> np.ndarray:
        """Return each sample's squared distance from the centre of all, or the like."""

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return these samples' vectors (n, p)."""


class WardStarts:
    """Gives `n_init` sets of centres for any K. All but the first come from random halves."""

    def __init__(self, samples: Sampled, n_init: int, seed: int) -> None:
        self._samples, self._n_init, self._rng = samples, n_init, np.random.default_rng(seed)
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
        odds, least = self._samples.weights, self._most_centres
        size = self._samples.at_once(min(_SAMPLES_A_CENTRE * least, _MOST_SAMPLES))
        size = max(size if is_first else min(size, len(odds) // 2), least)
        if size < len(odds):
            # Remote samples are drawn more often, so that a rare cluster of them is not missed.
            remoteness = self._samples.remoteness()
            usual = _USUAL_REMOTENESS * np.average(remoteness, weights=odds) or 1
            odds = odds * np.maximum(remoteness / usual, 1)
        waits = self._rng.exponential(size=len(odds)) / odds.clip(1e-300)
        return _ward_tree(self._samples.vectors(np.sort(waits.argsort()[:size])))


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
