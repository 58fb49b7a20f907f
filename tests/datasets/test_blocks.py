import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from riemann_sklearn.datasets import block_splits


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
