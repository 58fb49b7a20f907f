"""Spatial folds for a raster of labels."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ..._checks.parameters import check_number
from ..._linalg.chunks import chunks
from ..._rasters.frames import is_data_array, rows_first
from ..._rasters.labels import encode_labels, label_table
from ..._rasters.scene import Scene


def block_splits(
    labels: Any, block_size: int = 64, margin: int | None = None, *, unlabelled: Any = "auto"
) -> list[tuple[Any, Any]]:
    """Split labels by the colours of a chessboard, so that no test pixel is near a training one.

    Neighbouring pixels are nearly the same sample, so a random split of pixels flatters any
    classifier. Choose squares that are larger than the fields or objects of the scene.

    Parameters
    ----------
    labels : array, masked array or DataArray of shape (rows, cols)
        Whole numbers or strings.
    block_size : int, default=64
        The side of a square in pixels.
    margin : int, optional
        The pixels inside each edge of a square that are left out. By default, an eighth of it.
    unlabelled : "auto", None, value or list of values, default="auto"
        What is no class, as for :func:`open_labels`.

    Returns
    -------
    list of (train, test)
        Two folds, which swap the colours. Each side is a raster like `labels`, with 0 or ""
        in place of the labels that it does not get. Where 0 could be taken for a class, they
        are masked too. The folds may share these arrays.

    Warns
    -----
    UserWarning
        If a class lies on one colour only. It cannot be tested, and is left out of the test sides.

    See Also
    --------
    riemann_sklearn.SceneClassifier : Its `fit` and `score` take these rasters.
    held_out_report : Does the whole test, also on polygons and chips.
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
    (codes,), classes, _ = encode_labels(labels, unlabelled=unlabelled)
    colours = _chessboard(codes.shape, block_size, margin)
    sides = [codes * (colours == colour) for colour in (1, -1)]
    counts = list(map(count_classes, sides))
    is_shared = np.all(counts, axis=0)
    if not is_shared.any():
        raise ValueError(
            f"No class has labels on both colours of a chessboard of {block_size}-pixel squares. "
            "Label each class in more places, or lower block_size."
        )
    if len(untested := classes[~is_shared[1 : len(classes) + 1]]):
        warnings.warn(
            f"These classes are not tested, as they do not lie on both colours of the chessboard: "
            f"{', '.join(map(str, untested))}. Label them in more places, or lower block_size.",
            stacklevel=2,
        )
    frame = rows_first(labels) if is_data_array(labels) else None
    # A bare 0 marks the gaps unless "auto" would read it, or a class, otherwise.
    n_fewest = min(np.count_nonzero(own) for own in counts)
    needs_mask = classes.dtype.kind != "U" and (classes.min() <= 0 or n_fewest == 1 < len(classes))

    def decode(side: np.ndarray) -> Any:
        if frame is not None:  # Its coordinates may be all that lays it on the scene.
            table = label_table(classes)
            return Scene(None, frame).wrap(table[side], "label", gap=table[0])
        values = np.append(np.zeros(1, classes.dtype), classes)[side]
        return np.ma.MaskedArray(values, side == 0) if needs_mask else values

    trains = list(map(decode, sides))
    tests = [decode(side * is_shared[side]) for side in sides] if len(untested) else trains
    return [(trains[0], tests[1]), (trains[1], tests[0])]


def count_classes(codes: np.ndarray) -> np.ndarray:
    """Return the pixels (256,) of each code, with none for the unlabelled."""
    rows = (codes[part] for part in chunks(len(codes), codes.shape[1], multiple=1))
    return np.sum([np.bincount(part[part > 0], minlength=256) for part in rows], axis=0)


def _chessboard(shape: tuple[int, ...], block_size: int, margin: int | None = None) -> np.ndarray:
    """Return 1 and -1 on alternate squares, and 0 in their margins."""
    check_number("block_size", block_size, 1, 2**31, integer=True)
    margin = block_size // 8 if margin is None else margin
    check_number("margin", margin, 0, (block_size - 1) // 2, integer=True)
    down, across = (
        np.where((margin <= inside) & (inside < block_size - margin), 1 - 2 * (squares % 2), 0)
        for squares, inside in (np.divmod(np.arange(n), block_size) for n in shape)
    )
    return np.outer(down.astype("i1"), across.astype("i1"))
