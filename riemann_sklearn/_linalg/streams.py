"""Samples that stay in a file or on a Dask cluster, and are factorised again on each pass."""

from __future__ import annotations

import functools
import itertools
import mmap
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._parallel import map_in_threads
from .samples import Arguments, Batch, Samples

#: Numbers in one part. A task's arrays are a few times that, and a few parts are at work at once.
_PART_SIZE = 2**19
#: The fewest samples in a part, however large they are, and how many parts are at work at once.
_FEWEST_ROWS, _PARTS_AT_ONCE = 16, 4
#: A memmap with fewer numbers is read whole, which is faster and takes little memory.
_SMALL_FILE = 2**22


def is_dask(X: Any) -> bool:
    """Tell whether X is a Dask array, without importing Dask."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "to_delayed") and hasattr(X, "rechunk")


def _mapping_behind(array: np.ndarray) -> mmap.mmap | None:
    """Return the mapping that this array is a view of, if its pages can be read again from a file.

    A mapping that can be written to may hold changes of its own, unless NumPy says it is shared.
    """
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if not isinstance(mapping := owner.base, mmap.mmap):
        return None
    with memoryview(mapping) as view:
        return mapping if view.readonly or getattr(owner, "mode", None) in ("r+", "w+") else None


def release(array: np.ndarray) -> None:
    """Let go of the pages of a memmap that were read, which count as this process's memory."""
    if (mapping := _mapping_behind(array)) is not None and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)


def as_stream(matrices: Any, n_jobs: int | None) -> Samples | None:
    """Return matrices (n, F, m, m) as a stream, or None if they belong in memory."""
    if is_dask(matrices):
        return DaskStream(matrices)
    if matrices.size > _SMALL_FILE and _mapping_behind(matrices) is not None:
        return FileStream(matrices, None, n_jobs)
    return None


def _part_length(matrices: Any) -> int:
    return max(_PART_SIZE // int(np.prod(matrices.shape[1:])), _FEWEST_ROWS)


class FileStream(Samples):
    """The rows `selected` of a memmap, or all of them."""

    def __init__(self, matrices: np.ndarray, selected: np.ndarray | None, n_jobs: int | None):
        self.matrices, self._selected, self._n_jobs = matrices, selected, n_jobs

    def __len__(self) -> int:
        return len(self.matrices if self._selected is None else self._selected)

    def _read(self, rows: np.ndarray) -> Batch:
        rows = rows if self._selected is None else self._selected[rows]
        # Scattered rows touch pages all over the file, so they are read region by region.
        out = np.empty((len(rows), *self.matrices.shape[1:]), self.matrices.dtype)
        regions = rows // _part_length(self.matrices)
        cuts = [0, *np.flatnonzero(np.diff(regions)) + 1, len(rows)]
        for start, stop in itertools.pairwise(cuts):
            out[start:stop] = self.matrices[rows[start:stop]]
            release(self.matrices)
        return Batch(out)

    def take(self, rows: np.ndarray) -> Batch:
        return self._read(np.asarray(rows))

    def subset(self, rows: np.ndarray) -> FileStream:
        selected = rows if self._selected is None else self._selected[rows]
        return FileStream(self.matrices, selected, self._n_jobs)

    def map(self, task: Callable[..., Any], arguments: Arguments) -> Iterator[Any]:
        length = _part_length(self.matrices)

        def run(start: int) -> Any:
            rows = slice(start, min(start + length, len(self)))
            return task(self._read(np.arange(rows.start, rows.stop)), *arguments(rows))

        starts = range(0, len(self), length)
        for first in range(0, len(starts), _PARTS_AT_ONCE):
            yield from map_in_threads(run, starts[first : first + _PARTS_AT_ONCE], self._n_jobs)


def _run_on_block(task: Callable[..., Any], arguments: tuple[Any, ...], block: Any) -> Any:
    return task(Batch(np.ma.filled(block, np.nan)), *arguments)


def _add_up(*terms: Any) -> Any:
    return functools.reduce(operator.add, terms)


class DaskStream(Samples):
    """A Dask array, whose tasks run where its blocks are."""

    def __init__(self, matrices: Any) -> None:
        length = _part_length(matrices)
        # Large chunks are only cut, never merged, so no data moves between workers.
        lengths = [min(length, n - at) for n in matrices.chunks[0] for at in range(0, n, length)]
        self.matrices = matrices.rechunk((tuple(lengths), -1, -1, -1))

    def take(self, rows: np.ndarray) -> Batch:
        distinct, places = np.unique(rows, return_inverse=True)
        return Batch(np.asarray(self.matrices[distinct].compute())[places])

    def subset(self, rows: np.ndarray) -> DaskStream:
        return DaskStream(self.matrices[rows])

    def _jobs(self, task: Callable[..., Any], arguments: Arguments) -> list[Any]:
        import dask

        bounds = itertools.pairwise([0, *itertools.accumulate(self.matrices.chunks[0])])
        return [
            dask.delayed(functools.partial(_run_on_block, task, arguments(slice(*rows))))(block)
            for rows, block in zip(bounds, self.matrices.to_delayed().ravel(), strict=True)
        ]

    def map(self, task: Callable[..., Any], arguments: Arguments) -> tuple[Any, ...]:
        import dask

        return dask.compute(*self._jobs(task, arguments))

    def total(self, task: Callable[..., Any], arguments: Arguments) -> Any:
        import dask

        jobs, fan = self._jobs(task, arguments), 8
        while jobs[1:]:
            jobs = [dask.delayed(_add_up)(*jobs[i : i + fan]) for i in range(0, len(jobs), fan)]
        return jobs[0].compute()


def frozen(task: Any) -> Any:
    """Copy a lazy task with all that it refers to, so that a later refit cannot change it."""
    import cloudpickle  # Dask brings it, to send tasks to workers.

    return cloudpickle.loads(cloudpickle.dumps(task))


def map_blocks(
    compute: Callable[[np.ndarray, int], np.ndarray], X: Any, example: np.ndarray
) -> Any:
    """Return ``compute(samples, first row)`` over a Dask array, lazily. `example` is one result."""
    import dask
    import dask.array

    whole = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    starts, job = [0, *itertools.accumulate(whole.chunks[0])], dask.delayed(frozen(compute))
    blocks = zip(whole.to_delayed().ravel(), starts, whole.chunks[0], strict=False)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(job(block, start), (count, *example.shape[1:]), example.dtype)
            for block, start, count in blocks
            if count
        ]
    )
