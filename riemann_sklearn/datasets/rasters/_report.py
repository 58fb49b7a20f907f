"""How well a model maps ground that it was not trained on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from sklearn.base import clone

from ..._base.folds import make_folds
from ..._checks.groups import encode_groups
from ..._rasters.grids import Region
from ..._rasters.labels import encode_labels
from ..._rasters.scene import as_list, as_scene
from ..._rasters.tiles import SIDE, squares
from ...scenes._ground import Groups, find_groups
from ...scenes._points import draw_labelled
from ._blocks import count_classes

#: The labelled pixels that show which groups hold which classes.
_SAMPLE = 10**5
#: A fold maps tiles until it has met this many labels, which give its accuracy to about two
#: points, but no more pixels than six whole tiles have.
_ENOUGH_LABELS, _MOST_AREA = 600, 6 * SIDE**2
_TOO_FEW = "too few classes lie in more than one of them. Label each class in more places."
_NOT_TESTED = "Only labelled pixels were tested. Mixed ground and other scenes may be mapped worse."


@dataclass(frozen=True)
class HeldOutReport:
    """What :func:`held_out_report` found. Printing it gives a table."""

    #: The labels (K,).
    classes: np.ndarray
    #: The tested pixels (K, K), by their true class and then the predicted one.
    confusion: np.ndarray
    #: What was held out, and what was taken as unlabelled, in words.
    held_out: str
    unlabelled: str
    #: The number of labelled pixels.
    n_labelled: int
    #: Why a fold could not be tested, if one could not.
    problem: str = ""

    @property
    def accuracy(self) -> float:
        """Return the share of the tested pixels that is right, or NaN if there are none."""
        return float(self.confusion.trace() / (self.confusion.sum() or np.nan))

    def __str__(self) -> str:
        head = f"{self.n_labelled:,} pixels are labelled. Unlabelled: {self.unlabelled}."
        if not (total := self.confusion.sum()):
            return f"{head}\nNo held-out accuracy on {self.held_out}: {self.problem or _TOO_FEW}"
        right = self.confusion.diagonal()
        actual, claimed = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        # A name must not move the cursor, or start a line.
        names = [name if name.isprintable() else repr(name) for name in map(str, self.classes)]
        width = max(8, *map(len, names), len(f"{total:,}"))
        lines = [head, f"Held out: {total:,} pixels, in {self.held_out}.", ""]
        lines.append(f"{'Class':>{width}}{'pixels':>12}{'recall':>9}{'precision':>11}")
        for name, n_actual, n_claimed, n_right in zip(names, actual, claimed, right, strict=True):
            precision = f"{100 * n_right / n_claimed:.1f}" if n_claimed else "-"
            scores = f"{100 * n_right / max(n_actual, 1):>9.1f}{precision:>11}"
            untested = "   not tested: label it in more places"
            lines.append(f"{name:>{width}}{n_actual:>12,}{scores if n_actual else untested}")
        lines += ["", "Confusion, with a row for each true class:"]
        for name, row in [("", names), *zip(names, self.confusion, strict=True)]:
            lines.append(" ".join(f"{entry:>{width}}" for entry in [name, *row]))
        recalls = right[actual > 0] / actual[actual > 0]
        chance = (actual / total) @ (claimed / total)
        kappa = f", kappa {(self.accuracy - chance) / (1 - chance):.1%}" if len(recalls) > 1 else ""
        lines += ["", f"Accuracy {self.accuracy:.1%}, class average {recalls.mean():.1%}{kappa}."]
        lines += [f"A fold was not tested: {self.problem}"] if self.problem else []
        return "\n".join([*lines, _NOT_TESTED])


def held_out_report(
    model: Any, scene: Any, labels: Any, block_size: int | None = None, groups: Any = None
) -> HeldOutReport:
    """Test each fifth of the labels with a model that learned from the rest.

    Neighbouring pixels are nearly the same sample, so labels are held out in groups: whole chips
    if several scenes have labels; otherwise whole polygons, if :func:`open_labels` read them;
    otherwise blocks of ground. Labels within a quarter of a block from a tested one are not
    learned from either. A class that lies in one group cannot be tested, and the report says so.
    A large lazy scene is tested on a sample of its tiles that holds every class.

    The accuracy is that of the whole map if the labels are dense or drawn at random. Polygons in
    pure, typical places flatter it, and equal numbers of each class give the class average.

    Parameters
    ----------
    model : SceneClassifier
        It is cloned, and left as it is.
    scene : array or DataArray, or a list of them
        As for its `fit`.
    labels : array or DataArray of shape (rows, cols), or a list of them
        As for its `fit`.
    block_size : int, optional
        Hold out blocks of this side in any case. By default, four span the labelled area.
    groups : array of shape (rows, cols), or a list with such an array or a name for each scene
        Hold out these groups, as for its `fit`.

    Returns
    -------
    report
        It prints as a table, and has the attributes `classes`, `confusion` (true by predicted
        class), `accuracy`, `held_out` and `unlabelled`.

    See Also
    --------
    block_splits : Gives two folds of a chessboard, to train and score on.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import SceneClassifier
    >>> from riemann_sklearn.datasets import held_out_report
    >>> labels = np.tile(np.repeat([1, 2], 32), (64, 1))
    >>> image = np.random.default_rng(0).normal(labels, 0.1)
    >>> report = held_out_report(SceneClassifier(random_state=0), image, labels)
    >>> print(report.held_out, round(report.accuracy, 1))
    blocks of 16 x 16 1.0
    """
    scenes = as_list(scene)
    checked = list(map(as_scene, scenes))
    codes, classes, unlabelled = encode_labels(labels, checked, model.unlabelled)
    ground = find_groups(checked, labels, codes, groups, block_size)
    # It learns from the codes, and is scored on whatever ground is held out, however unfamiliar.
    tester = clone(model).set_params(unlabelled=0, allow_unfamiliar=True)
    if isinstance(model.class_weight, dict):
        weights = [model.class_weight.get(label, 1) for label in classes.tolist()]
        tester.set_params(class_weight=dict(enumerate(weights, 1)))
    confusion, problem = np.zeros((256, 256), int), ""
    for train, test in _splits(codes, len(classes), ground):
        try:
            confusion += _test_fold(tester, scenes, train, test, ground)
        except ValueError as error:
            problem = str(error)
    n_labelled, known = sum(map(np.count_nonzero, codes)), np.s_[1 : len(classes) + 1]
    confusion = confusion[known, known]
    return HeldOutReport(classes, confusion, ground.words, unlabelled, n_labelled, problem)


def _splits(
    codes: list[np.ndarray], n_classes: int, ground: Groups
) -> Iterator[tuple[list[np.ndarray], list[np.ndarray]]]:
    """Yield the codes to train on and to test, for each fold of the groups."""
    points = draw_labelled(codes, n_classes, _SAMPLE, np.random.default_rng(0))[0]
    names, groups = encode_groups(points.values_in(ground.rasters), len(points.rows))
    groups, classes = np.divmod(np.unique(groups * n_classes + points.classes), n_classes)
    folds = make_folds(classes, groups)
    for fold in range(folds.max() + 1):
        held = np.take(names, groups[folds == fold])
        masks = [np.isin(raster, held, kind="sort") for raster in ground.rasters]
        test = [own * mask for own, mask in zip(codes, masks, strict=True)]
        train = [own - tested for own, tested in zip(codes, test, strict=True)]
        if ground.block_size:  # A field may lie on both sides of a block's border.
            near = (ndimage.maximum_filter(own, ground.block_size // 4 * 2 + 1) for own in test)
            train = [own * (other == 0) for own, other in zip(train, near, strict=True)]
        yield train, test


def _test_fold(
    model: Any, scenes: list[Any], train: list[np.ndarray], test: list[np.ndarray], ground: Groups
) -> np.ndarray:
    """Return the confusion (256, 256) of the codes. Classes that `train` lacks are not tested."""
    is_trained = np.sum(list(map(count_classes, train)), axis=0) > 0
    test = [own * is_trained[own] for own in test]
    if is_trained.sum() < 2 or not any(own.any() for own in test):
        raise ValueError(_TOO_FEW)
    used = [i for i, own in enumerate(train) if own.any()]
    groups = None if ground.block_size else [ground.rasters[i] for i in used]
    model.fit([scenes[i] for i in used], [train[i] for i in used], groups)
    confusion, maps = np.zeros(256**2, int), {}
    for index, window in _test_windows(test):
        if index not in maps:
            maps[index] = model.predict(scenes[index])
        pairs = 256 * test[index][window].astype(int) + np.asarray(maps[index][window])
        confusion += np.bincount(pairs.ravel(), minlength=256**2)
    return confusion.reshape(256, 256)


def _test_windows(codes: list[np.ndarray]) -> Iterator[tuple[int, Region]]:
    """Pick tiles with labels: a few from all over the scenes, and more until each class has one."""
    tiles = [(i, window) for i, own in enumerate(codes) for window in squares(own.shape, SIDE)]
    seen, area = np.zeros(256, int), 0
    for k in np.random.default_rng(0).permutation(len(tiles)):
        index, window = tiles[k]
        counts = count_classes(codes[index][window])
        wants_more = area < SIDE**2 or (seen.sum() < _ENOUGH_LABELS and area < _MOST_AREA)
        if counts[seen == 0].any() or (counts.any() and wants_more):
            seen, area = seen + counts, area + codes[index][window].size
            yield index, window
