"""The forms in which a scene comes, and in which its results go back."""

from __future__ import annotations

import functools
import operator
import os
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks.arrays import as_numbers
from .._checks.limits import MAX_CHANNELS
from .._linalg.streams import is_dask
from .frames import band_names, is_data_array, no_data_value, rows_first, time_axis
from .grids import Grid, Overlay, Region, find_overlay, grid_of, with_true_transform
from .polarimetry import DUAL, band_polarization

#: The most bands times dates of an image that a model takes.
MAX_BANDS = 256

#: rasterio reads (channels, rows, cols).
CHANNELS_LAST = " If the channels are on the first axis, use np.moveaxis(scene, 0, -1)."

_DATE_OR_PRODUCT = re.compile(
    r"""\d{4}[-_]\d\d[-_]\d\d        # 2020-05-01
    | [a-z\d]*\d{6}[a-z\d]*          # 20200501T103021, or a product's number
    | \d\d?[a-z]{3}\d{4}             # 01May2020, as SNAP writes it
    | (?<=_)(19|20)\d\d(?![a-z\d])   # NDVI_2020
    | ^\d+_ | ^L[CETO]0\d_ | _T\d\d[a-z]{3}(?=_)  # Earth Engine's index, satellite and tile""",
    re.IGNORECASE | re.VERBOSE,
)

#: The side of a Dask chunk.
_CHUNK = 512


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

    def lazy(self) -> Any:
        """Return a Dask array, in which `Scene.source` finds this reader again."""
        import dask.array as da

        return da.from_array(
            self,
            chunks=(_CHUNK, _CHUNK, *self.shape[2:]),
            name=f"scene-{uuid.uuid4().hex}",
            fancy=False,
            meta=np.empty((0,) * self.ndim, self.dtype),
        )


@dataclass(frozen=True)
class Scene:
    """An array (rows, cols, ...) that is not read yet, and what its container stated.

    Dates lie one after the other along the third axis: an image has dates times bands channels,
    and matrices are (rows, cols, dates times F, m, m).
    """

    data: Any
    #: The DataArray (y, x, ...) whose coordinates the results get.
    frame: Any = None
    #: What `open_scene` found for a scene of matrices.
    polarization: str | None = None
    #: The names of an image's bands, on one date.
    bands: tuple[str, ...] | None = None
    #: The length of the time axis, or 1 if there is none.
    n_dates: int = 1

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
    def radar_channels(self) -> np.ndarray:
        """Tell which of an image's channels are in bands named as radar polarisations."""
        if self.bands is None:
            return np.zeros(self.pixel_shape[0], bool)
        return np.tile([band_polarization(name) is not None for name in self.bands], self.n_dates)

    @property
    def grid(self) -> Grid | None:
        """Return where the pixels lie, if the scene has coordinates."""
        return grid_of(self.frame)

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
        return list(map(as_pixels, blocks))

    def sample(self, side: int, count: int) -> np.ndarray:
        """Return `count` by `count` patches one below another, or all pixels if those are fewer."""
        if np.prod(self.shape) <= (side * count) ** 2:
            return self.read([np.s_[: self.shape[0], : self.shape[1]]])[0]
        sizes = [min(length, side) for length in self.shape]
        tops, lefts = (
            np.unique((np.arange(count) + 0.5) * (length - size + 1) // count).astype(int).tolist()
            for length, size in zip(self.shape, sizes, strict=True)
        )
        windows = [np.s_[y : y + sizes[0], x : x + sizes[1]] for y in tops for x in lefts]
        return np.concatenate(self.read(windows))

    def with_bands(self, names: Sequence[str] | None, other: str = "the training scene") -> Scene:
        """Return these bands in this order, if both sides name theirs. `other` has the names."""
        if names is None or self.bands is None or tuple(names) == self.bands:
            return self
        ours, wanted = _band_keys(self.bands), _band_keys(names)
        if not set(wanted) <= set(ours):
            ours, wanted = _undated_keys(self.bands), _undated_keys(names)
        if missing := [name for name, key in zip(names, wanted, strict=True) if key not in ours]:
            raise ValueError(
                f"The scene lacks the band {missing[0]} of {other}; it has "
                f"{', '.join(self.bands[:16])}{', ...' * (len(ours) > 16)}. If they are the same "
                "bands by other names, rename them: scene.assign_coords(band=names)."
            )
        order = np.add.outer(len(ours) * np.arange(self.n_dates), [ours.index(k) for k in wanted])
        return replace(self._channels(order.ravel()), bands=tuple(names))

    def check_kind(
        self, pixel_shape: tuple[int, ...], polarization: str | None, other: str
    ) -> None:
        """Refuse another polarisation, as far as both are known, and another shape of pixel."""
        pair, is_alike = {self.polarization, polarization}, self.pixel_shape == pixel_shape
        if None not in pair and len(pair) > 1 and not (DUAL in pair and is_alike):
            raise ValueError(
                f"The scene's polarisation is {self.polarization}, but that of {other} is "
                f"{polarization}. Use scenes of one polarisation; if a product states the wrong "
                "one, pass the right one to open_scene."
            )
        if not is_alike:
            is_transposed = self.frame is None and pixel_shape == self.shape[:1]
            raise ValueError(
                f"This is {_describe(self.pixel_shape)}, but {other} is {_describe(pixel_shape)}. "
                "Use scenes with the same channels, dates and polarisation."
                + (CHANNELS_LAST if is_transposed else "")
            )

    def aligned(self, target: Scene, names: str) -> Scene:
        """Return this scene on the target's grid, with NaN where it does not reach.

        `names` are those of the target and of this scene, as in "The two dates".
        """
        overlay = find_overlay(self.grid, self.shape, target.grid, target.shape, names)
        if overlay is None:
            return self
        dtype = np.result_type(self.data.dtype, np.float32)
        read = functools.partial(_read_overlaid, overlay, self.source, dtype)
        reader = WindowReader(read, (*target.shape, *self.data.shape[2:]), dtype)
        return replace(self._read_by(reader), frame=target.frame)

    def converted(self, convert: Callable[[np.ndarray], np.ndarray]) -> Scene:
        """Return a scene whose pixels pass through a function as they are read.

        It gets blocks (rows, cols, ...), and may change their type and their later axes.
        """
        source = self.source
        example = convert(np.ones((1, 1, *source.shape[2:]), source.dtype))
        if not is_dask(source):
            read = functools.partial(_read_converted, convert, source)
            shape = (*self.shape, *example.shape[2:])
            return self._read_by(WindowReader(read, shape, example.dtype))
        axes = {"drop_axis": range(2, source.ndim), "new_axis": range(2, example.ndim)}
        chunks = (*source.chunks[:2], *example.shape[2:])
        return replace(self, data=source.map_blocks(convert, chunks=chunks, meta=example, **axes))

    def _read_by(self, reader: WindowReader) -> Scene:
        return replace(self, data=reader.lazy() if is_dask(self.data) else reader)

    def _computed(self, compute: Callable[[Any], Any]) -> Scene:
        """As `converted`, for what Dask can do itself. It then reads only the chunks it needs."""
        if is_dask(self.source):
            return replace(self, data=compute(self.data))
        return self.converted(compute)

    def _channels(self, key: slice | np.ndarray) -> Scene:
        return self._computed(operator.itemgetter(np.s_[:, :, key]))

    def wrap(
        self, values: Any, name: str, classes: np.ndarray | None = None, gap: Any = None
    ) -> Any:
        """Return a masked array or a DataArray. Gaps in `values` are `gap`: by default NaN or 0."""
        if gap is None:
            gap = np.nan if values.dtype.kind == "f" else np.zeros((), values.dtype)[()]
        if self.frame is None:
            mask = functools.partial(_mask_gaps, gap)
            if is_dask(values):
                return values.map_blocks(mask, meta=mask(values._meta))
            return mask(values)
        grid = self.frame.dims[:2]
        coords = {key: c for key, c in self.frame.coords.items() if set(c.dims) <= set(grid)}
        coords = with_true_transform(coords, self.grid)
        dims = grid if classes is None else (*grid, "class")
        coords |= {} if classes is None else {"class": classes}
        result = type(self.frame)(values, coords, dims, name, {"_FillValue": gap})
        for place in (self.frame.attrs, self.frame.encoding):
            if "grid_mapping" in place:
                result.encoding["grid_mapping"] = place["grid_mapping"]
        return result


def _mask_gaps(gap: Any, values: np.ndarray) -> np.ma.MaskedArray:
    return np.ma.MaskedArray(values, np.isnan(values) if gap != gap else values == gap)


def _describe(pixel_shape: tuple[int, ...]) -> str:
    if len(pixel_shape) == 1:
        return f"an image with {pixel_shape[0]} channel{'s' * (pixel_shape[0] > 1)}"
    count, m, _ = pixel_shape
    return f"a scene with {count} matri{'ces' if count > 1 else 'x'} of {m} x {m} a pixel"


def _band_keys(names: Sequence[str]) -> list[str]:
    """Return what bands are matched by: any case will do, and Sigma0_VV_db is VV."""
    keys = [band_polarization(name) or name.casefold() for name in names]
    return keys if len(set(keys)) == len(keys) else list(names)


def _undated_keys(names: Sequence[str]) -> list[str]:
    """Return the same without the date or the product's name: LC08_044034_20140318_B4 is B4."""
    keys = [" ".join(re.findall(r"[^\W_]+", _DATE_OR_PRODUCT.sub("", name))) for name in names]
    return _band_keys(keys if len(set(keys)) == len(keys) and all(keys) else names)


def _read_converted(convert: Callable[[Any], Any], source: Any, window: Region) -> np.ndarray:
    return convert(source[window])


def _read_overlaid(overlay: Overlay, source: Any, dtype: np.dtype, window: Region) -> np.ndarray:
    block, inside = overlay.read(source, window)
    pixels = as_numbers(block, "scene").astype(dtype, copy=False)
    pixels[~inside] = np.nan
    return pixels


def _blank_gaps(gap: float, band_axes: tuple[int, ...], values: Any) -> Any:
    """Put NaN for the no-data value. Zero is a gap only where all bands have it."""
    is_gap = (values == 0).all(axis=band_axes, keepdims=True) if gap == 0 else values == gap
    return np.where(is_gap, np.float32("nan"), values)


def _join_dates(data: Any) -> Any:
    """Merge the time axis, which is the third, with that of the bands or of the F matrices."""
    if data.ndim == 4 and data.dtype.kind == "c":  # Each date is a single look of its own.
        return data[..., :, None] * data[..., None, :].conj()
    if data.ndim == 3 and data.dtype.kind == "c":
        return (data * data.conj())[..., None, None]
    return data.reshape(*data.shape[:2], -1, *(data.shape[-2:] if data.ndim > 4 else ()))


def as_list(given: Any) -> list[Any]:
    """Return a list of scenes or rasters, given such a list or one, be it of nested lists."""
    return list(given) if is_list(given) else [given]


def is_list(given: Any) -> bool:
    """Tell a list of scenes or rasters from one that is written as nested lists."""
    if type(given) not in (list, tuple) or not given:
        return False
    return any(hasattr(given[0], name) for name in ("shape", "dims", "grid"))


def _from_frame(frame: Any) -> Scene:
    time = time_axis(frame)
    has_bands = frame.ndim == (3 if time is None else 4) and frame.dtype.kind != "c"
    bands = band_names(frame) if has_bands else None
    if frame.ndim == (2 if time is None else 3) and band_polarization(str(frame.name)):
        bands = (str(frame.name),)  # One variable of a Dataset.
    n_dates = frame.sizes[time] if time else 1
    scene = Scene(frame.data, frame, frame.attrs.get("polarization"), bands, n_dates)
    gap = no_data_value(frame)
    if gap is not None and not np.isnan(gap):
        band_axes = tuple(range(3 if time else 2, frame.ndim))
        scene = scene._computed(functools.partial(_blank_gaps, gap, band_axes))
    return scene._computed(_join_dates) if time else scene


def as_scene(scene: Any, name: str = "scene", max_channels: int = MAX_CHANNELS) -> Scene:
    """Check the type and the shape of a scene."""
    first = scene[0] if isinstance(scene, list | tuple) and scene else scene
    if isinstance(first, str | os.PathLike):
        raise ValueError(f"{name} must be an array, not a path. Open it with datasets.open_scene.")
    given = _from_frame(rows_first(scene)) if is_data_array(scene) else Scene(scene)
    if not hasattr(given.data, "shape") or given.data.dtype.kind not in "biufc":
        given = replace(given, data=as_numbers(given.data, name))
    data = given.data
    if not 2 <= data.ndim <= 5 or 0 in data.shape or len(set(data.shape[2:][-2:])) > 1:
        raise ValueError(
            f"{name} must be matrices (rows, cols, m, m) or (rows, cols, F, m, m), or an image "
            f"(rows, cols) or (rows, cols, channels); got {data.shape}. If the matrices are on "
            f"the first axes, use np.moveaxis({name}, (0, 1), (-2, -1))."
        )
    holds_matrices = data.ndim > (2 if data.dtype.kind == "c" else 3)
    if holds_matrices and data.shape[-1] > max_channels:
        raise ValueError(
            f"{name} has shape {data.shape}, so {data.shape[-1]} channels; the limit for a scene "
            f"of matrices is {max_channels}. Rows and columns must be the first two axes."
        )
    return given


def as_pixels(block: Any) -> np.ndarray:
    """Return an image (rows, cols, channels) or matrices (rows, cols, F, m, m), with NaN in gaps.

    A gap in one channel of an image, or in one of the F matrices, leaves the others as they are.
    Complex channels are a single look: the vector k stands for the matrix kk*.
    """
    pixels = np.atleast_3d(as_numbers(block, "scene"))
    if pixels.ndim == 3 and pixels.dtype.kind == "c":
        pixels = pixels[..., :, None] * pixels[..., None, :].conj()
    return pixels[:, :, None] if pixels.ndim == 4 else pixels


def has_data(pixels: np.ndarray) -> np.ndarray:
    """Tell which pixels (rows, cols) are all finite and, if they are matrices, have any power."""
    flat = pixels.reshape(*pixels.shape[:2], -1)
    with np.errstate(invalid="ignore", over="ignore"):
        found = np.isfinite(np.einsum("yxi->yx", flat))  # Far quicker than all() on a short axis.
        if pixels.ndim == 5:
            found &= (np.einsum("yxfii->fyx", pixels.real, dtype=float, order="C") > 0).all(axis=0)
    return found
