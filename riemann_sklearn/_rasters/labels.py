"""Checking labels, putting them on their scene's grid, and numbering their classes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._checks.limits import MAX_CLASSES
from .._linalg.chunks import chunks
from .frames import is_data_array, no_data_value, rows_first
from .grids import Grid, find_overlay, grid_of, in_memory
from .scene import CHANNELS_LAST, Scene, as_list

#: Painted classes are named by their colours.
BLACK, WHITE = "#000000", "#ffffff"
COLOUR = re.compile("#[0-9A-Fa-f]{6}")
#: Labels that are painted in greys alone are numbers.
GREY_LEVELS = {"#" + 3 * f"{level:02x}": level for level in range(256)}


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


class Marks(NamedTuple):
    """Labels on a scene's grid, before it is settled which of their values are classes."""

    values: np.ndarray
    #: (rows, cols): each pixel's index among the values, from 1, or else 0.
    indices: np.ndarray
    #: How pixels on the scene are declared as unlabelled, in words, or "" if none is.
    gaps: str
    #: The value of white, or the type's largest number.
    white: Any = None
    #: The colour of each value, if the values are indices into a palette.
    colours: Mapping[Any, str] | None = None

    def by_colour(self) -> Marks:
        """Return the marks with their colours as values, if they have any."""
        if not self.colours:
            return self
        values = np.array([self.colours.get(k, k) for k in self.values.tolist()], "U7")
        return self._replace(values=values, white=WHITE, colours=None)


def encode_labels(
    labels: Any,
    scenes: Scene | Sequence[Scene] | None = None,
    unlabelled: Any = "auto",
    known: np.ndarray | None = None,
    known_colours: Mapping[Any, str] | None = None,
) -> Labels:
    """Check a raster of labels, or a list with one for each scene, and number the classes.

    Pixels that are masked, NaN, "" or the no-data value are always unlabelled, and so are the
    value or values in `unlabelled`. "auto" adds nothing if there are such pixels; otherwise
    negative numbers; otherwise 0, unless that leaves a single class. A list is judged as a whole.
    To score a model, pass its classes as `known`: "auto" then adds what is 0 or less and no class.
    `known_colours` are then the `label_colours` of its training labels.
    """
    given = as_list(labels)
    targets: list[Any] = [None] * len(given) if scenes is None else as_list(scenes)
    check_pairs(targets, given)
    marks = [
        read_marks(_as_raster(one), scene)._replace(colours=label_colours(one))
        for one, scene in zip(given, targets, strict=True)
    ]
    if known is not None:
        marks = [_in_known_terms(one, known, known_colours or {}) for one in marks]
    # What `open_labels` returns has been judged, and a crop of it must not be judged anew.
    settled = {getattr(one, "attrs", {}).get("unlabelled") for one in given}
    if None not in settled and _is_auto(unlabelled):
        return number_classes(marks, None)._replace(unlabelled="; ".join(sorted(map(str, settled))))
    return number_classes(marks, unlabelled, known)


def label_colours(labels: Any) -> dict[Any, str]:
    """Return the colour of each number in labels that `open_labels` read with a palette."""
    palettes = [getattr(one, "attrs", {}).get("colours", {}) for one in as_list(labels)]
    return {number: colour for palette in palettes for number, colour in palette.items()}


def _palettes_disagree(palettes: list[Mapping[Any, str]]) -> bool:
    """Tell whether a colour has two numbers among the palettes, or a number two colours."""
    pairs = {pair for palette in palettes for pair in palette.items()}
    return any(len(set(side)) < len(pairs) for side in zip(*pairs, strict=True))


def _in_known_terms(marks: Marks, known: np.ndarray, colours: Mapping[Any, str]) -> Marks:
    """Give painted classes the names or the numbers that a model has for their colours."""
    if known.dtype.kind == "U":
        return marks.by_colour()
    is_painted = marks.values.dtype.kind == "U"
    if not colours or not (is_painted or _palettes_disagree([colours, marks.colours or {}])):
        return marks
    # Colours that the model does not know get numbers beyond any palette's.
    painted, numbers = marks.by_colour().values, {BLACK: 0} | {c: k for k, c in colours.items()}
    values = [numbers.get(colour, 2**16 + k) for k, colour in enumerate(painted)]
    return marks._replace(values=np.array(values, int), colours=None)


def check_pairs(scenes: list[Any], labels: list[Any]) -> None:
    """Require labels for each scene."""
    if len(labels) != len(scenes):
        raise ValueError(
            f"There are {len(scenes)} scenes but {len(labels)} rasters of labels. Pass one of "
            "each, or two lists of one length."
        )


def number_classes(marks: list[Marks], unlabelled: Any, known: np.ndarray | None = None) -> Labels:
    """Settle what is unlabelled, as `encode_labels` says, and number the rest."""
    palettes = [one.colours for one in marks if one.colours]
    if _palettes_disagree(palettes) or any(one.values.dtype.kind == "U" for one in marks):
        marks, palettes = [one.by_colour() for one in marks], []
    if len({one.values.dtype.kind == "U" for one in marks if len(one.values)}) > 1:
        raise ValueError("Some labels are names and others numbers. Use one kind for all scenes.")
    values = np.unique(np.concatenate([one.values for one in marks]))
    declared = sorted({one.gaps for one in marks} - {""})
    if not _is_auto(unlabelled):
        is_blank = _is_named(values, unlabelled, palettes)
    elif known is not None:
        is_blank = _is_zero_or_less(values) & ~np.isin(values, known)
    elif declared:
        is_blank = np.zeros(len(values), bool)
    else:
        is_blank = _find_background(values, {one.white for one in marks})
    _check_count(int((~is_blank).sum()))
    numbers = np.where(is_blank, 0, np.cumsum(~is_blank))
    tables = [np.append(0, numbers[values.searchsorted(one.values)]).astype("u1") for one in marks]
    codes = [table[one.indices] for table, one in zip(tables, marks, strict=True)]
    taken = [*declared, *map(str, values[is_blank])]
    return Labels(codes, values[~is_blank], " and ".join(taken) or "nothing")


def _as_raster(labels: Any) -> LabelRaster:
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
    return LabelRaster(data, grid_of(frame), no_data_value(frame))


def read_marks(raster: LabelRaster, scene: Scene | None) -> Marks:
    """Read the part of the labels that lies on the scene, a few rows at a time."""
    overlay, (height, width) = None, raster.data.shape if scene is None else scene.shape
    if scene is not None:
        if scene.frame is None and scene.shape != raster.data.shape == scene.data.shape[1:]:
            raise ValueError(f"The scene has shape {scene.data.shape}.{CHANNELS_LAST}")
        names = f"The scene and {raster.name}"
        overlay = find_overlay(raster.grid, raster.data.shape, scene.grid, scene.shape, names)
    source, found = Scene(raster.data).source, []
    indices, has_gaps = np.zeros((height, width), np.uint8), False
    index_of: dict[Any, int] = {}
    for rows in chunks(height, -(-width // 4), multiple=1):
        inside: Any = True
        if overlay is None:
            block = in_memory(source[rows, :])
        else:
            block, inside = overlay.read(source, (rows, slice(0, width)))
        values, gaps = _values_and_gaps(block, raster)
        labelled = inside & ~gaps
        distinct, inverse = factorize(values[labelled])
        distinct = _whole(distinct, raster.name)
        found.append(distinct)
        own = [index_of.setdefault(value, len(index_of) + 1) for value in distinct.tolist()]
        _check_count(len(index_of) - 1)  # One of them may yet be unlabelled.
        indices = indices.astype(np.min_scalar_type(len(index_of)), copy=False)
        indices[rows][labelled] = np.array(own, indices.dtype)[inverse]
        has_gaps |= bool((gaps & inside).any())
    white = np.iinfo(block.dtype).max if block.dtype.kind in "iu" else None
    is_unnamed = raster.no_data is None or block.dtype.kind == "U"
    words = "masked or empty pixels" if is_unnamed else f"no data ({raster.no_data})"
    distinct = np.array(list(index_of), np.concatenate(found).dtype)
    return Marks(distinct, indices, words if has_gaps else "", white)


def _values_and_gaps(block: np.ndarray, raster: LabelRaster) -> tuple[np.ndarray, np.ndarray]:
    values, gaps = np.ma.getdata(block), np.ma.getmaskarray(block)
    if values.dtype == object:  # As pandas holds names, with None or NaN for a missing one.
        gaps = gaps | np.equal(values, np.array(None)) | (values != values)
        if all(isinstance(value, str) for value in values[~gaps]):
            values = np.where(gaps, "", values).astype(str)
    if values.dtype.kind not in "biufU":
        raise ValueError(f"labels must be whole numbers or strings; got dtype {values.dtype}.")
    if raster.no_data is not None:
        gaps = gaps | (values == raster.no_data)
    return values, gaps | (values == "" if values.dtype.kind == "U" else np.isnan(values))


def factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values and each one's index. Labels come in runs, so few are sorted."""
    starts = np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
    distinct, indices = np.unique(values[starts], return_inverse=True)
    return distinct, np.repeat(indices.astype(np.int32), np.diff(starts, append=len(values)))


def _whole(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    values = np.maximum(values, -(2**30))  # A GIS fills gaps with the lowest float.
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


def _is_auto(unlabelled: Any) -> bool:
    return isinstance(unlabelled, str) and unlabelled == "auto"


def _is_named(values: np.ndarray, unlabelled: Any, palettes: list[Mapping[Any, str]]) -> np.ndarray:
    """Tell which of the values the user named as unlabelled, by number, name or colour."""
    named = np.array([] if unlabelled is None else unlabelled, object).ravel().tolist()
    named = [name.lower() if COLOUR.fullmatch(str(name)) else name for name in named]
    if values.dtype.kind == "U":  # A field may hold "0", and a grey may be named by its level.
        greys = [colour for colour, level in GREY_LEVELS.items() if level in named]
        return np.isin(values, [*map(str, named), *greys])
    numbers = [GREY_LEVELS.get(name, name) for name in named]
    if palettes:
        numbers = [name for name in named if not COLOUR.fullmatch(str(name))]
        numbers += [k for palette in palettes for k, colour in palette.items() if colour in named]
    if len(values) and any(isinstance(number, str) for number in numbers):
        raise ValueError(
            f"unlabelled must be 'auto', None or a value like those of the labels, such as "
            f"{values[0].item()!r}; got {unlabelled!r}."
        )
    return np.isin(values, numbers)


def _is_zero_or_less(values: np.ndarray) -> np.ndarray:
    return values == BLACK if values.dtype.kind == "U" else values <= 0


def _find_background(values: np.ndarray, whites: set[Any]) -> np.ndarray:
    """Tell which values are unlabelled in labels that declare no gaps."""
    if values.dtype.kind != "U" and (values < 0).any():
        return values < 0
    is_zero = _is_zero_or_less(values)
    if len(values) > 2 and not is_zero.any() and values[-1].item() in whites:
        white = values[-1].item()
        raise ValueError(
            f"In the labels, {white} may be a class or the background. Pass unlabelled={white!r} "
            f"(--unlabelled {white!r}) if it is the background, and unlabelled=None (--unlabelled "
            "none) if it is a class."
        )
    return is_zero & (len(values) != 2)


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
