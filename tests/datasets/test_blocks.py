import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal
from scipy import ndimage
from sklearn.base import BaseEstimator
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from riemann_sklearn import SceneClassifier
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


def test_stated_groups_are_held_out_whole():
    chips, labels = (
        [np.full((8, 8), k) for k in values] for values in ([1, 2, 3, 4] * 2, [1, 2] * 4)
    )
    assert held_out_report(Memoriser(), chips, labels).accuracy > 0.7
    assert held_out_report(Memoriser(), chips, labels, groups=list("aabbaabb")).accuracy == 0.5
    scene = np.hstack(chips)
    assert held_out_report(Memoriser(), scene, np.hstack(labels), groups=scene).accuracy == 0.5
    with pytest.raises(ValueError, match="letter case"):
        held_out_report(Memoriser(), chips, labels, groups=list("aabbAAbb"))
    with pytest.raises(ValueError, match="each of the 8 scenes"):
        held_out_report(Memoriser(), chips, labels, groups=["a", "b"])


@pytest.mark.parametrize("attrs", [{}, {"drawn_as": "shapes"}])
def test_points_in_one_field_do_not_vouch_for_each_other(rng, attrs):
    """The classes are random, and the fields do not line up with the blocks."""
    fields = np.kron(np.arange(144).reshape(12, 12), np.ones((20, 20), int))[7:, 11:]
    image = rng.normal(size=(144, 4))[fields] + 0.3 * rng.normal(size=(*fields.shape, 4))
    points = rng.integers(1, 3, 144)[fields] * (rng.random(fields.shape) < 0.02)
    report = held_out_report(
        SceneClassifier(random_state=0), image, xr.DataArray(points, attrs=attrs)
    )
    assert report.held_out.startswith("blocks")
    assert report.confusion.sum() == np.count_nonzero(points)
    assert report.accuracy < 0.65


def test_a_class_in_one_place_is_said_to_be_untested():
    labels = np.tile(np.repeat([1, 2], 32), (64, 1))
    labels[:4, :4] = 3
    report = held_out_report(Memoriser(), labels, labels)
    assert not report.confusion[2].any()
    assert "not tested" in str(report)


def test_the_report_s_figures(rng):
    labels = rng.integers(1, 4, (3, 8, 8))
    chips = np.where(rng.random(labels.shape) < 0.3, 4, labels)
    found = np.ravel(
        [
            Memoriser().fit(*(np.delete(a, k, 0) for a in (chips, labels))).predict(chips[k])
            for k in range(3)
        ]
    )
    text = str(held_out_report(Memoriser(), list(chips), list(labels)))
    assert f"Accuracy {np.mean(found == labels.ravel()):.1%}" in text
    assert f"kappa {cohen_kappa_score(labels.ravel(), found):.1%}" in text
    rows = [line.split() for line in text.splitlines()]
    for label, counts in enumerate(confusion_matrix(labels.ravel(), found), 1):
        assert list(map(str, [label, *counts])) in rows
