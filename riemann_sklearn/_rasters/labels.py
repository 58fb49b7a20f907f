"""Rasters of labels, and drawing pixels from them."""

from __future__ import annotations

import os
import warnings
from typing import Any

import numpy as np

from .scene import Scene, check_same_grid, is_data_array, no_data_value, rows_first

_HOW_TO_READ = "Read a file of labels with rioxarray.open_rasterio, which keeps the stored values."


def as_labels(labels: Any, scene: Scene | None = None) -> np.ndarray:
    """Return a plain raster (rows, cols) in which zero, or the empty string, is unlabelled."""
    if isinstance(labels, str | os.PathLike):
        raise ValueError(f"labels must be an array, not a path. {_HOW_TO_READ}")
    frame, gap, is_declared = None, None, False
    if is_data_array(labels):
        frame = rows_first(labels)
        labels, gap = frame.data, no_data_value(frame)
        is_declared = bool(frame.encoding.get("_FillValue", gap))
    labels = np.asanyarray(labels.compute() if hasattr(labels, "compute") else labels)
    labels = labels[..., 0] if labels.shape[2:] == (1,) else labels
    if labels.ndim != 2 or (scene is not None and labels.shape != scene.shape):
        raise ValueError(
            f"labels must have one value for each pixel, shape "
            f"{'(rows, cols)' if scene is None else scene.shape}; got {labels.shape}."
        )
    if frame is not None and scene is not None and scene.frame is not None:
        check_same_grid(scene.frame, frame, "The scene and the labels")
    if labels.dtype == object and all(isinstance(v, str) for v in np.ma.compressed(labels)):
        labels = labels.astype(str)  # As pandas holds names.
    if labels.dtype.kind not in "biufU":
        raise ValueError(f"labels must be whole numbers or strings; got dtype {labels.dtype}.")
    labels = _without_gaps(labels, gap, is_declared)
    if labels.dtype.kind == "f":
        if not (abs(labels) < 2**31).all() or (labels != labels.round()).any():
            raise ValueError(
                "labels must be whole numbers. If they were resampled, do it by nearest neighbour. "
                + _HOW_TO_READ
            )
        return labels.astype(np.int32)
    return labels


def _without_gaps(labels: np.ndarray, gap: Any, is_declared: bool) -> np.ndarray:
    """Blank what is masked, NaN or `gap`. `is_declared` if a file names a no-data value but 0."""
    values, gaps, blank = np.ma.getdata(labels), np.ma.getmask(labels), np.zeros((), labels.dtype)
    if gap is not None and gap != 0:
        gaps = gaps | (values == gap)
    if values.dtype.kind == "f":
        gaps = gaps | np.isnan(values)
    if not gaps.any():
        return values
    if values.dtype.kind != "U" and zero_is_no_gap(values == blank, gaps):
        message = (
            "labels mark their gaps in another way, but also have pixels of 0, which is never a "
            "class. If they are one, pass labels + 1 with the same pixels masked; if not, mask "
            "them too."
        )
        if is_declared:
            raise ValueError(message)
        warnings.warn(message, stacklevel=2)
    return np.where(gaps, blank, values)


def zero_is_no_gap(is_zero: np.ndarray, gaps: np.ndarray | np.bool_) -> bool:
    """Tell whether labels mark their gaps otherwise, and have zeros too few for a background."""
    n_zeros, n_gaps = np.count_nonzero(is_zero & ~gaps), np.count_nonzero(gaps)
    return bool(n_gaps and 0 < n_zeros < max(n_gaps, gaps.size - n_gaps - n_zeros))


def is_labelled(labels: np.ndarray) -> np.ndarray:
    """Tell which pixels of what `as_labels` returned have a label."""
    return labels != np.zeros((), labels.dtype)


def smallest_dtype(labels: np.ndarray) -> np.dtype:
    """Return the narrowest type that holds these integers: few programs read 64-bit rasters."""
    low, high = int(labels.min()), int(labels.max())
    # GeoTIFFs of signed bytes are not widely read either.
    kinds = ("u1", "u2", "u4", "u8") if low >= 0 else ("i2", "i4", "i8")
    return next(np.dtype(k) for k in kinds if np.iinfo(k).min <= low and high <= np.iinfo(k).max)
