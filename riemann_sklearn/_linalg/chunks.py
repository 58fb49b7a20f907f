"""Cutting samples into chunks that suit the cache and the lanes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._kernels.compiler.lanes import WIDTH
from .._parallel import map_in_threads

#: Numbers per chunk: few enough to stay in cache, enough to hide the cost of a Python call.
_CHUNK_SIZE = 2**18

# glibc returns freed memory to the system once it exceeds twice the largest array freed so far, up
# to 32 MB. Each chunk would then fault its scratch in again, which doubles the time at 128 by 128.
# Freeing one such array, untouched, lets chunks reuse their memory.
np.empty(31 * 2**20, np.uint8)


def chunk_length(numbers_per_row: int, multiple: int = WIDTH) -> int:
    """Return how many rows make a chunk. It never depends on `n_jobs`, so results do not."""
    return max(_CHUNK_SIZE // (numbers_per_row * multiple), 1) * multiple


def chunks(n_rows: int, numbers_per_row: int, multiple: int = WIDTH) -> list[slice]:
    """Cut ``range(n_rows)`` into chunks, by default of whole blocks of lanes."""
    length = chunk_length(numbers_per_row, multiple)
    return [slice(start, min(start + length, n_rows)) for start in range(0, n_rows, length)]


def map_rows(
    compute: Callable[[slice], np.ndarray],
    n_rows: int,
    numbers_per_row: int,
    n_jobs: int | None,
    label: str | None = None,
) -> np.ndarray:
    """Stack ``compute(rows)`` over chunks, with bounded memory beyond the result."""
    if n_rows <= WIDTH and label is None:
        return np.ascontiguousarray(compute(slice(0, n_rows)))
    parts = chunks(n_rows, numbers_per_row)
    first = compute(parts[0])
    if len(parts) == 1 and label is None:
        return np.ascontiguousarray(first)
    out = np.empty((n_rows, *first.shape[1:]), first.dtype)

    def fill(rows: slice) -> None:
        out[rows] = compute(rows) if rows.start else first

    map_in_threads(fill, parts, n_jobs, label)
    return out
