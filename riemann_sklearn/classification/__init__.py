"""Classifiers of matrices."""

from .centroid import HuberCentroidClassifier
from .mixture import MixtureClassifier

__all__ = ["HuberCentroidClassifier", "MixtureClassifier"]
