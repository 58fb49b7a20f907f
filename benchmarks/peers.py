"""What users write today, with NumPy, SciPy, PyWavelets, dtcwt and scikit-image.

The tests use these as oracles too, so they share no code with the package. Subbands are those of
one image or of a stack, in single precision if the images are.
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
        (image, vertical), (horizontal, diagonal) = (split(half, -1) for half in split(image, -2))
        bands += [horizontal, vertical, diagonal]
    return bands


def dtcwt_subbands(image, n_scales=2):
    """The ``dtcwt`` package takes one image at a time."""
    if image.ndim == 3:
        each = [dtcwt_subbands(one, n_scales) for one in image]
        return [np.stack(bands) for bands in zip(*each, strict=True)]
    levels = _dual_tree().forward(image, n_scales).highpasses
    return [band for level in levels for band in np.moveaxis(level, 2, 0)]


@functools.cache
def _dual_tree():
    import dtcwt

    return dtcwt.Transform2d("near_sym_a", "qshift_a")


@functools.cache
def _gabor_bank(shape, dtype, n_scales, n_orientations):
    """Return the margin, the size of the transforms, and each filter's step and spectrum."""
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
    coarsest = 2**n_scales
    size = [coarsest * scipy.fft.next_fast_len(-(-(n + 2 * margin) // coarsest)) for n in shape]
    bank = []
    for step, x, taps in filters:
        kernel = np.zeros(size, complex)
        kernel[np.ix_(x - margin, x - margin)] = taps
        bank.append((step, (scipy.fft.fft2(kernel) / step**2).astype(np.result_type(dtype, 1j))))
    return margin, size, bank


def gabor_subbands(image, n_scales=2, n_orientations=3):
    """Convolve by FFT. Adding up a spectrum's aliases decimates it before the inverse transform."""
    *stack, height, width = image.shape
    margin, size, bank = _gabor_bank((height, width), image.dtype, n_scales, n_orientations)
    padded = np.pad(image, [(0, 0)] * len(stack) + [(margin, margin)] * 2, "symmetric")
    spectrum, bands = scipy.fft.fft2(padded, size), []
    for step, response in bank:
        aliases = (spectrum * response).reshape(*stack, step, size[0] // step, step, -1)
        band = scipy.fft.ifft2(aliases.sum(axis=-4).sum(axis=-2), overwrite_x=True)
        bands.append(band[..., : -(-height // step), : -(-width // step)])
    return bands


def neighbour_covariances(bands):
    """Return the covariances (..., F, 2, 2) of each band's horizontal pairs and vertical pairs."""
    entries = []
    for band in bands:
        *stack, height, width = band.shape
        across = [band[..., :-1].reshape(*stack, -1), band[..., 1:].reshape(*stack, -1)]
        flat = band.reshape(*stack, height * width)
        for a, b in [across, (flat[..., :-width], flat[..., width:])]:
            aa, ab, bb = (_mean_product(*pair) for pair in [(a, a), (a, b), (b, b)])
            entries.append([[aa, ab.conj()], [ab, bb]])
    return np.moveaxis(entries, [0, 1, 2], [-3, -2, -1])


def _mean_product(a, b):
    """One BLAS call for each image. NumPy 2 can make those calls itself."""
    if hasattr(np, "vecdot"):
        return np.vecdot(a, b) / a.shape[-1]
    return np.array(np.vdot(a, b) if a.ndim == 1 else list(map(np.vdot, a, b))) / a.shape[-1]


def binary_patterns(images):
    """Return histograms of uniform local binary patterns at radii 1, 2 and 3."""

    def histogram(image, radius):
        codes = local_binary_pattern(image, 8 * radius, radius, "uniform").astype(int)
        return np.bincount(codes.ravel(), minlength=8 * radius + 2) / codes.size

    levels = (np.round(255 * image.clip(0, 1)).astype(np.uint8) for image in images)
    return np.array([np.concatenate([histogram(image, r) for r in (1, 2, 3)]) for image in levels])
