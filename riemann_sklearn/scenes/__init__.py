"""Maps of radar scenes and images."""

from .area import ground_area
from .change import change_dates, change_map, detect_change
from .classifier import SceneClassifier
from .features import SceneFeatures
from .multilooking import multilook
from .prediction import predict_map

__all__ = [
    "SceneClassifier",
    "SceneFeatures",
    "change_dates",
    "change_map",
    "detect_change",
    "ground_area",
    "multilook",
    "predict_map",
]
