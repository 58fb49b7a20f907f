import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from riemann_sklearn import SubbandCovariances
from riemann_sklearn.geometry import distance


@pytest.mark.parametrize("dtype", [np.uint8, ">u2", np.int64, np.float32, bool])
def test_any_dtype_and_layout(rng, dtype):
    images = rng.integers(0, 2 if dtype is bool else 256, (3, 33, 40)).astype(dtype)[:, ::-1]
    transformer = SubbandCovariances()
    X, exact = transformer.fit_transform(images), transformer.transform(images.astype(float))
    assert distance(X, exact).max() < 1e-4
    assert np.array_equal(X, exact) == (dtype is np.int64)


def hard_images(rng, size=64):
    """Yield images on both sides of what single precision can resolve."""
    y, x = np.mgrid[:size, :size] / size
    for level in np.logspace(-7, 0, 15):
        noise = rng.normal(size=(size, size))
        yield 1 + level * noise
        yield x + 0.3 * y + level * noise
        yield np.sin(90 * x + 40 * y) + level * noise
        yield gaussian_filter(noise, 3) + level * noise
        yield 1 + level * np.tile(noise[:16, :16], (size // 16, size // 16))
        yield (x == x.max()) + level * noise
        yield level**4 * noise
        yield noise / level**4
    yield from [x, 0 * x, 1 + 0 * x, (x + y) * size % 2]


@pytest.mark.parametrize("modulus", [False, True])
@pytest.mark.parametrize("wavelet", ["db4", "haar", "cwt", "dtcwt", "gabor"])
def test_single_precision_stays_near_double(rng, wavelet, modulus):
    images = np.array(list(hard_images(rng)), np.float32)
    transformer = SubbandCovariances(wavelet, n_scales=3, modulus=modulus)
    X, exact = transformer.fit_transform(images), transformer.fit_transform(images.astype(float))
    assert distance(X, exact).max() < 1e-4
    assert 10 < (exact != X).any(axis=(1, 2, 3)).sum() < len(images) - 10


def test_precision_does_not_depend_on_the_batch(rng):
    rough = rng.integers(0, 256, (2, 40, 40), np.uint8)
    images = [rough[0], rough[1] / 1, np.full((40, 40), 200, np.uint8)]
    transformer = SubbandCovariances().fit(images)
    assert_array_equal(
        transformer.transform(images), [transformer.transform([image])[0] for image in images]
    )


def test_lists_batches_and_threads_keep_order(rng):
    images = [rng.random((130, 128) if i % 7 else (20, 17 + i)) for i in range(300)]
    transformer = SubbandCovariances("db4").fit(images)
    X = transformer.transform(images)
    assert_allclose(X, [transformer.transform([image])[0] for image in images], rtol=1e-12)
    assert_array_equal(X, transformer.set_params(n_jobs=2).transform(images))


@pytest.mark.parametrize("options", [{}, {"normalize": True}, {"estimator": "tyler"}])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.full((16, 16), np.nan), "not finite"),
        (np.pad([[np.inf]], (15, 0)), "not finite"),
        (np.ones((3, 16)), "too small"),
        (np.ones((16, 16, 3)), "3 channels"),
        (np.ones(16), "has shape"),
        (np.ones((16, 16), complex), "complex"),
        (np.broadcast_to(0.0, (9000, 9000)), "limit"),
    ],
)
def test_bad_images_are_named(rng, options, bad, message):
    with pytest.raises(ValueError, match=f"Sample 2 of X.*{message}"):
        SubbandCovariances(**options).fit_transform([*rng.random((2, 16, 16)), bad])


def test_unequal_neighborhoods_point_to_feature_union(rng):
    with pytest.raises(ValueError, match=r"TangentSpace.*FeatureUnion"):
        SubbandCovariances(neighborhoods=[(1, 2), (2, 2)]).fit(rng.random((1, 16, 16)))


def test_8_bit_images_are_not_taken_for_unit_floats(rng):
    levels = rng.integers(0, 256, (3, 16, 16), np.uint8)
    for training, new in [
        (levels / 255, levels),
        (levels, levels / 255),
        (levels, levels * np.uint16(257)),
    ]:
        with pytest.raises(ValueError, match="one scale"):
            SubbandCovariances().fit(training).transform(new)
        normalizing = SubbandCovariances(normalize=True)
        assert_allclose(normalizing.fit_transform(training), normalizing.transform(new), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.uint16, np.int64, np.float32, np.float64])
def test_one_dtype_on_two_scales(rng, dtype):
    low = rng.integers(0, 256, (3, 16, 16)).astype(dtype)
    with pytest.raises(ValueError, match="Sample 2 of X is on another scale"):
        SubbandCovariances().fit(low).transform([low[0], low[1], 255 * low[2]])
    transformer = SubbandCovariances()
    transformer.fit_transform(255 * low)
    with pytest.raises(ValueError, match="another scale"):
        transformer.transform(low)


def test_dark_and_bright_images_on_the_same_scale_pass(rng):
    images = rng.random((12, 16, 16))
    images[:11] /= 100  # The last class is far brighter than the others.
    transformer = SubbandCovariances().fit(images)
    for new in images[11:], images[:1] / 10, 0 * images:
        assert np.isfinite(transformer.transform(new)).all()
    for batch in [images[0] / 1e4], [images[0] / 1e4, images[1]]:  # Company changes nothing.
        with pytest.raises(ValueError, match="Sample 0 of X is on another scale"):
            transformer.transform(batch)


def test_file_names_are_not_images(tmp_path):
    for names in ["a.png"], [tmp_path / "a.png"]:
        with pytest.raises(ValueError, match="read_image"):
            SubbandCovariances().fit(names)
