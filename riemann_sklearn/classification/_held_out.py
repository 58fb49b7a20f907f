"""The part of a training set on which a classifier of matrices is tested."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._base.folds import make_folds
from .._base.matrices import spread_rows
from .._checks.groups import encode_groups
from .._linalg.samples import Batch, Samples
from ..mixture._evidence import matrix_copies
from ._calibration import ENOUGH
from ._labels import thinned


@dataclass(frozen=True)
class Labelled:
    """Distinct matrices in memory, with their class indices, folds and counts.

    The counts average 1 in each class, whose weight as a whole is no evidence.
    """

    batch: Batch
    labels: np.ndarray
    counts: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(
        cls,
        samples: Samples,
        labels: np.ndarray,
        weights: np.ndarray,
        groups: ArrayLike | None,
        most: int,
    ) -> Labelled:
        """Take about `most` of the samples that have weight, evenly from the classes."""
        rows = np.flatnonzero(weights)
        units = encode_groups(groups, len(labels))[1]
        rows = rows[thinned(labels[rows], samples.at_once(most))]
        is_all = len(rows) == len(labels)
        batch = samples if is_all and isinstance(samples, Batch) else samples.take(rows)
        firsts, sources = matrix_copies(batch, labels[rows])
        counts = np.bincount(sources, weights[rows] / weights.max()).clip(1e-300)
        batch, rows = batch if len(firsts) == len(rows) else batch.take(firsts), rows[firsts]
        labels = labels[rows]
        counts *= np.bincount(labels)[labels] / np.bincount(labels, counts)[labels]
        folds = make_folds(labels, None if groups is None else units[rows])
        return cls(batch, labels, counts, folds)

    @cached_property
    def tested(self) -> np.ndarray:
        """Enough rows to know the accuracy to a point or two at a small cost, fold by fold."""
        rows = np.flatnonzero(self.folds >= 0)
        rows = rows[spread_rows(len(rows), min(max(len(rows) // 8, ENOUGH), 4 * ENOUGH))]
        return rows[self.folds[rows].argsort(kind="stable")]

    def without_each_fold(
        self, add_up: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each fold, its `tested` rows, and the sum of ``add_up(rows)`` over all others."""
        sums = {fold: add_up(np.flatnonzero(self.folds == fold)) for fold in np.unique(self.folds)}
        for fold in np.unique(self.folds[self.tested]):
            others = np.sum([part for other, part in sums.items() if other != fold], axis=0)
            yield fold, self.tested[self.folds[self.tested] == fold], others

    def costs(self, priors: np.ndarray) -> np.ndarray:
        """Return weights with which the samples stand for classes as frequent as `priors` say."""
        totals = np.bincount(self.labels, self.counts, len(priors))
        return self.counts * priors[self.labels] * totals.sum() / totals[self.labels]
