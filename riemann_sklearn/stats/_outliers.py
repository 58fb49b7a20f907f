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
#: Distances below this share of the metric's unit are rounding.
_LEAST_DISTANCE = 1e-9
#: The most that the upper side counts as wider: the ratio for a χ² law of one degree of freedom.
_MOST_SKEW = 2.5
#: Quartiles remember at least this many samples, however fast the centre forgets.
_SHORTEST_MEMORY = 50
_MOST_ROUNDS = 20


class Spread(NamedTuple):
    """The median distance of all samples, and the three quartiles of the sound ones."""

    overall: float
    lower: float
    median: float
    upper: float

    def log_scale(self, n_coordinates: int) -> float:
        """Return the standard deviation that the sound log distances' upper tail is given.

        Outliers cannot reach the side below the median, so that one counts. Only where sound
        samples vary mostly in one way, such as their power, is the upper side wider. The tail
        beyond it is then wider again by the same factor.
        """
        least = (2 * n_coordinates) ** -0.5 * ndtri(0.75)  # That of a Gaussian's distances.
        below, above = math.log(self.median / self.lower), math.log(self.upper / self.median)
        skew = min(above / max(below, 1e-300), _MOST_SKEW)
        return max(below, above * skew, least) / ndtri(0.75)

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


def least_distance(metric: Metric, centre: np.ndarray) -> float:
    """Return the distance from the point `centre` that is only rounding."""
    return _LEAST_DISTANCE * float(metric.units(centre).max())


def find_spread(
    distances: np.ndarray, weights: np.ndarray, n_coordinates: int
) -> tuple[Spread, float]:
    """Return the spread and the limit, by letting in samples from the nearer half outwards."""
    overall = admitted = float(weighted_median(distances, weights))
    while True:
        sound = weights * (distances <= admitted)
        median = float(weighted_median(distances, sound))
        lower, upper = (
            float(weighted_median(distances, sound * side))
            for side in (distances <= median, distances >= median)
        )
        spread = Spread(overall, lower, median, upper)
        limit = max(spread.limit(int(np.count_nonzero(sound)), n_coordinates), overall)
        if not ((distances > admitted) & (distances <= limit)).any():
            return spread, limit
        admitted = limit


def follow_spread(
    spread: Spread, limit: float, seen: float, distances: np.ndarray, weights: np.ndarray
) -> Spread:
    """Return the spread after new samples, where the earlier ones weigh `seen`."""

    # A step of a few times the quartiles' distance is best; a longer one only adds noise.
    gain = min(max(2 * math.log(spread.upper / spread.lower), 0.1), 1)

    def follow(value: float, kept: np.ndarray, share: float) -> float:
        if not kept.any():
            return value
        return float(
            follow_median(
                np.array([value]), share * seen / gain, distances[kept, None], weights[kept]
            )[0]
        )

    is_sound = distances <= max(limit, spread.overall)
    median = follow(spread.median, is_sound, 1)
    lower = follow(spread.lower, distances <= median, 0.5)
    upper = follow(spread.upper, is_sound & (distances >= median), 0.5)
    return Spread(
        follow(spread.overall, distances > 0, gain), min(lower, median), median, max(upper, median)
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


class Boundary(NamedTuple):
    """A detector's centre (F, m, m), limit and spread, and the weight that it has seen."""

    centre: np.ndarray
    limit: float
    spread: Spread
    seen: float


def find_boundary(
    metric: Metric,
    samples: Samples,
    weights: np.ndarray,
    contamination: float | str,
    n_jobs: int | None,
) -> Boundary:
    """Fit a set of samples."""
    centre, distances, held_out = find_centre(metric, samples, weights, n_jobs)
    least = least_distance(metric, metric.points(Batch(centre[None])))
    spread, limit = find_spread(np.maximum(held_out, least), weights, metric.p * len(centre))
    if contamination != "auto":
        limit = float(np.quantile(distances, 1 - float(contamination)))
    elif len(samples) < 3:
        limit = np.finfo(float).max  # Two samples cannot tell which of them is bad.
    return Boundary(centre, limit, spread, float(weights.sum()))


def follow_boundary(
    metric: Metric,
    old: Boundary,
    point: np.ndarray,
    batch: Batch,
    weights: np.ndarray,
    contamination: float | str,
) -> Boundary:
    """Move a boundary, whose centre is `point`, towards new samples."""
    points, centre, n_bands = metric.kept_points(batch), old.centre, len(old.centre)
    distances = np.maximum(_distances(batch, metric, point), least_distance(metric, point))
    if (is_near := distances <= old.spread.overall).any():
        state = np.full(n_bands, np.inf), np.ones(n_bands), old.seen / 2
        centre = metric.moved_centroid(
            point, state, points[is_near], weights[is_near], np.inf, "huber"
        ).matrices
    size, memory = metric.p * n_bands, max(old.seen, _SHORTEST_MEMORY)
    spread = follow_spread(old.spread, old.spread.limit(memory, size), memory, distances, weights)
    if contamination == "auto":
        limit = spread.limit(memory, size)
    else:
        limit = follow_limit(
            old.limit, float(contamination), spread.log_scale(size), memory, distances, weights
        )
    return Boundary(centre, limit, spread, old.seen + float(weights.sum()))
