"""Reading sets of texture images, and splitting them honestly."""

from ._protocols import add_luminosity_gradient, disjoint_splits
from ._sampling import sample_textures
from ._textures import load_textures

__all__ = ["add_luminosity_gradient", "disjoint_splits", "load_textures", "sample_textures"]
