"""Reading texture folders and radar scenes, and splitting them honestly."""

from ._blocks import block_splits
from ._images import read_image
from ._polsarpro import read_polsarpro
from ._protocols import add_luminosity_gradient, disjoint_splits
from ._scenes import open_scene
from ._textures import load_textures

__all__ = [
    "add_luminosity_gradient",
    "block_splits",
    "disjoint_splits",
    "load_textures",
    "open_scene",
    "read_image",
    "read_polsarpro",
]
