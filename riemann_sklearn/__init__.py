"""scikit-learn estimators for covariance matrices, with their Riemannian geometry."""

from . import datasets, geometry, scenes, signals, stats, textures
from .classification import HuberCentroidClassifier, MixtureClassifier
from .cluster import RiemannianKMeans
from .mixture import FisherVectors, RiemannianGaussianMixture, WishartMixture
from .outliers import OutlierDetector
from .preprocessing import PairwiseDistances, Recenter, Regularizer, TangentSpace
from .scenes import *  # noqa: F403
from .signals import *  # noqa: F403
from .textures import *  # noqa: F403

__version__ = "0.2.0"

__all__ = [
    "FisherVectors",
    "HuberCentroidClassifier",
    "MixtureClassifier",
    "OutlierDetector",
    "PairwiseDistances",
    "Recenter",
    "Regularizer",
    "RiemannianGaussianMixture",
    "RiemannianKMeans",
    "TangentSpace",
    "WishartMixture",
    "datasets",
    "geometry",
    "stats",
]
__all__ += scenes.__all__ + signals.__all__ + textures.__all__
