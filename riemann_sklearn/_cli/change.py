"""Map what changed between two dates of one scene, without labels.

Writes 1 where the ground changed and 0 where it did not, on the grid of BEFORE, and prints the
changed area. Over half of the scene must be unchanged. Needs the radar extra.
"""

from __future__ import annotations

import argparse
import math
from pathlib import Path

from tqdm import tqdm

from .._checks.parameters import check_number
from ..datasets import open_scene, write_map
from ..datasets.rasters._gdal import require
from ..datasets.rasters._maps import check_map_path
from ..scenes import detect_change, ground_area
from .output import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    add = parser.add_argument
    add("before", type=Path, metavar="BEFORE", help="a raster, a radar product or a picture")
    add("after", type=Path, metavar="AFTER", help="the same ground on another date")
    add("-o", "--output", type=Path, required=True, metavar="MAP", help="a new .tif or .png file")
    add("--overwrite", action="store_true", help="replace MAP if it exists")
    add(
        "--decibels",
        action=argparse.BooleanOptionalAction,
        default="auto",
        help="whether the bands are in decibels (default: if most of their values are negative)",
    )
    add("--jobs", type=int, default=2, help="tiles at a time, each taking 0.5 GB (default: 2)")


def run(options: argparse.Namespace) -> None:
    """Write the map, and print how much changed."""
    check_number("--jobs", options.jobs, 1, 1024, integer=True)
    *inputs, output = (p.expanduser() for p in (options.before, options.after, options.output))
    check_map_path(output, inputs, options.overwrite)
    with require("dask").config.set(scheduler="threads", num_workers=options.jobs):
        found = detect_change(*map(open_scene, inputs), decibels=options.decibels)
        with require("tqdm.dask").TqdmCallback(desc="Mapping", tqdm_class=tqdm, unit="task"):
            found = found.compute()
    colours = {0: "#000000", 1: "#ffffff"}
    legend = write_map(found, output, classes=[0, 1], colours=colours, overwrite=options.overwrite)

    n_changed, n_known = int((found == 1).sum()), int((found <= 1).sum())
    area = ground_area(found == 1)
    extent = "" if math.isnan(area) else f", or {area / 1e6:,.4f} km²"
    print(f"Changed: {n_changed:,} of {n_known:,} pixels ({n_changed / n_known:.2%}){extent}.")
    gap = next(number for number, label in legend.items() if label is None)
    print(f"Wrote {printable(output)}. In it, 1 is changed, 0 unchanged and {gap} no data.")
