"""Filling in missing channels by their regression on the others, as in an average sample.

A missing channel is a *direction* in which the signals cannot be trusted. So is the signal that all
channels share, once an average reference has removed it. The work is done where the average is
white: there, regression only drops the lost directions.

`missing` is always a mask (n, channels + 1), whose last column stands for the shared signal.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._linalg.matrices import adjoint, congruence, diagonals
from .._linalg.whitening import whitener

#: Saving in 16 bits leaves a null direction less than this share of the usual variance.
_NULL = 1e-3


class Filler:
    """Fills in matrices (n, m, m), given the maps (r, m) and (m, r) to white and back.

    `reach` (m, copies, channels) says how each channel enters the rows of the matrices. There are
    several copies of a channel if it was delayed.
    """

    def __init__(self, whitening: np.ndarray, colouring: np.ndarray, reach: np.ndarray) -> None:
        self._whitening, self._colouring = whitening, colouring
        channels = np.eye(reach.shape[-1])
        ways = np.column_stack([channels, channels.sum(axis=1)])
        directions = np.tensordot(whitening, reach @ ways, 1)
        lengths = np.linalg.norm(directions, axis=0)
        # Where the terms cancel, the average itself lacks the direction, and nothing can be lost.
        terms = np.linalg.norm(np.tensordot(abs(whitening), abs(reach) @ ways, 1), axis=0)
        exists = lengths > 1e-8 * terms
        #: Unit vectors (r, copies, channels + 1), or zeros.
        self.directions = directions / np.where(exists, lengths, np.inf)

    def _losses(self, missing: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the samples that lack the same channels, and the projector onto what they lack."""
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(missing.any(axis=1)).tolist():
            alike.setdefault(missing[row].tobytes(), []).append(row)
        for rows in alike.values():
            lacking = self.directions[..., missing[rows[0]]].reshape(len(self._whitening), -1)
            axes, sizes, _ = np.linalg.svd(lacking, full_matrices=False)
            lost = axes[:, sizes > 1e-8 * sizes[0]]
            if 0 < lost.shape[1] < len(lost):
                yield np.array(rows), lost @ adjoint(lost)

    def fill(self, matrices: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Fill in matrices in place, and tell which changed.

        The regression's usual residual is added at the sample's own power, which keeps the rank.
        """
        changed = np.zeros(len(matrices), bool)
        for rows, onto_lost in self._losses(missing):
            known = congruence(self._whitening - onto_lost @ self._whitening, matrices[rows])
            powers = diagonals(known).sum(axis=1) / (len(onto_lost) - onto_lost.trace().real)
            matrices[rows] = congruence(self._colouring, known + powers[:, None, None] * onto_lost)
            changed[rows] = True
        return changed

    def fill_signals(self, signals: np.ndarray, missing: np.ndarray) -> None:
        """Fill in signals (n, m, times) in place."""
        for rows, onto_lost in self._losses(missing):
            regression = self._colouring @ (self._whitening - onto_lost @ self._whitening)
            signals[rows] = regression @ signals[rows]


def null_directions(whitened: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the columns along which a whitened matrix has no variance, and its median one."""
    values, axes = np.linalg.eigh(whitened)
    level = float(np.median(values))
    return axes[:, values < _NULL * level], level


def restore_sources(matrix: np.ndarray, average: np.ndarray) -> np.ndarray:
    """Give the null directions of a matrix the variance that the average has, at its own level."""
    white = whitener(average)
    nulls, level = null_directions(congruence(white, matrix))
    patterns = average @ adjoint(white) @ nulls
    return matrix + level * patterns @ adjoint(patterns)
