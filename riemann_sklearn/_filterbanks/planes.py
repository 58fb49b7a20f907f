"""A lazy description of filtering: planes that know what they are made of."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.filtering import operations


@dataclass(frozen=True)
class Filter:
    """Output row i is the sum of the input rows ``rows[i]`` times ``weights[i]``."""

    rows: np.ndarray
    weights: np.ndarray

    @classmethod
    def convolution(cls, taps: np.ndarray, length: int, ends: np.ndarray) -> Filter:
        """Convolve `length` rows, mirrored at both borders; the first tap falls on `ends`."""
        rows = mirror(ends[:, None] - np.arange(len(taps)), length)
        return cls(rows, taps[None].repeat(len(ends), axis=0))

    @classmethod
    def scaling(cls, length: int, factor: float) -> Filter:
        """Multiply each row by a constant."""
        return cls(np.arange(length)[:, None], np.full((length, 1), factor))

    def __getitem__(self, outputs: slice) -> Filter:
        return Filter(self.rows[outputs], self.weights[outputs])

    def __mul__(self, factor: complex) -> Filter:
        return Filter(self.rows, self.weights * factor)


def mirror(positions: np.ndarray, length: int) -> np.ndarray:
    """Fold positions into ``range(length)``, repeating the border: ... 1 0 | 0 1 ..."""
    folded = positions % (2 * length)
    return np.minimum(folded, 2 * length - 1 - folded)


@dataclass(frozen=True, eq=False)
class Plane:
    """A real 2-D array that the operation `kind` of the filter engine makes from `inputs`.

    A filter's `taps` number the rows of all inputs in turn. Its result may be `transposed`.
    """

    kind: int
    shape: tuple[int, int]
    inputs: tuple[Plane, ...] = ()
    taps: Filter | None = None
    transposed: bool = False
    channel: int = 0

    @cached_property
    def gain(self) -> float:
        """How much the filters on the way here enlarge a constant, or else white noise."""
        weights = self.taps.weights[0] if self.taps else np.ones(1)
        own = max(abs(weights.sum()), np.linalg.norm(weights))
        return own * max((plane.gain for plane in self.inputs), default=1.0)


#: A real plane alone, or a real and an imaginary one.
Signal = tuple[Plane, ...]


def read(height: int, width: int, channel: int) -> Signal:
    """Return one channel of the image."""
    return (Plane(operations.READ, (height, width), channel=channel),)


def ones(shape: tuple[int, int]) -> Signal:
    """Return a constant, whose products with other planes are their means."""
    return (Plane(operations.ONES, shape),)


def modulus(signal: Signal, root: bool = False) -> Signal:
    """Return the absolute value, or its square root."""
    if len(signal) > 2:  # The engine has no such formula, and would leave the plane unwritten.
        raise ValueError(f"A signal has one or two planes; got {len(signal)}.")
    return (
        Plane(operations.ROOT_MODULUS if root else operations.MODULUS, signal[0].shape, signal),
    )


def ratio(dividend: Signal, divisor: Signal) -> Signal:
    """Divide one real signal by another that is not negative; 0 / 0 is 0."""
    return (Plane(operations.RATIO, dividend[0].shape, dividend + divisor),)


def weighted_sum(*terms: tuple[float, Signal]) -> Signal:
    """Add up signals of one shape."""
    length = terms[0][1][0].shape[0]
    return combine(*((Filter.scaling(length, factor), signal) for factor, signal in terms))


def combine(*terms: tuple[Filter, Signal], transpose: bool = False) -> Signal:
    """Filter the columns of each signal and add the results. Both may be complex."""
    inputs = tuple(plane for _, signal in terms for plane in signal)
    rows, weights, n_rows = [], [], 0
    for taps, signal in terms:
        for plane, unit in zip(signal, (1, 1j), strict=False):
            rows.append(taps.rows + n_rows)
            weights.append(taps.weights * unit)
            n_rows += plane.shape[0]
    joined = Filter(np.concatenate(rows, axis=1), np.concatenate(weights, axis=1))
    return combine_stacked(joined, inputs, transpose)


def combine_stacked(taps: Filter, planes: tuple[Plane, ...], transpose: bool = False) -> Signal:
    """Filter the columns of the plane that these make, each laid below the one before."""
    height, width = len(taps.rows), planes[0].shape[1]
    shape = (width, height) if transpose else (height, width)
    parts = [taps.weights.real, taps.weights.imag][: 1 + (taps.weights.dtype.kind == "c")]
    return tuple(
        Plane(operations.ONE_FILTER, shape, planes, trimmed, transpose)
        for part in parts
        if (trimmed := _without_zeros(taps.rows, part))
    )


def _without_zeros(rows: np.ndarray, weights: np.ndarray) -> Filter | None:
    """Drop the taps that have no weight in any row."""
    used = np.flatnonzero(weights.any(axis=0))
    if len(used) == rows.shape[1]:
        return Filter(rows, weights)
    return Filter(rows.take(used, axis=1), weights.take(used, axis=1)) if len(used) else None


def separable(signal: Signal, first: Filter, second: Filter) -> Signal:
    """Filter along both axes; the result lies as the signal did."""
    return combine((second, combine((first, signal), transpose=True)), transpose=True)
