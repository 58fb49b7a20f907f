"""From images of one shape to positive definite matrices."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from .._checks.limits import MAX_SIZE
from .._filterbanks import planes
from .._filterbanks.descriptors import DESCRIPTORS, SubbandSettings
from .._filterbanks.lighting import evenly_lit, luminance
from .._filterbanks.program import Program, Window
from .._linalg.factors import factors_and_margins
from .._linalg.m_estimators import estimate_covariances
from .._linalg.matrices import diagonals, raise_scaled_spectrum

#: Subbands with less than this share of the image's mean square count as flat.
_FLAT = 1e-10
#: The smallest eigenvalue left at unit diagonal; grey stored as RGB has exact zeros.
_SMALLEST_EIGENVALUE = 1e-6
#: The Riemannian distance by which single precision may move a matrix.
_TOLERANCE = 1e-4
#: In roundings, what filters and sums lose on periodic images, whose errors add up. On photographs
#: they lose under a tenth of that.
_FILTERING_ERROR, _SUMMING_ERROR = 3, 12


class TooSmallError(ValueError):
    """The images have too few pixels for these settings."""


class _Plan(NamedTuple):
    """A program, and where its products hold the channels' mean squares and the Gram matrices.

    Those of complex features a + ib are (aa + i ba) + conj(bb + i ab), and `grams` has both terms.
    """

    program: Program
    powers: np.ndarray
    grams: np.ndarray


class Extractor:
    """Computes the matrices of images with the shape (height, width, channels)."""

    def __init__(self, settings: SubbandSettings, shape: tuple[int, int, int]) -> None:
        height, width, n_channels = shape
        if min(height, width) >> settings.n_scales == 0:
            raise TooSmallError
        channels = [planes.read(height, width, channel) for channel in range(n_channels)]
        channels = list(map(evenly_lit, channels)) if settings.normalize else channels
        self._settings = settings
        self._description = description = DESCRIPTORS[settings.descriptor](settings, channels)
        self.names = list(description.matrices)
        self._features = features = next(iter(description.matrices.values()))
        self.dtype = complex if len(features[0].windows) == 2 else float
        if (m := len(features) + description.with_means) > MAX_SIZE:
            raise ValueError(
                f"Images with {n_channels} channels would give {m} x {m} matrices; the limit is "
                f"{MAX_SIZE} x {MAX_SIZE}. Use fewer channels or smaller neighborhoods."
            )
        self.sample_shape = (len(self.names), m, m)
        grams = [
            [window for feature in features for window in feature.windows]
            for features in description.matrices.values()
        ]
        if min(min(windows[0].shape) for windows in grams) < 1:
            raise TooSmallError
        # The image's own moments set the floors and the contrast.
        moments = [[Window(plane, plane.shape)] for (plane,) in channels]
        if settings.normalize:
            moments.append(_with_ones([Window(luminance(channels)[0], (height, width))]))
        self._moments, self._grams, self._kept = moments, [], []
        if settings.estimator == "scm":
            self._grams = [_with_ones(each) if description.with_means else each for each in grams]
        else:
            self._kept = [window.plane for windows in grams for window in windows]
        self._n_channels = n_channels
        self._gains = np.array([max(windows[0].plane.gain, 1) for windows in grams])
        # Larger matrices are often too ill-conditioned for single precision, and roots magnify its
        # errors near zero. Subbands of small images leave its wider vectors half empty.
        is_plain = settings.estimator == "scm" and not settings.normalize
        self._suits_single = is_plain and m == 2 and min(height, width) > 32

    @functools.cached_property
    def _double(self) -> _Plan:
        return self._plan(np.float64)

    @functools.cached_property
    def _single(self) -> _Plan:
        return self._plan(np.float32)

    def _plan(self, precision: type) -> _Plan:
        program = Program(self._moments + self._grams, self._kept, precision)
        entries = np.array(program.entries[len(self._moments) :])
        if self.dtype is complex and self._grams:
            (aa, ab), (ba, bb) = ([entries[..., i::2, j::2] for j in (0, 1)] for i in (0, 1))
            entries = np.array([np.stack([aa, ba], axis=-1), np.stack([bb, ab], axis=-1)])
        return _Plan(program, np.ravel(program.entries[: self._n_channels]), entries)

    def __call__(self, images: np.ndarray, black_power: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrices (n, F, m, m) and the images' mean squares (n,).

        Both are NaN for an image that is not finite. A black image has no scale of its own, and
        takes its floors from `black_power`.
        """
        if not (self._suits_single and np.can_cast(images.dtype, np.float32)):
            return self._in_double(images, black_power)
        products = self._single.program.run(images)[0]
        matrices = self._sample_moments(self._single, products)[1]
        powers = products[:, self._single.powers].mean(axis=1)
        # Any matrix that would need a floor is among these.
        is_unsure = ~(self._rounding_errors(matrices, powers) < _TOLERANCE).all(axis=1)
        if is_unsure.any():
            matrices[is_unsure], powers[is_unsure] = self._in_double(images[is_unsure], black_power)
        return matrices, powers

    def _rounding_errors(self, matrices: np.ndarray, powers: np.ndarray) -> np.ndarray:
        """Estimate how far (n, F) single precision may have moved 2 by 2 matrices.

        Filters err in proportion to the pixels, and sums in proportion to the variances. Both
        count against the smallest eigenvalue, which is at least the determinant over the trace.
        """
        single = np.finfo(np.float32)
        first, link, last = matrices[..., 0, 0].real, matrices[..., 0, 1], matrices[..., 1, 1].real
        traces = first + last + single.smallest_normal
        smallest = (first * last - link.real**2 - link.imag**2) / traces
        filtering = _FILTERING_ERROR * self._gains * np.sqrt(powers[:, None] / smallest)
        return single.epsneg * (filtering + _SUMMING_ERROR * traces / smallest)

    def _in_double(self, images: np.ndarray, black_power: float) -> tuple[np.ndarray, np.ndarray]:
        if self._settings.estimator == "scm":
            products = self._double.program.run(images)[0]
            means, covariances = self._sample_moments(self._double, products)
        else:
            results = [self._robust_moments(image) for image in images]
            products, means, covariances = (np.array(part) for part in zip(*results, strict=True))
        own_powers = products[:, self._double.powers].mean(axis=1)
        powers = np.where(own_powers == 0, black_power, own_powers)
        degrees = np.array([feature.degree for feature in self._features])
        variances = diagonals(covariances)
        floors = (_FLAT * powers[:, None, None]) ** degrees
        variances[...] = np.maximum(variances * (1 + self._description.ridge), floors)
        if self._settings.normalize:
            (square, mean), _ = products[
                :, self._double.program.entries[images.shape[-1]]
            ].transpose(1, 2, 0)
            gains = np.maximum(square - mean**2, _FLAT * powers)[:, None, None] ** (-degrees / 2)
            means, covariances = means * gains, covariances * (gains[..., None] * gains[:, :, None])
        return _definite(self._with_means(means, covariances)), own_powers

    def _sample_moments(self, plan: _Plan, products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.dtype is complex:
            grams, rest = (products.take(e, axis=1).view(complex)[..., 0] for e in plan.grams)
            grams += np.conjugate(rest, out=rest)
        else:
            grams = products.take(plan.grams, axis=1)
        if self._description.with_means:
            means = grams[..., :-1, -1]
            return means, grams[..., :-1, :-1] - means[..., None] * means[..., None, :]
        return np.zeros(grams.shape[:-1]), grams

    def _robust_moments(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (products,), work = self._double.program.run(image[None])
        floor = _FLAT * products[self._double.powers].mean()

        matrices = list(self._description.matrices.values())
        means = np.zeros((len(matrices), len(self._features)))
        covariances = np.zeros((*means.shape, means.shape[1]), self.dtype)
        if not np.isfinite(floor):
            return products, means, covariances
        floors = np.array([floor ** (feature.degree / 2) for feature in self._features])[:, None]
        sizes = np.array([np.prod(features[0].windows[0].shape) for features in matrices])
        for size in np.unique(sizes):
            bands = np.flatnonzero(sizes == size)
            values = [
                self._double.program.values(work, f.windows) for b in bands for f in matrices[b]
            ]
            signals = np.array([each.ravel() for each in values]).reshape(len(bands), -1, size)
            if self._description.with_means:
                means[bands] = np.median(signals, axis=-1)
                signals -= means[bands, :, None]
            # Rounding noise from flat regions would count as much as texture.
            signals *= (np.abs(signals) > floors).any(axis=1, keepdims=True)
            covariances[bands] = estimate_covariances(signals, self._settings.estimator)
        return products, means, covariances

    def _with_means(self, means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
        if not self._description.with_means:
            return covariances
        column = np.ones((*means.shape[:2], means.shape[2] + 1))
        column[..., :-1] = means * [not feature.follows_brightness for feature in self._features]
        matrices = column[..., None] * column[..., None, :]
        matrices[..., :-1, :-1] += covariances
        return matrices


def subbands(settings: SubbandSettings, image: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
    """Return the subbands of a grey image (h, w), by scale and orientation."""
    channel = planes.read(image.shape[0], image.shape[1], 0)
    scales = {name: scale for name, (scale,) in settings.scales([channel])}
    program = Program([], [p for s in scales.values() for band in s.bands.values() for p in band])
    work = program.run(image[None, ..., None])[1]

    def values(band: planes.Signal) -> np.ndarray:
        return program.values(work, [Window(plane, plane.shape) for plane in band]).T

    return {
        name: {orientation: values(band) for orientation, band in scale.bands.items()}
        for name, scale in scales.items()
    }


def _with_ones(windows: list[Window]) -> list[Window]:
    return [*windows, Window(planes.ones(windows[0].shape)[0], windows[0].shape)]


def _definite(matrices: np.ndarray) -> np.ndarray:
    """Lift the matrices that are singular or nearly so, and leave the others as they are."""
    suspects = factors_and_margins(matrices)[1] < _SMALLEST_EIGENVALUE
    if suspects.any():
        suspects &= np.isfinite(matrices).all(axis=(2, 3))
        matrices[suspects] = raise_scaled_spectrum(matrices[suspects], _SMALLEST_EIGENVALUE)
    return matrices


#: Planning takes a millisecond or two, which is more than a small image does.
cached_extractor = functools.lru_cache(maxsize=32)(Extractor)
