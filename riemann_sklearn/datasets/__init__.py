"""Reading textures, scenes and labels, splitting them honestly, and writing maps."""

from ._images import read_image
from .rasters._blocks import block_splits
from .rasters._labels import open_labels
from .rasters._maps import write_map
from .rasters._polsarpro import read_polsarpro
from .rasters._report import held_out_report
from .rasters._scenes import open_scene
from .textures import add_luminosity_gradient, disjoint_splits, load_textures, sample_textures

__all__ = [
    "add_luminosity_gradient",
    "block_splits",
    "disjoint_splits",
    "held_out_report",
    "load_textures",
    "open_labels",
    "open_scene",
    "read_image",
    "read_polsarpro",
    "sample_textures",
    "write_map",
]
