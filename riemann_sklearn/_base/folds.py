"""The one way to hold samples out, for whatever chooses, calibrates, sets a limit or reports.

Groups are held out whole, also when they span classes. Without groups, runs of neighbouring rows
stand in for them, since data comes in the order of recording and neighbours are alike. Labels are
class indices here; samples without classes all have the label 0.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from .._checks.groups import encode_groups

#: scikit-learn's default.
N_FOLDS = 5


def make_folds(
    labels: np.ndarray, groups: ArrayLike | None = None, n_folds: int = N_FOLDS
) -> np.ndarray:
    """Return each sample's fold, from 0 up, or -1 if holding it out would lose its class.

    There are fewer than `n_folds` if no class has that many groups.
    """
    units = held_out_groups(labels, groups)
    unit_of_pair, class_of_pair = _pairs(units, labels)
    n_folds = min(n_folds, int(np.bincount(class_of_pair).max()))
    # Dealt in the order of their rarest class, each class's units go to different folds.
    rarities = np.bincount(labels).argsort(kind="stable").argsort()
    rarest = np.full(units.max() + 1, len(rarities))
    np.minimum.at(rarest, unit_of_pair, rarities[class_of_pair])
    folds = (rarest.argsort(kind="stable").argsort() % n_folds)[units]
    is_testable = ~in_one_group(labels, folds)[labels]
    folds[~is_testable] = -1
    is_used = np.bincount(folds[is_testable]) > 0
    folds[is_testable] = (is_used.cumsum() - 1)[folds[is_testable]]
    return folds


def splits(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the training rows and the test rows of each fold."""
    for fold in range(folds.max() + 1):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def held_out_groups(labels: np.ndarray, groups: ArrayLike | None = None) -> np.ndarray:
    """Number, from 0 up, the sets of samples that are held out together.

    They are the groups. A class that lies within one group cannot be tested on another, so it is
    cut into runs, as all classes are without groups.
    """
    if groups is None:
        return _runs(labels)
    units = encode_groups(groups, len(labels))[1]
    rows = np.flatnonzero(in_one_group(labels, units)[labels])
    if len(rows):
        units[rows] = units.max() + 1 + _runs(labels[rows])
    return np.unique(units, return_inverse=True)[1]


def in_one_group(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Tell for each class whether all of its samples have the same one of the numbered groups."""
    any_group = np.empty(labels.max() + 1, groups.dtype)
    any_group[labels] = groups
    return np.bincount(labels, groups != any_group[labels]) == 0


def _pairs(groups: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the group and the class of each combination that occurs."""
    n_classes = int(labels.max()) + 1
    # Asked for counts, NumPy sorts, which is faster than its hashing.
    return np.divmod(np.unique(groups * n_classes + labels, return_counts=True)[0], n_classes)


def _runs(labels: np.ndarray) -> np.ndarray:
    """Number runs of consecutive rows, each of which ends once it has its share of any class.

    A stretch of one label, such as the windows of a trial, is never cut, unless it is most of its
    class. The rows are then sorted by class, and its runs hold nothing else.

    Each cut may part a person's samples, so a class has one run for each fold. A sorted class has
    two, since it may be sorted by scale or place too, and every fold should train on each part.
    """
    n, sizes = len(labels), np.bincount(labels)
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    lengths = np.diff(starts, append=n)
    is_long = 2 * lengths > np.maximum(sizes[labels[starts]], 2)
    may_start = np.append(is_long.repeat(lengths), True)
    may_start[starts] = True
    allowed = np.flatnonzero(may_start)

    # A run that holds a row ends before the row of that class which would exceed the share.
    order = labels.argsort(kind="stable")
    n_runs = np.full(len(sizes), N_FOLDS)
    n_runs[labels[starts[is_long]]] *= 2
    shares = np.ceil(sizes / n_runs).astype(int)
    excess = np.arange(n) + shares[labels[order]]
    ends = np.empty(n, int)
    ends[order] = np.where(excess < sizes.cumsum()[labels[order]], order[excess.clip(max=n - 1)], n)
    for border in starts[is_long], (starts + lengths)[is_long]:
        ends[border[border > 0] - 1] = border[border > 0]
    ends = np.minimum.accumulate(ends[::-1])[::-1]

    cuts = [0]
    while cuts[-1] < n:
        cuts.append(allowed[allowed.searchsorted(ends[cuts[-1]])])
    return np.arange(len(cuts) - 1).repeat(np.diff(cuts))
