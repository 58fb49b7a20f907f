"""Chunks, threads and progress bars."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

from ._kernels.lanes import WIDTH

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Numbers per chunk: few enough to stay in cache, enough to hide the cost of a Python call.
_CHUNK_SIZE = 2**18


def chunk_length(numbers_per_row: int, multiple: int = WIDTH) -> int:
    """Return how many rows make a chunk. It never depends on `n_jobs`, so results do not."""
    return max(_CHUNK_SIZE // (numbers_per_row * multiple), 1) * multiple


def chunks(n_rows: int, numbers_per_row: int, multiple: int = WIDTH) -> list[slice]:
    """Cut ``range(n_rows)`` into chunks, by default of whole blocks of lanes."""
    length = chunk_length(numbers_per_row, multiple)
    return [slice(start, min(start + length, n_rows)) for start in range(0, n_rows, length)]


def with_progress(items: Iterable[Item], total: int, label: str | None) -> Iterable[Item]:
    """Show a progress bar while `items` are consumed, unless there is no label."""
    return items if label is None else tqdm(items, total=total, desc=label)


def _n_workers(n_jobs: int | None) -> int:
    # Inside another parallel loop, such as a grid search, the cores are already taken.
    return 1 if get_active_backend()[0].nesting_level else joblib.effective_n_jobs(n_jobs)


def _run(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_workers: int,
    label: str | None,
    **hints: Any,
) -> list[Result]:
    results: Iterable[Result] = map(task, items)
    if n_workers > 1:
        # Not every backend can return a generator, so the bar follows the tasks handed out.
        tasks = (delayed(task)(item) for item in with_progress(items, len(items), label))
        return Parallel(n_jobs=n_workers, **hints)(tasks)
    return list(with_progress(results, len(items), label))


def map_in_threads(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    label: str | None = None,
) -> list[Result]:
    """Run tasks that share memory and release the GIL."""
    n_workers = min(_n_workers(n_jobs), os.cpu_count() or 1) if len(items) > 1 else 1
    return _run(task, items, n_workers, label, require="sharedmem")


def map_on_backend(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    label: str | None = None,
) -> list[Result]:
    """Run independent tasks on the joblib backend that the user chose, or else in threads."""
    return _run(task, items, _n_workers(n_jobs) if len(items) > 1 else 1, label, prefer="threads")


def map_rows(
    compute: Callable[[slice], np.ndarray],
    n_rows: int,
    numbers_per_row: int,
    n_jobs: int | None,
    label: str | None = None,
) -> np.ndarray:
    """Stack ``compute(rows)`` over chunks, with bounded memory beyond the result."""
    parts = chunks(n_rows, numbers_per_row)
    first = compute(parts[0])
    if len(parts) == 1 and label is None:
        return np.ascontiguousarray(first)
    out = np.empty((n_rows, *first.shape[1:]), first.dtype)

    def fill(rows: slice) -> None:
        out[rows] = compute(rows) if rows.start else first

    map_in_threads(fill, parts, n_jobs, label)
    return out
