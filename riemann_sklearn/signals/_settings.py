"""Checks of the parameters that depend on the trials: sampling rate, bands and delays."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._checks.errors import SampleError, sample_at
from .._checks.limits import MAX_SIZE
from .._checks.parameters import check_number
from ._trials import Trials, is_same_rate

#: Units differ by 1,000 or more in amplitude. A trial that differs by this factor has another.
OTHER_UNIT = 300.0
UNIT_CURE = "Give both in one unit: MNE's Epochs are in volts, and MOABB's arrays in microvolts."
#: A quarter of a period of the 10 Hz rhythm, where its delayed copy is least like itself.
_AUTO_DELAY = 0.025
#: Delays help while there are few channels. "auto" stops at this size, or at this many copies.
_AUTO_SIZE, _AUTO_COPIES = 72, 3


def find_sfreq(sfreq: float | None, trials: Trials) -> float | None:
    """Return the sampling rate that is given or that Epochs state. The two must agree."""
    check_number("sfreq", sfreq, 0, 1e12, above=True, also=[None])
    if sfreq and trials.sfreq and not is_same_rate(sfreq, trials.sfreq):
        raise ValueError(
            f"The Epochs are sampled at {trials.sfreq:g} Hz, but this model's sfreq is {sfreq:g}. "
            "Resample them, or fit a model with their sfreq."
        )
    return sfreq or trials.sfreq


def require_sfreq(sfreq: float | None, trials: Trials) -> float:
    """Return what `find_sfreq` does, which must be something."""
    if not (found := find_sfreq(sfreq, trials)):
        raise ValueError("Give sfreq, the sampling rate in Hz: only Epochs state their own.")
    return found


def check_bands(bands: Any, sfreq: float | None, trials: Trials, sloped: bool) -> np.ndarray:
    """Return the bands as an array (F, 2). A single pair is one band.

    A `sloped` band has no sharp end, so it is cut short if the trials are sampled too slowly.
    """
    problem = f"bands must be pairs (low, high) in Hz, with 0 <= low < high; got {bands!r}."
    try:
        edges = np.array(bands, dtype=float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if edges.shape[1:] != (2,) or not len(edges) or not all(0 <= a < b for a, b in edges):
        raise ValueError(problem)
    highest = require_sfreq(sfreq, trials) / 2
    if edges[:, 0].max() >= highest or (edges.max() > highest and not sloped):
        raise ValueError(f"bands must end by {highest:g} Hz, half of sfreq; got {bands!r}.")
    check_plain(trials, "SignalCovariances with bands")
    return edges.clip(max=highest)


def find_lags(delays: Any, trials: Trials, sfreq: float | None) -> list[int]:
    """Return the lags in samples, 0 first, that the parameter `delays` stands for."""
    n_channels = trials.shape[-1]
    if isinstance(delays, str) and delays == "auto":
        step = max(round(_AUTO_DELAY * require_sfreq(sfreq, trials)), 1)
        lags = [step * k for k in range(min(max(_AUTO_SIZE // n_channels, 1), _AUTO_COPIES))]
    elif isinstance(delays, list | tuple | range | np.ndarray):
        if not all(isinstance(lag, int | np.integer) and lag >= 0 for lag in delays):
            raise ValueError(f"delays must be whole numbers of samples, >= 0; got {delays!r}.")
        lags = list(dict.fromkeys([0, *map(int, delays)]))
    else:
        check_number("delays", delays, 1, MAX_SIZE, integer=True, also=["auto", None])
        lags = list(range(delays or 1))
    if len(lags) * n_channels > MAX_SIZE:
        raise ValueError(
            f"{len(lags)} copies of {n_channels} channels make matrices of size "
            f"{len(lags) * n_channels}; the limit is {MAX_SIZE}. Use fewer delays."
        )
    return lags


def check_lengths(trials: Trials, least: int, purpose: str) -> None:
    """Refuse a trial with fewer than `least` time points."""
    shortest = int(trials.lengths.argmin())
    if trials.lengths[shortest] < least:
        raise SampleError(
            sample_at(shortest),
            f"has {trials.lengths[shortest]} time points, but {purpose} needs {least} or more. "
            "Check sfreq and the order of the axes, or drop the trial.",
        )


def check_plain(trials: Trials, purpose: str) -> None:
    """Require real signals with no axis of bands."""
    if len(trials.shape) > 1 or trials.is_complex:
        raise ValueError(
            f"{purpose} takes real trials of shape (n, channels, times), not yet split into "
            "bands; X is complex or has four axes."
        )
    if _are_covariances(trials):
        raise ValueError(
            f"X holds covariance matrices, but {purpose} takes signals (n, channels, times). Pass "
            "the trials themselves, or start the pipeline at Regularizer or TangentSpace."
        )


def _are_covariances(trials: Trials) -> bool:
    """Tell whether the first trial is square and symmetric, as no recording is by chance."""
    if trials.shape[-1] < 3 or (trials.lengths != trials.shape[-1]).any():
        return False
    (first,) = trials.read(np.arange(1))
    is_varied = np.isfinite(first).all() and (first != first[0, 0]).any()
    return bool(is_varied and np.allclose(first, first.T, rtol=1e-4, atol=0))
