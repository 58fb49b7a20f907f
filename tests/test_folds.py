import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riemann_sklearn._base.folds import held_out_groups, make_folds, splits

LABELS = st.lists(st.integers(0, 4), min_size=1, max_size=80).map(
    lambda y: np.unique(y, return_inverse=True)[1]
)


def is_whole(parts, folds):
    return all(len(set(folds[parts == part])) == 1 for part in set(parts))


@given(LABELS, st.integers(1, 9))
def test_every_fold_trains_on_every_class(labels, n_groups):
    groups = np.random.default_rng(0).integers(n_groups, size=len(labels))
    for train, test in splits(make_folds(labels, groups)):
        assert len(test)
        assert set(labels[train]) == set(labels)


@given(LABELS)
def test_runs_are_consecutive_and_split_every_class_of_two(labels):
    runs = held_out_groups(labels)
    assert set(np.diff(runs)) <= {0, 1}
    for label in np.flatnonzero(np.bincount(labels) > 1):
        assert len(set(runs[labels == label])) > 1


def test_groups_that_span_classes_stay_whole(rng):
    groups = rng.choice(list("abcdefg"), 200)
    assert is_whole(groups, make_folds(rng.integers(3, size=200), groups))


def test_a_trials_windows_stay_together():
    trials = np.arange(24).repeat(9)
    assert is_whole(trials, make_folds(trials % 2))


@pytest.mark.parametrize("labels", [np.arange(8).repeat(30), np.tile(np.arange(8), 30)])
def test_folds_hold_the_classes_evenly_in_any_order(labels):
    assert (np.bincount(8 * make_folds(labels) + labels) == 6).all()


def test_a_class_within_one_group_is_cut_and_a_lone_sample_stays():
    labels, groups = np.repeat([0, 1, 2], [20, 20, 1]), np.repeat([0, 1, 2, 3], [10, 10, 20, 1])
    folds = make_folds(labels, groups)
    assert is_whole(groups[:20], folds[:20])
    assert len(set(folds[20:40])) > 1
    assert np.flatnonzero(folds < 0).tolist() == [40]


@pytest.mark.parametrize("names", [["scarf", "Scarf"], ["caf\u00e9", "cafe\u0301"]])
def test_two_spellings_of_a_group_are_refused(names):
    with pytest.raises(ValueError, match="letter case or Unicode"):
        make_folds(np.array([0, 0]), names)
