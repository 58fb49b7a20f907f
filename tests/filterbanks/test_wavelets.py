import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose

from benchmarks import peers
from riemann_sklearn import SubbandCovariances
from riemann_sklearn.geometry import distance

SHAPES = [(64, 64), (37, 150), (9, 22)]
pytestmark = pytest.mark.filterwarnings("ignore:Level value", "ignore::DeprecationWarning")


def subbands(image, *args, **options):
    scales = SubbandCovariances(*args, **options).subbands(image)
    return [band for scale in scales.values() for band in scale.values()]


def assert_same(ours, expected):
    for band, reference in zip(ours, expected, strict=True):
        assert_allclose(band, reference, atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("wavelet", ["db4", "haar", "bior3.5", "dmey", pywt.Wavelet("sym5")])
def test_against_pywavelets(rng, shape, wavelet):
    image = rng.random(shape)
    assert_same(subbands(image, wavelet, 3), peers.pywt_subbands(image, wavelet, 3))


@pytest.mark.parametrize("shape", SHAPES)
def test_cwt_against_pywavelets(rng, shape):
    image = rng.random(shape)
    assert_same(subbands(image, "cwt", 3), peers.cwt_subbands(image, 3))


@pytest.mark.parametrize("shape", SHAPES)
def test_against_dtcwt(rng, shape):
    pytest.importorskip("dtcwt")
    image = rng.random(shape)
    assert_same(subbands(image, "dtcwt", 3), peers.dtcwt_subbands(image, 3))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [1, 3, 4, 6])
def test_gabor_against_the_fft(rng, shape, count):
    image = rng.random(shape)
    assert_same(
        subbands(image, "gabor", n_orientations=count), peers.gabor_subbands(image, 2, count)
    )


@pytest.mark.parametrize("wavelet", ["dtcwt", "gabor"])
def test_orientations_are_named_after_the_stripes(wavelet):
    transformer, (row, column) = SubbandCovariances(wavelet), np.mgrid[:64, :64]
    for name in transformer.subbands(row)["scale2"]:
        angle = np.radians(float(name.removesuffix("deg")))  # Anticlockwise from horizontal.
        stripes = np.cos(1.2 * (row * np.cos(angle) + column * np.sin(angle)))
        bands = transformer.subbands(stripes)["scale2"]
        assert max(bands, key=lambda key: np.linalg.norm(bands[key])) == name


@pytest.mark.parametrize("wavelet", ["db4", "cwt", "dtcwt", "gabor"])
@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.uint8, 250), (np.uint16, 1e4), (np.float32, 1e4), (float, 1e4)]
)
def test_faint_texture_on_a_large_offset(rng, wavelet, dtype, offset):
    """Single precision would keep three digits here. The oracle is subbands, summed by NumPy."""
    image = (offset + rng.integers(6, size=(50, 70))).astype(dtype)
    oracle = {
        "db4": peers.pywt_subbands,
        "cwt": peers.cwt_subbands,
        "gabor": peers.gabor_subbands,
        "dtcwt": lambda image: subbands(image, "dtcwt"),
    }[wavelet]
    expected = peers.neighbour_covariances(oracle(image.astype(float)))
    assert distance(SubbandCovariances(wavelet).fit_transform([image])[0], expected).max() < 1e-4
