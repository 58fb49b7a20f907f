"""Turning planes into a list of operations for the filter engine, and running it."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.filtering import engine, operations
from .._kernels.filtering.operations import DTYPES, N_NEIGHBOR_SLOTS, Operation
from .passes import Candidate, plan_pass
from .planes import Plane
from .workspace import Workspace

#: By a signal's number of parts, which of `NEIGHBOR_GRAMS`' slots holds each product; -1 is none.
_NEIGHBOR_OFFSETS = {
    1: np.array([[0, 2], [2, 1]]),
    2: np.array([[0, -1, 2, -1], [-1, -1, 3, -1], [2, 3, 1, -1], [-1, -1, -1, -1]]),
}


@dataclass(frozen=True)
class Window:
    """The part of a plane that has this shape and begins at this corner.

    One that `is_imaginary` makes a complex window with the one before it.
    """

    plane: Plane
    shape: tuple[int, int]
    corner: tuple[int, int] = (0, 0)
    is_imaginary: bool = False


class Program:
    """Computes, per image, the mean products within each list of windows of one shape.

    The windows of a list lie in planes of one width. Only the planes that are needed are made,
    each just before its first use, and in memory that finished planes gave back. The planes in
    `kept` outlive the run. Planes are computed in the given `precision`.

    Of complex windows a + ib and c + id, only ac + bd and bc - ad are promised: one term may hold
    the whole sum, and the other zero.
    """

    def __init__(
        self,
        grams: Sequence[Sequence[Window]],
        kept: Sequence[Plane] = (),
        precision: type = np.float64,
    ) -> None:
        self._workspace = Workspace(precision)
        self._operations: list[Operation] = []
        self._sources: list[np.ndarray] = []
        self._weights: list[np.ndarray] = []
        self._n_sources = self._n_weights = self._n_rows = 0
        self._n_slots = 1  # The first stays zero.
        self._uses: dict[Plane, int] = defaultdict(int)
        # By their inputs, the filtered planes that are still to be made.
        self._candidates: dict[tuple[Plane, ...], dict[Plane, Candidate]] = defaultdict(dict)
        self._neighbor_slots: dict[tuple[Plane, ...], int] = {}
        for plane in [window.plane for windows in grams for window in windows] + list(kept):
            self._count_use(plane)
        #: Per list of windows, where each entry of its Gram matrix is in a row of products.
        self.entries = self._add_grams(grams)
        for plane in kept:
            self._make(plane)
        self._tables: tuple[np.ndarray, ...] = (
            np.array(self._operations, np.intp),
            np.concatenate(self._sources),
            np.concatenate(self._weights, dtype=precision),
        )
        del self._sources, self._weights  # Programs are cached, and these are large.

    def _count_use(self, plane: Plane) -> None:
        self._uses[plane] += 1
        if self._uses[plane] == 1:
            if plane.taps:
                self._candidates[plane.inputs][plane] = Candidate(plane, plane.taps)
            for source in plane.inputs:
                self._count_use(source)

    def _release(self, planes: Sequence[Plane]) -> None:
        for plane in planes:
            self._uses[plane] -= 1
            if not self._uses[plane]:
                self._workspace.free(plane)

    def _emit(
        self,
        kind: int,
        extent: tuple[int, int],
        pitch: int,
        sources: ArrayLike,
        results: Sequence[int],
        weights: ArrayLike = (),
    ) -> None:
        sources, weights = np.asarray(sources, np.intp), np.asarray(weights)
        operands = (sources.shape[-1], self._n_sources, self._n_weights, self._n_rows)
        self._operations.append(Operation(kind, *extent, pitch, *operands, *results))
        self._sources.append(sources.ravel())
        self._weights.append(weights.ravel())
        self._n_sources += sources.size
        self._n_weights += weights.size

    def _make(self, plane: Plane) -> int:
        """Emit what computes the plane, unless that is done, and return its address."""
        if plane not in self._workspace.addresses:
            origins = [self._make(source) for source in plane.inputs]
            if plane.taps:
                self._add_pass(plane)
            else:
                sources = [plane.channel] if plane.kind == operations.READ else origins
                target = self._workspace.place(plane)
                pitch = self._workspace.pitch(plane.shape[1])
                self._emit(plane.kind, plane.shape, pitch, sources, [target])
                self._release(plane.inputs)
        return self._workspace.addresses[plane]

    def _add_pass(self, plane: Plane) -> None:
        candidates = self._candidates[plane.inputs]
        plan = plan_pass(candidates.pop(plane), candidates.values())
        n_rows, width = len(plan.rows), plane.inputs[0].shape[1]
        addresses = np.concatenate([self._workspace.row_addresses(p) for p in plane.inputs])
        targets = [0] * 4
        for k, made in enumerate(plan.planes):
            candidates.pop(made, None)
            targets[k] = self._workspace.place(made)
        pitch, transposed_pitch = map(self._workspace.pitch, (width, n_rows))
        results = targets + [transposed_pitch * made.transposed for made in plan.planes[:2]]
        sources, weights = addresses[plan.rows], plan.weights.transpose(1, 2, 0)
        self._emit(plan.kind, (n_rows, width), pitch, sources, results, weights)
        self._n_rows += n_rows * (plan.kind != operations.QUADS)
        self._release(plane.inputs * len(plan.planes))

    def _add_grams(self, grams: Sequence[Sequence[Window]]) -> list[np.ndarray]:
        """Take them in order, but first any whose first plane a shared pass has made already.

        Their planes are still in cache, and their room is then free for the next.
        """
        waiting, entries, made = dict(enumerate(grams)), {}, self._workspace.addresses
        while waiting:
            ready = [k for k, windows in waiting.items() if windows[0].plane in made]
            for k in ready or [next(iter(waiting))]:
                entries[k] = self._add_gram(waiting.pop(k))
        return [entries[k] for k in range(len(grams))]

    def _add_gram(self, windows: Sequence[Window]) -> np.ndarray:
        (width,) = {window.plane.shape[1] for window in windows}
        pitch = self._workspace.pitch(width)
        starts = [self._make(w.plane) + w.corner[0] * pitch + w.corner[1] for w in windows]
        if parts := _paired_with_neighbors(windows):
            if parts not in self._neighbor_slots:  # One operation serves both directions.
                self._neighbor_slots[parts] = slot = self._reserve(2 * N_NEIGHBOR_SLOTS)
                kind = operations.NEIGHBOR_GRAMS
                self._emit(kind, parts[0].shape, pitch, starts[: len(parts)], [slot])
            slot = self._neighbor_slots[parts] + windows[-1].corner[0] * N_NEIGHBOR_SLOTS
            offsets = _NEIGHBOR_OFFSETS[len(parts)]
            entries = np.where(offsets < 0, 0, slot + offsets)
        else:
            if starts[1:] and len(starts) % 2:  # The engine takes one window or an even number.
                starts.append(starts[-1])
            side, slot = len(starts), self._reserve(len(starts) ** 2)
            self._emit(operations.GRAM, windows[0].shape, pitch, starts, [slot])
            entries = slot + _upper_triangle(side)[: len(windows), : len(windows)]
        self._release([window.plane for window in windows])
        return entries

    def _reserve(self, n_slots: int) -> int:
        self._n_slots += n_slots
        return self._n_slots - n_slots

    def run(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the products (n, entries) of images (n, h, w, channels), and the workspace."""
        work, products = self._workspace.allocate(), np.zeros((len(images), self._n_slots))
        number = DTYPES.index(images.dtype if images.dtype in DTYPES else work.dtype)
        pixels = np.ascontiguousarray(images, DTYPES[number]).reshape(len(images), -1)
        engine.run(pixels.view(np.uint8), images.shape[-1], number, *self._tables, work, products)
        return products, work

    def values(self, work: np.ndarray, parts: Sequence[Window]) -> np.ndarray:
        """Copy a real window, or a real and an imaginary one, of kept planes after a run."""
        values = np.stack([self._view(work, window) for window in parts], axis=-1, dtype=float)
        return values.view(complex if parts[1:] else float)[..., 0]

    def _view(self, work: np.ndarray, window: Window) -> np.ndarray:
        (top, left), (height, width) = window.corner, window.shape
        return self._workspace.view(work, window.plane)[top : top + height, left : left + width]


@functools.lru_cache(maxsize=8)
def _upper_triangle(side: int) -> np.ndarray:
    """Return the flat index of each entry of a symmetric matrix, or of its twin above."""
    index = np.arange(side**2).reshape(side, side)
    return np.minimum(index, index.T)


def _paired_with_neighbors(windows: Sequence[Window]) -> tuple[Plane, ...]:
    """Return the real or complex signal whose pixels the windows pair with the next, if any."""
    parts = tuple(window.plane for window in windows[: len(windows) // 2])
    step, (height, width) = windows[-1].corner, windows[0].plane.shape
    is_one_signal = [w.is_imaginary for w in windows] in ([False] * 2, [False, True] * 2)
    if not is_one_signal or step not in [(0, 1), (1, 0)]:
        return ()
    shape = (height - step[0], width - step[1])
    pairs = [(plane, shape, corner) for corner in [(0, 0), step] for plane in parts]
    return parts if pairs == [(w.plane, w.shape, w.corner) for w in windows] else ()
