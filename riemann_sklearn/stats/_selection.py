"""Starts of EM, and the choice of the number of components by the BIC."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._parallel import with_progress
from ._em import EM, EMResult
from ._starts import WardStarts
from ._tied_em import TiedEM, TiedRun

#: An open sweep ends once this many more components have brought no better BIC.
_PATIENCE = 2
#: A sweep multiplies `tol` by this many times the price of a component, if that exceeds 1.
#: The default then ends a run at gains of a twentieth of the price. Only the best is finished.
_SLACK = 50

Run = EMResult | TiedRun


def _open_counts() -> Iterator[int]:
    """Yield 1, 2, ..., 8 and then steps of a quarter: a sweep costs a few times its last fit."""
    count = 1
    while True:
        yield count
        count += max(count // 4, 1)


def select(
    em: EM | TiedEM,
    n_components: int | str,
    max_components: int | None,
    n_init: int,
    seed: int,
    previous: Any,
    label: str | None,
) -> tuple[Run, np.ndarray]:
    """Fit the given K, or every K up to `max_components`, or go on while the BIC falls.

    A `previous` fit, as `em.run` takes it, is the start for its own K. The results are the chosen
    run, and the BIC for K at index K - 1, which is infinite for a K that was not tried.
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

    starts = WardStarts(em, n_init, seed)

    def best(count: int) -> Run:
        if count == 1:
            return em.single()
        if previous is not None and len(previous) == count:
            return em.run(previous, tol, step_label)
        runs = (em.run_from(centres, tol, step_label) for centres in starts.centres(count))
        return max(runs, key=lambda run: run.objectives[-1])

    def record(count: int, result: Run) -> float:
        # A run that dropped components counts for its K, and as a candidate for the K it kept.
        for charged in (count, result.n_components):
            bic = em.n_parameters(charged) * math.log(total) - 2 * result.log_likelihood
            if charged not in scores or bic < scores[charged][0]:
                scores[charged] = bic, result
        return bic

    lowest, best_count = math.inf, 0
    for count in with_progress(counts, sweep_label):
        bic = record(count, best(count))
        if bic < lowest:
            lowest, best_count = bic, count
        elif is_open and count >= best_count + _PATIENCE:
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
