"""What the commands for textures share."""

from __future__ import annotations

import argparse

PICKLE_WARNING = (
    "A model file is a pickle: opening one can run any code, so open only those you trust."
)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare how the labelled images are found and read."""
    parser.add_argument("--color", action="store_true", help="use colour (default: grey)")
    parser.add_argument(
        "--pattern",
        metavar="REGEX",
        help="takes the class, and any specimen, from each file's name: '(.+)_(.+)_[0-9]+'",
    )
    parser.add_argument(
        "--exclude",
        metavar="WILDCARD",
        action="append",
        default=[],
        help="files or subfolders to leave out: '*_mask.png'; may be repeated",
    )


def list_classes(names: list[str]) -> str:
    """Name the first few classes, which shows whether the folder was understood."""
    return ", ".join(map(repr, names[:5])) + (", ..." if names[5:] else "")
