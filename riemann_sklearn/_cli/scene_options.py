"""What the commands for scenes share."""

from __future__ import annotations

import argparse
from typing import Any

from tqdm import tqdm

from .._checks.parameters import check_number
from ..datasets.rasters._gdal import require


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare how the scenes are read, and how the work is done."""
    add = parser.add_argument
    add(
        "--decibels",
        action=argparse.BooleanOptionalAction,
        default="auto",
        help="whether the bands are radar in decibels, or else powers (default: by their signs)",
    )
    add(
        "--alpha",
        action=argparse.BooleanOptionalAction,
        default="auto",
        help="whether an alpha band is transparency, or else data (default: by its values)",
    )
    add("--overwrite", action="store_true", help="replace results that exist")
    add("--jobs", type=int, default=2, help="tiles at a time, each taking 0.5 GB (default: 2)")


def threads(jobs: int) -> Any:
    """Return a context in which Dask uses so many threads."""
    check_number("--jobs", jobs, 1, 1024, integer=True)
    return require("dask").config.set(scheduler="threads", num_workers=jobs)


def progress_bar() -> Any:
    """Return a context in which Dask shows how far it is."""
    return require("tqdm.dask").TqdmCallback(desc="Mapping", tqdm_class=tqdm, unit="task")
