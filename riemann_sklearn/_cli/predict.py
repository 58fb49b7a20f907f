"""Name the texture in each image, with a model that 'fit' wrote.

Prints CSV with the columns file, label, probability and unknown. The label is the
likeliest known class, even where unknown is true. A file that cannot be read is
reported, the others are still done, and the exit status is then 1.
"""

from __future__ import annotations

import argparse
import csv
import sys
from pathlib import Path
from typing import Any

from ..datasets.textures._folders import find_images
from . import texture_model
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
    _print_row(["file", "label", "probability", "unknown"])
    n_failed = 0
    for argument in options.files:
        try:
            paths = _images_at(argument.expanduser())
        except (OSError, ValueError) as error:
            paths, n_failed = [], n_failed + 1
            print(f"skipped: {error}", file=sys.stderr)
        for path in paths:
            try:
                row = _classify(model, settings, path)
            except (OSError, ValueError) as error:
                n_failed += 1
                print(f"skipped: {error}", file=sys.stderr)
            else:
                _print_row(row)
    if n_failed:
        raise ValueError(f"{n_failed} skipped, as listed above; all other files were classified.")


def _images_at(path: Path) -> list[Path]:
    if not (found := find_images(path) if path.is_dir() else [path]):
        raise ValueError(f"{path} holds no images.")
    return found


def _classify(model: Any, settings: Settings, path: Path) -> list[str]:
    image = texture_model.read_texture(path, color=settings.n_channels > 1)
    if image.shape[2] != settings.n_channels:
        raise ValueError(
            f"{path} has {image.shape[2]} channel(s), but the model learnt from "
            f"{settings.n_channels}. For such files, fit a model without --color."
        )
    patches = texture_model.spread_patches(image, settings.patch_size, _PATCHES_PER_SIDE)[0]
    index, probability, score = texture_model.verdict(*texture_model.judge(model, patches))
    is_unknown = "true" if score < settings.unknown_below else "false"
    return [str(path), str(model.classes_[index]), f"{probability:.3f}", is_unknown]


def _print_row(cells: list[str]) -> None:
    """Print cells that a spreadsheet takes as they are, and never as formulas."""
    cells = [f"'{c}" if c.lstrip().startswith(("=", "+", "-", "@")) else c for c in cells]
    # Some spreadsheets also split at these, which could start a formula in mid-name.
    may_split = any(mark in cell for cell in cells for mark in ";\t\r")
    csv.writer(
        sys.stdout, lineterminator="\n", quoting=csv.QUOTE_ALL if may_split else csv.QUOTE_MINIMAL
    ).writerow(cells)
    sys.stdout.flush()
