"""Map what changed between two dates of one scene, without labels.

Give the dates as BEFORE AFTER, or with --before and --after if each band has its own file. Writes 1
where the ground changed and 0 where it did not, on the grid of the first date, and prints the
changed area. Over half of the scene must be unchanged. Needs the radar extra.
"""

from __future__ import annotations

import argparse
import math
from typing import Any

from ..datasets import open_scene, write_map
from ..datasets.rasters._maps import check_map_path
from ..scenes import detect_change, ground_area
from ..scenes._dates import SENSORS
from .arguments import scene_path, user_path
from .output import printable
from .scene_options import add_shared_arguments, progress_bar, threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    add = parser.add_argument
    files: dict[str, Any] = {"type": scene_path, "action": "extend", "default": []}
    add("dates", nargs="*", metavar="BEFORE AFTER", help="rasters, products or pictures", **files)
    add("--before", nargs="+", metavar="FILE", help="the bands of the first date", **files)
    add("--after", nargs="+", metavar="FILE", help="those of the second date", **files)
    add(
        "--sensor",
        choices=SENSORS,
        default="auto",
        help="default: radar for matrices, polarisations, decibels, and one or two unnamed bands",
    )
    add("-o", "--output", type=user_path, required=True, metavar="MAP", help="a .tif or .png file")
    add_shared_arguments(parser)


def run(options: argparse.Namespace) -> None:
    """Write the map, and print how much changed."""
    dates = [files for files in (options.before, options.after) if files]
    if (len(dates), len(options.dates)) not in ((2, 0), (0, 2)):
        raise ValueError("Give two dates: BEFORE AFTER, or --before FILE... --after FILE...")
    before, after = dates or [[path] for path in options.dates]
    output = options.output
    check_map_path(output, before + after, options.overwrite)
    with threads(options.jobs):
        scenes = [open_scene(files, alpha=options.alpha) for files in (before, after)]
        found = detect_change(*scenes, sensor=options.sensor, decibels=options.decibels)
        hint = " If they are not, set --sensor." if options.sensor == "auto" else ""
        print(f"Comparing the dates as {found.sensor} scenes.{hint}")
        with progress_bar():
            found = found.compute()
    colours = {0: "#000000", 1: "#ffffff"}
    legend = write_map(found, output, classes=[0, 1], colours=colours, overwrite=options.overwrite)

    n_changed, n_known = int((found == 1).sum()), int((found <= 1).sum())
    area = ground_area(found == 1)
    extent = "" if math.isnan(area) else f", or {area / 1e6:,.4f} km²"
    print(f"Changed: {n_changed:,} of {n_known:,} pixels ({n_changed / n_known:.2%}){extent}.")
    gap = next(number for number, label in legend.items() if label is None)
    print(f"Wrote {printable(output)}. In it, 1 is changed, 0 unchanged and {gap} no data.")
