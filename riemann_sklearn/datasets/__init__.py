"""Reading textures, scenes and labels, splitting them honestly, and writing maps."""

from ._images import read_image
from .rasters import (
    block_splits,
    held_out_report,
    open_labels,
    open_scene,
    read_polsarpro,
    write_map,
)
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
