"""The classes' prior, from dense labels, random points and strokes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import riemann_sklearn as rs
from benchmarks.simulated import draw_labels


def ground(share, gap, seed):
    """Return plots of 4 x 4 pixels, of which a share is class 2, `gap` deviations from class 1."""
    rng, plot = np.random.default_rng(seed), np.ones((4, 4, 1))
    is_second = rng.random((60, 60, 1)) < share
    plots = rng.normal(size=(60, 60, 2)) + gap * is_second / 2**0.5
    image = np.kron(plots, plot) + rng.normal(0, 0.2, (240, 240, 2))
    return image, 1 + np.kron(is_second, plot)[..., 0].astype(int)


def mapped_share(image, labels, new, **options):
    model = rs.SceneClassifier(random_state=0, max_samples=4000, **options).fit(image, labels)
    return (model.predict(new) == 2).mean()


@pytest.mark.parametrize("gap", [1, 3])
@pytest.mark.parametrize("density", [1, 0.03], ids=["dense", "random points"])
def test_a_rare_class_is_not_inflated(rng, density, gap):
    (image, truth), new = ground(0.03, gap, 0), ground(0.03, gap, 1)[0]
    labels = truth * (rng.random(truth.shape) < density)
    for class_weight in "auto", "shares":
        assert mapped_share(image, labels, new, class_weight=class_weight) < 0.06
    if density == 1:
        assert mapped_share(image, labels, new, class_weight="balanced") > 0.045


def test_the_size_of_strokes_is_not_taken_for_the_shares(rng):
    truth = np.tile(np.repeat([1, 2], 120), (240, 1))
    image, new = truth[..., None] + 2 * rng.normal(size=(2, 240, 240, 2))
    labels = np.zeros_like(truth)
    labels[:100, :100], labels[:4, 130:230] = 1, 2
    narrow = {"windows": [2], "smoothing": 0}
    assert mapped_share(image, labels, new, **narrow) == pytest.approx(0.5, abs=0.1)
    assert mapped_share(image, labels, new, class_weight="shares", **narrow) < 0.35


def test_equal_numbers_of_labels_still_favour_the_common_class():
    (image, truth), (new, expected) = ground(0.1, 2, 0), ground(0.1, 2, 1)
    model = rs.SceneClassifier(random_state=0).fit(image, draw_labels(truth, 200))
    weighted = model.score(new, expected)
    model.class_weights_[:] = 1
    assert weighted > model.score(new, expected) + 0.01
    balanced = model.set_params(class_weight="balanced").predict(new)
    assert_array_equal(model.fit(image, draw_labels(truth, 200)).predict(new), balanced)


def test_a_dict_names_the_labels_in_the_map_and_in_the_report():
    image, truth = ground(0.5, 1, 0)
    labels = np.array(["", "oats", "rye"])[draw_labels(truth, 200)]
    model = rs.SceneClassifier(class_weight={"rye": 10}, random_state=0)
    assert (model.fit_predict(image, labels) == "rye").mean() > 0.8
    assert rs.datasets.held_out_report(model, image, labels).confusion[:, 1].sum() > 320
    for bad in {"Rye": 2}, {"rye": -1}, "equal":
        with pytest.raises(ValueError, match="class_weight"):
            model.set_params(class_weight=bad).fit(image, labels)
