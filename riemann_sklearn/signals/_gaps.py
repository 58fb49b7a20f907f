"""Bridging lost samples, which recordings mark with NaN or with zeros."""

from __future__ import annotations

import functools

import numpy as np

#: This many exact zeros in a row are no chance, even in whole microvolts.
_RUN = 4


def bridge(signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return real trials (n, channels, times) without gaps, and the shares of time that they hold.

    In a gap, a channel follows its regression on the channels that are whole there, and what that
    leaves is interpolated. So linear ties between channels, such as an average reference, hold.
    Interpolation alone costs a P300 over two points more, if two channels lose a tenth.
    A channel that is lost for most of the trial becomes zero, for a later step to fill in.
    """
    shares = np.ones(len(signals))
    if abs(signals).min() > 0:  # Neither a zero nor NaN.
        return signals, shares
    is_lost = _find_lost(signals)
    rows = np.flatnonzero(is_lost.any(axis=(1, 2)))
    bridged = signals.astype(float) if len(rows) else signals
    for row in rows[~np.isinf(signals[rows]).any(axis=(1, 2))]:
        shares[row] = _bridge_trial(bridged[row], is_lost[row])
    return bridged, shares


def _find_lost(signals: np.ndarray) -> np.ndarray:
    """Find NaN, runs of zeros, and any zero in a channel that otherwise stays far from zero."""
    is_zero, lows, highs = signals == 0, signals.min(axis=2), signals.max(axis=2)
    has_offset = ((lows >= 0) | (highs <= 0))[..., None]
    is_lost = is_zero & has_offset
    count = max(signals.shape[2] - _RUN + 1, 0)
    starts_run = functools.reduce(
        np.logical_and, (is_zero[..., k : k + count] for k in range(_RUN))
    )
    for k in range(_RUN if starts_run.any() else 0):
        is_lost[..., k : k + count] |= starts_run
    is_lost[lows == highs] = False  # A constant channel is left to the imputer.
    return is_lost | np.isnan(signals)


def _bridge_trial(trial: np.ndarray, is_lost: np.ndarray) -> float:
    """Bridge a trial (channels, times) in place, and return the share of time that it holds."""
    times, is_held = np.arange(trial.shape[1]), ~(is_lost | (trial == 0)).all(axis=0)
    is_usable = (2 * (is_lost & is_held).sum(axis=1) < is_held.sum()) & trial.any(axis=1)
    trial[~is_usable] = 0
    patterns, owners = np.unique(is_lost[is_usable], axis=0, return_inverse=True)
    # Channels with the fewest gaps come first, since they help the others.
    is_done = np.zeros(len(trial), bool)
    for k in patterns.sum(axis=1).argsort():
        gap, channels = patterns[k], np.flatnonzero(is_usable)[owners.ravel() == k]
        helpers = trial[is_done] - trial[is_done][:, ~gap].mean(axis=1, keepdims=True)
        if gap.any():
            slopes = np.linalg.lstsq(helpers[:, ~gap].T, trial[channels][:, ~gap].T, rcond=None)[0]
            for channel, explained in zip(channels, slopes.T @ helpers, strict=True):
                rest = np.interp(times[gap], times[~gap], (trial[channel] - explained)[~gap])
                trial[channel, gap] = explained[gap] + rest
        is_done[channels] = True
    return float(is_held.mean()) if is_usable.any() else 1.0
