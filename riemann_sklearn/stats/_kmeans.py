"""k-means in the Riemannian metric: a clustering of its own, and the start of EM."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._linalg.chunks import map_rows
from .._linalg.factors import Batch, trusted_factors
from ..geometry._core import summed_squares
from ..geometry._groups import Groups
from ..geometry._robust import find_centroids
from ..geometry._solver import Descent, Objective

_CANDIDATES_PER_SEED = 4


@dataclass(frozen=True)
class Clustering:
    """Centres as Cholesky factors, and each sample's label and squared distance to its centre."""

    centres: np.ndarray
    labels: np.ndarray
    squares: np.ndarray
    n_iter: int = 0
    converged: bool = False


@dataclass(frozen=True)
class KMeans:
    """Lloyd's algorithm on samples of positive weight. A finite `threshold` makes it robust."""

    batch: Batch
    weights: np.ndarray
    threshold: float | str = np.inf
    loss: str = "huber"
    n_jobs: int | None = None

    def squares(self, centres: np.ndarray) -> np.ndarray:
        """Return the squared distances (n, K)."""
        samples = self.batch.factors
        size = max(centres.size // 4, samples[0].size)
        return map_rows(
            lambda rows: summed_squares(samples[rows], centres).T, len(samples), size, self.n_jobs
        )

    def costs(self, squares: np.ndarray) -> np.ndarray:
        """Return the weighted costs that seeds and restarts are judged by.

        Squares would hand outliers clusters of their own, so robust runs count distances.
        """
        return self.weights * (squares if self.threshold == np.inf else np.sqrt(squares))

    def starts(self, seed: int, n_starts: int, count: int) -> list[np.ndarray]:
        """Pick sets of centres by greedy k-means++. The first K of a set are its pick for K."""
        return [self._pick(rng, count) for rng in np.random.default_rng(seed).spawn(n_starts)]

    def _pick(self, rng: np.random.Generator, count: int) -> np.ndarray:
        rows: list[int] = []
        costs, odds = np.full(len(self.weights), np.inf), self.weights
        for _ in range(count):
            levels = odds.cumsum()
            draws = rng.random(_CANDIDATES_PER_SEED if rows else 1)
            candidates = levels.searchsorted(draws * levels[-1])
            trials = np.minimum(costs, self.costs(self.squares(self.batch.factors[candidates]).T))
            best = trials.sum(axis=1).argmin()
            rows.append(candidates[best])
            costs = odds = trials[best]
        return self.batch.factors[rows]

    def assign(self, centres: np.ndarray, n_iter: int = 0) -> Clustering:
        """Give each sample to its nearest centre."""
        squares = self.squares(centres)
        labels = squares.argmin(axis=1)
        nearest = squares.ravel()[labels + np.arange(0, squares.size, len(centres))]
        return Clustering(centres, labels, nearest, n_iter)

    def update(self, clustering: Clustering, exact: bool) -> np.ndarray:
        """Return the centroids of the clusters. An empty one takes the worst-served sample."""
        centres, labels = clustering.centres, clustering.labels
        sizes = np.bincount(labels, minlength=len(centres))
        if not sizes.all():
            centres, labels = centres.copy(), labels.copy()
            for k in np.flatnonzero(sizes == 0):
                row = np.where(sizes[labels] > 1, clustering.squares, -1).argmax()
                sizes[labels[row]] -= 1
                labels[row], centres[k] = k, self.batch.factors[row]
        groups = Groups.from_labels(labels, self.weights)
        if exact or self.threshold != np.inf:
            found = find_centroids(
                self.batch, groups, self.threshold, self.loss, start=centres, n_jobs=self.n_jobs
            )
            return trusted_factors(found.matrices)
        objective = Objective(self.batch.factors, groups, n_jobs=self.n_jobs)
        return Descent(objective, centres, tol=0.1).run(4).centres

    def run(self, centres: np.ndarray, max_iter: int, tol: float, exact: bool) -> Clustering:
        """Iterate until at most the share `tol` of the weight changes cluster.

        Centroids are rough while the labels move. With `exact`, the last ones are not.
        """
        clustering, finishing = self.assign(centres), self.threshold != np.inf
        for n_iter in range(1, max_iter + 1):
            finishing |= exact and n_iter == max_iter
            previous, clustering = (
                clustering,
                self.assign(self.update(clustering, finishing), n_iter),
            )
            if self.weights @ (clustering.labels != previous.labels) <= tol * self.weights.sum():
                if finishing or not exact:
                    return replace(clustering, converged=True)
                finishing = True
        return clustering
