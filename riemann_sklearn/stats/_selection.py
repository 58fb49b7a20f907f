"""Restarts of EM, and the choice of the number of components by the BIC."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._parallel import with_progress
from ._em import EM, EMResult
from ._kmeans import KMeans
from ._mixture import Mixture

#: An open sweep ends after this many values of K in a row that bring no better BIC.
_PATIENCE = 2
#: A sweep multiplies `tol` by this many times the price of a component, if that exceeds 1.
#: The default then ends a run at gains of a twentieth of the price. Only the best is finished.
_SLACK = 50


class Restarts:
    """Fits any number of components. For each start, a larger K extends the seeds of a smaller."""

    def __init__(self, em: EM, n_init: int, seed: int, previous: Mixture | None) -> None:
        self.em, self._previous = em, previous
        self._kmeans = KMeans(em.family.metric, em.samples, em.weights, n_jobs=em.n_jobs)
        self._sources = [
            self._kmeans.seeds(rng) for rng in np.random.default_rng(seed).spawn(n_init)
        ]
        self._seeds: list[list[np.ndarray]] = [[] for _ in self._sources]

    def best(self, count: int, tol: float, label: str | None) -> EMResult:
        """Return the best run with this K."""
        if count == 1:
            return self.em.single()
        if self._previous and len(self._previous.weights) == count:
            return self.em.run(self._previous, tol, label)
        runs = []
        for seeds, source in zip(self._seeds, self._sources, strict=True):
            seeds.extend(itertools.islice(source, count - len(seeds)))
            runs.append(self.em.run(np.array(seeds), tol, label))
        return max(runs, key=lambda run: run.objectives[-1])


@dataclass(frozen=True)
class Selection:
    """The chosen run, and the BIC for K at index K - 1, infinite for a K that was not tried."""

    result: EMResult
    path: np.ndarray


def _open_counts() -> Iterator[int]:
    """Yield 1, 2, ..., 8 and then steps of a quarter: a sweep costs a few times its last fit."""
    count = 1
    while True:
        yield count
        count += max(count // 4, 1)


def select(
    restarts: Restarts, n_components: int | str, max_components: int | None, label: str | None
) -> Selection:
    """Fit the given K, or every K up to `max_components`, or go on while the BIC falls."""
    em, scores = restarts.em, dict[int, tuple[float, EMResult]]()
    total, is_open = em.weights.sum(), n_components == "bic" and max_components is None
    most = min(len(em.samples), max(total / em.min_support, 1) if em.min_support else math.inf)
    if n_components != "bic":
        counts = [min(int(n_components), len(em.samples))]
    else:
        tried = _open_counts() if max_components is None else range(1, max_components + 1)
        counts = list(itertools.takewhile(lambda count: count <= most, tried))
    # The bar counts the values of K or, for a single one, the steps of EM.
    step_label, sweep_label = (None, label) if counts[1:] else (label, None)
    parameters = 1 + em.samples.matrices.shape[1] * em.family.n_parameters
    price = parameters * math.log(total) / (2 * total)  # In log-likelihood per sample.
    tol = em.tol * max(_SLACK * price, 1) if counts[1:] else em.tol

    def record(count: int, result: EMResult) -> float:
        # A run that dropped components counts for its K, and as a candidate for the K it kept.
        for charged in (count, len(result.mixture.weights)):
            bic = result.mixture.bic(result.log_likelihood, total, charged)
            if charged not in scores or bic < scores[charged][0]:
                scores[charged] = bic, result
        return bic

    lowest, failures = math.inf, 0
    for count in with_progress(counts, sweep_label):
        bic = record(count, restarts.best(count, tol, step_label))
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
    return Selection(finished, path)
