"""Multichannel signals, such as EEG."""

from . import erp, ssvep
from .covariances import SignalCovariances
from .erp import *  # noqa: F403
from .missing import find_missing
from .patterns import spatial_patterns
from .recipes import make_eeg_classifier
from .spatial_filter import SpatialFilter
from .ssvep import *  # noqa: F403

__all__ = [
    "SignalCovariances",
    "SpatialFilter",
    "find_missing",
    "make_eeg_classifier",
    "spatial_patterns",
]
__all__ += erp.__all__
__all__ += ssvep.__all__
