"""Splits and corruptions for experiments on textures."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..._checks.images import as_images
from ..._checks.parameters import check_choice, check_number

_N_SPLITS = 4


def disjoint_splits(textures: Bunch) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split patches so that no training patch shares a pixel with a test patch.

    A class with several specimens trains on half of them and tests on the others. An image whose
    specimen is not known counts as one. A class with one image trains on its left, right, top and
    bottom half in turn, tests on the opposite half, and leaves out the patches that straddle them.

    Parameters
    ----------
    textures : sklearn.utils.Bunch
        What :func:`load_textures` returned.

    Returns
    -------
    list of (train, test)
        Four pairs of index arrays, usable as ``cv=``.

    See Also
    --------
    load_textures : Read a folder as patches.

    Examples
    --------
    >>> from riemann_sklearn.datasets import disjoint_splits, load_textures
    >>> [(len(train), len(test)) for train, test in disjoint_splits(load_textures())]
    [(195, 195), (195, 195), (195, 195), (195, 195)]
    """
    # Per way of cutting, each patch's side: -1, 1, or 0 if it straddles the cut.
    sides = np.zeros((_N_SPLITS // 2, len(textures.target)), int)
    for label in np.unique(textures.target):
        rows = np.flatnonzero(textures.target == label)
        ranks = _specimen_ranks(textures, rows)
        if ranks.any():
            sides[:, rows] = np.where([ranks <= ranks.max() / 2, ranks % 2 == 0], -1, 1)
            continue
        size = np.shape(textures.images[rows[0]])
        cuts = [_halves(textures.positions[rows, axis], size[axis]) for axis in (1, 0)]
        cuts = [cut for cut in cuts if cut.min() < 0 < cut.max()]
        if not cuts:
            raise ValueError(
                f"Class '{textures.target_names[label]}' has one image, which does not hold two "
                "patches that share no pixel. Lower patch_size, or add images in a subfolder."
            )
        sides[:, rows] = cuts[0], cuts[-1]  # A narrow image is cut the same way twice.
    return [
        (np.flatnonzero(side == train), np.flatnonzero(side == -train))
        for side in sides
        for train in (-1, 1)
    ]


def _specimen_ranks(textures: Bunch, rows: np.ndarray) -> np.ndarray:
    """Number the specimens of one class's patches from 0, or its images if it has one specimen."""
    sources, ranks = np.unique(textures.source[rows], return_inverse=True)
    if "specimens" not in textures or len(set(textures.specimens[sources])) == 1:
        return ranks
    numbers: dict[str, int] = {}
    in_order = [numbers.setdefault(name, len(numbers)) for name in textures.specimens[sources]]
    return np.array(in_order)[ranks]


def _halves(starts: np.ndarray, size: int) -> np.ndarray:
    middle = (starts.min() + starts.max() + size) / 2
    return (starts >= middle).astype(int) - (starts + size <= middle)


def add_luminosity_gradient(
    images: Any, low: float = 0.1, high: float = 1.0, direction: str = "horizontal"
) -> np.ndarray | list[np.ndarray]:
    """Multiply images by a linear ramp, which is how Ilea's experiment makes outliers.

    Parameters
    ----------
    images : array-like of shape (n, h, w) or (n, h, w, channels), or list of images
        They are not modified.
    low, high : float, default=0.1 and 1
        The factors at the first and at the last column or row.
    direction : {"horizontal", "vertical"}, default="horizontal"
        The direction in which the light changes.

    Returns
    -------
    ndarray or list
        Floating-point images of the same shapes.

    See Also
    --------
    load_textures : Read a folder as patches.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.datasets import add_luminosity_gradient
    >>> add_luminosity_gradient(np.full((1, 2, 4), 10))[0, 0]
    array([ 1.,  4.,  7., 10.])
    """
    check_choice("direction", direction, ("horizontal", "vertical"))
    check_number("low", low, 0, 1e100)
    check_number("high", high, 0, 1e100)
    axis = -2 if direction == "horizontal" else -3

    def lit(pixels: np.ndarray, original: Any) -> np.ndarray:
        dtype = np.result_type(pixels.dtype if pixels.dtype.kind == "f" else float, np.float32)
        ramp = np.linspace(low, high, pixels.shape[axis], dtype=dtype)
        return (pixels * ramp.reshape(-1, *[1] * (-1 - axis))).reshape(np.shape(original))

    if not len(images):  # A sweep over the number of outliers begins with none.
        return np.array(images, dtype=float)
    checked = as_images(images)
    if isinstance(checked, np.ndarray):
        return lit(checked, images)
    return [lit(*pair) for pair in zip(checked, images, strict=True)]
