"""Multichannel signals, such as EEG."""

from .covariances import SignalCovariances
from .erp import Decimator, ERPClassifier, ERPCovariances
from .missing import find_missing
from .patterns import spatial_patterns
from .recipes import make_eeg_classifier
from .spatial_filter import SpatialFilter
from .ssvep import SSVEPClassifier, SSVEPCovariances

__all__ = [
    "Decimator",
    "ERPClassifier",
    "ERPCovariances",
    "SSVEPClassifier",
    "SSVEPCovariances",
    "SignalCovariances",
    "SpatialFilter",
    "find_missing",
    "make_eeg_classifier",
    "spatial_patterns",
]
