"""The front ends' one check of units, which judges each sample alone by the training range."""

from __future__ import annotations

import numpy as np

from .._linalg.matrices import positive_median
from .errors import SampleError, sample_at

#: The range leaves this factor of room around the weakest and the strongest training sample.
_ROOM = 4


def power_range(powers: np.ndarray, reach: float) -> np.ndarray:
    """Return the bounds (2, ...) on the mean squares of new samples, from training ones (n, ...).

    They reach the factor `reach` from the typical power, which should fall well short of the
    factor between two units. Silent samples say nothing of the unit, and alone set no bounds.
    """
    typical, weakest = positive_median(powers), np.where(powers > 0, powers, np.inf).min(axis=0)
    high = np.maximum(typical * reach, powers.max(axis=0) * _ROOM)
    return np.array([np.minimum(typical / reach, weakest / _ROOM), np.where(high, high, np.inf)])


def check_power_range(powers: np.ndarray, bounds: np.ndarray, cure: str) -> None:
    """Refuse a sample whose powers (n,) or (n, channels) all lie above the bounds, or all below.

    An artefact moves some channels, but a unit moves all those that have a signal.
    """
    powers, (low, high) = powers.reshape(len(powers), -1), np.asarray(bounds).reshape(2, -1)
    if not np.count_nonzero((powers > high) | (powers < low)):
        return
    is_mute = (powers == 0) | np.isinf(high)
    for is_beyond, side in (powers > high, "above"), (powers < low, "below"):
        if (is_refused := (is_beyond | is_mute).all(axis=1) & ~is_mute.all(axis=1)).any():
            row = int(is_refused.argmax())
            channel = is_mute[row].argmin()
            raise SampleError(
                sample_at(row),
                "is on another scale than the training set: its values are about "
                f"{powers[row, channel] ** 0.5:.2g}, {side} the range from "
                f"{low[channel] ** 0.5:.2g} to {high[channel] ** 0.5:.2g}. {cure}",
            )
