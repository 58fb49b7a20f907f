"""Filling in what a matrix lacks, by regression as in a reference.

What it lacks are *directions* in which its signals cannot be trusted: a channel's own axis, or all
channels at once for an average reference. The work is done where the reference is the identity.
"""

from __future__ import annotations

import numpy as np
import scipy.linalg

from .._linalg.coordinates import from_coordinates
from .._linalg.factors import factors_and_margins
from .._linalg.matrices import adjoint, fill_by_regression
from .._linalg.operations import inverses
from ._missing import PREDICTABLE

#: A channel is a misfit if it follows the others this many times worse or better than usual.
#: Signals from inside the head reach many sensors, and cannot do that.
_MISFIT = 5.0


class Filler:
    """Fills in matrices (n, r, r) that `projection` (r, m) made, given the reference's factor."""

    def __init__(self, projection: np.ndarray, colouring: np.ndarray, scales: np.ndarray) -> None:
        self._colouring, self._whitening = colouring, np.linalg.inv(colouring)
        directions = np.column_stack([projection, projection.sum(axis=1)])
        directions[:, np.abs(directions).max(axis=0) < 1e-8] = 0
        directions = self._whitening @ directions
        lengths = np.linalg.norm(directions, axis=0)
        self._directions, in_use = directions / lengths.clip(1e-300), lengths[:-1] > 0
        shares = 1 / (lengths[:-1][in_use] ** 2 * scales[in_use])
        self.is_average_referenced = not lengths[-1]
        #: An average reference gives a dead channel the others' common signal. It is then neither
        #: silent nor singular, and shows only as a misfit in an array of predictable channels.
        self.seeks_misfits = self.is_average_referenced and np.median(shares) < PREDICTABLE

    def fill(self, matrices: np.ndarray, missing: np.ndarray, misfits: bool) -> np.ndarray:
        """Fill in the directions marked in `missing` (n, m + 1), and if asked any misfits.

        Work in place, and tell which matrices changed.
        """
        changed = self._fill(matrices, missing, np.flatnonzero(missing.any(axis=1)))
        if misfits and self.seeks_misfits:
            rows, missing = np.arange(len(matrices)), missing.copy()
            for _ in range(len(self._colouring) // 3):
                channels = self._worst_misfits(matrices[rows], missing[rows])
                if not len(rows := rows[channels >= 0]):
                    break
                missing[rows, channels[channels >= 0]] = True
                changed |= self._fill(matrices, missing, rows)
        return changed

    def _fill(self, matrices: np.ndarray, missing: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Replace the lost signals by their regression, plus its residual at the sample's power."""
        changed, rank = np.zeros(len(matrices), bool), len(self._colouring)
        if not len(rows):
            return changed
        patterns, owners = np.unique(missing[rows], axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            lost = scipy.linalg.orth(self._directions[:, pattern], 1e-8)
            if 0 < lost.shape[1] < rank:
                some = rows[owners.ravel() == number]
                matrices[some] = fill_by_regression(
                    matrices[some], self._whitening, self._colouring, lost
                )
                changed[some] = True
        return changed

    def _worst_misfits(self, matrices: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Return the channel that each matrix should lose next, or -1."""
        channels = np.flatnonzero(self._directions[:, :-1].any(axis=0))
        factors, margins = factors_and_margins(matrices[:, None])
        factors[margins < 1e-12] = self._colouring  # Short trials show nothing here.
        precisions = from_coordinates(
            inverses(factors)[:, 0], len(self._colouring), factors.dtype.kind == "c"
        )
        axes = self._colouring @ self._directions[:, channels]
        whitened = adjoint(self._whitening) @ self._directions[:, channels]
        # The error of the reference's regression, and the inverse error of the sample's own.
        errors = np.array(
            [
                np.einsum("ic,nic->nc", vectors.conj(), forms @ vectors).real
                for vectors, forms in [(whitened, matrices), (axes, precisions)]
            ]
        )
        scores = (errors / np.median(errors, axis=2, keepdims=True)).max(axis=0)
        scores *= ~missing[:, channels] & (margins >= 1e-12)
        return np.where(scores.max(axis=1) > _MISFIT, channels[scores.argmax(axis=1)], -1)
