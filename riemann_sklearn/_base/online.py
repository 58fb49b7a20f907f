"""What the estimators with `partial_fit` share.

A recursion needs a sound start. So the first few samples are held, and fitted exactly each time
that one is added. From then on, new samples only move what was fitted.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_samples, check_same_space
from .._checks.matrices import check_batch
from .._checks.parameters import check_number, check_weights
from .._linalg.groups import Partition
from .._linalg.matrices import double_dtype
from .._linalg.samples import Batch
from ..geometry._solver import Centroids
from ..geometry.metrics import Metric

#: How many samples are held for each centroid.
WARM_UP = 16

#: Matrices (n, F, m, m) and their weights.
Held = tuple[np.ndarray, np.ndarray]


def check_forgetting(forgetting: Any) -> None:
    """Validate the parameter of that name."""
    check_number("forgetting", forgetting, 0, 0.5)


def check_new_samples(
    estimator: Any, X: ArrayLike, sample_weight: ArrayLike | None, reference: np.ndarray | None
) -> tuple[Batch, np.ndarray, tuple[int, ...]]:
    """Return samples like `reference`, if there is one yet, their weights, and their shape."""
    check_forgetting(estimator.forgetting)
    if reference is not None and np.isnan(estimator.n_samples_seen_).any():
        raise ValueError(
            f"This {type(estimator).__name__} does not know how many samples it has seen: "
            "n_samples_seen_ is NaN. Fit it again before calling partial_fit."
        )
    samples = as_samples(X) if reference is None else check_same_space(as_samples(X), reference)
    batch = check_batch(samples, dtype=double_dtype(samples if reference is None else reference))
    return batch, check_weights(sample_weight, len(samples)), samples.shape[1:]


def forget(seen: float, weights: np.ndarray, forgetting: float) -> tuple[float, np.ndarray]:
    """Return the weight of the earlier samples and of the new ones, once all have arrived."""
    if not forgetting:
        return seen, weights
    kept = (1 - forgetting) ** np.arange(len(weights), -1, -1)
    return seen * kept[0], weights * np.maximum(kept[1:], 1e-100)


def hold(held: Held | None, batch: Batch, weights: np.ndarray, forgetting: float) -> Held:
    """Return copies of the held samples followed by those of the new ones that have weight."""
    matrices = batch.matrices[weights > 0].astype(batch.factors.dtype)
    decay, weights = forget(1.0, weights[weights > 0], forgetting)
    if held is None:
        return matrices, weights
    return np.concatenate([held[0], matrices]), np.concatenate([decay * held[1], weights])


@dataclass
class RunningCentroids:
    """Centroids (K, F, m, m) with their thresholds and masses (K, F) and weights seen (K,).

    `held` has the first samples of each group that began in `partial_fit`.
    """

    matrices: np.ndarray
    thresholds: np.ndarray
    masses: np.ndarray
    seen: np.ndarray
    held: dict[int, Held]

    @classmethod
    def of(cls, found: Centroids, seen: np.ndarray) -> RunningCentroids:
        """Start from the centroids of a whole fit, and the weights (K,) that they had."""
        return cls(found.matrices, found.thresholds, found.masses, seen, {})

    @classmethod
    def copy_of(cls, estimator: Any, matrices: np.ndarray) -> RunningCentroids:
        """Gather an estimator's state, so that an error leaves it as it was."""
        count, m = len(matrices), matrices.shape[-1]
        if (
            not count
            == len(estimator.thresholds_)
            == len(estimator.n_samples_seen_)
            == len(estimator._masses)
        ):
            raise ValueError(
                f"There are {count} centroids, but thresholds_ and n_samples_seen_ are those of "
                f"{len(estimator._masses)}. Call fit to change their number."
            )
        return cls(
            np.array(matrices, double_dtype(matrices)).reshape(count, -1, m, m),
            np.array(estimator.thresholds_, float).reshape(count, -1),
            np.array(estimator._masses, float),
            np.array(estimator.n_samples_seen_, float),
            dict(estimator._held),
        )

    @classmethod
    def empty(cls, count: int, like: Batch) -> RunningCentroids:
        """Return groups that have seen nothing. A sample stands in for their centroids."""
        matrices = like.matrices[:1].astype(like.factors.dtype).repeat(count, axis=0)
        return cls(
            matrices, np.zeros(matrices.shape[:2]), np.ones(matrices.shape[:2]), np.zeros(count), {}
        )

    def extended(self, count: int, like: Batch) -> RunningCentroids:
        """Return these groups and `count` more, which have seen nothing."""
        new = self.empty(count, like)
        return RunningCentroids(
            np.concatenate([self.matrices, new.matrices]),
            np.concatenate([self.thresholds, new.thresholds]),
            np.concatenate([self.masses, new.masses]),
            np.concatenate([self.seen, new.seen]),
            self.held,
        )

    def store(self, estimator: Any, name: str, shape: tuple[int, ...]) -> None:
        """Set the estimator's fitted attributes. `name` is that of its centroids."""
        setattr(estimator, name, self.matrices.reshape(-1, *shape))
        estimator.thresholds_ = self.thresholds.reshape(-1, *shape[:-2])
        estimator.n_samples_seen_, estimator.n_features_in_ = self.seen, shape[0]
        estimator._masses, estimator._held = self.masses, self.held

    def is_warming_up(self, k: int) -> bool:
        """Tell whether all of group k's samples are still held."""
        return len(self.held[k][1]) < WARM_UP if k in self.held else not self.seen[k]

    def add(
        self,
        estimator: Any,
        metric: Metric,
        k: int,
        batch: Batch,
        weights: np.ndarray,
        centre: np.ndarray | None = None,
    ) -> np.ndarray:
        """Add samples to group k, by the estimator's threshold, loss and forgetting.

        `centre` is the centroid's point, if at hand. Returns the squared distances (n, F) of
        the samples that were used.
        """
        loss = estimator.threshold, estimator.loss
        if self.is_warming_up(k):
            matrices, weights = hold(self.held.get(k), batch, weights, estimator.forgetting)
            batch = Batch(matrices)
            found = metric.centroids(
                batch, Partition.whole(weights), *loss, n_jobs=estimator.n_jobs
            )
            self.held[k], self.seen[k] = (
                (matrices[:WARM_UP].copy(), weights[:WARM_UP].copy()),
                weights.sum(),
            )
            self.matrices[k], self.thresholds[k], self.masses[k] = (
                found.matrices[0],
                found.thresholds[0],
                found.masses[0],
            )
            return metric.squares(metric.kept_points(batch), metric.points(Batch(found.matrices)))
        seen, weights = forget(self.seen[k], weights, estimator.forgetting)
        centre = metric.points(Batch(self.matrices[k : k + 1])) if centre is None else centre
        state = self.thresholds[k], self.masses[k], seen
        moved = metric.moved_centroid(centre, state, metric.points(batch), weights, *loss)
        self.matrices[k], self.thresholds[k], self.masses[k] = moved[:3]
        self.seen[k] = seen + weights.sum()
        return moved.squares


def by_group(
    labels: np.ndarray, batch: Batch, weights: np.ndarray
) -> list[tuple[int, Batch, np.ndarray]]:
    """Split samples by label, without those that weigh nothing."""
    if len(labels) == 1:
        return [(int(labels[0]), batch, weights)]
    groups = Partition.of(labels, weights).groups
    members = [(k, groups[k][0]) for k in range(len(groups))]
    return [(k, batch.take(rows), weights[rows]) for k, rows in members if len(rows)]
