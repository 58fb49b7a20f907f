"""The forms in which a scene comes, and in which its results go back."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks.arrays import as_numbers
from .._checks.limits import MAX_CHANNELS
from .._linalg.streams import is_dask


def is_data_array(array: Any) -> bool:
    """Tell whether this is an xarray DataArray, without importing xarray."""
    return hasattr(array, "dims") and hasattr(array, "coords")


def rows_first(array: Any) -> Any:
    """Put the y and x of a DataArray first: rioxarray begins with the band."""
    return array.transpose("y", "x", ...) if {"y", "x"} <= set(array.dims) else array


def no_data_value(array: Any) -> float | None:
    """Return the value that marks the gaps of a DataArray, if it has one."""
    return array.attrs.get("_FillValue", array.attrs.get("nodata"))


@dataclass(frozen=True)
class WindowReader:
    """A scene on disk, as an array for Dask. It reads only the pixels that are asked for."""

    read: Callable[[tuple[slice, slice]], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        rows, columns, *rest = (*key, slice(None), slice(None))[: max(len(key), 2)]
        wanted = [np.arange(n)[part] for n, part in zip(self.shape, (rows, columns), strict=False)]
        if not all(np.size(indices) for indices in wanted):
            return np.broadcast_to(np.zeros((), self.dtype), self.shape)[key]
        box = [slice(int(indices.min()), int(indices.max()) + 1) for indices in wanted]
        steps = [slice(None, None, p.step) if isinstance(p, slice) else 0 for p in (rows, columns)]
        return self.read((box[0], box[1]))[*steps, *rest]


@dataclass(frozen=True)
class Scene:
    """An array (rows, cols, ...) that is not read yet, and the DataArray that held it, if any."""

    data: Any
    frame: Any = None

    @property
    def shape(self) -> tuple[int, int]:
        """Return the number of rows and columns."""
        return self.data.shape[:2]

    @property
    def pixel_shape(self) -> tuple[int, ...]:
        """Return (channels,) for an image, and (F, m, m) for matrices, as `as_pixels` has them."""
        return as_pixels(np.zeros((1, 1, *self.data.shape[2:]), self.data.dtype)).shape[2:]

    @property
    def is_image(self) -> bool:
        """Tell whether the pixels are plain values."""
        return len(self.pixel_shape) == 1

    @property
    def polarization(self) -> str | None:
        """Return what `open_scene` found."""
        return None if self.frame is None else self.frame.attrs.get("polarization")

    @property
    def no_data(self) -> float | None:
        """Return the value that marks a pixel without data."""
        return None if self.frame is None else no_data_value(self.frame)

    @property
    def source(self) -> Any:
        """Return the array, or the reader behind it if it is as `open_scene` gave it.

        Dask would read every chunk that a window touches, and keep it for the neighbours.
        """
        original = self.data.dask.get(f"original-{self.data.name}") if is_dask(self.data) else None
        return original if isinstance(original, WindowReader) else self.data

    def read(self, windows: list[tuple[slice, slice]]) -> list[np.ndarray]:
        """Return the pixels of each window."""
        source = self.source
        blocks = [source[window] for window in windows]
        if is_dask(source):
            import dask

            blocks = dask.compute(*blocks)
        return [as_pixels(block, self.no_data) for block in blocks]

    def sample(self, side: int = 6, count: int = 12) -> np.ndarray:
        """Return patches (n, side, side, ...) from a grid of up to `count` by `count`."""
        sizes = [min(length, side) for length in self.shape]
        tops, lefts = (
            np.unique((np.arange(count) + 0.5) * (length - size + 1) // count).astype(int).tolist()
            for length, size in zip(self.shape, sizes, strict=True)
        )
        windows = [np.s_[y : y + sizes[0], x : x + sizes[1]] for y in tops for x in lefts]
        return np.stack(self.read(windows))

    def wrap(self, values: Any, name: str, classes: np.ndarray | None = None) -> Any:
        """Return a masked array or a DataArray. Gaps in `values` are NaN, or else zero."""
        if self.frame is None:
            if is_dask(values):
                return values.map_blocks(_mask_gaps, meta=_mask_gaps(values._meta))
            return _mask_gaps(values)
        grid = self.frame.dims[:2]
        coords = {key: c for key, c in self.frame.coords.items() if set(c.dims) <= set(grid)}
        dims = grid if classes is None else (*grid, "class")
        coords |= {} if classes is None else {"class": classes}
        gap = np.nan if values.dtype.kind == "f" else np.zeros((), values.dtype)[()]
        result = type(self.frame)(values, coords, dims, name, {"_FillValue": gap})
        for place in (self.frame.attrs, self.frame.encoding):
            if "grid_mapping" in place:
                result.encoding["grid_mapping"] = place["grid_mapping"]
        return result


def _mask_gaps(values: np.ndarray) -> np.ma.MaskedArray:
    gaps = np.isnan(values) if values.dtype.kind == "f" else values == np.zeros((), values.dtype)
    return np.ma.MaskedArray(values, gaps)


def as_scene(scene: Any, name: str = "scene") -> Scene:
    """Check the type and the shape of a scene."""
    if isinstance(scene, str | os.PathLike):
        raise ValueError(
            f"{name} must be an array, not a path. Open a radar product or a GeoTIFF with "
            "datasets.open_scene, or a picture with datasets.read_image."
        )
    frame = rows_first(scene) if is_data_array(scene) else None
    data = scene if frame is None else frame.data
    if not hasattr(data, "shape") or data.dtype.kind not in "biufc":
        data = as_numbers(data, name)
    if not 2 <= data.ndim <= 5 or 0 in data.shape or len(set(data.shape[2:][-2:])) > 1:
        raise ValueError(
            f"{name} must be matrices (rows, cols, m, m) or (rows, cols, F, m, m), or an image "
            f"(rows, cols) or (rows, cols, channels); got {data.shape}. If the matrices are on "
            f"the first axes, use np.moveaxis({name}, (0, 1), (-2, -1))."
        )
    if (
        data.ndim > 2
        and (data.ndim > 3 or data.dtype.kind == "c")
        and data.shape[-1] > MAX_CHANNELS
    ):
        raise ValueError(
            f"{name} has shape {data.shape}, so {data.shape[-1]} channels; the limit for a scene "
            f"of matrices is {MAX_CHANNELS}. Rows and columns must be the first two axes."
        )
    return Scene(data, frame)


def as_pixels(block: Any, no_data: float | None = None) -> np.ndarray:
    """Return an image (rows, cols, channels) or matrices (rows, cols, F, m, m), with NaN in gaps.

    Complex channels are a single look: the vector k stands for the matrix kk*.
    """
    pixels = np.atleast_3d(as_numbers(block, "scene"))
    if no_data is not None and not np.isnan(no_data):
        # Zero is an ordinary value in one channel, and a gap only in all of them.
        test = np.all if no_data == 0 else np.any
        gaps = test(pixels == no_data, axis=tuple(range(2, pixels.ndim)), keepdims=True)
        pixels = np.where(gaps, np.float32("nan"), pixels)
    if pixels.ndim == 3 and pixels.dtype.kind == "c":
        pixels = pixels[..., :, None] * pixels[..., None, :].conj()
    return pixels[:, :, None] if pixels.ndim == 4 else pixels


def has_data(pixels: np.ndarray) -> np.ndarray:
    """Tell which pixels (rows, cols) are finite and, if they are matrices, have any power."""
    flat = pixels.reshape(*pixels.shape[:2], -1)
    with np.errstate(invalid="ignore", over="ignore"):
        found = np.isfinite(np.einsum("yxi->yx", flat))  # Far quicker than all() on a short axis.
        if pixels.ndim == 5:
            found &= (np.einsum("yxfii->fyx", pixels.real, dtype=float, order="C") > 0).all(axis=0)
    return found


def check_same_grid(first: Any, second: Any, names: str) -> None:
    """Refuse two DataArrays of one shape that are georeferenced, but do not lie on each other."""
    systems = [
        next((c.attrs["crs_wkt"] for c in array.coords.values() if "crs_wkt" in c.attrs), None)
        for array in (first, second)
    ]
    if None in systems:
        return
    agree = True
    if systems[0] != systems[1] and hasattr(first, "rio"):
        # One system goes by many names, so only two different codes prove a difference.
        codes = {array.rio.crs.to_epsg() for array in (first, second)}
        agree = len(codes - {None}) < 2
    for ours, theirs in zip(first.dims[:2], second.dims[:2], strict=True):
        if ours in first.coords and theirs in second.coords and first.sizes[ours] > 1:
            a, b = first[ours].values, second[theirs].values
            agree &= bool(abs(a - b).max() <= 0.51 * abs(a[1] - a[0]))
    if not agree:
        raise ValueError(
            f"{names} do not cover the same ground pixel for pixel. Resample one to the other's "
            "grid, as rioxarray's reproject_match does."
        )
