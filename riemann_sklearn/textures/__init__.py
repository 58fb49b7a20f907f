"""Images of textures."""

from .recipes import make_texture_classifier
from .subbands import SubbandCovariances

__all__ = ["SubbandCovariances", "make_texture_classifier"]
