"""How well a model maps ground that it was not trained on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from sklearn.base import clone

from ..._rasters.grids import Region
from ..._rasters.labels import encode_labels
from ..._rasters.scene import as_list, as_scene
from ..._rasters.tiles import SIDE, squares
from ._blocks import chessboard, count_classes

#: A fold maps this many pixels: at least, and at most while it has met few labelled ones.
_LEAST_AREA, _MOST_AREA, _FEW_LABELS = 4 * SIDE**2, 20 * SIDE**2, 2000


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
            return f"{head}\nNo held-out accuracy on {self.held_out}: {self.problem}"
        actual, claimed = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        right = self.confusion.diagonal()
        # A name must not move the cursor, or start a line.
        names = [name if name.isprintable() else repr(name) for name in map(str, self.classes)]
        width = max(8, *map(len, names))
        lines = [head, f"Held out: {total:,} pixels, in {self.held_out}.", ""]
        lines.append(f"{'Class':>{width}}{'pixels':>12}{'recall':>9}{'precision':>11}")
        for name, n_actual, n_claimed, n_right in zip(names, actual, claimed, right, strict=True):
            precision = f"{100 * n_right / n_claimed:.1f}" if n_claimed else "-"
            scores = f"{100 * n_right / max(n_actual, 1):>9.1f}{precision:>11}"
            untested = "   not tested: label it in more places"
            lines.append(f"{name:>{width}}{n_actual:>12,}{scores if n_actual else untested}")
        recalls = right[actual > 0] / actual[actual > 0]
        chance = (actual / total) @ (claimed / total)
        kappa = f", kappa {(self.accuracy - chance) / (1 - chance):.1%}" if len(recalls) > 1 else ""
        lines += ["", f"Accuracy {self.accuracy:.1%}, class average {recalls.mean():.1%}{kappa}."]
        return "\n".join(lines + [f"One half was not tested: {self.problem}"] * bool(self.problem))


def held_out_report(
    model: Any, scene: Any, labels: Any, block_size: int | None = None
) -> HeldOutReport:
    """Train on each half of the labels, and test on the other.

    Neighbouring pixels are nearly the same sample, so the halves are made of whole chips if there
    are several scenes; otherwise of whole polygons, if :func:`open_labels` read shapes; otherwise
    of the squares of a chessboard. A large lazy scene is tested on a sample of its tiles that
    holds every class.

    Parameters
    ----------
    model : SceneClassifier
        It is cloned, and left as it is.
    scene : array or DataArray, or a list of them
        As for its `fit`.
    labels : array or DataArray of shape (rows, cols), or a list of them
        As for its `fit`.
    block_size : int, optional
        Hold out squares of this side in any case. By default they have 64 pixels, or a quarter of
        a small scene.

    Returns
    -------
    report
        It prints as a table, and has the attributes `classes`, `confusion` (true by predicted
        class), `accuracy`, `held_out` and `unlabelled`.

    See Also
    --------
    block_splits : Gives the chessboard's folds themselves.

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
    are_shapes = getattr(as_list(labels)[0], "attrs", {}).get("drawn_as") == "shapes"
    if block_size is None and sum(own.any() for own in codes) > 1:
        held_out, sides = "whole chips", _alternate_chips(codes)
    elif block_size is None and are_shapes:
        held_out, sides = "whole polygons or points", list(map(_alternate_shapes, codes))
    else:
        size = max(min(64, max(codes[0].shape) // 4), 1) if block_size is None else block_size
        held_out, sides = f"blocks of {size} x {size}", [chessboard(c.shape, size) for c in codes]
    halves = [[own * (s == side) for own, s in zip(codes, sides, strict=True)] for side in (1, -1)]
    confusion, problem = np.zeros((256, 256), int), ""
    # It learns from the codes, and is scored on whatever ground is held out, however unfamiliar.
    tester = clone(model).set_params(unlabelled=0, allow_unfamiliar=True)
    for train, test in halves, halves[::-1]:
        try:
            confusion += _test_fold(tester, scenes, train, test)
        except ValueError as error:
            problem = str(error)
    n_labelled, known = sum(map(np.count_nonzero, codes)), np.s_[1 : len(classes) + 1]
    confusion = confusion[known, known]
    return HeldOutReport(classes, confusion, held_out, unlabelled, n_labelled, problem)


def _alternate_chips(codes: list[np.ndarray]) -> list[Any]:
    """Give the chips to each side in turn. Those with the same classes follow each other."""
    kinds = [np.flatnonzero(count_classes(own)).tolist() for own in codes]
    ranks = np.argsort(sorted(range(len(codes)), key=kinds.__getitem__))
    return list(1 - 2 * (ranks % 2))


def _alternate_shapes(codes: np.ndarray) -> np.ndarray:
    """Give each class's shapes to each side in turn, by size. Those that touch stay together."""
    sides = np.zeros(codes.shape, np.int8)
    for code, box in enumerate(ndimage.find_objects(codes), 1):
        if box is not None:
            inside = codes[box] == code
            shapes = ndimage.label(inside, np.ones((3, 3)))[0][inside] - 1
            ranks = np.argsort(np.argsort(-np.bincount(shapes), kind="stable"))
            sides[box][inside] = (1 - 2 * (ranks % 2))[shapes]
    return sides


def _test_fold(
    model: Any, scenes: list[Any], train: list[np.ndarray], test: list[np.ndarray]
) -> np.ndarray:
    """Return the confusion (256, 256) of the codes. Classes that `train` lacks are not tested."""
    is_trained = np.sum(list(map(count_classes, train)), axis=0) > 0
    test = [own * is_trained[own] for own in test]
    if is_trained.sum() < 2 or not any(own.any() for own in test):
        raise ValueError("too few classes lie in both halves. Label each class in more places.")
    used = [i for i, own in enumerate(train) if own.any()]
    model.fit([scenes[i] for i in used], [train[i] for i in used])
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
        enough = _MOST_AREA if seen.sum() < _FEW_LABELS else _LEAST_AREA
        if counts[seen == 0].any() or (counts.any() and area < enough):
            seen, area = seen + counts, area + codes[index][window].size
            yield index, window
