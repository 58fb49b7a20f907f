"""One way to read trials, whether they come as an array, a list or MNE Epochs."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks.arrays import as_numbers, check_finite
from .._checks.errors import SampleError, sample_at
from .._checks.limits import MAX_BYTES, MAX_SIZE
from .._linalg.chunks import chunks
from .._parallel import map_in_threads
from ._gaps import bridge

#: With more channels than this for each time point, the axes are probably in another order.
_MOST_CHANNELS_PER_TIME = 4


@dataclass(frozen=True)
class Trials:
    """Trials that are read block by block, so that they are never copied all at once."""

    #: (channels,) or (F, channels).
    shape: tuple[int, ...]
    #: The number of time points of each trial.
    lengths: np.ndarray
    #: Maps the rows of one block to an array (rows, *shape, times), which must not be changed.
    read: Callable[[np.ndarray], np.ndarray]
    is_complex: bool
    # The rest is known of Epochs only.
    ch_names: list[str] | None = None
    sfreq: float | None = None
    #: The distinct pairs of a first and a last time, in seconds from the event.
    windows: tuple[tuple[float, float], ...] = ()

    def __len__(self) -> int:
        return len(self.lengths)

    def is_same_time(self, first: Any, second: Any) -> bool:
        """Tell whether Epochs' times differ only as their files round them, to whole samples."""
        return bool(np.allclose(first, second, rtol=0, atol=0.501 / (self.sfreq or np.inf)))

    def blocks(self) -> list[np.ndarray]:
        """Group the rows into blocks of one length, each small enough for the cache."""
        groups = [np.arange(len(self))]
        if len(self) == 1:
            return groups
        if (self.lengths != self.lengths[0]).any():
            order = np.argsort(self.lengths, kind="stable")
            groups = np.split(order, np.flatnonzero(np.diff(self.lengths[order])) + 1)
        # A block is copied a few times over, so it gets half of the usual size.
        numbers_per_time = 2 * math.prod(self.shape)
        return [
            rows[part]
            for rows in groups
            for part in chunks(len(rows), numbers_per_time * int(self.lengths[rows[0]]), 1)
        ]

    def bridged(self) -> tuple[Trials, np.ndarray]:
        """Return real trials whose lost samples are bridged, and the share of its time each holds.

        A trial's share is known once it has been read.
        """
        shares = np.ones(len(self))

        def read(rows: np.ndarray) -> np.ndarray:
            signals, shares[rows] = bridge(self.read(rows))
            return signals

        return self if self.is_complex or len(self.shape) > 1 else replace(self, read=read), shares

    def check_finite(self) -> None:
        """Refuse a trial with NaN or inf."""
        for rows in self.blocks():
            check_finite(self.read(rows), rows.tolist())

    def map(
        self,
        compute: Callable[[np.ndarray], np.ndarray],
        n_jobs: int | None = None,
        label: str | None = None,
    ) -> np.ndarray:
        """Stack `compute` of each block's signals, and refuse a result that is not finite."""

        def checked(rows: np.ndarray) -> np.ndarray:
            with np.errstate(all="ignore"):
                found = compute(self.read(rows))
            check_finite(found, rows.tolist())
            return found

        blocks = self.blocks()
        first = checked(blocks[0])
        if len(blocks) == 1 and label is None:
            return np.ascontiguousarray(first)
        if (size := len(self) * first[0].nbytes) > MAX_BYTES:
            raise ValueError(
                f"The result would take {size / 1e9:.0f} GB; the limit is {MAX_BYTES / 1e9:.0f}. "
                "Pass fewer trials at a time, or use fewer channels, bands or delays."
            )
        out = np.empty((len(self), *first.shape[1:]), first.dtype)

        def fill(rows: np.ndarray) -> None:
            out[rows] = first if rows is blocks[0] else checked(rows)

        map_in_threads(fill, blocks, n_jobs, label)
        return out


def read_trials(
    X: Any,
    time_axis: int | None = None,
    ch_names: Sequence[str] | None = None,
    n_channels: int | None = None,
    zero_bads: bool = True,
) -> Trials:
    """Check the layout of X. `ch_names` and `n_channels` are those seen in fit, for Epochs."""
    is_list = isinstance(X, list | tuple) or getattr(X, "dtype", None) == np.dtype(object)
    first = next(iter(X), None) if is_list else X
    if _is_epochs(X):
        trials = _from_epochs([X], ch_names, n_channels, zero_bads)
    elif is_list and len(X) and all(map(_is_epochs, X)):
        # scikit-learn's cross-validation cuts Epochs into such lists.
        trials = _from_epochs(list(X), ch_names, n_channels, zero_bads)
    elif hasattr(first, "ch_names") and not _is_epochs(first):
        raise TypeError(
            f"X holds an MNE {type(first).__name__}, not Epochs. Cut trials with mne.Epochs, or "
            "with mne.make_fixed_length_epochs if there are no events."
        )
    elif is_list and len(X):
        trials = _from_list([as_numbers(trial, "X") for trial in X], time_axis)
    else:
        trials = _from_array(as_numbers(X, "X"), time_axis)
    if trials.shape[-1] > MAX_SIZE:
        raise ValueError(
            f"X has {trials.shape[-1]} channels; the limit is {MAX_SIZE}. Is time on the last axis?"
        )
    return trials


def _axis_order(shape: tuple[int, ...], time_axis: int | None) -> list[int]:
    """Return the axes of an X of this shape in the order (n, [F,] channels, times)."""
    if len(shape) not in (3, 4) or 0 in shape:
        raise ValueError(
            "X must have shape (n, channels, times) or (n, F, channels, times), with at least "
            f"1 sample; got {shape}. Reshape your data: a single trial is X[None], and a "
            "continuous recording is cut into trials first."
        )
    if time_axis is None and shape[-2] > _MOST_CHANNELS_PER_TIME * shape[-1]:
        raise ValueError(
            f"X has shape {shape}, which reads as {shape[-2]} channels of only {shape[-1]} time "
            "points. Put time on the last axis, or name its axis in SignalCovariances: "
            "time_axis=1 for (n, times, channels), time_axis=2 for MOABB's (n, channels, times, "
            "bands), or time_axis=-1 if the trials are that short. For EEGLAB's (channels, "
            "times, n), pass np.moveaxis(X, -1, 0)."
        )
    if time_axis in (None, -1, len(shape) - 1):
        return list(range(len(shape)))
    if time_axis in (-2, len(shape) - 2):
        return [0, 2, 1] if len(shape) == 3 else [0, 3, 1, 2]
    raise ValueError(
        f"time_axis must be one of the last two axes of X, of shape {shape}; got {time_axis}."
    )


def _from_array(array: np.ndarray, time_axis: int | None) -> Trials:
    signals = array.transpose(_axis_order(array.shape, time_axis))

    def read(rows: np.ndarray) -> np.ndarray:
        return signals[rows[0] : rows[-1] + 1]

    lengths = np.full(len(signals), signals.shape[-1])
    return Trials(signals.shape[1:-1], lengths, read, signals.dtype.kind == "c")


def _from_list(arrays: list[np.ndarray], time_axis: int | None) -> Trials:
    largest = max(range(len(arrays)), key=lambda row: arrays[row].size)
    order = [axis - 1 for axis in _axis_order((len(arrays), *arrays[largest].shape), time_axis)[1:]]
    shapes = [np.transpose(a, order).shape if a.ndim == len(order) else () for a in arrays]
    for row, shape in enumerate(shapes):
        if not arrays[row].size:
            raise SampleError(sample_at(row), "is empty. Drop it.")
        if not shape or shape[:-1] != shapes[0][:-1]:
            other = 0 if shape else largest
            raise SampleError(
                sample_at(row),
                f"has shape {arrays[row].shape}, but sample {other} has {arrays[other].shape}. "
                "Trials may differ along the time axis only.",
            )
    dtype = np.result_type(*{array.dtype for array in arrays})

    def read(rows: np.ndarray) -> np.ndarray:
        return np.array([arrays[row].transpose(order) for row in rows], dtype)

    lengths = np.array([shape[-1] for shape in shapes])
    return Trials(shapes[0][:-1], lengths, read, dtype.kind == "c")


def is_same_rate(first: float, second: float) -> bool:
    """Tell whether two sampling rates differ only as files and people round them."""
    return math.isclose(first, second, rel_tol=1e-3)


def _is_epochs(X: Any) -> bool:
    return hasattr(X, "ch_names") and hasattr(X, "drop_bad") and hasattr(X, "get_data")


def _usable_channels(parts: list[Any]) -> list[str]:
    """Name the channels that MNE counts as data and that are not bad throughout."""
    epochs = parts[0]
    kinds = epochs.get_channel_types()
    try:
        wanted = set(epochs.get_channel_types(only_data_chs=True))
    except ValueError:  # There is no brain channel, so the signal is something else, such as EMG.
        wanted = set()
    wanted = wanted or set(kinds) - {"stim"}
    bad = set.intersection(*(set(part.info["bads"]) for part in parts))
    pairs = zip(epochs.ch_names, kinds, strict=True)
    if not (names := [name for name, kind in pairs if kind in wanted and name not in bad]):
        raise ValueError("The Epochs have only bad and stimulus channels.")
    return names


def _from_epochs(
    parts: list[Any], names: Sequence[str] | None, n_channels: int | None, zero_bads: bool
) -> Trials:
    if names is None:
        # A model that was fitted on an array of all the channels knows them by position only.
        by_position = n_channels == len(parts[0].ch_names)
        names = parts[0].ch_names if by_position else _usable_channels(parts)
    ch_names = list(names)
    for part in parts:
        if absent := sorted(set(ch_names) - set(part.ch_names)):
            raise ValueError(
                f"The Epochs lack the channels {absent}. Rename theirs to match, or fit on the "
                "channels that all recordings share. A channel that is broken can stay in "
                "the Epochs, marked as bad."
            )
        if not part.preload:
            part.drop_bad(verbose=False)  # Lazy Epochs do not know their number before this.
    rates = sorted({float(part.info["sfreq"]) for part in parts})
    if not is_same_rate(rates[0], rates[-1]):
        raise ValueError(f"The Epochs have different sampling rates, {rates}. Resample them.")
    counts = [len(part) for part in parts]
    if not sum(counts):
        raise ValueError("The Epochs are empty; at least 1 sample is required. See their drop_log.")
    owners, starts = np.repeat(np.arange(len(parts)), counts), np.cumsum([0, *counts])
    lock = threading.Lock()  # Lazy Epochs share an open file.

    def read_part(owner: int, rows: np.ndarray) -> np.ndarray:
        part, items = parts[owner], rows - starts[owner]
        with lock:
            signals = part.get_data(item=slice(items[0], items[-1] + 1), verbose=False)
        signals = signals[:, [part.ch_names.index(name) for name in ch_names]]
        # A channel that has gone bad is missing data, which later steps tell by its zeros.
        signals[:, [zero_bads and name in part.info["bads"] for name in ch_names]] = 0
        return signals

    def read(rows: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [read_part(k, rows[owners[rows] == k]) for k in np.unique(owners[rows])]
        )

    lengths = np.repeat([len(part.times) for part in parts], counts)
    windows = tuple(dict.fromkeys((float(part.tmin), float(part.tmax)) for part in parts))
    is_complex = np.iscomplexobj(read(np.arange(1)))  # As after apply_hilbert.
    return Trials((len(ch_names),), lengths, read, is_complex, ch_names, rates[0], windows)
