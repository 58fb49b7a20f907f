"""Multichannel signals, such as EEG."""

from .covariances import SignalCovariances

__all__ = ["SignalCovariances"]
