"""Reading texture folders and radar scenes, and splitting them honestly."""

from ._images import read_image
from ._polsarpro import read_polsarpro
from ._protocols import add_luminosity_gradient, disjoint_splits
from ._textures import load_textures

__all__ = [
    "add_luminosity_gradient",
    "disjoint_splits",
    "load_textures",
    "read_image",
    "read_polsarpro",
]
