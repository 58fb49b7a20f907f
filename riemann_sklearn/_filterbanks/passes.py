"""Which filters run together. Those that read the same rows take little longer than one."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.filtering import operations
from .planes import Filter, Plane

#: Two filters share a pass only if it has at most this many times as many taps as they average.
_MOST_TAPS = 4 / 3


@dataclass(frozen=True)
class Pass:
    """One operation that makes one, two or four planes from their inputs' `rows` (n, taps).

    The `weights` are (planes, n, taps), or for `QUADS` one filter's (1, 1, taps). The `kind` says
    which shortcut they allow.
    """

    kind: int
    planes: tuple[Plane, ...]
    rows: np.ndarray
    weights: np.ndarray


class Candidate:
    """A filtered plane that is yet to be made."""

    def __init__(self, plane: Plane, taps: Filter) -> None:
        self.plane, self.rows, self.weights = plane, taps.rows, taps.weights
        #: Equal for two filters that differ in signs only.
        self.unsigned = (self.rows.tobytes(), np.abs(self.weights).tobytes())

    @cached_property
    def taps(self) -> list[bytes]:
        """The taps, told apart by the rows that they read."""
        return [rows.tobytes() for rows in self.rows.T]


def plan_pass(first: Candidate, others: Collection[Candidate]) -> Pass:
    """Return the fastest pass that makes `first`, and perhaps other planes of the same inputs."""
    others = [other for other in others if len(other.rows) == len(first.rows)]
    if quads := _quads(first, others):
        return quads
    for other in others:
        if other.unsigned == first.unsigned and (butterfly := _butterfly(first, other)):
            return butterfly

    def n_taps(other: Candidate) -> int:
        return len({*first.taps, *other.taps})

    def fit(other: Candidate) -> tuple[int, int]:
        """Prefer a filter whose taps hold the first's or lie among them, and then a short pass."""
        return n_taps(other) - max(len(first.taps), len(other.taps)), n_taps(other)

    suitable = [c for c in others if 2 * n_taps(c) <= _MOST_TAPS * len(first.taps + c.taps)]
    if suitable:
        return _shared(first, min(suitable, key=fit))
    return Pass(operations.ONE_FILTER, (first.plane,), first.rows, first.weights[None])


def _quads(first: Candidate, others: list[Candidate]) -> Pass | None:
    """Look for the four planes of `filters.quads`, with `first` as a - d of two inputs."""
    n_taps = first.rows.shape[1] // 2
    if len(others) < 3 or first.rows.shape[1] % 2 or n_taps not in operations.N_QUAD_TAPS:
        return None
    taps, a, d = first.weights[0, :n_taps], first.rows[:, :n_taps], first.rows[:, n_taps:]
    height = first.plane.inputs[0].shape[0]
    b, c = d - height, a + height  # The same rows of the other input.
    if (taps != taps[::-1]).any() or (b[:, 1:] != a[:, :-1]).any():
        return None
    planes = []
    for left, sign, right in [(a, -1, d), (b, 1, c), (a, 1, d), (b, -1, c)]:
        rows, weights = np.hstack([left, right]), np.hstack([taps, sign * taps])
        planes += [
            each.plane
            for each in (first, *others)
            if np.array_equal(each.rows, rows) and (each.weights == weights).all()
        ][:1]
    if len(set(planes)) < 4 or planes[0] is not first.plane or any(p.transposed for p in planes):
        return None
    rows = np.hstack([b[:, :1], a, d[:, :1], c])
    return Pass(operations.QUADS, tuple(planes), rows, taps[None, None])


def _butterfly(first: Candidate, second: Candidate) -> Pass | None:
    """Let taps of equal weights take turns with taps of opposite weights, if all are either."""
    weights = np.array([first.weights, second.weights])
    (equal,) = (weights[0] == weights[1]).all(axis=0).nonzero()
    (opposite,) = (weights[0] == -weights[1]).all(axis=0).nonzero()
    if len(equal) + len(opposite) < first.rows.shape[1]:
        return None
    # The shorter list is filled up with taps of weight zero.
    turns = itertools.zip_longest(equal.tolist(), opposite.tolist(), fillvalue=-1)
    order = np.array(list(itertools.chain(*turns)))
    weights = weights.take(order, axis=2) * (order >= 0)
    return Pass(operations.BUTTERFLY, (first.plane, second.plane), first.rows[:, order], weights)


def _shared(first: Candidate, second: Candidate) -> Pass:
    """Give both filters the taps of both, in the longer one's order."""
    pair = sorted([first, second], key=lambda candidate: -len(candidate.taps))
    places = {tap: k for k, tap in enumerate(dict.fromkeys(pair[0].taps + pair[1].taps))}
    rows = np.empty((len(first.rows), len(places)), np.intp)
    weights = np.zeros((2, *rows.shape))
    for candidate, own_weights in zip(pair, weights, strict=True):
        columns = [places[tap] for tap in candidate.taps]
        rows[:, columns] = candidate.rows
        np.add.at(own_weights.T, columns, candidate.weights.T)  # Mirrored taps can coincide.
    return Pass(operations.TWO_FILTERS, (pair[0].plane, pair[1].plane), rows, weights)
