"""Reading scenes and their labels, testing on held-out ground, and writing maps."""

from ._blocks import block_splits
from ._labels import open_labels
from ._maps import write_map
from ._polsarpro import read_polsarpro
from ._report import held_out_report
from ._scenes import open_scene

__all__ = [
    "block_splits",
    "held_out_report",
    "open_labels",
    "open_scene",
    "read_polsarpro",
    "write_map",
]
