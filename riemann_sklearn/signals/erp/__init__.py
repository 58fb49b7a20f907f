"""Evoked responses, such as the P300."""

from .classifier import ERPClassifier
from .covariances import ERPCovariances
from .decimation import Decimator

__all__ = ["Decimator", "ERPClassifier", "ERPCovariances"]
