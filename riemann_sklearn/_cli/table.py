"""Printing a row of CSV for each image file."""

from __future__ import annotations

import argparse
import csv
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .._checks.errors import SampleError
from ..datasets.textures._folders import find_images
from .arguments import user_path
from .output import printable

Row = Sequence[str | float]


def add_files_argument(parser: argparse.ArgumentParser) -> None:
    """Declare the images that get a row each."""
    parser.add_argument(
        "files", metavar="FILE", type=user_path, nargs="+", help="an image, or a folder of images"
    )


def report_skipped(reason: object) -> None:
    """Tell why a file is left out."""
    tqdm.write(f"skipped: {printable(reason)}", sys.stderr)


def print_table(header: Row, arguments: Iterable[Path], describe: Callable[[Path], Row]) -> None:
    """Print `describe` of each file, and of each folder's images, as soon as it is done.

    A file that fails is reported. The others go on, and an error at the end counts the failures.
    """
    _print_row(header)
    n_failed = 0
    for argument in arguments:
        try:
            paths = _images_at(argument)
        except (OSError, ValueError) as error:
            paths, n_failed = [], n_failed + 1
            report_skipped(error)
        for path in paths:
            try:
                row = describe(path)
            except (OSError, ValueError) as error:
                n_failed += 1
                report_skipped(
                    f"{path} {error.problem}" if isinstance(error, SampleError) else error
                )
            else:
                _print_row(row)
    if n_failed:
        raise ValueError(f"{n_failed} skipped, as listed above; all other files were done.")


def _images_at(path: Path) -> list[Path]:
    if not (found := find_images(path) if path.is_dir() else [path]):
        raise ValueError(f"{path} holds no images.")
    return found


def _print_row(row: Row) -> None:
    cells = [_as_text(cell) if isinstance(cell, str) else f"{cell:.3f}" for cell in row]
    # Some spreadsheets also split at semicolons, which could start a formula in mid-name.
    quoting: Any = csv.QUOTE_ALL if ";" in "".join(cells) else csv.QUOTE_MINIMAL
    csv.writer(sys.stdout, lineterminator="\n", quoting=quoting).writerow(cells)
    sys.stdout.flush()


def _as_text(name: str) -> str:
    """Keep a terminal from obeying a name, and a spreadsheet from taking it for a formula."""
    text = printable(name)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
