"""The gate that labels pass: onto their scene's grid, and numbered by class."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._checks.limits import MAX_CLASSES
from .._linalg.chunks import chunks
from .frames import is_data_array, no_data_value, rows_first
from .grids import Grid, find_overlay, grid_of, in_memory
from .scene import Scene, as_list


class Labels(NamedTuple):
    """The labels of one or more scenes."""

    #: For each scene, uint8 (rows, cols): 0 where unlabelled, and k + 1 for ``classes[k]``.
    codes: list[np.ndarray]
    #: The labels that occur, sorted.
    classes: np.ndarray
    #: What was taken as unlabelled, in words.
    unlabelled: str


class LabelRaster(NamedTuple):
    """Labels (rows, cols) as they were given, and not read yet."""

    data: Any
    grid: Grid | None = None
    no_data: Any = None
    name: str = "the labels"
    #: What `open_labels` took as unlabelled, if it has applied the rule already.
    settled: str | None = None
    #: The value of white, if it is not the type's largest number.
    white: int | None = None


def encode_labels(
    labels: Any,
    scenes: Scene | Sequence[Scene] | None = None,
    unlabelled: Any = "auto",
    known: np.ndarray | None = None,
) -> Labels:
    """Check a raster of labels, or a list with one for each scene, and number the classes.

    Pixels that are masked, NaN, "" or the no-data value are always unlabelled, and so are the
    value or values in `unlabelled`. "auto" adds nothing if there are such pixels; otherwise
    negative numbers; otherwise 0, unless that leaves a single class. A list is judged as a whole.
    To score a model, pass its classes as `known`: "auto" then adds what is 0 or less and no class.
    """
    rasters = [_as_raster(one) for one in as_list(labels)]
    targets: list[Any] = [None] * len(rasters) if scenes is None else as_list(scenes)
    if len(rasters) != len(targets):
        raise ValueError(
            f"There are {len(targets)} scenes but {len(rasters)} rasters of labels. Pass one of "
            "each, or two lists of one length."
        )
    strips = [list(_read_strips(*pair)) for pair in zip(rasters, targets, strict=True)]
    found = [strip.values for own in strips for strip in own]
    if len({values.dtype.kind == "U" for values in found}) > 1:
        raise ValueError("Some labels are names and others numbers. Use one kind for all scenes.")
    values = np.unique(np.concatenate(found))
    has_gaps = any(strip.has_gaps for own in strips for strip in own)
    is_blank, words = _find_unlabelled(values, has_gaps, rasters, unlabelled, known)
    classes = values[~is_blank]
    _check_count(len(classes))
    numbers = np.where(is_blank, 0, np.cumsum(~is_blank))
    for own in strips:
        for i, strip in enumerate(own):
            table = np.append(0, numbers[values.searchsorted(strip.values)]).astype(np.uint8)
            own[i] = strip._replace(places=table[strip.places])
    return Labels([np.vstack([strip.places for strip in own]) for own in strips], classes, words)


def _as_raster(labels: Any) -> LabelRaster:
    if isinstance(labels, LabelRaster):
        return labels
    if isinstance(labels, str | os.PathLike) or hasattr(labels, "geometry"):
        raise ValueError(
            "labels must be an array, not a path or polygons. Put those on the scene's grid with "
            "datasets.open_labels(labels, scene)."
        )
    frame = rows_first(labels) if is_data_array(labels) else None
    data = labels if frame is None else frame.data
    data = data if hasattr(data, "shape") else np.asarray(data)
    data = data[..., 0] if data.shape[2:] == (1,) else data
    if data.ndim != 2 or 0 in data.shape:
        raise ValueError(
            f"labels must have one value for each pixel, shape (rows, cols); got {data.shape}."
        )
    if frame is None:
        return LabelRaster(data)
    settled = frame.attrs.get("unlabelled")
    return LabelRaster(data, grid_of(frame), no_data_value(frame), settled=settled)


class _Strip(NamedTuple):
    """Some rows of labels: their distinct values, and each pixel's place among those from 1."""

    values: np.ndarray
    places: np.ndarray
    has_gaps: bool


def _read_strips(raster: LabelRaster, scene: Scene | None) -> Iterator[_Strip]:
    """Read the part of the labels that lies on the scene, a few rows at a time."""
    overlay, (height, width) = None, raster.data.shape if scene is None else scene.shape
    if scene is not None:
        names = f"The scene and {raster.name}"
        overlay = find_overlay(raster.grid, raster.data.shape, scene.grid, scene.shape, names)
    for rows in chunks(height, -(-width // 8), multiple=1):
        if overlay is None:
            block = in_memory(raster.data[rows])
            inside = np.ones(block.shape, bool)
        else:
            block, inside = overlay.read(raster.data, (rows, slice(0, width)))
        values, gaps = _values_and_gaps(block, raster)
        labelled = inside & ~gaps
        distinct, indices = _factorize(values[labelled])
        _check_count(len(distinct) - 1)  # One of them may yet be unlabelled.
        places = np.zeros(block.shape, np.min_scalar_type(len(distinct)))
        places[labelled] = indices + 1
        yield _Strip(_whole(distinct, raster.name), places, bool((gaps & inside).any()))


def _values_and_gaps(block: np.ndarray, raster: LabelRaster) -> tuple[np.ndarray, np.ndarray]:
    values, gaps = np.ma.getdata(block), np.ma.getmaskarray(block)
    if values.dtype == object:  # As pandas holds names, with None or NaN for a missing one.
        gaps = gaps | np.equal(values, np.array(None)) | (values != values)
        if all(isinstance(value, str) for value in values[~gaps]):
            values = np.where(gaps, "", values).astype(str)
    if values.dtype.kind not in "biufU":
        raise ValueError(f"labels must be whole numbers or strings; got dtype {values.dtype}.")
    if values.dtype.kind == "U":
        return values, gaps | (values == "")
    if raster.no_data is not None:
        gaps = gaps | (values == raster.no_data)
    return values, gaps | np.isnan(values)


def _factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values and each one's index. Labels come in runs, so few are sorted."""
    starts = np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
    distinct, indices = np.unique(values[starts], return_inverse=True)
    return distinct, np.repeat(indices.astype(np.uint16), np.diff(starts, append=len(values)))


def _whole(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    if not (abs(values) < 2**31).all() or (values != values.round()).any():
        raise ValueError(
            f"The values of {name} must be whole numbers. If they were resampled, do it by nearest "
            "neighbour. datasets.open_labels reads a file with the values that it stores."
        )
    return values.astype(np.int32)


def _check_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"labels must hold 2 to {MAX_CLASSES} classes, and hold {n_classes:,} or more. Draw "
            "with a hard brush that does not blend, and resize by nearest neighbour."
        )


def _find_unlabelled(
    values: np.ndarray,
    has_gaps: bool,
    rasters: list[LabelRaster],
    unlabelled: Any,
    known: np.ndarray | None,
) -> tuple[np.ndarray, str]:
    """Tell which of the distinct values are no classes, and say in words what is unlabelled."""
    are_names, is_blank = values.dtype.kind == "U", np.zeros(len(values), bool)
    if not (isinstance(unlabelled, str) and unlabelled == "auto"):
        named = np.ravel([] if unlabelled is None else unlabelled)
        if len(named) and named.dtype.kind not in ("U" if are_names else "biuf"):
            raise ValueError(
                f"unlabelled must be 'auto', None or a value like those of the labels, which are "
                f"{'names' if are_names else 'numbers'}; got {unlabelled!r}."
            )
        is_blank = np.isin(values, named.astype(str) if are_names else named)
    elif all(raster.settled for raster in rasters):
        return is_blank, "; ".join(sorted({str(raster.settled) for raster in rasters}))
    elif known is not None and not are_names:
        is_blank = (values <= 0) & ~np.isin(values, known)
    elif not (has_gaps or are_names):
        is_blank = values < 0 if (values < 0).any() else (values == 0) & (len(values) != 2)
        if values.dtype.kind in "iu" and len(values) > 2 and not is_blank.any():
            _refuse_white(values, rasters)
    taken = ["what is declared as no data"] * has_gaps + list(map(str, values[is_blank]))
    return is_blank, " and ".join(taken) or "nothing"


def _refuse_white(values: np.ndarray, rasters: list[LabelRaster]) -> None:
    for raster in rasters:
        kind = raster.data.dtype if raster.data.dtype.kind in "iu" else values.dtype
        if (white := np.iinfo(kind).max if raster.white is None else raster.white) in values:
            shown = white if raster.white is None else "white"
            raise ValueError(
                f"In {raster.name}, {shown} may be a class or the background. Pass "
                f"unlabelled={shown!r} (--unlabelled {shown}) if it is the background, and "
                "unlabelled=None (--unlabelled none) if it is a class."
            )


def label_table(classes: np.ndarray) -> np.ndarray:
    """Return a value for gaps and then the classes, so that ``table[codes]`` gives the labels.

    The gap is "" or 0. If 0 is a class, it is the largest number up to 255 that is none. Numbers
    get the narrowest type, since few programs read 64-bit rasters.
    """
    if classes.dtype.kind == "U":
        return np.append("", classes)
    gap = np.setdiff1d(np.arange(256), classes).max() if 0 in classes else 0
    table = np.array([gap, *classes.tolist()])
    return table.astype(smallest_dtype(table))


def smallest_dtype(labels: np.ndarray) -> np.dtype:
    """Return the narrowest type that holds these integers: few programs read 64-bit rasters."""
    low, high = int(labels.min()), int(labels.max())
    # GeoTIFFs of signed bytes are not widely read either.
    kinds = ("u1", "u2", "u4", "u8") if low >= 0 else ("i2", "i4", "i8")
    return next(np.dtype(k) for k in kinds if np.iinfo(k).min <= low and high <= np.iinfo(k).max)


def as_labels(labels: Any, scene: Scene | None = None) -> np.ndarray:
    """Return a plain raster in which zero, or the empty string, is unlabelled."""
    (codes,), classes, _ = encode_labels(labels, scene, known=np.empty(0))
    return np.append(np.zeros(1, classes.dtype), classes)[codes]


def zero_is_no_gap(is_zero: np.ndarray, gaps: np.ndarray | np.bool_) -> bool:
    """Tell whether labels mark their gaps otherwise, and have zeros too few for a background."""
    n_zeros, n_gaps = np.count_nonzero(is_zero & ~gaps), np.count_nonzero(gaps)
    return bool(n_gaps and 0 < n_zeros < max(n_gaps, gaps.size - n_gaps - n_zeros))


def is_labelled(labels: np.ndarray) -> np.ndarray:
    """Tell which pixels of what `as_labels` returned have a label."""
    return labels != np.zeros((), labels.dtype)
