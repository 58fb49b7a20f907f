"""Removing each channel's offset."""

from __future__ import annotations

import numpy as np

from .._linalg.matrices import double_dtype, plain_median


def shifted(signals: np.ndarray, dtype: np.dtype | None = None) -> np.ndarray:
    """Return signals (..., times) less their first values, as a copy, by default in doubles.

    Unlike removing the mean, this leaves a constant channel exactly zero, not rounding noise.
    """
    copy: np.ndarray = signals.astype(double_dtype(signals) if dtype is None else dtype, order="C")
    copy -= copy[..., :1].copy()
    return copy


def centred(signals: np.ndarray, robust: bool = False) -> np.ndarray:
    """Return `shifted` signals (..., channels, times) less their means."""
    copy, n_times = shifted(signals), signals.shape[-1]
    copy -= copy @ (_calm_weights(copy) if robust else np.full((n_times, 1), 1 / n_times))
    return copy


def _calm_weights(signals: np.ndarray) -> np.ndarray:
    """Return weights (..., times, 1) for a mean over the half of the times nearest the medians.

    The medians themselves would break linear ties between channels, such as an average reference.
    """
    is_complex = np.iscomplexobj(signals)
    parts = np.concatenate([signals.real, signals.imag], axis=-2) if is_complex else signals
    deviations = np.abs(parts - plain_median(parts, axis=-1))
    spreads = deviations.mean(axis=-1, keepdims=True)
    remoteness = (deviations / np.where(spreads > 0, spreads, 1)).sum(axis=-2, keepdims=True)
    calm = (remoteness <= plain_median(remoteness, axis=-1)).swapaxes(-1, -2)
    return calm / calm.sum(axis=-2, keepdims=True)
