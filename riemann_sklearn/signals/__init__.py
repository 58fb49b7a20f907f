"""Multichannel signals, such as EEG."""

from .covariances import SignalCovariances
from .decimation import Decimator
from .erp_classifier import ERPClassifier
from .erp_covariances import ERPCovariances
from .patterns import spatial_patterns
from .recipes import make_eeg_classifier
from .ridge import CalibratedRidgeClassifier
from .spatial_filter import SpatialFilter
from .ssvep_classifier import SSVEPClassifier
from .ssvep_covariances import SSVEPCovariances

__all__ = [
    "CalibratedRidgeClassifier",
    "Decimator",
    "ERPClassifier",
    "ERPCovariances",
    "SSVEPClassifier",
    "SSVEPCovariances",
    "SignalCovariances",
    "SpatialFilter",
    "make_eeg_classifier",
    "spatial_patterns",
]
