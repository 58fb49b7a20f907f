"""Where planes lie in the filter engine's workspace."""

from __future__ import annotations

import numpy as np

from .._kernels.filtering.operations import CACHE_LINE, OVERRUN, STRIP_PITCH
from .planes import Plane


class Workspace:
    """Gives each plane the lowest place that is free, so that the work stays in cache."""

    def __init__(self, precision: type) -> None:
        self.precision = precision
        #: The address of each plane that has had a place.
        self.addresses: dict[Plane, int] = {}
        self._taken: dict[Plane, tuple[int, int]] = {}
        self._tile = CACHE_LINE // np.dtype(precision).itemsize
        self._size = self._strips_size = 2 * self._tile * STRIP_PITCH

    def pitch(self, width: int) -> int:
        """Return the distance between rows of this width."""
        n_lines = -(-width // self._tile)
        # Long rows lie an odd number of lines apart, or a column would crowd into few cache sets.
        return self._tile * (n_lines | 1 if n_lines > 4 else n_lines)

    def _footprint(self, plane: Plane) -> int:
        return -(-plane.shape[0] // self._tile) * self._tile * self.pitch(plane.shape[1])

    def place(self, plane: Plane) -> int:
        """Reserve room for a plane, and return its address."""
        start, size = self._strips_size, self._footprint(plane)
        for begin, end in sorted(self._taken.values()):
            if begin - start >= size:
                break
            start = end
        self.addresses[plane], self._taken[plane] = start, (start, start + size)
        self._size = max(self._size, start + size)
        return start

    def free(self, plane: Plane) -> None:
        """Let later planes take this one's room."""
        del self._taken[plane]

    def row_addresses(self, plane: Plane) -> np.ndarray:
        """Return the address of each row."""
        start, pitch = self.addresses[plane], self.pitch(plane.shape[1])
        return np.arange(start, start + pitch * plane.shape[0], pitch)

    def allocate(self) -> np.ndarray:
        """Return the memory for one run, which begins on a cache line."""
        buffer: np.ndarray = np.empty(self._size + (1 + OVERRUN) * self._tile, self.precision)
        work = buffer[-buffer.ctypes.data // buffer.itemsize % self._tile :]
        work[: self._strips_size] = 0  # Their spare rows become padding; see `pixels.read`.
        return work

    def view(self, work: np.ndarray, plane: Plane) -> np.ndarray:
        """Return a plane's values in that memory."""
        stored = work[self.addresses[plane] :][: self._footprint(plane)]
        height, width = plane.shape
        return stored.reshape(-1, self.pitch(width))[:height, :width]
