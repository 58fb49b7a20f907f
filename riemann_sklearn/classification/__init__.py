"""Classifiers of matrices and of their tangent vectors."""

from .centroid import HuberCentroidClassifier
from .familiarity import UnfamiliarWarning
from .gallery import NearestGallery
from .landmark import LandmarkClassifier
from .mixture import MixtureClassifier
from .recipes import make_matrix_classifier
from .ridge import CalibratedRidgeClassifier
from .transfer import TransferClassifier

__all__ = [
    "CalibratedRidgeClassifier",
    "HuberCentroidClassifier",
    "LandmarkClassifier",
    "MixtureClassifier",
    "NearestGallery",
    "TransferClassifier",
    "UnfamiliarWarning",
    "make_matrix_classifier",
]
