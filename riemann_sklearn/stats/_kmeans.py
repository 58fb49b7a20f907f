"""k-means in any metric: a clustering of its own, and the seeds of EM."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._linalg.chunks import map_rows
from .._linalg.groups import Partition
from .._linalg.matrices import first_largest
from .._linalg.samples import Batch, Samples
from ..geometry.metrics import Centroids, Metric
from ._starts import draw_rows

_CANDIDATES_PER_SEED = 4
#: Seeds are chosen among at most this many samples.
_MOST_CANDIDATES = 50_000


@dataclass(frozen=True)
class Clustering:
    """Centres as points, and each sample's label and squared distance to its centre."""

    centres: np.ndarray
    labels: np.ndarray
    squares: np.ndarray
    n_iter: int = 0
    converged: bool = False
    #: If the centres are exact: them as centroids, and the weights (K,) that they were found from.
    exact: tuple[Centroids, np.ndarray] | None = None


def _squares(
    batch: Batch, metric: Metric, centres: np.ndarray, nearest: bool, n_jobs: int | None
) -> np.ndarray:
    """Return the squared distances (n, K), or the nearest centre and its square (n, 2)."""
    points = metric.kept_points(batch, n_jobs)

    def compute(rows: slice) -> np.ndarray:
        squares = metric.summed_squares(points[rows], centres)
        return (np.array([first_largest(-squares), squares.min(axis=0)]) if nearest else squares).T

    return map_rows(compute, len(points), max(centres.size // 4, points[0].size), n_jobs)


@dataclass(frozen=True)
class KMeans:
    """Lloyd's algorithm on samples of positive weight. A finite `threshold` makes it robust."""

    metric: Metric
    samples: Samples
    weights: np.ndarray
    threshold: float | str = np.inf
    loss: str = "huber"
    n_jobs: int | None = None

    def _squares(self, centres: np.ndarray, nearest: bool) -> np.ndarray:
        return self.samples.stack(
            _squares, lambda rows: (self.metric, centres, nearest, self.n_jobs)
        )

    def costs(self, squares: np.ndarray) -> np.ndarray:
        """Return the weighted costs that seeds and restarts are judged by.

        Squares would hand outliers clusters of their own, so robust runs count distances.
        """
        return self.weights * (squares if self.threshold == np.inf else np.sqrt(squares))

    def seeds(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield one centre after another without end, by greedy k-means++."""
        if len(self.samples) > _MOST_CANDIDATES:
            rows, counts = draw_rows(self.weights, _MOST_CANDIDATES, rng)
            yield from replace(self, samples=self.samples.subset(rows), weights=counts).seeds(rng)
        costs, odds, n_candidates = np.full(len(self.weights), np.inf), self.weights, 1
        while True:
            levels = odds.cumsum()
            rows = levels.searchsorted(rng.random(n_candidates) * levels[-1])
            candidates = self.metric.kept_points(self.samples.take(rows))
            trials = np.minimum(costs, self.costs(self._squares(candidates, nearest=False).T))
            best = trials.sum(axis=1).argmin()
            yield candidates[best]
            costs, odds, n_candidates = trials[best], trials[best], _CANDIDATES_PER_SEED

    def assign(self, centres: np.ndarray, n_iter: int = 0) -> Clustering:
        """Give each sample to its nearest centre."""
        labels, squares = self._squares(centres, nearest=True).T
        narrow = labels.astype(np.min_scalar_type(len(centres)))
        return Clustering(centres, narrow, squares.copy(), n_iter)

    def partition(self, clustering: Clustering) -> tuple[Partition, np.ndarray]:
        """Return the clusters and their centres. An empty one takes the worst-served sample."""
        centres, labels = clustering.centres, clustering.labels
        sizes = np.bincount(labels, minlength=len(centres))
        if not sizes.all():
            centres, labels = centres.copy(), labels.copy()
            for k in np.flatnonzero(sizes == 0):
                row = np.where(sizes[labels] > 1, clustering.squares, -1).argmax(keepdims=True)
                sizes[labels[row]] -= 1
                labels[row], centres[k] = k, self.metric.kept_points(self.samples.take(row))[0]
        return Partition.of(labels, self.weights), centres

    def update(self, clustering: Clustering, exact: bool, n_iter: int) -> Clustering:
        """Move the centres to the centroids of their clusters, and assign the samples again."""
        partition, centres = self.partition(clustering)
        if not exact:
            return self.assign(
                self.metric.rough_means(self.samples, partition, centres, self.n_jobs), n_iter
            )
        found = self.metric.centroids(
            self.samples, partition, self.threshold, self.loss, start=centres, n_jobs=self.n_jobs
        )
        assigned = self.assign(self.metric.points(Batch(found.matrices)), n_iter)
        return replace(assigned, exact=(found, partition.totals))

    def run(self, centres: np.ndarray, max_iter: int, tol: float) -> Clustering:
        """Iterate until at most the share `tol` of the weight changes cluster.

        Means are rough while the labels move. The last ones are not.
        """
        clustering, finishing = self.assign(centres), self.threshold != np.inf
        for n_iter in range(1, max_iter + 1):
            finishing |= n_iter == max_iter
            labels = clustering.labels
            clustering = self.update(clustering, finishing, n_iter)
            if self.weights @ (clustering.labels != labels) <= tol * self.weights.sum():
                if finishing:
                    return replace(clustering, converged=True)
                finishing = True
        return clustering
