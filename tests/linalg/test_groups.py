import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from riemann_sklearn._linalg.groups import Groups, Partition


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1), st.integers(1, 20))
def test_tasks_are_full_and_cover_the_chosen_groups_once(groups, length):
    sizes, is_chosen = map(np.array, zip(*groups, strict=True))
    owners = np.arange(len(sizes)).repeat(sizes)
    groups = Groups(np.arange(len(owners)), np.ones(len(owners)), np.r_[0, sizes.cumsum()])
    tasks = groups.tasks(length, np.flatnonzero(is_chosen).tolist())
    covered = [
        [(k, row) for k, start, stop in task for row in range(start, stop)] for task in tasks
    ]
    assert all(len(task) == length for task in covered[:-1])
    assert [pair for task in covered for pair in task] == [
        (k, row) for row, k in enumerate(owners) if is_chosen[k]
    ]


def test_staggered_representatives_miss_no_class_of_a_repeating_order():
    groups = Partition.whole(np.ones(16_000)).groups
    counts = np.bincount(groups.representatives(1000, staggered=True)[0] % 4, minlength=4)
    assert counts.min() > 200
