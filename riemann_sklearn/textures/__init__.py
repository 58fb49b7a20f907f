"""Images of textures."""

from ._whole_images import classify_image, fit_textures
from .networks import NetworkCovariances
from .pipeline import TexturePipeline
from .recipes import make_texture_classifier
from .subbands import SubbandCovariances

__all__ = [
    "NetworkCovariances",
    "SubbandCovariances",
    "TexturePipeline",
    "classify_image",
    "fit_textures",
    "make_texture_classifier",
]
