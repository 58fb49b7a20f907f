"""The decompositions. They differ in taps and wiring only.

Subbands are left transposed, as the second filtering pass makes them.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pywt

from .planes import Filter, Signal, combine, combine_stacked, mirror

# Lina's symmetric complex Daubechies low-pass filter.
_LINA = (np.array([-3, 5, 30, 30, 5, -3]) + np.array([-1, -1, 2, 2, -1, -1]) * 15**0.5 * 1j) / (
    32 * math.sqrt(2)
)

# Kingsbury's filters: near_sym_a for the first level, then the low-pass of qshift_a.
_NEAR_SYM_LOW = np.array([-1, 5, 12, 5, -1]) / 20
_NEAR_SYM_HIGH = np.array([3, -15, -73, 170, -73, -15, 3]) / 280
_QSHIFT = np.array(
    [
        0.051130405283831656,
        -0.013975370246888838,
        -0.10983605166597087,
        0.26383956105893763,
        0.7666284677930372,
        0.5636557101270515,
        0.0008736226952170968,
        -0.1002312195074762,
        -0.0016896812725281543,
        -0.006181881892116438,
    ]
)

_GABOR_FINEST_FREQUENCY = 0.35  # Cycles per pixel.
_GABOR_OCTAVES = 1.5


@dataclass(frozen=True)
class Scale:
    """The subbands of one scale by orientation, and the low-pass signal on the same grid."""

    bands: dict[str, Signal]
    lowpass: Signal


#: From one channel of an image to its scales, finest first and without end.
Decomposition = Callable[[Signal], Iterator[Scale]]


def _alternate(taps: np.ndarray) -> np.ndarray:
    return taps * (-1) ** np.arange(len(taps))


def _single_tree(image: Signal, low_taps: np.ndarray, high_taps: np.ndarray) -> Iterator[Scale]:
    """The separable wavelet transform, aligned as in PyWavelets' symmetric mode."""

    def filters(length: int) -> list[Filter]:
        ends = np.arange(1, length + len(low_taps) - 1, 2)
        return [Filter.convolution(taps, length, ends) for taps in (low_taps, high_taps)]

    while True:
        down, (low, high) = map(filters, image[0].shape)
        smooth, rough = (combine((taps, image), transpose=True) for taps in down)
        bands = {"horizontal": (low, rough), "vertical": (high, smooth), "diagonal": (high, rough)}
        yield Scale({name: combine(term) for name, term in bands.items()}, combine((low, smooth)))
        image = combine((low, smooth), transpose=True)


def _mirror_pair(down: Signal, across: Filter) -> list[Signal]:
    """Filter a complex signal and its conjugate, for two orientations that mirror each other."""
    return [combine((across, down[:1]), (across * unit, down[1:])) for unit in (1j, -1j)]


def _trees_as_parts(taps: Filter) -> Filter:
    """Make one complex filter of two that take turns in the output rows."""
    real, imaginary = taps[::2], taps[1::2]
    weights = np.concatenate([real.weights, 1j * imaginary.weights], axis=1)
    return Filter(np.concatenate([real.rows, imaginary.rows], axis=1), weights)


def _near_sym_filters(length: int) -> list[Filter]:
    even = length + length % 2  # An odd length is made even by repeating the last row.
    filters = [
        Filter.convolution(taps, even, np.arange(even) + len(taps) // 2)
        for taps in (_NEAR_SYM_LOW, _NEAR_SYM_HIGH)
    ]
    return [Filter(np.minimum(taps.rows, length - 1), taps.weights) for taps in filters]


def _qshift_filters(length: int) -> list[Filter]:
    """The two trees take turns in the rows of both input and output."""
    margin = length % 4 // 2  # Both borders are repeated to reach a multiple of four.
    padded = length + 2 * margin
    lags = len(_QSHIFT) - 2 * np.arange(len(_QSHIFT))
    filters = []
    for taps, trees in [(_QSHIFT[::-1], [0, 1]), (-_alternate(_QSHIFT), [1, 0])]:
        starts = np.add.outer(np.arange(0, padded, 4), trees).ravel()
        rows = np.clip(mirror(starts[:, None] + lags, padded) - margin, 0, length - 1)
        filters.append(Filter(rows, np.tile(np.array([taps, taps[::-1]])[trees], (padded // 4, 1))))
    return filters


def _dual_tree(image: Signal) -> Iterator[Scale]:
    """Kingsbury's dual-tree complex wavelet transform."""
    down, across = map(_near_sym_filters, image[0].shape)
    planes = image
    while True:
        smooth, rough = (combine_stacked(_trees_as_parts(f), planes, transpose=True) for f in down)
        low, high = (_trees_as_parts(taps) * 0.5**0.5 for taps in across)
        bands = {}
        for angle, pair in [(15, (rough, low)), (45, (rough, high)), (75, (smooth, high))]:
            bands[angle], bands[180 - angle] = _mirror_pair(*pair)
        lowpass = combine((across[0][::2] * 0.5, smooth[:1]), (across[0][1::2] * 0.5, smooth[1:]))
        yield Scale({f"{angle}deg": bands[angle] for angle in sorted(bands)}, lowpass)
        # The next level's image comes from `smooth`, as a plane of even rows and one of odd rows.
        planes = tuple(combine((across[0], (tree,)), transpose=True)[0] for tree in smooth)
        half, width = planes[0].shape
        down, across = _qshift_filters(2 * half), _qshift_filters(width)
        down = [Filter(taps.rows // 2 + taps.rows % 2 * half, taps.weights) for taps in down]


def _gabor_filter(length: int, level: int, cosine: float, zero_mean: bool) -> Filter:
    frequency = _GABOR_FINEST_FREQUENCY / 2**level
    ratio = (2**_GABOR_OCTAVES + 1) / (2**_GABOR_OCTAVES - 1)
    sigma = math.sqrt(math.log(2) / 2) * ratio / (math.pi * frequency)
    radius = round(3 * sigma)
    x = np.arange(-radius, radius + 1)
    envelope = np.exp(-0.5 * (x / sigma) ** 2)
    envelope /= envelope.sum()
    taps = envelope * np.exp(2j * np.pi * frequency * round(cosine, 15) * x)
    if zero_mean:
        taps -= taps.sum().real * envelope
    return Filter.convolution(taps, length, np.arange(0, length, 2 ** (level + 1)) + radius)


def _gabor(image: Signal, n_orientations: int) -> Iterator[Scale]:
    """Gabor filters with a round envelope, which makes them separable.

    The factor that oscillates faster has its mean removed, so the whole filter has none.
    """
    height, width = image[0].shape
    for level in range(64):
        bands = {}
        for k in range(n_orientations // 2 + 1):
            angle = math.pi * k / n_orientations  # Of the stripes that the filter responds to.
            is_flat = angle < math.pi / 4
            taps = _gabor_filter(height, level, math.cos(angle), is_flat)
            down = combine((taps, image), transpose=True)
            across = _gabor_filter(width, level, math.sin(angle), not is_flat)
            if 2 * k % n_orientations:
                bands[k], bands[n_orientations - k] = _mirror_pair(down, across)
            else:
                bands[k] = combine((across, down))
        blurred = combine((_gabor_filter(height, level, 0, False), image), transpose=True)
        yield Scale(
            {f"{180 * k / n_orientations:.3g}deg": bands[k] for k in sorted(bands)},
            combine((_gabor_filter(width, level, 0, False), blurred)),
        )


def find_decomposition(wavelet: Any, n_orientations: int) -> Decomposition:
    """Return the decomposition with this name, or that of a ``pywt.Wavelet``."""
    own: dict[str, Decomposition] = {
        "dtcwt": _dual_tree,
        "gabor": functools.partial(_gabor, n_orientations=n_orientations),
        "cwt": lambda image: _single_tree(image, _LINA, -_alternate(_LINA[::-1].conj())),
    }
    if isinstance(wavelet, str) and wavelet in own:
        return own[wavelet]
    if isinstance(wavelet, str) and wavelet in pywt.wavelist(kind="discrete"):
        wavelet = pywt.Wavelet(wavelet)
    if not isinstance(wavelet, pywt.Wavelet):
        raise ValueError(
            f"wavelet must be {', '.join(map(repr, own))} or a discrete wavelet of PyWavelets, "
            f"such as 'db4'; got {wavelet!r}."
        )
    return lambda image: _single_tree(image, np.array(wavelet.dec_lo), np.array(wavelet.dec_hi))
