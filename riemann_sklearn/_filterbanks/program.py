"""Turning planes into a list of operations for the filter engine, and running it."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._kernels import filtering
from .._kernels.compiler.lanes import WIDTH
from .planes import Plane

_ALIGNMENT = 64


@dataclass(frozen=True)
class Window:
    """The part of a plane that has this shape and begins at this corner."""

    plane: Plane
    shape: tuple[int, int]
    corner: tuple[int, int] = (0, 0)


def _padded(length: int) -> int:
    return -(-length // WIDTH) * WIDTH


class Program:
    """Computes, per image, the mean products within each list of windows of one shape.

    Only the planes that are needed are made, each just before its first use, and in memory
    that finished planes gave back, so that the work stays in cache. The planes in `kept`
    outlive the run.
    """

    def __init__(self, grams: Sequence[Sequence[Window]], kept: Sequence[Plane] = ()) -> None:
        self._offsets: dict[Plane, int] = {}
        self._operations: list[tuple[int, ...]] = []
        self._sources: list[np.ndarray] = []
        self._weights: list[np.ndarray] = []
        self._n_operands = self._n_slots = 0
        self._size = filtering.STRIP_SIZE
        self._free: dict[int, list[int]] = defaultdict(list)
        self._uses: dict[Plane, int] = defaultdict(int)
        for plane in [window.plane for windows in grams for window in windows] + list(kept):
            self._count_use(plane)
        #: Per list of windows, where each entry of its Gram matrix is in a row of products.
        self.entries = [self._add_gram(windows) for windows in grams]
        for plane in kept:
            self._make(plane)
        self._tables = (
            np.array(self._operations, np.intp),
            np.concatenate(self._sources, dtype=np.intp),
            np.concatenate(self._weights),
        )

    def _count_use(self, plane: Plane) -> None:
        self._uses[plane] += 1
        if self._uses[plane] == 1:
            for source in plane.inputs:
                self._count_use(source)

    @staticmethod
    def _footprint(plane: Plane) -> int:
        return _padded(plane.shape[0]) * _padded(plane.shape[1])

    def _release(self, planes: Sequence[Plane]) -> None:
        for plane in planes:
            self._uses[plane] -= 1
            if not self._uses[plane]:
                self._free[self._footprint(plane)].append(self._offsets[plane])

    def _emit(self, head: tuple[int, ...], sources: np.ndarray, weights: np.ndarray) -> None:
        self._operations.append((*head, self._n_operands, sources.shape[-1]))
        self._sources.append(sources.ravel())
        self._weights.append(weights.ravel())
        self._n_operands += sources.size

    def _make(self, plane: Plane) -> int:
        """Emit what computes the plane, unless that is done, and return its offset."""
        if plane in self._offsets:
            return self._offsets[plane]
        origins = [self._make(source) for source in plane.inputs]
        if free := self._free[self._footprint(plane)]:
            target = free.pop()
        else:
            target, self._size = self._size, self._size + self._footprint(plane)
        if plane.filters:
            pitch = _padded(plane.inputs[0].shape[1])
            pairs = zip(origins, plane.filters, strict=True)
            sources = np.concatenate([origin + taps.rows * pitch for origin, taps in pairs], axis=1)
            weights = np.concatenate([taps.weights for taps in plane.filters], axis=1)
        else:
            sources = np.array([plane.channel] if plane.kind == filtering.READ else origins, int)
            weights = np.zeros(len(sources))
        extent = plane.shape[:: -1 if plane.kind == filtering.COMBINE_TRANSPOSED else 1]
        self._emit((plane.kind, target, _padded(plane.shape[1]), *extent), sources, weights)
        self._offsets[plane] = target
        self._release(plane.inputs)
        return target

    def _add_gram(self, windows: Sequence[Window]) -> np.ndarray:
        pitch = _padded(windows[0].plane.shape[1])
        starts = [self._make(w.plane) + w.corner[0] * pitch + w.corner[1] for w in windows]
        last = len(windows) - 1
        twos = [(i, min(i + 1, last)) for i in range(0, len(windows), 2)]
        entries = np.empty((len(windows), len(windows)), np.intp)
        # Windows go two against two. A block of four on the diagonal is done in one reading.
        for i, j in itertools.combinations_with_replacement(range(len(twos)), 2):
            if i == j and (i ^ 1) < len(twos):
                continue
            kind = filtering.ALL_PRODUCTS if j == i ^ 1 else filtering.CROSS_PRODUCTS
            four = twos[i] + twos[j]
            head = (kind, self._n_slots, pitch, *windows[0].shape)
            self._emit(head, np.array([starts[k] for k in four]), np.zeros(4))
            for first, second in filtering.PAIRS[kind]:
                row, column = four[first], four[second]
                entries[row, column] = entries[column, row] = self._n_slots
                self._n_slots += 1
        self._release([window.plane for window in windows])
        return entries

    def run(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the products (n, entries) of images (n, h, w, channels), and the workspace."""
        buffer = np.empty(self._size + 2 * WIDTH)  # The last window may read past its plane.
        work = buffer[-buffer.ctypes.data % _ALIGNMENT // buffer.itemsize :]
        products = np.empty((len(images), self._n_slots))
        dtype = images.dtype if images.dtype in (np.uint8, np.float32) else float
        filtering.run(np.ascontiguousarray(images, dtype), *self._tables, work, products)
        return products, work

    def values(self, work: np.ndarray, parts: Sequence[Window]) -> np.ndarray:
        """Copy a real window, or a real and an imaginary one, of kept planes after a run."""
        values = np.stack([self._view(work, window) for window in parts], axis=-1)
        return values.view(complex if parts[1:] else float)[..., 0]

    def _view(self, work: np.ndarray, window: Window) -> np.ndarray:
        plane, (top, left), (height, width) = window.plane, window.corner, window.shape
        stored = work[self._offsets[plane] :][: self._footprint(plane)]
        return stored.reshape(-1, _padded(plane.shape[1]))[top : top + height, left : left + width]
