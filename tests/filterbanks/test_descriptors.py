import numpy as np
import pytest
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy import ndimage

from riemann_sklearn import SignalCovariances, SubbandCovariances
from riemann_sklearn.datasets import add_luminosity_gradient
from riemann_sklearn.geometry import distance, pairwise_distances

WAVELETS = ["dtcwt", "gabor", "cwt", "db4"]
DESCRIPTORS = ["neighbors", "orientations", "structure", "material"]


@pytest.mark.parametrize("wavelet", WAVELETS)
@pytest.mark.parametrize(
    ("options", "n_channels"),
    [
        ({}, 1),
        ({"modulus": True}, 1),
        ({"neighborhoods": [(2, 3), (6, 1)]}, 1),
        ({"neighborhoods": [(1, 1)]}, 3),
        ({"estimator": "huber"}, 2),
        ({"estimator": "tyler"}, 1),
    ],
)
def test_neighbors_are_covariances_of_windows(rng, wavelet, options, n_channels):
    image, transformer = rng.random((45, 70, n_channels)), SubbandCovariances(wavelet, **options)
    ours = transformer.fit_transform([image])[0]
    channels = [transformer.subbands(channel) for channel in image.transpose(2, 0, 1)]
    for name, matrix in zip(transformer.get_feature_names_out(), ours, strict=True):
        scale, orientation, shape = name.split("_")
        bands = np.array([channel[scale][orientation] for channel in channels])
        windows = sliding_window_view(bands, tuple(map(int, shape.split("x"))), axis=(1, 2))
        vectors = windows.transpose(0, 3, 4, 1, 2).reshape(len(matrix), -1)
        vectors = np.where(abs(vectors) > 1e-12, vectors, 0)  # Mirrored borders give zeros.
        vectors = abs(vectors) if transformer.modulus else vectors
        oracle = SignalCovariances(transformer.estimator, assume_centered=True, time_axis=-1)
        expected = oracle.fit_transform([vectors])[0]
        assert_allclose(matrix, expected, atol=1e-7 * abs(expected).max())


def embedded(features, centred):
    features = np.reshape(features, (len(features), -1)).copy()
    features[centred] -= features[centred].mean()
    features = np.vstack([features, np.ones(features.shape[1])])
    return features @ features.T / features.shape[1]


def test_orientations_and_structure_follow_their_definitions(rng):
    image = rng.random((40, 52))
    low, details = pywt.dwt2(image, "db4")
    features = [*np.sqrt(np.abs(details)), low]
    ours = SubbandCovariances("db4", 1, "orientations").fit_transform([image])
    assert_allclose(ours[0, 0], embedded(features, 3), atol=1e-12)

    def difference(x, axis, taps):
        return np.apply_along_axis(
            lambda line: np.convolve(np.pad(line, 1, "edge"), taps, "valid"), axis, x
        )

    first, second = [1, 0, -1], [1, -2, 1]
    derivatives = [difference(low, axis, taps) for taps in (first, second) for axis in (1, 0)]
    for derivative in [*derivatives, difference(derivatives[0], 0, first)]:
        features += [derivative, np.sqrt(abs(derivative))]
    ridge = np.diag([*(1e-3 * np.var(features, axis=(1, 2))), 0])
    ours = SubbandCovariances("db4", 1, "structure").fit_transform([image])
    assert_allclose(ours[0, 0], embedded(features, 3) + ridge, atol=1e-9)


@pytest.mark.parametrize("wavelet", WAVELETS)
@pytest.mark.parametrize("descriptor", DESCRIPTORS)
@pytest.mark.parametrize("options", [{}, {"normalize": True}, {"estimator": "huber"}], ids=str)
@pytest.mark.filterwarnings("ignore:The huber covariance did not converge")
def test_degenerate_images_are_definite_and_scale_with_the_rest(rng, wavelet, descriptor, options):
    grey = rng.random((6, 41, 40))
    grey[0], grey[1], grey[2, :30], grey[3] = 0, 0.7, 1, np.arange(40) % 2
    for images in (grey, np.stack([grey] * 3, axis=-1)):
        transformer = SubbandCovariances(wavelet, descriptor=descriptor, **options)
        distances = [
            pairwise_distances(transformer.fit_transform(c * images)) for c in (1, 1e-9, 255)
        ]
        assert_allclose(distances[1:], [distances[0]] * 2, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("descriptor", DESCRIPTORS)
def test_normalize_removes_lighting(rng, descriptor):
    images = rng.random((1, 96, 96, 3))
    transformer = SubbandCovariances(descriptor=descriptor, normalize=True).fit(images)
    X = transformer.transform(images)
    assert distance(X, transformer.transform(images * [0.1, 1, 30])).max() < 1e-6
    shaded = add_luminosity_gradient(images, 0.3)
    raw = SubbandCovariances(descriptor=descriptor).fit_transform([images[0], shaded[0]])
    assert distance(X, transformer.transform(shaded)).max() < 0.5 * distance(*raw).min()


def test_material_follows_its_definition(rng):
    def along(x, axis, taps):
        return ndimage.convolve1d(x, taps, axis, mode="nearest")

    transformer, image = SubbandCovariances("haar", 2, "material"), rng.random((40, 52))
    low, finer = image, None
    for ours in transformer.fit_transform([image])[0]:
        low, details = pywt.dwt2(low, "haar")
        energies, (first, second) = np.sqrt(np.abs(details)), ([1, 0, -1], [1, -2, 1])
        dx, dy, dxx, dyy = (along(low, axis, t) for t in (first, second) for axis in (1, 0))
        dxy = along(dx, 0, first)
        shapes = np.sqrt([np.hypot(dx, dy), abs(dxx + dyy), np.hypot(dxx - dyy, dxy / 2)])
        harmonics = 2 / 3 * abs(np.fft.fft(energies, axis=0))[1:]
        if finer is None:
            extras = np.sqrt(np.abs([dx, dy, dxy]))
        else:
            relief = abs(low - ndimage.uniform_filter(low, 9))
            extras = [*finer.reshape(2, 10, 2, 13, 2).mean((2, 4)), np.sqrt(relief)]
        finer = np.array([energies.mean(axis=0), shapes[0]])
        features = [*energies, *shapes, *harmonics, *extras, dxx + dyy, dx, dy, low]
        ridge = np.diag([*(1e-3 * np.var(features, axis=(1, 2))), 0])
        assert_allclose(ours, embedded(features, -1) + ridge, atol=1e-9)
