"""Steady-state responses to flicker."""

from .classifier import SSVEPClassifier
from .covariances import SSVEPCovariances

__all__ = ["SSVEPClassifier", "SSVEPCovariances"]
