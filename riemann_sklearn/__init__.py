"""scikit-learn estimators for covariance matrices, with their Riemannian geometry."""

from . import _stored, datasets, geometry, stats  # noqa: F401 (_stored registers migrations)
from .classification import (
    CalibratedRidgeClassifier,
    HuberCentroidClassifier,
    LandmarkClassifier,
    MixtureClassifier,
    NearestGallery,
    TransferClassifier,
    UnfamiliarWarning,
    make_matrix_classifier,
)
from .cluster import RiemannianKMeans
from .defects import DefectDetector, overlay_heat_map
from .mixture import (
    FisherVectors,
    RiemannianGaussianMixture,
    WishartMixture,
    WrappedGaussianMixture,
)
from .outliers import OutlierDetector
from .preprocessing import ChannelImputer, PairwiseDistances, Recenter, Regularizer, TangentSpace
from .scenes import (
    SceneClassifier,
    SceneFeatures,
    change_dates,
    change_map,
    detect_change,
    ground_area,
    multilook,
    predict_map,
)
from .signals import (
    Decimator,
    ERPClassifier,
    ERPCovariances,
    SignalCovariances,
    SpatialFilter,
    SSVEPClassifier,
    SSVEPCovariances,
    find_missing,
    make_eeg_classifier,
    spatial_patterns,
)
from .textures import (
    NetworkCovariances,
    SubbandCovariances,
    TexturePipeline,
    classify_image,
    fit_textures,
    make_texture_classifier,
)

__version__ = "0.4.0"

__all__ = [
    "CalibratedRidgeClassifier",
    "ChannelImputer",
    "Decimator",
    "DefectDetector",
    "ERPClassifier",
    "ERPCovariances",
    "FisherVectors",
    "HuberCentroidClassifier",
    "LandmarkClassifier",
    "MixtureClassifier",
    "NearestGallery",
    "NetworkCovariances",
    "OutlierDetector",
    "PairwiseDistances",
    "Recenter",
    "Regularizer",
    "RiemannianGaussianMixture",
    "RiemannianKMeans",
    "SSVEPClassifier",
    "SSVEPCovariances",
    "SceneClassifier",
    "SceneFeatures",
    "SignalCovariances",
    "SpatialFilter",
    "SubbandCovariances",
    "TangentSpace",
    "TexturePipeline",
    "TransferClassifier",
    "UnfamiliarWarning",
    "WishartMixture",
    "WrappedGaussianMixture",
    "change_dates",
    "change_map",
    "classify_image",
    "datasets",
    "detect_change",
    "find_missing",
    "fit_textures",
    "geometry",
    "ground_area",
    "make_eeg_classifier",
    "make_matrix_classifier",
    "make_texture_classifier",
    "multilook",
    "overlay_heat_map",
    "predict_map",
    "spatial_patterns",
    "stats",
]
