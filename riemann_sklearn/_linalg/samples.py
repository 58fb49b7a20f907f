"""Valid training samples, which algorithms read part by part and so need not hold in memory."""

from __future__ import annotations

import functools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .factors import trusted_factors

#: The most numbers that are read into memory as one selection of samples.
_MOST_TAKEN = 2**25

#: Gives a task's further arguments for the part that holds these rows.
Arguments = Callable[[slice], tuple[Any, ...]]


class Samples(ABC):
    """Valid matrices (n, F, m, m), in `matrices` as they were given."""

    matrices: Any

    def __len__(self) -> int:
        return len(self.matrices)

    def at_once(self, count: int) -> int:
        """Return `count`, or fewer if so many samples from a file would fill the memory."""
        size = math.prod(self.matrices.shape[1:])
        return count if isinstance(self, Batch) else min(count, max(_MOST_TAKEN // size, 256))

    @abstractmethod
    def take(self, rows: np.ndarray) -> Batch:
        """Copy the samples with these indices into memory."""

    @abstractmethod
    def subset(self, rows: np.ndarray) -> Samples:
        """Select the samples with these ascending indices."""

    @abstractmethod
    def map(self, task: Callable[..., Any], arguments: Arguments) -> Iterable[Any]:
        """Return ``task(part, *arguments(rows))`` for each part in turn. It may run elsewhere."""

    def total(self, task: Callable[..., Any], arguments: Arguments) -> Any:
        """Add up what `map` returns."""
        return functools.reduce(operator.add, self.map(task, arguments))

    def stack(self, task: Callable[..., np.ndarray], arguments: Arguments) -> np.ndarray:
        """Join what `map` returns, which has a row per sample."""
        parts = list(self.map(task, arguments))
        return np.concatenate(parts) if parts[1:] else parts[0]


class Batch(Samples):
    """Samples in memory, as one part. What is derived from them is computed once."""

    matrices: np.ndarray

    def __init__(self, matrices: np.ndarray, factors: np.ndarray | None = None) -> None:
        self.matrices = matrices
        self._derived: dict[Any, np.ndarray] = {} if factors is None else {"factors": factors}

    def derived(self, key: Any, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return what `compute` gave for this key the first time. It has a row per sample."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]

    @property
    def factors(self) -> np.ndarray:
        """The Cholesky factors, in double precision."""
        return self.derived("factors", lambda: trusted_factors(self.matrices))

    def __getitem__(self, rows: slice) -> Batch:
        return self._like(self.matrices[rows], lambda array: array[rows])

    def take(self, rows: np.ndarray) -> Batch:
        # ``take`` is faster than indexing, but would first copy all of a strided array.
        given = self.matrices
        matrices = given.take(rows, axis=0) if given.flags.c_contiguous else given[rows]
        return self._like(matrices, lambda array: array.take(rows, axis=0))

    def _like(self, matrices: np.ndarray, select: Callable[[np.ndarray], np.ndarray]) -> Batch:
        batch = Batch(matrices)
        batch._derived = {key: select(array) for key, array in self._derived.items()}
        return batch

    def subset(self, rows: np.ndarray) -> Batch:
        return self.take(rows)

    def map(self, task: Callable[..., Any], arguments: Arguments) -> list[Any]:
        return [task(self, *arguments(slice(0, len(self.matrices))))]
