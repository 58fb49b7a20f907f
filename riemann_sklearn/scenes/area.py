"""How much ground some pixels cover."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.interpolate import RectBivariateSpline

from .._linalg.chunks import chunks
from .._rasters.frames import is_data_array, rows_first
from .._rasters.grids import Grid, grid_of

#: Metres along three axes through the Earth's centre. Unlike a map, they have no seam at 180°.
_GEOCENTRIC = "EPSG:4978"
#: Pixels change their size smoothly, so it is measured at this many places along each axis.
_NODES = 257


def ground_area(mask: Any) -> float:
    """Return the area that the true pixels of a georeferenced mask cover, in square metres.

    It is measured on the ellipsoid, so it holds for degrees, feet, Web Mercator and polar grids
    too. This function needs the ``radar`` extra.

    Parameters
    ----------
    mask : DataArray of bool, shape (rows, cols)
        Such as ``detect_change(before, after) == 1``.

    Returns
    -------
    float
        The area, or NaN if the mask does not state where on the Earth it lies.

    See Also
    --------
    detect_change : Maps the regions that changed.

    References
    ----------
    .. [1] The PROJ library, https://proj.org, which converts the coordinates.

    Examples
    --------
    >>> import numpy as np, rioxarray, xarray
    >>> from riemann_sklearn import ground_area
    >>> degrees = {"y": [60.005, 59.995], "x": [10.005, 10.015]}
    >>> mask = xarray.DataArray(np.eye(2, dtype=bool), degrees).rio.write_crs(4326)
    >>> round(ground_area(mask) / 1e6, 2)
    1.24
    """
    if not hasattr(mask, "dtype") or mask.dtype != bool or mask.ndim != 2:
        raise ValueError("mask must be true or false for each pixel, such as changed == 1.")
    if not is_data_array(mask):
        return np.nan
    mask = rows_first(mask)
    return float(class_areas(np.asarray(mask), grid_of(mask), 2)[1])


def class_areas(codes: np.ndarray, grid: Grid | None, count: int) -> np.ndarray:
    """Return the square metres that each of the codes 0 to `count` - 1 covers, or else NaN."""
    import pyproj

    if not (grid and grid.crs and pyproj.CRS(grid.crs).geodetic_crs):
        return np.full(count, np.nan)
    height, width = codes.shape
    # A single row or column gets a second node just beside it.
    rows, columns = (np.linspace(0, max(n - 1, 0.01), np.clip(n, 2, _NODES)) for n in codes.shape)
    area_at = RectBivariateSpline(rows, columns, _pixel_areas(grid, rows, columns), kx=1, ky=1)
    totals = np.zeros(count)
    for part in chunks(height, width, multiple=1):
        areas = area_at(np.arange(height)[part], np.arange(width))
        totals += np.bincount(codes[part].ravel(), areas.ravel(), count)
    return totals


def _pixel_areas(grid: Grid, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the areas (rows, columns) of pixels, from the cross product of their two axes."""
    import pyproj

    to_geocentric = pyproj.Transformer.from_crs(grid.crs, _GEOCENTRIC, always_xy=True).transform
    centres = np.stack(np.broadcast_arrays(columns + 0.5, rows[:, None] + 0.5, 1), axis=-1)
    left, right, top, bottom = (
        np.stack(to_geocentric(*np.moveaxis((centres + step) @ grid.matrix.T, -1, 0)), axis=-1)
        for step in 0.25 * np.array([[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0]])
    )
    with np.errstate(invalid="ignore"):  # What lies off the globe is infinite, and has no area.
        areas = 4 * np.linalg.norm(np.cross(right - left, bottom - top), axis=-1)
    return np.nan_to_num(areas, posinf=0)
