"""Threads, joblib's backends and progress bars."""

from __future__ import annotations

import contextlib
import contextvars
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

import joblib
import sklearn
from sklearn.utils.parallel import Parallel, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The parallel loop that this thread works for, if any.
_loop: contextvars.ContextVar[uuid.UUID | None] = contextvars.ContextVar("loop", default=None)
#: Loops that an error or Ctrl-C has ended. Their threads stop at their next chunk.
_abandoned: set[uuid.UUID] = set()


def with_progress(items: Iterable[Item], label: str | None) -> Iterable[Item]:
    """Show a progress bar while `items` are consumed, unless there is no label."""
    return items if label is None else tqdm(items, desc=label)


def _joblib_settings() -> dict[str, Any]:
    with joblib.parallel_config() as settings:
        return settings


def _n_workers(n_jobs: int | None) -> int:
    # Inside another parallel loop, such as a grid search, the cores are already taken.
    depth = getattr(_joblib_settings()["backend"], "nesting_level", 0)
    if depth or _loop.get():
        return 1
    return joblib.effective_n_jobs(n_jobs)


@contextlib.contextmanager
def _new_loop() -> Iterator[uuid.UUID]:
    loop = uuid.uuid4()
    try:
        yield loop
    except BaseException:
        _abandoned.add(loop)
        raise


def _run_in_loop(loop: uuid.UUID, task: Callable[..., Result], *args: Any) -> Result:
    outer = _loop.set(loop)
    try:
        return task(*args)
    finally:
        _loop.reset(outer)


def _unless_abandoned(item: Item) -> Item:
    if _loop.get() in _abandoned:
        raise CancelledError
    return item


def map_in_threads(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    label: str | None = None,
) -> list[Result]:
    """Run tasks that share memory and release the GIL."""
    if not items[1:] or (n_workers := _n_workers(n_jobs)) == 1:
        return [task(_unless_abandoned(item)) for item in with_progress(items, label)]
    settings = sklearn.get_config()

    def run(item: Item) -> Result:
        with sklearn.config_context(**settings):
            return task(_unless_abandoned(item))

    with ThreadPoolExecutor(min(n_workers, os.cpu_count() or 1)) as pool, _new_loop() as loop:
        jobs = [
            pool.submit(contextvars.copy_context().run, _run_in_loop, loop, run, item)
            for item in items
        ]
        # In order, so the error raised is the one that a single thread would have met.
        return [job.result() for job in with_progress(jobs, label)]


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
    # Not every backend can hand over results one by one, so the bar counts the jobs sent.
    hint = {} if _joblib_settings()["prefer"] == "processes" else {"prefer": "threads"}
    with _new_loop() as loop:
        return Parallel(_n_workers(n_jobs), **hint)(
            delayed(_run_in_loop)(loop, task, *arguments(i))
            for i in with_progress(range(count), label)
        )
