"""Threads, joblib's backends and progress bars."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import joblib
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def with_progress(items: Sequence[Item], label: str | None) -> Iterable[Item]:
    """Show a progress bar while `items` are consumed, unless there is no label."""
    return items if label is None else tqdm(items, desc=label)


def _n_workers(n_jobs: int | None) -> int:
    # Inside another parallel loop, such as a grid search, the cores are already taken.
    return 1 if get_active_backend()[0].nesting_level else joblib.effective_n_jobs(n_jobs)


def map_in_threads(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    label: str | None = None,
) -> list[Result]:
    """Run tasks that share memory and release the GIL."""
    n_workers = min(_n_workers(n_jobs), os.cpu_count() or 1, len(items)) if items[1:] else 1
    if n_workers == 1:
        return [task(item) for item in with_progress(items, label)]
    # Each thread takes chunks until none is left, which is far cheaper than a job per chunk.
    results: dict[int, Result] = {}
    queue, lock = enumerate(with_progress(items, label)), threading.Lock()

    def take() -> tuple[int, Item] | None:
        with lock:
            return next(queue, None)

    def work() -> None:
        try:
            while entry := take():
                results[entry[0]] = task(entry[1])
        finally:
            while take():  # After an error, leave the other threads nothing to do.
                pass

    Parallel(n_jobs=n_workers, require="sharedmem")(delayed(work)() for _ in range(n_workers))
    return [results[index] for index in range(len(items))]


def map_on_backend(
    task: Callable[..., Result],
    arguments: Callable[[int], tuple[Any, ...]],
    count: int,
    n_jobs: int | None,
    label: str | None = None,
) -> list[Result]:
    """Run ``task(*arguments(i))`` on the joblib backend that the user chose, or else in threads.

    Each job's arguments are made just before it is sent, so their copies never pile up.
    """
    if _n_workers(n_jobs) == 1:
        return [task(*arguments(i)) for i in with_progress(range(count), label)]
    jobs = (delayed(task)(*arguments(i)) for i in range(count))
    if label is None:
        return Parallel(n_jobs, prefer="threads")(jobs)
    results = Parallel(n_jobs, prefer="threads", return_as="generator")(jobs)
    return list(tqdm(results, desc=label, total=count))
