"""What users write today, with NumPy, SciPy, PyWavelets, dtcwt and scikit-image.

The tests use these as oracles too, so they share no code with the package.
"""

import functools

import numpy as np
import pywt
import scipy.fft
from skimage.feature import local_binary_pattern

LINA = np.array([-3 - 15**0.5 * 1j, 5 - 15**0.5 * 1j, 30 + 2 * 15**0.5 * 1j])
LINA = np.concatenate([LINA, LINA[::-1]]) / (32 * 2**0.5)


def pywt_subbands(image, wavelet="db4", n_scales=2):
    return [
        band for level in pywt.wavedec2(image, wavelet, level=n_scales)[:0:-1] for band in level
    ]


@functools.cache
def _lina_parts():
    high = LINA[::-1].conj() * [-1, 1, -1, 1, -1, 1]
    return [pywt.Wavelet("", [part(LINA), part(high)] * 2) for part in (np.real, np.imag)]


def cwt_subbands(image, n_scales=2):
    """PyWavelets takes real taps only, so each complex filter is two transforms."""

    def split(signal, axis):
        real, imaginary = (pywt.dwt(signal, part, axis=axis) for part in _lina_parts())
        return real[0] + 1j * imaginary[0], real[1] + 1j * imaginary[1]

    bands = []
    for _ in range(n_scales):
        (image, vertical), (horizontal, diagonal) = (split(half, 1) for half in split(image, 0))
        bands += [horizontal, vertical, diagonal]
    return bands


def dtcwt_subbands(image, n_scales=2):
    levels = _dual_tree().forward(image, n_scales).highpasses
    return [band for level in levels for band in np.moveaxis(level, 2, 0)]


@functools.cache
def _dual_tree():
    import dtcwt

    return dtcwt.Transform2d("near_sym_a", "qshift_a")


@functools.cache
def _gabor_bank(shape, n_scales, n_orientations):
    """Return the margin, and each filter's step and spectrum."""
    filters = []
    for level in range(n_scales):
        frequency = 0.35 / 2**level
        sigma = (np.log(2) / 2) ** 0.5 / (np.pi * frequency) * (2**1.5 + 1) / (2**1.5 - 1)
        x = np.arange(-round(3 * sigma), round(3 * sigma) + 1)
        envelope = np.exp(-(x**2) / (2 * sigma**2))
        envelope /= envelope.sum()
        for angle in np.pi * np.arange(n_orientations) / n_orientations:
            down, across = (
                envelope * np.exp(2j * np.pi * frequency * c * x)
                for c in (np.cos(angle), np.sin(angle))
            )
            faster = down if min(angle, np.pi - angle) < np.pi / 4 - 1e-9 else across
            faster -= faster.sum() * envelope
            filters.append((2 ** (level + 1), x, np.outer(down, across)))
    margin = x[-1]
    size = [scipy.fft.next_fast_len(n + 2 * margin) for n in shape]
    bank = []
    for step, x, taps in filters:
        kernel = np.zeros(size, complex)
        kernel[np.ix_(x - margin, x - margin)] = taps
        bank.append((step, scipy.fft.fft2(kernel)))
    return margin, size, bank


def gabor_subbands(image, n_scales=2, n_orientations=3):
    margin, size, bank = _gabor_bank(image.shape, n_scales, n_orientations)
    spectrum = scipy.fft.fft2(np.pad(image, margin, "symmetric"), size)
    height, width = image.shape
    return [
        scipy.fft.ifft2(spectrum * response, overwrite_x=True)[:height:step, :width:step]
        for step, response in bank
    ]


def neighbour_covariances(bands):
    """Return the covariances of each band's horizontal pairs and vertical pairs."""
    matrices = []
    for band in bands:
        for first, second in [(band[:, :-1], band[:, 1:]), (band[:-1], band[1:])]:
            a, b = first.ravel(), second.ravel()
            cross = np.vdot(a, b)
            matrices.append(
                np.array([[np.vdot(a, a), cross.conj()], [cross, np.vdot(b, b)]]) / len(a)
            )
    return np.array(matrices)


def binary_patterns(images):
    """Return histograms of uniform local binary patterns at radii 1, 2 and 3."""

    def histogram(image, radius):
        codes = local_binary_pattern(image, 8 * radius, radius, "uniform").astype(int)
        return np.bincount(codes.ravel(), minlength=8 * radius + 2) / codes.size

    levels = (np.round(255 * image.clip(0, 1)).astype(np.uint8) for image in images)
    return np.array([np.concatenate([histogram(image, r) for r in (1, 2, 3)]) for image in levels])
