"""Images of textures."""

from ._verdicts import classify_image, fit_textures
from .classifier import ConditionClassifier
from .networks import NetworkCovariances
from .pipeline import TexturePipeline
from .recipes import make_texture_classifier
from .subbands import SubbandCovariances

__all__ = [
    "ConditionClassifier",
    "NetworkCovariances",
    "SubbandCovariances",
    "TexturePipeline",
    "classify_image",
    "fit_textures",
    "make_texture_classifier",
]
