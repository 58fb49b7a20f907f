"""A lazy description of filtering: planes that know what they are made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._kernels import filtering


@dataclass(frozen=True)
class Filter:
    """Output row i is the sum of the input rows ``rows[i]`` times ``weights[i]``."""

    rows: np.ndarray
    weights: np.ndarray

    @classmethod
    def convolution(cls, taps: np.ndarray, length: int, ends: np.ndarray) -> Filter:
        """Convolve `length` rows, mirrored at both borders; the first tap falls on `ends`."""
        rows = mirror(ends[:, None] - np.arange(len(taps)), length)
        return cls(rows, np.tile(taps, (len(ends), 1)))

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
    """A real 2-D array that the operation `kind` of the filter engine makes from `inputs`."""

    kind: int
    shape: tuple[int, int]
    inputs: Sequence[Plane] = ()
    filters: Sequence[Filter] = ()
    channel: int = 0


#: A real plane alone, or a real and an imaginary one.
Signal = tuple[Plane, ...]


def read(height: int, width: int, channel: int) -> Signal:
    """Return one channel of the image."""
    return (Plane(filtering.READ, (height, width), channel=channel),)


def ones(shape: tuple[int, int]) -> Signal:
    """Return a constant, whose products with other planes are their means."""
    return (Plane(filtering.ONES, shape),)


def modulus(signal: Signal, root: bool = False) -> Signal:
    """Return the absolute value, or its square root."""
    return (Plane(filtering.ROOT_MODULUS if root else filtering.MODULUS, signal[0].shape, signal),)


def ratio(dividend: Signal, divisor: Signal) -> Signal:
    """Divide one real signal by another that is not negative; 0 / 0 is 0."""
    return (Plane(filtering.RATIO, dividend[0].shape, dividend + divisor),)


def weighted_sum(*terms: tuple[float, Signal]) -> Signal:
    """Add up signals of one shape."""
    length = terms[0][1][0].shape[0]
    return combine(*((Filter.scaling(length, factor), signal) for factor, signal in terms))


def combine(*terms: tuple[Filter, Signal], transpose: bool = False) -> Signal:
    """Filter the columns of each signal and add the results. Both may be complex."""
    products: tuple[list[tuple[Plane, Filter]], ...] = ([], [])
    for taps, signal in terms:
        for plane, unit in zip(signal, (1, 1j), strict=False):
            weights = taps.weights * unit
            for found, part in zip(products, (weights.real, weights.imag), strict=True):
                if (used := part.any(axis=0)).any():
                    found.append((plane, Filter(taps.rows[:, used], part[:, used])))
    height, width = len(terms[0][0].rows), terms[0][1][0].shape[1]
    kind = filtering.COMBINE_TRANSPOSED if transpose else filtering.COMBINE
    shape = (width, height) if transpose else (height, width)
    return tuple(
        Plane(kind, shape, [p for p, _ in found], [f for _, f in found])
        for found in products
        if found
    )


def separable(signal: Signal, first: Filter, second: Filter) -> Signal:
    """Filter along both axes; the result lies as the signal did."""
    return combine((second, combine((first, signal), transpose=True)), transpose=True)
