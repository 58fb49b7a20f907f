"""Averaging the matrices of a scene over windows."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from scipy import ndimage

from .._checks.limits import MAX_WINDOW
from .._checks.parameters import check_n_jobs, check_number
from .._rasters.frames import time_axis
from .._rasters.scene import as_scene, has_data
from .._rasters.tiles import Tile, map_tiles


def multilook(
    scene: Any, window: int | tuple[int, int], *, decimate: bool = False, n_jobs: int | None = None
) -> Any:
    """Average each pixel's matrices over a window, which lessens speckle and gives full rank.

    The mean is arithmetic, so it keeps the power. Pixels without data, and what lies outside the
    scene, are left out of it. A gap in one band or date leaves the others as they are.

    Parameters
    ----------
    scene : array, masked array, Dask array or DataArray
        Matrices (rows, cols, m, m) or (rows, cols, F, m, m), the complex channels (rows, cols, m)
        of a single look, or an image of intensities.
    window : int or (int, int)
        The rows and columns of the window. An even one reaches further up and left.
    decimate : bool, default=False
        Whether the windows lie side by side, and each gives one larger pixel; what does not fill
        a window is cut off. Otherwise the window slides, and a raster of labels still fits.
    n_jobs : int, optional
        Number of threads. Dask arrays use Dask's scheduler instead.

    Returns
    -------
    array, Dask array or DataArray
        The means, in the scene's precision and NaN where there is no data. A DataArray keeps its
        georeferencing and polarisation, and a lazy scene stays lazy.

    See Also
    --------
    change_map : Compares two multilooked scenes.
    SceneClassifier : Takes single looks as they are.

    References
    ----------
    .. [1] J.-S. Lee and E. Pottier, "Polarimetric Radar Imaging: From Basics to Applications",
       CRC Press, 2009.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import multilook
    >>> k = np.random.default_rng(0).normal(size=(20, 30, 3, 1))
    >>> single_look = k @ k.swapaxes(-1, -2)
    >>> print(np.linalg.matrix_rank(multilook(single_look, 3)).min())
    3
    >>> multilook(single_look, (4, 2), decimate=True).shape
    (5, 15, 3, 3)
    """
    given = as_scene(scene)
    sizes = list(window) if isinstance(window, tuple | list | np.ndarray) else [window] * 2
    if len(sizes) != 2:
        raise ValueError(f"window must be one number, or rows and columns; got {window!r}.")
    for size, length in zip(sizes, given.shape, strict=True):
        largest = min(length, MAX_WINDOW) if decimate else MAX_WINDOW
        check_number("window", size, 1, largest, integer=True)
    check_n_jobs(n_jobs)
    height, width = map(int, sizes)
    tail, dtype = given.data.shape[2:], np.result_type(given.data.dtype, np.float32)
    is_vector = len(tail) == 1 and dtype.kind == "c"
    example = np.empty(given.pixel_shape[1:] if is_vector else tail, dtype)
    average = functools.partial(_average_tile, (height, width), decimate, example)
    halo, step = (0, (height, width)) if decimate else (max(height, width) // 2, (1, 1))
    means = map_tiles(average, [given], example, halo=halo, step=step, n_jobs=n_jobs)
    if given.frame is None:
        return means
    frame, is_dated = given.frame, time_axis(given.frame) is not None
    if is_vector or (is_dated and frame.ndim == 4 and dtype.kind == "c"):  # Now matrices.
        frame = frame.expand_dims(j=frame.shape[-1], axis=-1)
    means = means.reshape(*means.shape[:2], *frame.shape[2:])
    coords = _coarse_coords(frame, height, width) if decimate else frame.coords
    attributes = {k: v for k, v in frame.attrs.items() if k not in ("_FillValue", "nodata")}
    result = type(frame)(means, coords, frame.dims, frame.name, attributes)
    result.encoding = {k: v for k, v in given.frame.encoding.items() if k == "grid_mapping"}
    return result


def _average_tile(
    window: tuple[int, int], decimate: bool, example: np.ndarray, tile: Tile, pixels: np.ndarray
) -> np.ndarray:
    # Each channel or matrix of a pixel has its own gaps.
    singly = pixels.reshape(len(pixels), -1, 1, *pixels.shape[3:])
    valid = has_data(singly).reshape(pixels.shape[:3])
    values = pixels.reshape(*valid.shape, -1).astype(example.dtype, order="C")
    values[~valid] = 0
    numbers = values.view(values.real.dtype)
    sums = _window_sums(numbers, window, decimate)
    counts = _window_sums(valid.astype(numbers.dtype), window, decimate)
    if not decimate:
        sums, counts = sums[tile.inner], (counts * valid)[tile.inner]
    means = (sums / np.where(counts > 0, counts, np.nan)[..., None]).view(example.dtype)
    return means.reshape(*counts.shape[:2], *example.shape)


def _window_sums(values: np.ndarray, window: tuple[int, int], decimate: bool) -> np.ndarray:
    for axis, size in enumerate(window):
        if decimate:
            shape = (*values.shape[:axis], -1, size, *values.shape[axis + 1 :])
            values = values.reshape(shape).sum(axis=axis + 1)
        else:
            # Not a running sum, in which a bright target would leave its rounding errors behind.
            values = ndimage.correlate1d(values, np.ones(size), axis, mode="constant")
    return values


def _coarse_coords(frame: Any, height: int, width: int) -> dict[str, Any]:
    """Return the coordinates of pixels that are so many times larger."""
    sizes, coords = dict(zip(frame.dims, (height, width), strict=False)), {}
    for name, coord in frame.coords.items():
        variable = coord.variable.to_base_variable().copy()
        if own := {dim: size for dim, size in sizes.items() if dim in coord.dims}:
            variable = variable.coarsen(own, "mean", boundary="trim")
        if "GeoTransform" in variable.attrs:  # In GDAL's order, as rioxarray stores it.
            numbers = np.array(variable.attrs["GeoTransform"].split(), float)
            numbers *= [1, width, height] * 2
            variable.attrs["GeoTransform"] = " ".join(map(str, numbers.tolist()))
        coords[name] = variable
    return coords
