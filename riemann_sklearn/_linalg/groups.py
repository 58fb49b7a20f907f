"""Weighted groups of samples, each of which gets a centroid."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


def golden_steps(count: int) -> np.ndarray:
    """Return numbers from 0 to 1 that, unlike even steps, fall in with no repeating order."""
    return np.arange(count) * 0.6180339887498949 % 1


@dataclass(frozen=True)
class Groups:
    """Group k is the rows ``members[bounds[k]:bounds[k + 1]]``, with their `weights`.

    Groups may overlap, and may be empty.
    """

    members: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray

    @classmethod
    def from_weights(cls, weights: np.ndarray, floors: np.ndarray | float = 0.0) -> Groups:
        """Make a group of each row of `weights` (K, n), from its entries above `floors` (n,)."""
        positions = np.flatnonzero(weights > floors)
        row_starts = np.arange(len(weights) + 1) * weights.shape[1]
        bounds = positions.searchsorted(row_starts)
        members = positions - row_starts[:-1].repeat(bounds[1:] - bounds[:-1])
        return cls(members, weights.ravel()[positions], bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and weights of group k."""
        span = slice(self.bounds[k], self.bounds[k + 1])
        return self.members[span], self.weights[span]

    def tasks(self, length: int, chosen: Iterable[int]) -> list[np.ndarray]:
        """Cut the chosen groups into tasks of `length` members, which small groups share.

        A task has a row (group, start, stop) for each of its pieces.
        """
        tasks: list[list[tuple[int, int, int]]] = []
        bounds, room = self.bounds.tolist(), 0
        for k in chosen:
            start = bounds[k]
            while start < bounds[k + 1]:
                if not room:
                    tasks.append([])
                    room = length
                stop = min(start + room, bounds[k + 1])
                tasks[-1].append((k, start, stop))
                start, room = stop, room - (stop - start)
        return [np.array(task, np.intp) for task in tasks]

    def representatives(self, count: int, *, staggered: bool = False) -> np.ndarray:
        """Return rows (K, count) spread through each group, whose weights must sum to 1.

        Even steps follow the weights best, but can fall in with a repeating order of classes.
        Steps that are `staggered` by the golden ratio cannot.
        """
        phases = 0.05 + 0.9 * golden_steps(count) if staggered else 0.5
        levels = np.add.outer(np.arange(len(self)), (np.arange(count) + phases) / count)
        return self.members[self._cumulative_weights.searchsorted(levels)]

    @functools.cached_property
    def _cumulative_weights(self) -> np.ndarray:
        return self.weights.cumsum()


@dataclass(frozen=True)
class Partition:
    """Each sample's group and weight, and each group's total weight, which is positive.

    This is the form that is cheap to cut and to send to workers. `weights` is None if all are 1.
    """

    labels: np.ndarray
    weights: np.ndarray | None
    totals: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, weights: np.ndarray) -> Partition:
        """Make a group per label 0, 1, ..."""
        totals = np.bincount(labels, weights)
        narrow = labels.astype(np.min_scalar_type(len(totals)))
        return cls(narrow, None if weights.min() == 1 == weights.max() else weights, totals)

    @classmethod
    def whole(cls, weights: np.ndarray) -> Partition:
        """Make one group of all samples."""
        given = None if weights.min() == 1 == weights.max() else weights
        return cls(np.zeros(len(weights), np.uint8), given, weights.sum(keepdims=True))

    def __len__(self) -> int:
        return len(self.totals)

    def within(self, rows: slice) -> Partition:
        """Keep these samples, with their shares of the whole groups."""
        if rows.stop - rows.start == len(self.labels):
            return self
        weights = None if self.weights is None else self.weights[rows]
        return Partition(self.labels[rows], weights, self.totals)

    @functools.cached_property
    def groups(self) -> Groups:
        """The groups without the samples that weigh nothing, and with weights as shares."""
        count = len(self.labels)
        if len(self) == 1 and self.weights is None:
            shares = np.broadcast_to(1 / self.totals, count)
            return Groups(np.arange(count), shares, np.array([0, count]))
        members = self.labels.argsort(kind="stable")  # Narrow integers sort in linear time.
        if self.weights is not None:
            members = members[self.weights[members] > 0]
        edges = np.arange(len(self) + 1, dtype=self.labels.dtype)
        bounds = self.labels.take(members).searchsorted(edges)
        totals = self.totals.repeat(bounds[1:] - bounds[:-1])
        weights = 1 if self.weights is None else self.weights[members]
        return Groups(members, np.divide(weights, totals, out=totals), bounds)
