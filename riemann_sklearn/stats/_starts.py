"""k-means of vectors, from several seeds at once, with which EM starts."""

from __future__ import annotations

import numpy as np

#: scikit-learn's number of starts. With one, the Gaussian mixture clusters worse than k-means.
N_STARTS = 10
#: Enough for a start. Later steps move few samples.
_MOST_STEPS = 15
#: k-means reads about this many samples, or this many for each centre if that is more.
_SAMPLES, _SAMPLES_A_CENTRE = 2000, 30


def enough_for(count: int) -> int:
    """Return how many samples are enough to find `count` centres."""
    return max(_SAMPLES, _SAMPLES_A_CENTRE * count)


def draw_rows(
    weights: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return all rows or up to `most`, with weights that let them stand for all."""
    if len(weights) <= most:
        return np.arange(len(weights)), weights
    drawn = rng.choice(len(weights), most, p=weights / weights.sum())
    rows, repeats = np.unique(drawn, return_counts=True)
    return rows, repeats.astype(float)


def best_centres(
    vectors: np.ndarray, weights: np.ndarray, count: int, n_starts: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the centres (count, p) of the best of several runs of Lloyd's algorithm."""
    origin = weights @ vectors / weights.sum()
    vectors = vectors - origin
    centres, labels = _seeds(vectors, weights, count, n_starts, rng), None
    for _ in range(_MOST_STEPS):
        closeness = centres.reshape(-1, vectors.shape[1]) @ vectors.T
        closeness = closeness.reshape(n_starts, count, -1)
        closeness -= np.einsum("skp,skp->sk", centres, centres)[..., None] / 2
        previous, labels = labels, closeness.argmax(axis=1)
        if np.array_equal(labels, previous):
            break
        members = (labels[:, None] == np.arange(count)[:, None]) * weights
        totals = members.sum(axis=2, keepdims=True)
        sums = (members.reshape(-1, len(weights)) @ vectors).reshape(centres.shape)
        np.divide(sums, totals, out=centres, where=totals > 0)
    explained = np.einsum("skp,skp,sk->s", centres, centres, totals[..., 0])
    # Of runs that are equal but for rounding, the first is taken.
    return origin + centres[np.argmax(explained >= (1 - 1e-9) * explained.max())]


def _seeds(
    vectors: np.ndarray, weights: np.ndarray, count: int, n_starts: int, rng: np.random.Generator
) -> np.ndarray:
    """Return seeds (starts, count, p) by greedy k-means++ (Arthur and Vassilvitskii, 2007)."""
    norms, starts = np.einsum("np,np->n", vectors, vectors), np.arange(n_starts)
    odds, costs = np.tile(weights, (n_starts, 1)), np.full((n_starts, len(weights)), np.inf)
    seeds = []
    for k in range(count):
        levels = odds.cumsum(axis=1)[:, None]
        draws = rng.random((n_starts, 2 + int(np.log(count)) if k else 1, 1)) * levels[..., -1:]
        rows = (levels < draws).sum(axis=2)
        products = (vectors[rows.ravel()] @ vectors.T).reshape(*rows.shape, -1)
        squares = np.maximum(norms[rows, None] + norms - 2 * products, 0)
        trials = np.minimum(costs[:, None], squares * weights)
        best = trials.sum(axis=2).argmin(axis=1)
        odds = costs = trials[starts, best]
        seeds.append(vectors[rows[starts, best]])
    return np.stack(seeds, axis=1)
