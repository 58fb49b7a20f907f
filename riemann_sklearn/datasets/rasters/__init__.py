"""Reading scenes and their labels, and writing maps."""

from ._blocks import block_splits
from ._polsarpro import read_polsarpro
from ._scenes import open_scene

__all__ = ["block_splits", "open_scene", "read_polsarpro"]
