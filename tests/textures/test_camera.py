import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import ndimage
from skimage import data

from riemann_sklearn.textures._camera import Levels, Shot, find_levels, photograph

GRASS = data.grass()[:64, :64, None]
BYTES = Levels(1, 0)


def test_blur_is_scipys(rng):
    image = rng.uniform(0, 255, (48, 48, 3))
    expected = ndimage.gaussian_filter(image, (1.3, 1.3, 0), radius=5)
    assert_allclose(photograph(image, Shot(blur=1.3), BYTES, 32, rng), expected, atol=1e-3)


def test_compression_is_libjpegs(rng):
    Image.fromarray(GRASS[..., 0]).save(file := io.BytesIO(), "jpeg", quality=50)
    expected = np.asarray(Image.open(file))[..., None]
    found = photograph(GRASS, Shot(compression=1), BYTES, 32, rng)
    assert np.abs(found - expected).mean() < 0.1 * np.abs(found - GRASS).mean()


def test_noise_is_measured_in_levels_of_white(rng):
    grey = np.full((96, 96, 1), 0.5)
    found = photograph(grey, Shot(noise=10), find_levels(grey, 1), 32, rng)
    assert found.std() == pytest.approx(10 / 255, rel=0.03)


@pytest.mark.parametrize(
    ("shot", "steps"),
    [
        (Shot(zoom=2), [[0.5, 0], [0, 0.5]]),
        (Shot(zoom=0.625), [[1.6, 0], [0, 1.6]]),
        (Shot(tilt=4), [[2, 0], [0, 0.5]]),
        (Shot(angle=np.arctan2(3, 4), mirrored=True), [[0.8, 0.6], [0.6, -0.8]]),
    ],
)
def test_a_view_of_coordinates_shows_its_steps(rng, shot, steps):
    # Cubic interpolation is exact for quadratics.
    y, x = np.mgrid[:150, :170].astype(float)
    found = photograph(np.dstack([y, x, y * x / 150]), shot, BYTES, 32, rng)
    for axis in 0, 1:
        differences = np.diff(found[2:-2, 2:-2, :2], axis=axis)
        assert_allclose(differences - np.array(steps)[:, axis], 0, atol=1e-3)
    assert_allclose(found[..., 2], found[..., 0] * found[..., 1] / 150, atol=1e-3)


def test_a_tone_curve_is_a_power_of_each_channel_that_keeps_its_mean(rng):
    image = rng.uniform(20, 255, (48, 48, 3))
    found = photograph(image, Shot(tone=1), BYTES, 32, rng)
    assert_allclose(found.mean(axis=(0, 1), dtype=float), image.mean(axis=(0, 1)), rtol=1e-5)
    logs = np.log([image, found]).reshape(2, -1, 3).transpose(2, 0, 1)
    assert_allclose([np.corrcoef(channel)[0, 1] for channel in logs], 1)
    exponents = [np.polyfit(*channel, 1)[0] for channel in logs]
    assert 0.5 <= min(exponents) < max(exponents) - 0.01 < 2

    signed = image - 100
    assert_allclose(
        photograph(signed, Shot(tone=1), Levels(1, -np.inf), 32, rng), signed, atol=1e-4
    )
