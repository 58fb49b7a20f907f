"""Descriptors: which features of the subbands make up each covariance matrix."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .lighting import luminance, smooth_colours
from .planes import Filter, Signal, combine, modulus, separable
from .program import Window
from .wavelets import Scale, find_decomposition


@dataclass(frozen=True)
class Feature:
    """One variable: a real window, or a real and an imaginary one.

    Scaling the image by c scales it by c to the `degree`. A feature that `follows_brightness`
    has its mean set to zero.
    """

    windows: tuple[Window, ...]
    degree: float = 1.0
    follows_brightness: bool = False


@dataclass(frozen=True)
class Description:
    """The features of each matrix, by name.

    With `with_means`, features of mean μ and covariance S give [[S + μμᵀ, μ], [μᵀ, 1]];
    otherwise they count as zero-mean. `ridge` is the share added to each variance.
    """

    matrices: dict[str, list[Feature]]
    with_means: bool
    ridge: float = 0.0


@dataclass(frozen=True)
class SubbandSettings:
    """The parameters of `SubbandCovariances` that shape the computation."""

    wavelet: object
    n_scales: int
    n_orientations: int
    descriptor: str
    neighborhoods: tuple[tuple[int, ...], ...]
    modulus: bool
    normalize: bool
    estimator: str

    def scales(self, channels: list[Signal]) -> Iterator[tuple[str, tuple[Scale, ...]]]:
        """Yield each scale's name, and that scale of every channel."""
        decompose = find_decomposition(self.wavelet, self.n_orientations)
        names = (f"scale{level + 1}" for level in range(self.n_scales))
        return zip(names, zip(*map(decompose, channels), strict=False), strict=False)


def _whole(signal: Signal, degree: float = 1.0, follows_brightness: bool = False) -> Feature:
    return Feature((Window(signal[0], signal[0].shape),), degree, follows_brightness)


def _root_modulus(signal: Signal) -> Feature:
    return _whole(modulus(signal, root=True), degree=0.5)


def _neighbors(settings: SubbandSettings, channels: list[Signal]) -> Description:
    """A matrix per subband and neighbourhood, of the coefficients in it, channel by channel."""
    matrices = {}
    for scale_name, scales in settings.scales(channels):
        for orientation in scales[0].bands:
            bands = [scale.bands[orientation] for scale in scales]
            bands = [modulus(band) for band in bands] if settings.modulus else bands
            width, height = bands[0][0].shape  # Subbands lie transposed.
            for rows, columns in settings.neighborhoods:
                shape = (width - columns + 1, height - rows + 1)
                matrices[f"{scale_name}_{orientation}_{rows}x{columns}"] = [
                    Feature(tuple(Window(plane, shape, (x, y)) for plane in band))
                    for band, y, x in itertools.product(bands, range(rows), range(columns))
                ]
    return Description(matrices, with_means=False)


def _orientation_features(scale: Scale) -> list[Feature]:
    energies = [_root_modulus(band) for band in scale.bands.values()]
    return [*energies, _whole(scale.lowpass, follows_brightness=True)]


def _orientations(settings: SubbandSettings, channels: list[Signal]) -> Description:
    """A matrix per scale, of all orientations' root moduli and the low-pass value."""
    matrices = {
        f"{name}_orientations": [f for scale in scales for f in _orientation_features(scale)]
        for name, scales in settings.scales(channels)
    }
    return Description(matrices, with_means=True)


def _derivatives(signal: Signal) -> list[Signal]:
    """Return the two first and the three second central differences."""
    down, across = (
        [
            Filter.convolution(np.array(taps), length, np.arange(length) + len(taps) // 2)
            for taps in ([1.0], [1.0, 0.0, -1.0], [1.0, -2.0, 1.0])
        ]
        for length in signal[0].shape
    )
    return [
        separable(signal, down[i], across[j]) if j else combine((down[i], signal))
        for i, j in [(1, 0), (0, 1), (2, 0), (0, 2), (1, 1)]
    ]


def _structure(settings: SubbandSettings, channels: list[Signal]) -> Description:
    """The orientations of the luminance, its derivatives, and the smooth part of any colour.

    Moduli forget signs. Signed derivatives beside their root moduli bring them back: their
    covariance tells bright spots from dark ones, and ridges from steps.
    """
    matrices = {}
    for name, (scale, *colours) in settings.scales(
        [luminance(channels), *smooth_colours(channels)]
    ):
        features = _orientation_features(scale)
        for derivative in _derivatives(scale.lowpass):
            features += [_whole(derivative), _root_modulus(derivative)]
        features += [_whole(colour.lowpass, follows_brightness=True) for colour in colours]
        matrices[f"{name}_structure"] = features
    return Description(matrices, with_means=True, ridge=1e-3)


DESCRIPTORS: dict[str, Callable[[SubbandSettings, list[Signal]], Description]] = {
    "neighbors": _neighbors,
    "orientations": _orientations,
    "structure": _structure,
}
