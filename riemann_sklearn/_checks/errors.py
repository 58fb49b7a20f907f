"""Errors that name a sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Place(NamedTuple):
    """A sample's index in the caller's array, and the words that name it or one of its matrices."""

    row: int
    words: str


#: Finds the place of the matrix at (row, band) of an array that is being checked.
Namer = Callable[[int, int], Place]


class SampleError(ValueError):
    """Something is wrong with one sample.

    Attributes
    ----------
    index : int
        The sample's index.
    problem : str
        The cause and the cure, as the message gives them after the sample's name.
    """

    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(place, problem)
        self.index, self.problem = int(place.row), problem

    def __str__(self) -> str:
        return f"{self.args[0].words} {self.problem}"


class BeyondRepairError(SampleError):
    """A matrix is too far from positive definite to be repaired.

    Attributes
    ----------
    indices : list of int
        This sample, and the others with the same fault that were found along with it.
    """

    def __init__(self, place: Place, problem: str, indices: Sequence[int]) -> None:
        super().__init__(place, problem)
        self.indices = [int(index) for index in indices]
        self.args = (place, problem, self.indices)  # Pickling passes these to __init__.


def sample_at(row: int, name: str = "X") -> Place:
    """Return the place of a whole sample."""
    return Place(row, f"Sample {row} of {name}")


def sample_namer(samples: np.ndarray, name: str = "X") -> Namer:
    """Name matrices by their sample, and by their band if there are bands."""
    if samples.ndim == 3:
        return lambda row, band: sample_at(row, name)
    return lambda row, band: Place(row, f"Sample {row} of {name}, matrix {band},")


def from_row(start: int, namer: Namer) -> Namer:
    """Name the matrices of a chunk that begins at row `start`."""
    return lambda row, band: namer(start + row, band)
