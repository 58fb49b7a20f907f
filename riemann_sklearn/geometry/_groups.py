"""Weighted groups of samples, each of which gets a centroid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Groups:
    """Group k is the rows ``members[bounds[k]:bounds[k + 1]]``, with weights that sum to 1.

    Groups may overlap, and none is empty.
    """

    members: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray

    @classmethod
    def from_weights(cls, weights: np.ndarray) -> Groups:
        """Make a group of the non-zero entries of each row of `weights` (K, n)."""
        shares = weights / weights.sum(axis=1, keepdims=True)
        if len(weights) == 1 and shares.all():
            return cls(np.arange(shares.size), shares[0], np.array([0, shares.size]))
        positions = np.flatnonzero(shares > 0)
        row_starts = np.arange(len(weights) + 1) * weights.shape[1]
        bounds = positions.searchsorted(row_starts)
        members = positions - row_starts[:-1].repeat(bounds[1:] - bounds[:-1])
        return cls(members, shares.ravel()[positions], bounds)

    @classmethod
    def from_labels(cls, labels: np.ndarray, weights: np.ndarray) -> Groups:
        """Make a group per label 0, 1, ..., without the samples that weigh nothing."""
        totals = np.bincount(labels, weights)
        # NumPy sorts narrow integers by radix, in linear time.
        members = labels.astype(np.min_scalar_type(len(totals))).argsort(kind="stable")
        if not weights.all():
            members = members[weights[members] > 0]
        owners = labels[members]
        bounds = owners.searchsorted(np.arange(len(totals) + 1))
        return cls(members, weights[members] / totals[owners], bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and weights of group k."""
        span = slice(self.bounds[k], self.bounds[k + 1])
        return self.members[span], self.weights[span]

    def pieces(self, length: int) -> np.ndarray:
        """Cut the groups into rows (group, start, stop) of at most `length` members."""
        bounds = self.bounds.tolist()
        return np.array(
            [
                (k, start, min(start + length, bounds[k + 1]))
                for k in range(len(self))
                for start in range(bounds[k], bounds[k + 1], length)
            ]
        )

    def representatives(self, count: int) -> np.ndarray:
        """Return rows (K, count) spread through each group in proportion to the weights."""
        levels = np.arange(0.5, len(self) * count) / count
        return self.members[self.weights.cumsum().searchsorted(levels)].reshape(-1, count)
