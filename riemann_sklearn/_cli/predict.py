"""Name the texture in each image, with a model that 'fit' wrote.

Prints CSV with the columns file, label, probability and unknown. The label is the
likeliest known class, even where unknown is true. A file that cannot be read is
reported, the others are still done, and the exit status is then 1.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from ..datasets._images import read_texture
from . import texture_model
from .table import print_table
from .texture_model import PICKLE_WARNING, Settings

_PATCHES_PER_SIDE = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = PICKLE_WARNING
    parser.add_argument("model", metavar="MODEL", type=Path, help="a model file that you trust")
    parser.add_argument(
        "files", metavar="FILE", type=Path, nargs="+", help="an image, or a folder of images"
    )


def run(options: argparse.Namespace) -> None:
    """Print a row for each image, as soon as it is done."""
    model, settings = texture_model.load_model(options.model.expanduser())
    header = ["file", "label", "probability", "unknown"]
    print_table(header, options.files, lambda path: _classify(model, settings, path))


def _classify(model: Any, settings: Settings, path: Path) -> list[str]:
    image = read_texture(path, color=settings.n_channels > 1)
    if image.shape[2] != settings.n_channels:
        raise ValueError(
            f"{path} has {image.shape[2]} channel(s), but the model learnt from "
            f"{settings.n_channels}. For such files, fit a model without --color."
        )
    patches = texture_model.spread_patches(image, settings.patch_size, _PATCHES_PER_SIDE)[0]
    index, probability, score = texture_model.verdict(*texture_model.judge(model, patches))
    is_unknown = "true" if score < settings.unknown_below else "false"
    return [str(path), str(model.classes_[index]), f"{probability:.3f}", is_unknown]
