import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy import ndimage
from sklearn.base import BaseEstimator
from sklearn.metrics import cohen_kappa_score

from riemann_sklearn.datasets import block_splits, held_out_report


def test_the_sides_lie_apart_and_swap(rng):
    labels = rng.integers(0, 4, (150, 200))
    (train, test), swapped = block_splits(labels)
    assert_array_equal(swapped, (test, train))
    assert ndimage.distance_transform_cdt(train == 0)[test > 0].min() == 17
    assert_array_equal(train[8:56, 8:56], labels[8:56, 8:56])
    assert_array_equal(sum(block_splits(labels, 10, 0)[0]), labels)
    assert_array_equal(block_splits(labels, 16), block_splits(labels, 16, 2))


def test_a_class_on_one_colour_is_not_tested():
    labels = np.ma.masked_equal([["a", "b", "a", "x"]], "x")
    with pytest.warns(UserWarning, match="not tested.*: b"):
        (train, _), (_, test) = block_splits(labels, 2, 0)
    assert (train.tolist(), test.tolist()) == ([["a", "b", "", ""]], [["a", "", "", ""]])
    with pytest.raises(ValueError, match="lower block_size"):
        block_splits(labels)


def test_a_class_zero_is_told_from_the_gaps(rng):
    labels = rng.integers(-1, 2, (20, 20))
    train, test = block_splits(labels, 5, 0)[0]
    assert_array_equal(np.maximum(train.filled(-1), test.filled(-1)), labels)


def test_a_side_with_one_class_does_not_make_its_gaps_a_second():
    with pytest.warns(UserWarning, match="not tested"):
        _, (train, _) = block_splits([[1, 2, 1, 0]], 2, 0)
    assert train.tolist() == [[None, None, 1, None]]


def test_the_sides_keep_their_coordinates(rng):
    labels = xr.DataArray(rng.integers(1, 4, (8, 8)), {"x": np.arange(8), "y": -np.arange(8)})
    train, test = block_splits(labels, 4, 0)[0]
    assert (train + test).equals(labels.T)


class Memoriser(BaseEstimator):
    """Knows only the exact values that it has seen, and calls all others class 1."""

    def __init__(self, unlabelled="auto", allow_unfamiliar=False, class_weight="auto"):
        self.class_weight = class_weight
        self.unlabelled, self.allow_unfamiliar = unlabelled, allow_unfamiliar

    def fit(self, scenes, labels, groups=None):
        self.seen_ = np.ones(100, int)
        for scene, own in zip(scenes, labels, strict=True):
            self.seen_[scene[own > 0]] = own[own > 0]
        return self

    def predict(self, scene):
        return self.seen_[scene]


def test_polygons_are_held_out_whole():
    fields = np.kron([[1, 0, 2, 0, 3, 0, 4]], np.ones((40, 20), int))
    labels = xr.DataArray(np.array([0, 1, 1, 2, 2])[fields], attrs={"drawn_as": "shapes"})
    assert held_out_report(Memoriser(), fields, labels).confusion.tolist() == [[1600, 0], [1600, 0]]
    assert held_out_report(Memoriser(), fields, labels, block_size=4).accuracy == 1


def test_chips_are_held_out_whole_and_each_side_gets_every_class():
    chips, labels = (
        [np.full((8, 8), k) for k in values] for values in ([1, 2, 3, 4], [1, 2, 1, 2])
    )
    report = held_out_report(Memoriser(), chips, labels)
    assert (report.held_out, report.confusion.tolist()) == ("whole chips", [[128, 0], [128, 0]])
    assert "too few classes" in str(held_out_report(Memoriser(), chips[:2], labels[:2]))


def test_the_report_s_figures(rng):
    scene = rng.integers(1, 4, (4, 8))
    labels = np.where(rng.random(scene.shape) < 0.3, 3, scene)
    halves = np.s_[:, :4], np.s_[:, 4:]
    found = np.hstack(
        [
            Memoriser().fit([scene[a]], [labels[a]]).predict(scene[b])
            for a, b in (halves[::-1], halves)
        ]
    )
    text = str(held_out_report(Memoriser(), scene, labels, 4))
    assert f"Accuracy {np.mean(found == labels):.1%}" in text
    assert f"kappa {cohen_kappa_score(labels.ravel(), found.ravel()):.1%}" in text
