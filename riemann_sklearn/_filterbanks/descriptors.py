"""Descriptors: which features of the subbands make up each covariance matrix."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .lighting import luminance, smooth_colours
from .planes import Filter, Signal, combine, modulus, separable, weighted_sum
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
                    Feature(tuple(Window(p, shape, (x, y), k == 1) for k, p in enumerate(band)))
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


def _anisotropy(energies: list[Signal], harmonic: int) -> Signal:
    """Return the size of one Fourier term of the energy around the half circle."""
    phases = np.exp(2j * np.pi * harmonic * np.arange(len(energies)) / len(energies))
    return modulus(weighted_sum(*zip(2 * phases / len(energies), energies, strict=True)))


def _without_local_mean(signal: Signal) -> Signal:
    """Subtract the mean of the 9 x 9 values around each."""
    box = [Filter.convolution(np.full(9, 1 / 9), n, np.arange(n) + 4) for n in signal[0].shape]
    return weighted_sum((1, signal), (-1, separable(signal, *box)))


def _halved(signal: Signal, shape: tuple[int, int]) -> Signal:
    """Average blocks of 2 x 2 onto the next scale's grid, which has this shape."""
    filters = [
        Filter.convolution(np.full(2, 0.5), fine, 2 * np.arange(coarse) + fine // 2 - coarse + 1)
        for fine, coarse in zip(signal[0].shape, shape, strict=True)
    ]
    return separable(signal, *filters)


def _material(settings: SubbandSettings, channels: list[Signal]) -> Description:
    """The orientations of the luminance, its local shape, and links to the next finer scale.

    Most of the shape features do not change when the image is turned, so they carry over to
    specimens whose grain runs another way.
    """
    matrices = {}
    finer: list[Signal] = []
    for name, (scale, *colours) in settings.scales(
        [luminance(channels), *smooth_colours(channels)]
    ):
        energies = [modulus(band, root=True) for band in scale.bands.values()]
        low = scale.lowpass[:1]  # Its real part, if the wavelet makes it complex.
        dx, dy, dxx, dyy, dxy = _derivatives(low)
        laplacian, slope = weighted_sum((1, dxx), (1, dyy)), modulus(dx + dy, root=True)
        # The mixed difference spans two steps each way, so it is four times the derivative.
        saddle = weighted_sum((1, dxx), (-1, dyy)) + weighted_sum((0.5, dxy))
        roots = [*energies, slope, modulus(laplacian, root=True), modulus(saddle, root=True)]
        roots += [_anisotropy(energies, harmonic) for harmonic in (1, 2)]
        if finer:
            roots += [_halved(signal, low[0].shape) for signal in finer]
            roots += [modulus(_without_local_mean(low), root=True)]
        else:  # All matrices have one size, so the finest scale gets three other features.
            roots += [modulus(derivative, root=True) for derivative in (dx, dy, dxy)]
        finer = [weighted_sum(*((1 / len(energies), energy) for energy in energies)), slope]
        matrices[f"{name}_material"] = [
            *(_whole(root, degree=0.5) for root in roots),
            *map(_whole, (laplacian, dx, dy)),
            *(_whole(each.lowpass, follows_brightness=True) for each in (scale, *colours)),
        ]
    return Description(matrices, with_means=True, ridge=1e-3)


DESCRIPTORS: dict[str, Callable[[SubbandSettings, list[Signal]], Description]] = {
    "neighbors": _neighbors,
    "orientations": _orientations,
    "structure": _structure,
    "material": _material,
}
