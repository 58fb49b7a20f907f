"""The groups in which labelled pixels are held out: chips, polygons or blocks of ground."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from .._checks.groups import encode_groups
from .._checks.parameters import check_number
from .._rasters.scene import Scene, as_list, as_scene

#: Shapes of fewer pixels are points, several of which may lie in one field. A 3 x 3 plot is one.
_LEAST_POLYGON = 10
#: The blocks along the longer side of the labelled area. With 6, random classes in fields of an
#: eighth of that side seem 67% predictable; with 4, 55%.
_BLOCKS = 4


class Groups(NamedTuple):
    """A raster (rows, cols) of groups for each scene, what they are, and any blocks' side."""

    rasters: list[np.ndarray]
    words: str
    block_size: int = 0


def find_groups(
    scenes: list[Scene],
    labels: Any,
    codes: list[np.ndarray],
    groups: Any = None,
    block_size: int | None = None,
) -> Groups:
    """Return the groups or blocks that are asked for; else chips, polygons or a few blocks."""
    if groups is not None:
        is_single = np.isscalar(groups) or getattr(groups, "ndim", 1) == 2
        groups = [groups] if is_single else groups
        if len(groups) != len(scenes) or block_size is not None:
            raise ValueError(
                f"groups must hold a name or a raster of numbers for each of the {len(scenes)} "
                f"scenes, and cannot be combined with block_size; got {len(groups)} items."
            )
        if not any(map(np.ndim, groups)):
            groups = encode_groups(groups, len(scenes))[1]
        return Groups(list(map(_as_raster, groups, scenes)), "whole groups")
    if block_size is None:
        if sum(own.any() for own in codes) > 1:
            return Groups(list(map(_as_raster, range(len(scenes)), scenes)), "whole chips")
        if getattr(as_list(labels)[0], "attrs", {}).get("drawn_as") == "shapes":
            shapes = list(map(_number_shapes, codes))
            sizes = np.concatenate([np.bincount(own[own > 0])[1:] for own in shapes])
            if np.median(sizes) >= _LEAST_POLYGON:
                return Groups(shapes, "whole polygons")
        spans = [np.flatnonzero(own.any(axis=axis)) for own in codes for axis in (0, 1)]
        block_size = max((int(np.ptp(s)) for s in spans if len(s)), default=0) // _BLOCKS + 1
    check_number("block_size", block_size, 1, 2**31, integer=True)
    rasters, start = [], 0
    for own in codes:
        rows, columns = (np.arange(length) // block_size for length in own.shape)
        rows = start + rows * (columns[-1] + 1)
        start = rows[-1] + columns[-1] + 1
        dtype = np.min_scalar_type(start)
        rasters.append(np.add.outer(rows.astype(dtype), columns.astype(dtype)))
    return Groups(rasters, f"blocks of {block_size} x {block_size}", block_size)


def _as_raster(group: Any, scene: Scene) -> np.ndarray:
    if np.ndim(group) == 0:
        return np.broadcast_to(group, scene.shape)
    aligned = as_scene(group, "groups").aligned(scene, "The scene and its groups")
    raster = aligned.read([np.s_[: scene.shape[0], : scene.shape[1]]])[0][..., 0]
    return np.nan_to_num(raster, nan=-1)  # The pixels without a group form one.


def _number_shapes(codes: np.ndarray) -> np.ndarray:
    """Number the connected regions of each class from 1. Polygons that touch stay together."""
    shapes, total = np.zeros(codes.shape, np.int32), 0
    for code, box in enumerate(ndimage.find_objects(codes), 1):
        if box is not None:
            inside = codes[box] == code
            numbers, count = ndimage.label(inside, np.ones((3, 3)))
            shapes[box][inside] = total + numbers[inside]
            total += count
    return shapes
