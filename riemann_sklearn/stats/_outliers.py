"""The centre of the sound samples, and the distance from it beyond which a sample is an outlier."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from .._linalg.groups import Partition
from .._linalg.matrices import follow_median, weighted_median
from .._linalg.samples import Batch, Samples
from ..geometry.metrics import Metric

#: The share of sound samples that the automatic limit is meant to leave outside.
_FALSE_ALARMS = 0.01
#: Distances below this are rounding.
_LEAST_DISTANCE = 1e-9
_MOST_ROUNDS = 20


class Spread(NamedTuple):
    """The median distance of all samples, and the median and lower quartile of the sound ones."""

    overall: float
    median: float
    quartile: float

    def log_scale(self, n_coordinates: int) -> float:
        """Return the standard deviation of the sound log distances, from below their median.

        Outliers cannot reach that side. It is at least that of a Gaussian's distances.
        """
        return max(math.log(self.median / self.quartile) / ndtri(0.75), (2 * n_coordinates) ** -0.5)

    def limit(self, count: float, n_coordinates: int) -> float:
        """Return the automatic limit, which is wider the fewer sound samples there were."""
        # A quartile knows the scale about as well as a variance from a fifth of the samples.
        reach = stdtrit(max(count / 5, 1), 1 - _FALSE_ALARMS) * math.sqrt(1 + math.pi / 2 / count)
        return self.median * math.exp(min(reach * self.log_scale(n_coordinates), 50))


def _distances(batch: Batch, metric: Metric, centre: np.ndarray) -> np.ndarray:
    return np.sqrt(metric.squares(metric.kept_points(batch), centre).sum(axis=1))


def _all_distances(metric: Metric, samples: Samples, centre: np.ndarray) -> np.ndarray:
    return samples.stack(_distances, lambda rows: (metric, centre))


def find_centre(
    metric: Metric, samples: Samples, weights: np.ndarray, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean (F, m, m) of the nearer half, the distances to it, and the held-out ones.

    From the median, each round takes the mean of the half that is nearest to the last centre.
    """
    found = metric.centroids(samples, Partition.whole(weights), 0.0, tol=1e-6, n_jobs=n_jobs)
    is_near = np.zeros(len(weights), bool)
    for rounds_left in range(_MOST_ROUNDS, -1, -1):
        centre = metric.points(Batch(found.matrices))
        distances = _all_distances(metric, samples, centre)
        nearer = distances <= weighted_median(distances, weights) * (1 + 1e-6)
        # A change of one sample in a thousand moves the centre far less than chance does.
        if weights @ (nearer != is_near) < 1e-3 * weights.sum() or not rounds_left:
            break
        is_near = nearer
        found = metric.centroids(
            samples, Partition.whole(weights * is_near), start=centre, n_jobs=n_jobs
        )
    shares = np.minimum(weights * is_near / (weights @ is_near), 0.5)
    return found.matrices[0], distances, distances / (1 - shares)


def find_spread(
    distances: np.ndarray, weights: np.ndarray, n_coordinates: int
) -> tuple[Spread, float]:
    """Return the spread and the limit, by letting in samples from the nearer half outwards."""
    distances = np.maximum(distances, _LEAST_DISTANCE)
    limit = overall = float(weighted_median(distances, weights))
    while True:
        sound = weights * (distances <= limit)
        median = float(weighted_median(distances, sound))
        spread = Spread(
            overall, median, float(weighted_median(distances, sound * (distances <= median)))
        )
        previous, limit = limit, max(spread.limit(sound.sum(), n_coordinates), limit)
        if not ((distances > previous) & (distances <= limit)).any():
            return spread, max(spread.limit(sound.sum(), n_coordinates), overall)


def follow_spread(
    spread: Spread, limit: float, seen: float, distances: np.ndarray, weights: np.ndarray
) -> Spread:
    """Return the spread after new samples, where the earlier ones weigh `seen`."""
    distances = np.maximum(distances, _LEAST_DISTANCE)

    def follow(value: float, below: float, share: float) -> float:
        if not (kept := distances <= below).any():
            return value
        return float(
            follow_median(np.array([value]), share * seen, distances[kept, None], weights[kept])[0]
        )

    median = follow(spread.median, max(limit, spread.overall), 1)
    return Spread(
        follow(spread.overall, np.inf, 1), median, min(follow(spread.quartile, median, 0.5), median)
    )


def follow_limit(
    limit: float,
    contamination: float,
    log_scale: float,
    seen: float,
    distances: np.ndarray,
    weights: np.ndarray,
) -> float:
    """Move the limit so that the share `contamination` of the samples stays beyond it."""
    density = math.exp(-(ndtri(contamination) ** 2) / 2) / math.sqrt(2 * math.pi)
    excess = weights @ ((distances > limit) - contamination) / (seen + weights.sum())
    return limit * math.exp(log_scale * np.clip(excess / density, -1, 1))
