"""A permutation test of whether classes of matrices differ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_samples
from .._checks.groups import encode_groups
from .._checks.limits import MAX_PERMUTATIONS
from .._checks.parameters import RandomStateLike, check_number, draw_seed
from .._linalg.chunks import chunks
from ..geometry import pairwise_distances


class PermutationResult(NamedTuple):
    """The pseudo-F statistic, its p-value, and its value under each permutation."""

    statistic: float
    pvalue: float
    null_distribution: np.ndarray


def permutation_test(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    metric: str = "riemann",
    n_permutations: int = 999,
    random_state: RandomStateLike = 0,
    n_jobs: int | None = None,
) -> PermutationResult:
    """Test whether the classes' matrices differ, by PERMANOVA [1]_.

    The statistic is the pseudo-F of the squared distances: their variance between classes over that
    within. Like an analysis of variance, it also responds to classes of unequal spread and size.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices, real or Hermitian.
    y : array-like of shape (n,)
        Labels of two or more classes.
    groups : array-like of shape (n,), optional
        Each sample's person or session, if samples are not independent. In a group of several
        classes, the labels are shuffled within it. Groups of one class trade labels as wholes.
    metric : str, default="riemann"
        As in :func:`riemann_sklearn.geometry.distance`.
    n_permutations : int, default=999
        The number of random permutations. The least p-value is ``1 / (n_permutations + 1)``.
    random_state : int, RandomState or Generator, default=0
        Seeds the permutations.
    n_jobs : int, optional
        Number of threads for the distances.

    Returns
    -------
    statistic : float
        The pseudo-F, which is about 1 if the classes do not differ.
    pvalue : float
        The share of the labellings, the given one included, whose statistic is at least as large.
    null_distribution : ndarray of shape (n_permutations,)
        The statistic under each permutation.

    See Also
    --------
    sklearn.model_selection.permutation_test_score : Tests a classifier's score, far more slowly.

    References
    ----------
    .. [1] M. Anderson, "A new method for non-parametric multivariate analysis of variance", Austral
       Ecology 26, 2001.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.stats import Wishart, permutation_test
    >>> X = np.vstack([Wishart(c * np.eye(3), 20).rvs(30, c) for c in (2, 3)])
    >>> permutation_test(X, np.repeat(["rest", "task"], 30)).pvalue
    0.001
    """
    check_number("n_permutations", n_permutations, 1, MAX_PERMUTATIONS, integer=True)
    n = len(as_samples(X))
    classes, labels = encode_groups(y, n, "y")
    if not 1 < len(classes) < n:
        raise ValueError(
            f"y has {len(classes)} different labels for {n} samples. The test needs two or more "
            "classes, of which one has several samples."
        )
    units, strata = _exchangeable(labels, encode_groups(groups, n)[1])
    unit_labels = np.empty(len(strata), labels.dtype)
    unit_labels[units] = labels
    members = np.split(strata.argsort(kind="stable"), np.bincount(strata).cumsum()[:-1])
    if len(strata) == len(classes):
        raise ValueError(
            "Each class lies in one group, so a difference between classes cannot be told from one "
            "between groups. Record more groups, or leave out `groups` to compare just these."
        )

    squares = pairwise_distances(X, metric=metric, squared=True, n_jobs=n_jobs)
    total = squares.sum() / (2 * n)
    rng = np.random.default_rng(draw_seed(random_state))
    sums = [_within_sums(squares, labels[None], len(classes))]
    for rows in chunks(n_permutations, n):
        shuffled = np.tile(unit_labels, (rows.stop - rows.start, 1))
        for stratum in members:
            shuffled[:, stratum] = rng.permuted(shuffled[:, stratum], axis=1)
        sums.append(_within_sums(squares, shuffled[:, units], len(classes)))

    within = np.concatenate(sums)
    # Labellings that differ only in the classes' names tie, but for rounding.
    pvalue = np.mean(within <= within[0] + 1e-12 * total)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = (total - within) / within * (n - len(classes)) / (len(classes) - 1)
    return PermutationResult(float(statistics[0]), float(pvalue), statistics[1:])


def _exchangeable(labels: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's unit, which has one label, and the stratum that each unit trades in."""
    one_label = np.empty(groups.max() + 1, labels.dtype)
    one_label[groups] = labels
    is_mixed = (np.bincount(groups, labels != one_label[groups]) > 0)[groups]
    keys = np.where(is_mixed, len(one_label) + np.arange(len(labels)), groups)
    _, firsts, units = np.unique(keys, return_index=True, return_inverse=True)
    return units, np.unique(np.where(is_mixed, groups, -1)[firsts], return_inverse=True)[1]


def _within_sums(squares: np.ndarray, labellings: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the sum of squares within classes, for each row of labels (permutations, n)."""
    within = np.zeros(len(labellings))
    # The last class's sums are what the others leave, which halves the work for two classes.
    rest = np.tile(squares.sum(axis=0), (len(labellings), 1))
    for label in range(n_classes):
        members = (labellings == label).astype(float)
        sums = members @ squares if label < n_classes - 1 else rest
        within += np.einsum("pn,pn->p", sums, members) / (2 * members.sum(axis=1))
        rest -= sums
    return within.clip(0)
