"""What an xarray object states: its axes, bands, dates and no-data value."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

_GROUND_NAMES = ("y", "lat", "latitude"), ("x", "lon", "longitude")


def is_data_array(array: Any) -> bool:
    """Tell whether this is an xarray DataArray or Dataset, without importing xarray."""
    return hasattr(array, "dims") and hasattr(array, "coords")


def no_data_value(array: Any) -> float | None:
    """Return the value that marks the gaps of a DataArray, if it has one."""
    return array.attrs.get("_FillValue", array.attrs.get("nodata"))


def time_axis(array: Any) -> str | None:
    """Return the dimension that is called time or date, or whose coordinates are dates."""
    dims = (d for d in array.dims if d in ("time", "date") or array[d].dtype.kind == "M")
    return next(dims, None)


def _ground_axes(array: Any) -> list[str]:
    """Return the dimensions of the rows and the columns: by their names, or else the first two."""
    rows, columns = ([d for d in array.dims if str(d).lower() in names] for names in _GROUND_NAMES)
    if len(rows) == len(columns) == 1:
        return rows + columns
    return [d for d in array.dims if d not in ("band", time_axis(array))][:2]


def rows_first(array: Any) -> Any:
    """Return a DataArray with rows and columns first, and then any dates, in their order."""
    if hasattr(array, "data_vars"):
        array = _join_variables(array)
    time = time_axis(array)
    if time is None:
        return array.transpose(*_ground_axes(array), ...)
    if array[time].dtype.kind == "M" and not array.indexes[time].is_monotonic_increasing:
        array = array.sortby(time)
    return array.transpose(*_ground_axes(array), time, ...)


def _join_variables(dataset: Any) -> Any:
    """Make the variables of a Dataset that cover the ground the bands of a DataArray."""
    ground = set(_ground_axes(dataset))
    bands = {name: band for name, band in dataset.data_vars.items() if ground <= set(band.dims)}
    # rioxarray numbers a file's bands as variables, and keeps their names as long names.
    if all(re.fullmatch(r"band_\d+", str(name)) for name in bands):
        named = {band.attrs.get("long_name") or name: band for name, band in bands.items()}
        bands = named if len(named) == len(bands) else bands
    # Joined variables forget what their coordinate system is called, so it gets the usual name too.
    found = [(name, v) for name, v in dataset.variables.items() if "crs_wkt" in v.attrs]
    systems = {key: system for name, system in found for key in (name, "spatial_ref")}
    other_axes = {d for band in bands.values() for d in band.dims} - ground - {time_axis(dataset)}
    if not bands or (other_axes and len(bands) > 1):
        raise ValueError(
            f"The variables of a Dataset must be bands, each (y, x) or (time, y, x); got "
            f"{', '.join(map(str, bands)) or 'none'}. Select some: dataset[['red', 'nir']]."
        )
    if len(bands) == 1:
        name, band = bands.popitem()
        return (band if other_axes else band.expand_dims(band=[name])).assign_coords(systems)
    for name, band in bands.items():  # Each has a no-data value of its own.
        gap = no_data_value(band)
        if gap is not None:
            bands[name] = band.where(band != gap)
    return type(dataset)(bands).to_dataarray("band").assign_coords(systems)


def band_names(frame: Any) -> tuple[str, ...] | None:
    """Return the names along the last axis of an image, if each band has its own."""
    labels = frame[frame.dims[-1]].values
    # rioxarray numbers the bands from 1, and lists the names of all that the file had.
    listed = np.atleast_1d(frame.attrs.get("long_name", []))
    if labels.dtype.kind == "i" and np.isin(labels, 1 + np.arange(len(listed))).all():
        labels = np.array([listed[number - 1] or f"band_{number}" for number in labels])
    are_names = all(isinstance(label, str) for label in labels) and len({*labels}) == len(labels)
    return tuple(map(str, labels)) if are_names else None
