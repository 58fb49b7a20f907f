"""Reading texture folders and radar scenes, and splitting them honestly."""

from . import rasters, textures
from ._images import read_image
from .rasters import *  # noqa: F403
from .textures import *  # noqa: F403

__all__ = ["read_image"]
__all__ += rasters.__all__
__all__ += textures.__all__
