"""Where the pixels of a raster lie, and reading one raster on the grid of another.

Every pixel takes the value of the nearest one, which mixes neither labels nor speckle. The one rule
serves a flipped axis, a shift, another pixel size and another coordinate system. pyproj converts
each pixel's centre. GDAL's warper interpolates them, so its result would depend on the tiles.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

#: Rows and columns.
Region = tuple[slice, slice]

#: The transform of a raster that lies nowhere: x and y count its pixels.
IDENTITY: tuple[float, ...] = (1, 0, 0, 0, 1, 0)

#: The most pixels of the source that are read at once.
_MOST_PIXELS = 2**22


class Grid(NamedTuple):
    """A coordinate system as WKT, if known, and the affine map from pixels to its coordinates.

    The corner of the pixel (row, col) lies at x = a col + b row + c and y = d col + e row + f.
    """

    crs: str | None
    transform: tuple[float, ...]
    #: Any control points, as rioxarray's GeoJSON. x and y then count the pixels of their file.
    control_points: str | None = None

    @property
    def matrix(self) -> np.ndarray:
        """Return the map as a matrix (3, 3) that takes (col, row, 1) to (x, y, 1)."""
        return np.reshape([*self.transform[:6], 0, 0, 1], (3, 3))

    @property
    def counts_pixels(self) -> bool:
        """Tell whether the coordinates are mere indices, as those of a plain picture are."""
        return not self.crs and np.array_equal(abs(self.matrix[:2, :2]), np.eye(2))


def grid_of(frame: Any) -> Grid | None:
    """Return the grid of a DataArray (y, x, ...), if it has evenly spaced coordinates."""
    if frame is None:
        return None
    systems = [coord.attrs for coord in frame.coords.values() if "crs_wkt" in coord.attrs]
    stated = systems[0] if systems else {}
    c, a, b, f, d, e = map(float, stated.get("GeoTransform", "0 1 0 0 0 1").split())
    crs, axes = None if "gcps" in stated else stated.get("crs_wkt"), frame.dims[:2]
    if b or d:
        return _follow_crop(Grid(crs, (a, b, c, d, e, f)), frame)
    if {*axes}.isdisjoint(frame.coords) or any(frame[dim].dtype.kind not in "iuf" for dim in axes):
        return None
    rows, columns = _axis(frame[axes[0]].values, e, f), _axis(frame[axes[1]].values, a, c)
    if not (rows and columns):
        return None
    return Grid(crs, (columns[0], 0.0, columns[1], 0.0, *rows), stated.get("gcps"))


def _follow_crop(stated: Grid, frame: Any) -> Grid | None:
    """Return the grid of a rotated raster. A crop changes its `xc` and `yc`, not its transform."""
    if "xc" not in frame.coords:
        return stated
    x, y, to_pixels = frame.xc.data, frame.yc.data, np.linalg.inv(stated.matrix)
    columns = _axis(np.asarray(apply_affine(to_pixels, x[0], y[0])[0]), 1, 0)
    rows = _axis(np.asarray(apply_affine(to_pixels, x[:, 0], y[:, 0])[1]), 1, 0)
    if not (rows and columns):
        return None
    crop = Grid(None, (columns[0], 0, columns[1], 0, *rows))
    return Grid(stated.crs, tuple((stated.matrix @ crop.matrix)[:2].ravel().tolist()))


def with_true_transform(coords: dict[str, Any], grid: Grid | None) -> dict[str, Any]:
    """Return coordinates that state a rotated crop's grid, which rioxarray does not work out."""
    if grid is None or "xc" not in coords:
        return coords
    a, b, c, d, e, f = grid.transform
    stated = {"GeoTransform": " ".join(map(str, [c, a, b, f, d, e]))}
    return {
        k: v.assign_attrs(stated) if "GeoTransform" in v.attrs else v for k, v in coords.items()
    }


def longitudes_near(grid: Grid, shape: tuple[int, ...], x: np.ndarray) -> np.ndarray:
    """Return x or, if it is a longitude, its equivalent within 180° of the raster's middle."""
    if not (grid.crs and _is_in_degrees(grid.crs)):
        return x
    middle = grid.matrix[0] @ [shape[1] / 2, shape[0] / 2, 1]
    return x - 360 * np.round((x - middle) / 360)


@functools.lru_cache(8)
def _is_in_degrees(crs: str) -> bool:
    import pyproj

    return pyproj.CRS(crs).axis_info[0].unit_name.lower().startswith("degree")


def _axis(centres: np.ndarray, step: float, edge: float) -> tuple[float, float] | None:
    """Return the step and the first edge of evenly spaced pixels.

    The stated ones are exact, so they are kept unless a crop or a flip has left them stale.
    """
    middles = np.arange(len(centres)) + 0.5
    if abs(edge + step * middles - centres).max() < 1e-6 * abs(step):
        return step, edge
    step = float(np.diff(centres.astype(float)).mean()) if len(centres) > 1 else step
    edge = float(centres[0]) - step / 2
    return (step, edge) if abs(edge + step * middles - centres).max() < abs(step) / 4 else None


@dataclass(frozen=True)
class Overlay:
    """A raster of `shape` on its `grid`, as seen from the pixels of a `target` grid."""

    grid: Grid
    shape: tuple[int, ...]
    target: Grid

    def locate(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the raster's row and column under each target pixel, and whether there is one."""
        x, y = apply_affine(self.target.matrix, columns[None] + 0.5, rows[:, None] + 0.5)
        # Coordinates without a system, such as a world file's, share that of the other grid.
        if self.grid.crs and self.target.crs and self.grid.crs != self.target.crs:
            x, y = _converter(self.target.crs, self.grid.crs)(*np.broadcast_arrays(x, y))
        # A centre on the edge between two pixels takes the one to the east or south, whichever way
        # the axes run.
        a, _, _, _, e, _ = self.grid.transform
        with np.errstate(invalid="ignore"):  # What a projection cannot show is infinite.
            x, y = longitudes_near(self.grid, self.shape, x) + 1e-6 * abs(a), y - 1e-6 * abs(e)
            column, row = map(np.floor, apply_affine(np.linalg.inv(self.grid.matrix), x, y))
            inside = (row >= 0) & (row < self.shape[0]) & (column >= 0) & (column < self.shape[1])
            return row.astype(np.intp), column.astype(np.intp), inside

    def read(self, source: Any, window: Region) -> tuple[np.ndarray, np.ndarray]:
        """Return the source's pixels in a target window, and which of them it covers."""
        rows, columns = window
        row, column, inside = self.locate(np.r_[rows], np.r_[columns])
        if not inside.any():
            return np.zeros((*inside.shape, *source.shape[2:]), source.dtype), inside
        used = [np.broadcast_to(index, inside.shape)[inside] for index in (row, column)]
        (top, bottom), (left, right) = ((int(v.min()), int(v.max()) + 1) for v in used)
        if (bottom - top) * (right - left) > _MOST_PIXELS and len(inside) > 1:
            middle = rows.start + len(inside) // 2
            halves = np.s_[rows.start : middle, columns], np.s_[middle : rows.stop, columns]
            return np.ma.concatenate([self.read(source, half)[0] for half in halves]), inside
        box = in_memory(source[top:bottom, left:right])
        return box[row.clip(top, bottom - 1) - top, column.clip(left, right - 1) - left], inside


def in_memory(array: Any) -> np.ndarray:
    """Return an array, with its mask if it has one. This may itself run in a task of Dask."""
    is_lazy = hasattr(array, "compute")
    return np.asanyarray(array.compute(scheduler="synchronous") if is_lazy else array)


def apply_affine(matrix: np.ndarray, u: Any, v: Any) -> tuple[Any, Any]:
    """Return the two coordinates to which a matrix (3, 3) takes (u, v, 1)."""
    (a, b, c), (d, e, f) = matrix[:2]
    # Without rotation a row and a column stay apart, which is far less to compute.
    return (a * u + b * v + c, d * u + e * v + f) if b or d else (a * u + c, e * v + f)


@functools.lru_cache(8)
def _converter(source: str, target: str) -> Any:
    import pyproj

    try:
        return pyproj.Transformer.from_crs(source, target, always_xy=True).transform
    except pyproj.exceptions.ProjError as error:
        raise ValueError(
            f"The coordinate systems cannot be converted ({error}). State the true one of each, "
            "with rio.write_crs or gdal_edit -a_srs."
        ) from error


def find_overlay(
    grid: Grid | None,
    shape: tuple[int, ...],
    target: Grid | None,
    target_shape: tuple[int, ...],
    names: str,
) -> Overlay | None:
    """Return how to read a raster on a target grid, or None if it lies there pixel for pixel.

    `names` are those of the target and of the raster, as in "The scene and the labels".
    """
    if grid and target and len({grid.control_points, target.control_points} - {None}) > 1:
        raise ValueError(
            f"{names} are placed by different control points, so their pixels do not match. Warp "
            "both to a map first, by terrain correction or with gdalwarp."
        )
    if grid and target and grid.counts_pixels == target.counts_pixels:
        overlay = Overlay(grid, shape, target)
        rows, columns = (np.linspace(0, n - 1, min(n, 256), dtype=int) for n in target_shape)
        row, column, inside = overlay.locate(rows, columns)
        if shape == target_shape and (row == rows[:, None]).all() and (column == columns).all():
            return None
        middle = np.array(shape)[:, None] // 2  # A small raster can slip between those pixels.
        if grid.counts_pixels:
            # Indices that do not cover the target were counted from another corner.
            if inside.all():
                return overlay
        elif inside.any() or Overlay(target, target_shape, grid).locate(*middle)[2].all():
            return overlay
        else:
            raise ValueError(
                f"{names} do not cover the same ground anywhere. Check that they show one place, "
                "and that each states its true coordinate system. If they do match pixel for "
                "pixel, pass the values of one without its coordinates: array.values."
            )
    if shape != target_shape:
        raise ValueError(
            f"{names} have {target_shape[0]} x {target_shape[1]} and {shape[0]} x {shape[1]} "
            "pixels, and no coordinates to align them by. Crop both to the same ground and size, "
            "or georeference both."
        )
    return None
