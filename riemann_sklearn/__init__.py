"""scikit-learn estimators for covariance matrices, with their Riemannian geometry."""

from . import datasets, geometry, stats
from ._estimators.centroid_classifier import HuberCentroidClassifier
from ._estimators.fisher import FisherVectors
from ._estimators.kmeans import RiemannianKMeans
from ._estimators.mixture_classifier import MixtureClassifier
from ._estimators.mixtures import RiemannianGaussianMixture, WishartMixture
from ._estimators.recipes import make_texture_classifier
from ._estimators.regularizer import Regularizer
from ._estimators.scenes import predict_map
from ._estimators.signals import SignalCovariances
from ._estimators.subbands import SubbandCovariances
from ._estimators.tangent_space import TangentSpace

__version__ = "0.1.0"

__all__ = [
    "FisherVectors",
    "HuberCentroidClassifier",
    "MixtureClassifier",
    "Regularizer",
    "RiemannianGaussianMixture",
    "RiemannianKMeans",
    "SignalCovariances",
    "SubbandCovariances",
    "TangentSpace",
    "WishartMixture",
    "datasets",
    "geometry",
    "make_texture_classifier",
    "predict_map",
    "stats",
]

# Pickles name a class by its module: this way, moving a private file breaks no saved model.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
