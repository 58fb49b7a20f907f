"""Maps of radar scenes and images."""

from .change import change_map
from .classifier import SceneClassifier
from .multilooking import multilook
from .prediction import predict_map

__all__ = ["SceneClassifier", "change_map", "multilook", "predict_map"]
