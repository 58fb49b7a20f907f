"""Label maps of whole scenes."""

from __future__ import annotations

import functools
import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from .._checks.errors import BeyondRepairError, SampleError
from .._checks.limits import MAX_SIZE
from .._checks.parameters import check_n_jobs
from .._linalg.streams import is_dask
from .._rasters.labels import smallest_dtype
from .._rasters.scene import as_scene
from .._rasters.tiles import Tile, map_tiles
from .classifier import SceneClassifier

#: The entries of the matrices in one tile.
_TILE_ENTRIES = 2**18
#: What became of a pixel.
_LABELLED, _NO_DATA, _BEYOND_REPAIR = range(3)


def predict_map(
    estimator: Any, scene: Any, *, n_jobs: int | None = None, verbose: bool = False
) -> Any:
    """Label every pixel of a scene, in bounded memory.

    Parameters
    ----------
    estimator : fitted estimator or Pipeline
        Anything whose `predict` takes matrices.
    scene : array, masked array, memmap, Dask array or DataArray
        Shape (rows, cols, m, m) or (rows, cols, F, m, m). A pixel has no data if a matrix of
        it is all zero, or if any entry is NaN, infinite, masked or the no-data value.
    n_jobs : int, optional
        Number of threads. Dask arrays use Dask's scheduler instead.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    masked array or DataArray of shape (rows, cols)
        The labels, masked where there is no data. A Dask array gives a lazy one. A DataArray
        gives a DataArray with the same georeferencing, and a no-data value that is no label.

    Warns
    -----
    UserWarning
        If pixels were masked because a :class:`Regularizer` found them beyond repair. It says
        how many; for a Dask array, chunk by chunk.

    See Also
    --------
    SceneClassifier : Uses each pixel's surroundings too, which is far more accurate.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import HuberCentroidClassifier, predict_map
    >>> model = HuberCentroidClassifier().fit([np.eye(2), 9 * np.eye(2)], [1, 2])
    >>> scene = np.array([[1.5, 0.0, 8.0]])[..., None, None] * np.eye(2)
    >>> print(predict_map(model, scene))
    [[1 -- 2]]
    """
    if isinstance(estimator, SceneClassifier):
        raise ValueError("A SceneClassifier maps whole scenes itself. Call its predict(scene).")
    check_is_fitted(estimator)
    check_n_jobs(n_jobs)
    given = as_scene(scene, max_channels=MAX_SIZE)
    frame, shape = given.frame, given.data.shape
    if len(shape) < 4:
        raise ValueError(f"scene must be (rows, cols, m, m) or (rows, cols, F, m, m); got {shape}.")
    classes, sample_shape = getattr(estimator, "classes_", None), shape[2:]
    dtype = np.dtype(float if is_regressor(estimator) else int)
    dtype = dtype if classes is None else np.asarray(classes).dtype
    example = np.empty((), [("label", dtype), ("state", np.uint8)])
    label = functools.partial(_label_tile, estimator, sample_shape, example.dtype)
    side = max(math.isqrt(_TILE_ENTRIES // math.prod(sample_shape)), 4)
    found = map_tiles(label, [given], example, side=side, n_jobs=n_jobs, verbose=verbose)
    gap = None if frame is None else _free_value(classes, dtype)
    finish = functools.partial(_mark_gaps, gap)
    labels = found.map_blocks(finish, meta=finish(found._meta)) if is_dask(found) else finish(found)
    return labels if frame is None else given.wrap(labels, "label", gap=gap)


def _free_value(classes: np.ndarray | None, dtype: np.dtype) -> Any:
    """Return a value for gaps that is no label, in a type that holds the labels too."""
    if dtype.kind not in "biu":
        return np.array(np.nan if dtype.kind == "f" else "", dtype)[()]
    if classes is None:  # Clusters count from 0, and outliers are -1.
        return np.int32(-2)
    gap = int(classes.min()) - 1 if 0 in classes else 0
    return smallest_dtype(np.append(classes, gap)).type(gap)


def _label_tile(
    estimator: Any, sample_shape: tuple[int, ...], dtype: np.dtype, tile: Tile, pixels: np.ndarray
) -> np.ndarray:
    """Return each pixel's label and state."""
    # A matrix's sum of moduli tells both kinds of gap, far sooner than any() over its small axes.
    sums = np.einsum("yxfi->fyx", np.abs(pixels).reshape(*pixels.shape[:3], -1), dtype=float)
    valid = ((sums > 0) & (sums < np.inf)).all(axis=0)
    found = np.zeros(valid.shape, dtype)
    found["state"][~valid] = _NO_DATA
    while valid.any():
        try:
            found["label"][valid] = estimator.predict(pixels[valid].reshape(-1, *sample_shape))
            break
        except BeyondRepairError as error:
            hopeless = tuple(np.argwhere(valid)[np.unique(error.indices)].T)
            valid[hopeless], found["state"][hopeless] = False, _BEYOND_REPAIR
        except SampleError as error:
            row, column = np.argwhere(valid)[error.index] + tile.corner
            pixel = f"The pixel at (row, column) ({row}, {column})"
            raise ValueError(f"{pixel} {error.problem}") from error
    return found


def _mark_gaps(gap: Any, found: np.ndarray, block_info: Any = None) -> np.ndarray:
    """Return the labels, with `gap` or else a mask where there is none. Dask gives `block_info`."""
    if len(hopeless := np.argwhere(found["state"] == _BEYOND_REPAIR)):
        corner = [start for start, _ in block_info[0]["array-location"]] if block_info else 0
        first = tuple((hopeless[0] + corner).tolist())
        warnings.warn(
            f"Masked {len(hopeless):,} pixel{'s' * (len(hopeless) > 1)} too far from positive "
            f"definite to be repaired, the first at (row, column) {first}.",
            stacklevel=3,
        )
    dtype = gap.dtype if isinstance(gap, np.integer) else found["label"].dtype
    labels = np.ma.MaskedArray(found["label"].astype(dtype), found["state"] != _LABELLED)
    return labels if gap is None else labels.filled(gap)
