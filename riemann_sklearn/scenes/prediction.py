"""Label maps of whole scenes."""

from __future__ import annotations

import functools
import warnings
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from .._checks.arrays import as_numbers
from .._checks.errors import BeyondRepairError, SampleError
from .._checks.parameters import check_n_jobs
from .._linalg.chunks import chunks
from .._linalg.streams import is_dask
from .._parallel import map_in_threads
from .._rasters.labels import smallest_dtype
from .._rasters.scene import Scene, is_data_array, rows_first
from .._rasters.tiles import progress_bar
from .classifier import SceneClassifier


def predict_map(
    estimator: Any, scene: Any, *, n_jobs: int | None = None, verbose: bool | None = None
) -> Any:
    """Label every pixel of a scene, in bounded memory.

    Parameters
    ----------
    estimator : fitted estimator or Pipeline
        Anything whose `predict` takes matrices.
    scene : array, masked array, memmap, Dask array or DataArray
        Shape (rows, cols, m, m) or (rows, cols, F, m, m). A pixel has no data if a matrix of
        it is all zero, or if any entry is NaN, infinite or masked.
    n_jobs : int, optional
        Number of threads. Dask arrays use Dask's scheduler instead.
    verbose : bool, optional
        Whether to show a progress bar. By default, it appears once labelling has taken a second.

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
    if is_data_array(scene):
        frame = rows_first(scene)
        given = Scene(frame.data, frame)
        found = predict_map(estimator, given.data, n_jobs=n_jobs, verbose=verbose)
        gap = _free_value(getattr(estimator, "classes_", None), found.dtype)
        fill = functools.partial(_fill, gap)
        found = found.map_blocks(fill, meta=fill(found._meta)) if is_dask(found) else fill(found)
        return given.wrap(found, "label").assign_attrs(_FillValue=gap)
    scene = scene if hasattr(scene, "shape") else as_numbers(scene, "scene")
    if scene.ndim not in (4, 5) or scene.shape[-1] != scene.shape[-2] or 0 in scene.shape:
        raise ValueError(
            f"scene must be (rows, cols, m, m) or (rows, cols, F, m, m); got {scene.shape}. "
            "If the matrices are on the first axes, use np.moveaxis(scene, (0, 1), (-2, -1))."
        )
    example = getattr(estimator, "classes_", 0.0 if is_regressor(estimator) else 0)
    dtype = np.asarray(example).dtype
    if is_dask(scene):
        matrix_axes = range(2, scene.ndim)
        return scene.rechunk(dict.fromkeys(matrix_axes, -1)).map_blocks(
            functools.partial(_label_block, estimator, dtype),
            drop_axis=list(matrix_axes),
            meta=np.ma.masked_all((0, 0), dtype),
        )
    with progress_bar(scene.shape[0] * scene.shape[1], verbose) as bar:
        return _label(estimator, dtype, scene, (0, 0), n_jobs, bar)


def _free_value(classes: np.ndarray | None, dtype: np.dtype) -> Any:
    """Return a value for gaps that is no label, in a type that holds the labels too."""
    if dtype.kind not in "biu":
        return np.array(np.nan if dtype.kind == "f" else "", dtype)[()]
    if classes is None:  # Clusters count from 0, and outliers are -1.
        return np.int32(-2)
    gap = int(classes.min()) - 1 if 0 in classes else 0
    return smallest_dtype(np.append(classes, gap)).type(gap)


def _fill(gap: Any, labels: np.ma.MaskedArray) -> np.ndarray:
    dtype = gap.dtype if isinstance(gap, np.integer) else labels.dtype
    return np.ma.filled(labels.astype(dtype), gap)


def _label_block(
    estimator: Any, dtype: np.dtype, block: np.ndarray, block_info: Any = None
) -> np.ma.MaskedArray:
    (top, _), (left, _) = block_info[0]["array-location"][:2]
    return _label(estimator, dtype, block, (top, left))


def _label(
    estimator: Any,
    dtype: np.dtype,
    scene: Any,
    origin: tuple[int, int],
    n_jobs: int | None = None,
    bar: Any = None,
) -> np.ma.MaskedArray:
    """Label a scene, or the block of one that begins at the pixel `origin`."""
    height, width, *sample_shape = scene.shape
    labels, no_data = np.zeros((height, width), dtype), np.ones((height, width), bool)
    size = max(int(np.prod(sample_shape)) // 2, 1)
    tiles = [
        (rows, columns)
        for columns in chunks(width, size)
        for rows in chunks(height, size * (columns.stop - columns.start), multiple=1)
    ]

    hopeless: list[np.ndarray] = []

    def fill(tile: tuple[slice, slice]) -> None:
        pixels = as_numbers(scene[tile], "scene")
        # A matrix's sum of moduli tells both cases, far sooner than any() over its small axes.
        flat = np.abs(pixels).reshape(*pixels.shape[:2], -1, pixels.shape[-1] ** 2)
        sums = np.einsum("...i->...", flat, dtype=float)
        valid = ((sums > 0) & (sums < np.inf)).all(axis=-1)
        while valid.any():
            try:
                labels[tile][valid] = estimator.predict(pixels[valid])
                break
            except SampleError as error:
                places, corner = np.argwhere(valid), np.add(origin, (tile[0].start, tile[1].start))
                if not isinstance(error, BeyondRepairError):
                    pixel = "The pixel at (row, column) ({}, {})".format(
                        *places[error.index] + corner
                    )
                    raise ValueError(f"{pixel} {error.problem}") from error
                found = places[np.unique(error.indices)]
                valid[tuple(found.T)] = False
                hopeless.append(found + corner)
        no_data[tile] = ~valid
        if bar is not None:
            bar.update(valid.size)

    map_in_threads(fill, tiles, n_jobs)
    if hopeless:
        count, first = sum(map(len, hopeless)), min(found[0].tolist() for found in hopeless)
        warnings.warn(
            f"Masked {count:,} pixel{'s' * (count > 1)} too far from positive definite to be "
            f"repaired, the first at (row, column) {tuple(first)}.",
            stacklevel=3,
        )
    return np.ma.MaskedArray(labels, no_data)
