"""One scene from a file for each band or date."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any

import numpy as np

from ..._rasters.frames import time_axis
from ..._rasters.grids import Region, in_memory
from ..._rasters.scene import WindowReader, as_scene


def stack(frames: list[Any], paths: list[str]) -> Any:
    """Join opened files on the grid of the largest, as its bands, its dates or both."""
    scenes = list(map(as_scene, frames))
    largest = int(np.argmax([np.prod(scene.shape) for scene in scenes]))
    target, sources = scenes[largest], []
    for frame, scene, path in zip(frames, scenes, paths, strict=True):
        if time_axis(frame):
            raise ValueError(f"{path} has dates of its own. Join such scenes with xarray.concat.")
        if 4 in (frame.ndim, target.frame.ndim):
            scene.check_kind(target.pixel_shape, target.polarization, paths[largest])
        sources.append(scene.aligned(target, f"{paths[largest]} and {path}").source)
    coords = {key: coord for key, coord in target.frame.coords.items() if key != "band"}
    dims = target.frame.dims
    if len(dims) == 4:  # Matrices can only be dates.
        order = np.arange(len(frames) * target.data.shape[2]).reshape(len(frames), -1)
    else:
        order, names = _arrange(frames)
        coords |= {"band": names} if names else {}
    shape = (*target.shape, *order.shape, *target.data.shape[3:])
    dtype = np.result_type(*(frame.dtype for frame in frames))
    reader = WindowReader(functools.partial(_read_stack, sources, order), shape, dtype)
    dims = (*dims[:2], "time", *dims[2:]) if order.ndim == 2 else dims
    joined = type(target.frame)(reader.lazy(), coords, dims, attrs=target.frame.attrs)
    joined.encoding = target.frame.encoding
    return joined


def _arrange(images: list[Any]) -> tuple[np.ndarray, list[str] | None]:
    """Return where all the files' bands go, as (bands,) or (dates, bands), and any names."""
    counts = [image.shape[2] for image in images]
    if not any("band" in image.coords for image in images):
        are_dates = len(set(counts)) == 1 and counts[0] > 1
        return np.arange(sum(counts)).reshape((len(counts), -1) if are_dates else -1), None
    stated = np.hstack([i["band"] if "band" in i.coords else [""] * i.shape[2] for i in images])
    names = np.array([name or f"band_{k}" for k, name in enumerate(stated, 1)])
    repeats = Counter(names.tolist())
    if len(set(repeats.values())) > 1:
        rare, common = min(repeats, key=repeats.__getitem__), max(repeats, key=repeats.__getitem__)
        raise ValueError(
            f"The files hold the band {common} {repeats[common]} times, but {rare} "
            f"{repeats[rare]} times. Give every date the same bands."
        )
    order = np.transpose([np.flatnonzero(names == name) for name in repeats])
    return order if len(order) > 1 else order[0], list(repeats)


def _read_stack(sources: list[Any], order: np.ndarray, window: Region) -> np.ndarray:
    return np.concatenate([in_memory(source[window]) for source in sources], 2).take(order, 2)
