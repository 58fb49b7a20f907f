"""Where planes lie in the filter engine's workspace."""

from __future__ import annotations

import numpy as np

from .._kernels.filtering.operations import OVERRUN, STRIPS_SIZE, TILE
from .planes import Plane


def pitch_for(width: int) -> int:
    """Return the distance between rows of this width."""
    n_tiles = -(-width // TILE)
    # Long rows lie an odd number of cache lines apart, or a column would crowd into few cache sets.
    return TILE * (n_tiles | 1 if n_tiles > 4 else n_tiles)


def _footprint(plane: Plane) -> int:
    return -(-plane.shape[0] // TILE) * TILE * pitch_for(plane.shape[1])


class Workspace:
    """Gives each plane the lowest place that is free, so that the work stays in cache."""

    def __init__(self) -> None:
        #: The address of each plane that has had a place.
        self.addresses: dict[Plane, int] = {}
        self._taken: dict[Plane, tuple[int, int]] = {}
        self._size = STRIPS_SIZE

    def place(self, plane: Plane) -> int:
        """Reserve room for a plane, and return its address."""
        start, size = STRIPS_SIZE, _footprint(plane)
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
        start, pitch = self.addresses[plane], pitch_for(plane.shape[1])
        return np.arange(start, start + pitch * plane.shape[0], pitch)

    def allocate(self) -> np.ndarray:
        """Return the memory for one run, which begins on a cache line."""
        buffer = np.empty(TILE + self._size + OVERRUN)
        work = buffer[-buffer.ctypes.data // buffer.itemsize % TILE :]
        work[:STRIPS_SIZE] = 0  # Their spare rows become padding; see `pixels.read`.
        return work

    def view(self, work: np.ndarray, plane: Plane) -> np.ndarray:
        """Return a plane's values in that memory."""
        stored = work[self.addresses[plane] :][: _footprint(plane)]
        return stored.reshape(-1, pitch_for(plane.shape[1]))[: plane.shape[0], : plane.shape[1]]
