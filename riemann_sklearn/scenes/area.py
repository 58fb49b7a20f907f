"""How much ground some pixels cover."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._rasters.frames import is_data_array, rows_first
from .._rasters.grids import grid_of

#: Metres along three axes through the Earth's centre. Unlike a map, they have no seam at 180°.
_GEOCENTRIC = "EPSG:4978"


def ground_area(mask: Any) -> float:
    """Return the area that the true pixels of a georeferenced mask cover, in square metres.

    It is measured on the ellipsoid, so it holds for degrees, feet and Web Mercator too. This
    function needs the ``radar`` extra.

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
    import pyproj

    if not hasattr(mask, "dtype") or mask.dtype != bool or mask.ndim != 2:
        raise ValueError("mask must be true or false for each pixel, such as changed == 1.")
    grid = grid_of(mask := rows_first(mask)) if is_data_array(mask) else None
    if not (grid and grid.crs) or not pyproj.CRS(grid.crs).geodetic_crs:
        return np.nan
    chosen = np.asarray(mask)
    rows = np.flatnonzero(chosen.any(axis=1))
    # Pixels change their size slowly, so one stands for its row.
    places = np.array([chosen.argmax(axis=1)[rows], rows, np.ones(len(rows))])
    projection = pyproj.Transformer.from_crs(grid.crs, _GEOCENTRIC, always_xy=True)
    corner, right, below = (
        np.transpose(projection.transform(*grid.matrix @ (places + step[:, None])))
        for step in np.array([[0, 0.5, 0], [1, 0.5, 0], [0, 1.5, 0]])
    )
    areas = np.linalg.norm(np.cross(right - corner, below - corner), axis=1)
    return float(areas @ np.count_nonzero(chosen, axis=1)[rows])
