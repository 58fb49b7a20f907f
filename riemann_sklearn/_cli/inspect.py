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
from .._checks.parameters import check_number
from ..datasets._files import check_output, write_output
from ..datasets._images import read_texture, to_grey
from ..datasets.textures._folders import find_images
from ..defects import DefectDetector, overlay_heat_map
from ..defects.detector import MIN_SIDE
from .output import printable
from .table import Row, print_table, report_skipped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("good", metavar="GOOD_FOLDER", type=Path, help="images without defects, best 20 or more")
    add("files", metavar="FILE", type=Path, nargs="+", help="an image, or a folder of images")
    add("-o", "--output", metavar="HEAT_MAP_FOLDER", type=Path, help="a folder for the pictures")
    add("--overwrite", action="store_true", help="replace pictures that exist")
    add(
        "--false-alarm-rate",
        type=float,
        default=DefectDetector().false_alarm_rate,
        metavar="RATE",
        help="the share of good images that may be flagged (default: %(default)s)",
    )
    add("--network", help="a model of the hub or a folder, such as facebook/dinov2-small")
    add("--device", default="cpu", help="runs any network (default: cpu)")


def run(options: argparse.Namespace) -> None:
    """Print a row for each image, as soon as it is done."""
    check_number("--false-alarm-rate", options.false_alarm_rate, 0, 0.5, above=True)
    good, *inputs = (_absolute(path) for path in (options.good, *options.files))
    output = options.output and _absolute(options.output)
    if output and any(output.resolve().is_relative_to(path.resolve()) for path in (good, *inputs)):
        raise ValueError(f"{output} lies among the inputs. Name another folder for the pictures.")
    images = _read_good(good)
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
                f"check: {printable(path)} is unlike the other good images (score {score:.3f}). "
                "If it is defective, remove it, and more defects will be found.",
                file=sys.stderr,
            )
    # Pictures keep the inputs' subfolders, in which images often share their names.
    folders = [path if path.is_dir() else path.parent for path in inputs if path.exists()]
    root = os.path.commonpath(folders or [good])

    def describe(path: Path) -> Row:
        image = _read(path, color=detector.n_channels_ > 1)
        if image.shape[2] != detector.n_channels_:
            raise ValueError(
                f"{path} has {image.shape[2]} channel(s), but the good images have "
                f"{detector.n_channels_}. Save it as they were saved."
            )
        heat = detector.heat_map(image)
        if output:
            target = output / f"{_absolute(path).relative_to(root)}.heat.png"
            target.parent.mkdir(parents=True, exist_ok=True)
            check_output(target, [], options.overwrite)
            write_output(target, _encode_png(overlay_heat_map(image, heat)), options.overwrite)
        return [str(path), "defective" if heat.max() > 0 else "good", -float(heat.max())]

    print_table(["file", "verdict", "score"], options.files, describe)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path.expanduser()))


def _read(path: Path, color: bool) -> np.ndarray:
    if min((image := read_texture(path, color)).shape[:2]) < MIN_SIDE:
        raise ValueError(f"{path} is too small: an image needs {MIN_SIDE} pixels on each side.")
    return image


def _read_good(folder: Path) -> dict[Path, np.ndarray]:
    """Return the images in colour, or in grey if their channels differ in number or show none."""
    images = {}
    for path in find_images(folder) if folder.is_dir() else []:
        try:
            images[path] = _read(path, color=True)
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
