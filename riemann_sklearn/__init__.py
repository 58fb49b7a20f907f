"""scikit-learn estimators for covariance matrices, with their Riemannian geometry."""

from . import datasets, geometry, stats
from .classification import HuberCentroidClassifier, MixtureClassifier
from .cluster import RiemannianKMeans
from .mixture import FisherVectors, RiemannianGaussianMixture, WishartMixture
from .outliers import OutlierDetector
from .preprocessing import PairwiseDistances, Recenter, Regularizer, TangentSpace
from .scenes import SceneClassifier, change_map, multilook, predict_map
from .signals import (
    CalibratedRidgeClassifier,
    Decimator,
    ERPClassifier,
    ERPCovariances,
    SignalCovariances,
    SpatialFilter,
    SSVEPClassifier,
    SSVEPCovariances,
    make_eeg_classifier,
    spatial_patterns,
)
from .textures import SubbandCovariances, make_texture_classifier

__version__ = "0.2.0"

__all__ = [
    "CalibratedRidgeClassifier",
    "Decimator",
    "ERPClassifier",
    "ERPCovariances",
    "FisherVectors",
    "HuberCentroidClassifier",
    "MixtureClassifier",
    "OutlierDetector",
    "PairwiseDistances",
    "Recenter",
    "Regularizer",
    "RiemannianGaussianMixture",
    "RiemannianKMeans",
    "SSVEPClassifier",
    "SSVEPCovariances",
    "SceneClassifier",
    "SignalCovariances",
    "SpatialFilter",
    "SubbandCovariances",
    "TangentSpace",
    "WishartMixture",
    "change_map",
    "datasets",
    "geometry",
    "make_eeg_classifier",
    "make_texture_classifier",
    "multilook",
    "predict_map",
    "spatial_patterns",
    "stats",
]
