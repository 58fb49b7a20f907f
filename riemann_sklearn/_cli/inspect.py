"""Find surface defects, after learning from a folder of good images.

Prints CSV with the columns file, verdict and score. The verdict is good or defective, and
a defective image has a negative score. A file that cannot be read is reported, the others
are still done, and the exit status is then 1.
"""

from __future__ import annotations

import argparse
import io
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from .._checks.errors import SampleError
from .._checks.images import to_grey
from .._checks.parameters import check_number
from ..datasets._files import check_output, write_output
from ..datasets._images import read_texture
from ..datasets.textures._folders import find_images
from ..defects import DefectDetector, overlay_heat_map
from ..defects.detector import MIN_SIDE
from .arguments import add_network_arguments, check_network_arguments, user_path
from .output import printable
from .table import Row, add_files_argument, print_table, report_skipped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("good", metavar="GOOD_FOLDER", type=user_path, help="good images, best 20 or more")
    add_files_argument(parser)
    add("-o", "--output", metavar="HEAT_MAP_FOLDER", type=user_path, help="gets the pictures")
    add("--overwrite", action="store_true", help="replace pictures that exist")
    add(
        "--false-alarm-rate",
        type=float,
        default=DefectDetector().false_alarm_rate,
        metavar="RATE",
        help="the share of good images that may be flagged (default: %(default)s)",
    )
    add_network_arguments(parser)


def run(options: argparse.Namespace) -> None:
    """Print a row for each image, as soon as it is done."""
    check_number("--false-alarm-rate", options.false_alarm_rate, 0, 0.5, above=True)
    check_network_arguments(options, bool(options.network))
    output, inputs = options.output, [options.good, *options.files]
    if output and any(output.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise ValueError(f"{output} lies among the inputs. Name another folder for the pictures.")
    images = _read_good(options.good)
    if output:
        output.mkdir(parents=True, exist_ok=True)
    detector = DefectDetector(
        options.network,
        false_alarm_rate=options.false_alarm_rate,
        device=options.device,
        verbose=sys.stderr.isatty(),
    )
    try:
        detector.fit(list(images.values()))
    except SampleError as error:
        raise ValueError(f"{list(images)[error.index]} {error.problem}") from None
    for path, score in zip(images, detector.held_out_familiarity_, strict=True):
        if score < 0:
            print(
                f"check: {printable(path)} is unlike the other good images (score {score:.3f}), as "
                "a few always are. Remove it only if it is defective.",
                file=sys.stderr,
            )
    # Pictures keep the inputs' subfolders, in which images often share their names.
    folders = [path if path.is_dir() else path.parent for path in options.files if path.exists()]
    root = os.path.commonpath([os.path.abspath(folder) for folder in folders or inputs])

    def describe(path: Path) -> Row:
        image = read_texture(path, detector.n_channels_ > 1, MIN_SIDE)
        heat = detector.heat_map(image)
        if output:
            target = output / f"{os.path.relpath(path, root)}.heat.png"
            target.parent.mkdir(parents=True, exist_ok=True)
            check_output(target, [], options.overwrite)
            write_output(target, _encode_png(overlay_heat_map(image, heat)), options.overwrite)
        return [str(path), "defective" if heat.max() > 0 else "good", -float(heat.max())]

    print_table(["file", "verdict", "score"], options.files, describe)


def _read_good(folder: Path) -> dict[Path, np.ndarray]:
    """Return the images in colour, or in grey if their channels differ in number or show none."""
    images = {}
    for path in find_images(folder) if folder.is_dir() else []:
        try:
            images[path] = read_texture(path, True, MIN_SIDE)
        except (OSError, ValueError) as error:
            report_skipped(error)
    if not images:
        raise ValueError(f"{folder} is not a folder with images that can be read.")
    is_mixed = len({image.shape[2] for image in images.values()}) > 1
    if is_mixed or all((image == image[..., :1]).all() for image in images.values()):
        return {path: to_grey(image) for path, image in images.items()}
    return images


def _encode_png(picture: np.ndarray) -> bytes:
    Image.fromarray(picture).save(content := io.BytesIO(), "PNG", compress_level=1)
    return content.getvalue()
