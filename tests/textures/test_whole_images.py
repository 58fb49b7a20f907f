import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from riemann_sklearn import classify_image, fit_textures, make_texture_classifier
from riemann_sklearn.datasets import sample_textures
from riemann_sklearn.textures._patches import spread_corners


def grain(rng, sigmas, side):
    field = ndimage.gaussian_filter(rng.normal(size=(side, side)), sigmas)
    return (128 + 30 * field / field.std()).clip(0, 255).astype(np.uint8)


def mosaic(rng, label):
    """A little over half of the tiles have the grain of the image's class."""
    is_upright = (rng.random((6, 6)) < 0.62) == label
    grains = grain(rng, (2, 0.5), 192), grain(rng, (0.5, 2), 192)
    return np.where(np.kron(is_upright, np.ones((32, 32))), *grains)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.mark.parametrize("last", [None, LogisticRegression(), LinearSVC()])
def test_the_report_and_the_probabilities_are_those_of_whole_images(tmp_path, rng, last):
    for k in range(40):
        save(tmp_path / str(k % 2) / f"{k}.png", mosaic(rng, k % 2))
    model = make_texture_classifier().set_params(n_rounds=0, subbandcovariances__n_scales=1)
    if last is not None:
        model.steps[-1] = "last", last
    report = fit_textures(model, sample_textures(tmp_path, 32))
    found = [classify_image(model, mosaic(rng, k % 2) / 255) for k in range(60)]
    accuracy = np.mean([each.label == str(k % 2) for k, each in enumerate(found)])
    assert report.patch_accuracy < accuracy - 0.15
    assert report.accuracy == pytest.approx(accuracy, abs=0.15)
    assert np.mean([each.probability for each in found]) == pytest.approx(accuracy, abs=0.15)
    assert np.mean([each.unknown for each in found]) <= 0.15


def test_a_batch_is_held_out_with_all_its_classes_however_it_is_spelt(tmp_path, rng):
    batches = ["a/Lot é", "b/lot e\u0301", "a/lot 2", "b/lot 3", "a/lot 3"]
    for batch in batches:
        save(tmp_path / batch / "1.png", grain(rng, 1, 32))
    textures = sample_textures(tmp_path)
    groups = dict(zip(textures.filenames, textures.groups, strict=True))
    first, second, alone, third, fourth = (groups[f"{batch}/1.png"] for batch in batches)
    assert (first, third) == (second, fourth)
    assert len({first, alone, third}) == 3


def test_unnamed_images_are_held_out_with_their_neighbours_in_number(tmp_path, rng):
    for k in range(1, 121):
        save(tmp_path / "ab"[k > 60] / f"{k}.png", grain(rng, 1, 16))
    textures = sample_textures(tmp_path)
    numbers = np.array([int(name[2:-4]) for name in textures.filenames])
    for group in np.unique(textures.groups):
        own = numbers[textures.groups == group]
        assert 1 < len(own) == np.ptp(own) + 1


@pytest.mark.parametrize("shape", [(256, 4096), (16000, 130), (128, 9000), (3000, 2000)])
@pytest.mark.parametrize("most", [16, 64])
def test_patches_lie_evenly_along_the_longer_side(shape, most):
    corners = spread_corners(shape, 128, most)
    assert most / 2 < len(corners) <= most
    assert (corners >= 0).all()
    assert (corners + 128 <= shape).all()
    starts = np.unique(corners[:, np.argmax(shape)])
    assert (starts[0], starts[-1]) == (0, max(shape) - 128)
    assert np.ptp(np.diff(starts)) <= 1
    assert len(starts) >= min(most, 0.7 * np.sqrt(most * max(shape) / min(shape)))
