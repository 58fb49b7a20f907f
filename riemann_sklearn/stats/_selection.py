"""Restarts of EM, and the choice of the number of components by the BIC."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from .._parallel import with_progress
from ._em import EM, EMResult
from ._kmeans import KMeans
from ._mixture import Mixture
from ._starts import N_STARTS, best_centres, draw_rows, enough_for
from ._tied_em import TiedEM, TiedRun

#: An open sweep ends after this many values of K in a row that bring no better BIC.
_PATIENCE = 2
#: A sweep multiplies `tol` by this many times the price of a component, if that exceeds 1.
#: The default then ends a run at gains of a twentieth of the price. Only the best is finished.
_SLACK = 50

Run = TypeVar("Run", EMResult, TiedRun)


class Restarts:
    """Fits any number of components, from `n_init` starts.

    In a sweep, a larger K extends the k-means++ seeds of a smaller, which costs next to nothing. A
    single K starts from the best of several runs of k-means in the tangent space at the mean.
    """

    def __init__(
        self, em: EM, n_init: int, seed: int, previous: Mixture | None, *, is_sweep: bool
    ) -> None:
        self.em, self._previous, self._is_sweep = em, previous, is_sweep
        self._rngs = np.random.default_rng(seed).spawn(n_init)
        kmeans = KMeans(em.family.metric, em.samples, em.weights, n_jobs=em.n_jobs)
        self._sources = [kmeans.seeds(rng) for rng in self._rngs]
        self._seeds: list[list[np.ndarray]] = [[] for _ in self._sources]

    def best(self, count: int, tol: float, label: str | None) -> EMResult:
        """Return the best run with this K."""
        if count == 1:
            return self.em.single()
        if self._previous and len(self._previous.weights) == count:
            return self.em.run(self._previous, tol, label)
        start = self._extended_seeds if self._is_sweep else self._tangent_centres
        runs = [self.em.run(start(i, count), tol, label) for i in range(len(self._rngs))]
        return max(runs, key=lambda run: run.objectives[-1])

    def _extended_seeds(self, i: int, count: int) -> np.ndarray:
        self._seeds[i].extend(itertools.islice(self._sources[i], count - len(self._seeds[i])))
        return np.array(self._seeds[i])

    def _tangent_centres(self, i: int, count: int) -> np.ndarray:
        metric, mean, rng = self.em.family.metric, self.em.pooled_centre, self._rngs[i]
        rows, weights = draw_rows(self.em.weights, self.em.samples.at_once(enough_for(count)), rng)
        vectors = metric.log(self.em.samples.take(rows).factors, mean).reshape(len(rows), -1)
        centres = best_centres(vectors, weights, count, N_STARTS, rng)
        return metric.exp(centres.reshape(count, -1, metric.p), mean)


def _open_counts() -> Iterator[int]:
    """Yield 1, 2, ..., 8 and then steps of a quarter: a sweep costs a few times its last fit."""
    count = 1
    while True:
        yield count
        count += max(count // 4, 1)


def select(
    em: EM | TiedEM,
    best: Callable[[int, float, str | None], Run],
    n_components: int | str,
    max_components: int | None,
    label: str | None,
) -> tuple[Run, np.ndarray]:
    """Fit the given K, or every K up to `max_components`, or go on while the BIC falls.

    ``best(K, tol, label)`` returns a run. The results are the chosen one, and the BIC for K at
    index K - 1, which is infinite for a K that was not tried.
    """
    scores: dict[int, tuple[float, Any]] = {}
    total, is_open = em.weights.sum(), n_components == "bic" and max_components is None
    most = min(len(em.weights), max(total / em.min_support, 1) if em.min_support else math.inf)
    if n_components != "bic":
        counts = [min(int(n_components), len(em.weights))]
    else:
        tried = _open_counts() if max_components is None else range(1, max_components + 1)
        counts = list(itertools.takewhile(lambda count: count <= most, tried))
    # The bar counts the values of K or, for a single one, the steps of EM.
    step_label, sweep_label = (None, label) if counts[1:] else (label, None)
    parameters = em.n_parameters(2) - em.n_parameters(1)
    price = parameters * math.log(total) / (2 * total)  # In log-likelihood per sample.
    tol = em.tol * max(_SLACK * price, 1) if counts[1:] else em.tol

    def record(count: int, result: Run) -> float:
        # A run that dropped components counts for its K, and as a candidate for the K it kept.
        for charged in (count, result.n_components):
            bic = em.n_parameters(charged) * math.log(total) - 2 * result.log_likelihood
            if charged not in scores or bic < scores[charged][0]:
                scores[charged] = bic, result
        return bic

    lowest, failures = math.inf, 0
    for count in with_progress(counts, sweep_label):
        bic = record(count, best(count, tol, step_label))
        lowest, failures = (bic, 0) if bic < lowest else (lowest, failures + 1)
        if is_open and failures == _PATIENCE:
            break
    while True:  # A run can lose its lead as it is finished, by dropping a component.
        leader = min(sorted(scores), key=lambda charged: scores[charged][0])
        if (finished := em.finish(scores[leader][1])) is scores[leader][1]:
            break
        del scores[leader]
        record(leader, finished)
    path = np.full(max_components if n_components == "bic" and max_components else count, np.inf)
    path[[charged - 1 for charged in scores]] = [bic for bic, _ in scores.values()]
    return finished, path
