"""Classifiers of matrices and of their tangent vectors."""

from .centroid import HuberCentroidClassifier
from .familiarity import UnfamiliarWarning
from .gallery import NearestGallery
from .mixture import MixtureClassifier
from .ridge import CalibratedRidgeClassifier
from .transfer import TransferClassifier

__all__ = [
    "CalibratedRidgeClassifier",
    "HuberCentroidClassifier",
    "MixtureClassifier",
    "NearestGallery",
    "TransferClassifier",
    "UnfamiliarWarning",
]
