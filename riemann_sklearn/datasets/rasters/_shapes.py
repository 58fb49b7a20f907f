"""Labels that were drawn as polygons, lines or points."""

from __future__ import annotations

import unicodedata
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..._rasters.grids import IDENTITY, Grid, longitudes_near
from ..._rasters.labels import LabelRaster, Marks, read_marks
from ..._rasters.scene import Scene
from ._gdal import damaged, require

OUTSIDE_SHAPES = "the ground outside the shapes"
TABLE_SUFFIXES = (".csv", ".tsv")
_PIXELS = Grid(None, IDENTITY)
#: The columns of a table of points, in any letter case: degrees, or else the scene's own x and y.
_DEGREES = ("longitude", "lon", "long", "lng"), ("latitude", "lat")
_OWN_UNITS = ("x", "easting"), ("y", "northing")


def read_shapes(path: Any, scene: Scene, field: str | None) -> Any:
    """Return the GeoDataFrame of a file's one layer of shapes, or of the one that has the field."""
    geopandas, pyogrio = require("geopandas"), require("pyogrio")
    suffix = Path(path).suffix.lower()
    try:
        if suffix in TABLE_SUFFIXES:
            return _read_table(path)
        layers = [name for name, kind in pyogrio.list_layers(path) if kind]
        if layers[1:]:
            layers = [n for n in layers if field in pyogrio.read_info(path, n)["fields"]] or layers
        if len(layers) != 1:
            raise ValueError(
                f"{path} must have one layer of shapes, and has {', '.join(layers) or 'none'}. "
                "Export one, or pass geopandas.read_file(path, layer=...)."
            )
        shapes = geopandas.read_file(path, layer=layers[0])
    except UnicodeError as error:
        raise ValueError(f"The text of {path} is not UTF-8. Save it in that encoding.") from error
    except (RuntimeError, require("shapely").errors.ShapelyError) as error:
        cause = f"it is neither a raster nor a file of shapes: {str(error).split(';')[0]}"
        raise damaged(path, cause) from error
    # GDAL takes what is cut off for shapes without a place.
    if suffix == ".shp" and isinstance(path, Path):
        n_words = np.fromfile(path, ">u4", count=7)[6]
        if path.stat().st_size < 2 * int(n_words):
            raise damaged(path, "it is cut short")
    # GeoJSON stands for longitude and latitude unless it says otherwise, even if it counts pixels.
    if suffix in (".geojson", ".json") and shapes.crs and shapes.crs.is_geographic:
        grid = scene.grid or _PIXELS
        is_picture = grid.counts_pixels and not grid.control_points
        if is_picture or (shapes.bounds[["miny", "maxy"]].abs() > 90).any(axis=None):
            return shapes.set_crs(None, allow_override=True)
    return shapes


def _read_table(path: Any) -> Any:
    """Return the points of a CSV file, or the shapes in its column WKT."""
    columns = {name.lower() for name in require("pyogrio").read_info(path)["fields"]}
    in_degrees = all(columns.intersection(names) for names in _DEGREES)
    x, y = map(",".join, _DEGREES if in_degrees else _OWN_UNITS)
    shapes = require("geopandas").read_file(
        path, X_POSSIBLE_NAMES=x, Y_POSSIBLE_NAMES=y, KEEP_GEOM_COLUMNS="NO", AUTODETECT_TYPE="YES"
    )
    if not hasattr(shapes, "geometry"):
        raise ValueError(
            f"{path} needs the columns longitude and latitude, or x and y in the scene's own "
            f"system, named in its first line. It has {', '.join(sorted(columns)) or 'none'}."
        )
    return shapes.set_crs(4326) if in_degrees and not shapes.crs else shapes


def burn_shapes(shapes: Any, scene: Scene, field: str | None, name: str) -> Marks:
    """Return the classes of a GeoDataFrame on the scene's grid."""
    field = _choose_field(shapes, field, name)
    grid = scene.grid or _PIXELS
    if shapes.crs and (grid.counts_pixels or grid.control_points):
        raise ValueError(
            f"The shapes of {name} are georeferenced, but the scene is not, or only by control "
            "points. Open it with open_scene, after terrain correction or gdalwarp if it has those."
        )
    shapes = shapes.to_crs(grid.crs) if shapes.crs and grid.crs else shapes
    # A missing or empty shape has no finite bounds, nor has one that the projection cannot show.
    has_place = np.isfinite(shapes.bounds).all(axis=1)
    is_usable = has_place & shapes[field].notna() & (shapes[field] != "")
    if not is_usable.any():
        raise ValueError(f"No shape of {name} has both a place and a {field}. Fill that field in.")
    lost = np.flatnonzero(~is_usable)
    if len(lost):
        warnings.warn(
            f"Left out {len(lost):,} of the shapes of {name}, which have no place or no {field}; "
            f"the first is in row {lost[0]}.",
            stacklevel=2,
        )
    shapes = shapes[is_usable]
    labels = np.array(list(map(_tidy, shapes[field].tolist())))
    marks = read_marks(LabelRaster(labels[None], name=f"the field {field} of {name}"), None)
    shapely = require("shapely")
    parts, rows = shapely.get_parts(shapes.geometry.to_numpy(), return_index=True)
    geometries, indices = _across_antimeridian(parts, grid, scene.shape), marks.indices[0][rows]
    # A shape too small to hold a pixel's centre still marks the pixel that it lies in.
    spots = shapely.point_on_surface(geometries)
    # What is burned later wins, so the order is by size, and not that of the file's rows.
    order = np.lexsort((indices, -shapely.area(geometries)))
    raster = require("rasterio.features").rasterize(
        [(shape[i], indices[i]) for i in order if indices[i] for shape in (spots, geometries)],
        scene.shape,
        transform=require("rasterio").Affine(*grid.transform),
        dtype=indices.dtype,
    )
    return marks._replace(indices=raster, gaps=OUTSIDE_SHAPES)


def _tidy(label: Any) -> Any:
    """Return a name without spaces around it, and with its accents in one Unicode form."""
    return unicodedata.normalize("NFC", label.strip()) if isinstance(label, str) else label


def _across_antimeridian(parts: np.ndarray, grid: Grid, shape: tuple[int, int]) -> np.ndarray:
    """Give shapes the longitudes that the scene has for their ground, such as 181° for -179°."""
    shapely = require("shapely")
    points = shapely.get_coordinates(parts)
    points[:, 0] = longitudes_near(grid, shape, points[:, 0])
    moved = shapely.set_coordinates(parts.copy(), points)
    before, after = (np.ptp(shapely.bounds(one)[:, ::2], axis=1) for one in (parts, moved))
    # That would tear a shape on the far side of the Earth, and fold one that spans much of it.
    return np.where((after < 90) & (before < 360), moved, parts)


def _choose_field(shapes: Any, field: str | None, name: str) -> str:
    fields = [column for column in shapes.columns if column != shapes.geometry.name]
    if field in fields or (field is None and len(fields) == 1):
        return fields[0] if field is None else field
    problem = "Say which field holds the class" if field is None else f"There is no field {field!r}"
    raise ValueError(
        f"{problem}: {name} has {', '.join(map(str, fields)) or 'none'}. Name it with field= or "
        "--field."
    )
