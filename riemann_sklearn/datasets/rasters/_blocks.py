"""Spatial folds for a raster of labels."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ..._checks.parameters import check_number
from ..._rasters.labels import as_labels, is_labelled


def block_splits(
    labels: Any, block_size: int = 64, margin: int | None = None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split labels by the colours of a chessboard, so that no test pixel is near a training one.

    Neighbouring pixels are nearly the same sample, so a random split of pixels flatters any
    classifier. Choose squares that are larger than the fields or objects of the scene.

    Parameters
    ----------
    labels : array, masked array or DataArray of shape (rows, cols)
        Whole numbers or strings. Zero, NaN, "" and masked pixels are unlabelled.
    block_size : int, default=64
        The side of a square in pixels.
    margin : int, optional
        The pixels inside each edge of a square that are left out. By default, an eighth of it.

    Returns
    -------
    list of (train, test)
        Two folds, which swap the colours. Each side is a raster like `labels`, with zero in place
        of the labels that it does not get. The folds may share these arrays.

    Warns
    -----
    UserWarning
        If a class lies on one colour only. It cannot be tested, and is left out of the test sides.

    See Also
    --------
    riemann_sklearn.SceneClassifier : Its `fit` and `score` take these rasters.
    disjoint_splits : The same idea for patches of textures.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.datasets import block_splits
    >>> train, test = block_splits(np.full((4, 12), 7), block_size=4, margin=1)[0]
    >>> print(train[1], test[1], sep="\\n")
    [0 7 7 0 0 0 0 0 0 7 7 0]
    [0 0 0 0 0 7 7 0 0 0 0 0]
    """
    check_number("block_size", block_size, 1, 2**31, integer=True)
    margin = block_size // 8 if margin is None else margin
    check_number("margin", margin, 0, (block_size - 1) // 2, integer=True)
    raster = as_labels(labels)
    # Along each axis: 1 and -1 on alternate squares, and 0 in the margins.
    down, across = (
        ((1 - 2 * (squares % 2)) * ((margin <= inside) & (inside < block_size - margin))).astype(
            "i1"
        )
        for squares, inside in (np.divmod(np.arange(n), block_size) for n in raster.shape)
    )
    colours, blank = np.outer(down, across), np.zeros((), raster.dtype)
    sides = [np.where(colours == colour, raster, blank) for colour in (1, -1)]
    first, second = (np.unique(side[is_labelled(side)]) for side in sides)
    if not len(shared := np.intersect1d(first, second)):
        raise ValueError(
            f"No class has labels on both colours of a chessboard of {block_size}-pixel squares. "
            "Label each class in more places, or lower block_size."
        )
    tests = sides
    if len(untested := np.setdiff1d(raster[is_labelled(raster)], shared)):
        warnings.warn(
            f"These classes are not tested, as they do not lie on both colours of the chessboard: "
            f"{', '.join(map(str, untested))}. Label them in more places, or lower block_size.",
            stacklevel=2,
        )
        tests = [np.where(np.isin(side, shared), side, blank) for side in sides]
    return [(sides[0], tests[1]), (sides[1], tests[0])]
