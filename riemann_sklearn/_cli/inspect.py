"""Find surface defects, after learning from a folder of good images.

Prints CSV with the columns file, verdict, score, left, top, width, height and area. The
verdict is good or defective. A defective image has a negative score, and the box and the
area of its worst defect in pixels. Transparent pixels are never judged. If there are
several good images of one item or batch, keep them in a subfolder. A file that cannot be
read is reported, the others are still done, and the exit status is then 1.
"""

from __future__ import annotations

import argparse
import io
import os
import pickle
import statistics
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from .._checks.errors import SampleError
from .._checks.parameters import check_number
from ..datasets._files import check_output, write_output
from ..datasets._images import FOREIGN_FORMS, SUFFIXES, read_texture
from ..datasets.textures._folders import find_images
from ..defects import DefectDetector, overlay_heat_map
from ..defects.detector import MIN_SIDE
from .arguments import (
    PICKLE_WARNING,
    add_network_arguments,
    check_network_arguments,
    load_model,
    user_path,
)
from .output import printable
from .table import Row, print_table, report_skipped

_COLUMNS = ["file", "verdict", "score", "left", "top", "width", "height", "area"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.usage = "%(prog)s GOOD_FOLDER [FILE...] [options]\n       %(prog)s --model MODEL FILE..."
    parser.epilog = PICKLE_WARNING
    add = parser.add_argument
    add("first", metavar="GOOD_FOLDER", type=user_path, help="good images, best 20 or more")
    files = add("files", metavar="FILE", type=user_path, nargs="+", help="images, or their folder")
    files.required, files.default = False, []  # With nargs="*", no option could precede them.
    add("-o", "--output", metavar="HEAT_MAP_FOLDER", type=user_path, help="gets the pictures")
    add("--overwrite", action="store_true", help="replace pictures or a model that exist")
    add("--region", metavar="MASK", type=user_path, help="an image, white where to judge")
    add("--save", metavar="MODEL", type=user_path, help="write the detector to this file")
    add("--model", metavar="MODEL", type=user_path, help="use a detector that --save wrote")
    add(
        "--false-alarm-rate",
        type=float,
        metavar="RATE",
        help=f"the share of good images to flag (default: {DefectDetector().false_alarm_rate})",
    )
    add_network_arguments(parser)


def run(options: argparse.Namespace) -> None:
    """Print a row for each image, as soon as it is done."""
    output, inputs = options.output, [options.first, *options.files]
    if output and any(output.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise ValueError(f"{output} lies among the inputs. Name another folder for the pictures.")
    if output and output.is_file():
        raise ValueError(f"{output} is a file. Name a folder for the pictures.")
    detector, files = (_load(options), inputs) if options.model else (_fit(options), options.files)
    # Pictures keep the inputs' subfolders, in which images often share their names.
    folders = [path if path.is_dir() else path.parent for path in files if path.exists()]
    root = os.path.commonpath([os.path.abspath(folder) for folder in folders or inputs])
    protected = [*inputs, *filter(None, [options.region, options.model, options.save])]

    def describe(path: Path) -> Row:
        image = read_texture(path, detector.n_channels_ > 1, MIN_SIDE, masked=True)
        heat = detector.heat_map(image)
        if output:
            target = output / f"{os.path.relpath(path, root)}.heat.png"
            target.parent.mkdir(parents=True, exist_ok=True)
            check_output(target, protected if target.exists() else [], options.overwrite)
            write_output(target, _encode_png(overlay_heat_map(image, heat)), options.overwrite)
        if heat.max() <= 0:
            return [str(path), "good", -float(heat.max()), *[""] * 5]
        return [str(path), "defective", -float(heat.max()), *map(str, _worst_defect(heat))]

    if files:
        print_table(_COLUMNS, files, describe)


def _load(options: argparse.Namespace) -> DefectDetector:
    if options.region or options.save or options.false_alarm_rate is not None:
        raise ValueError("--region, --save and --false-alarm-rate need GOOD_FOLDER, not --model.")
    detector: DefectDetector = load_model(options.model, "distance_limits_", "inspect --save")
    check_network_arguments(options, detector.network is not None)
    detector.set_params(network=options.network or detector.network, device=options.device)
    if detector.network:  # A missing network is one error, not one for each file.
        detector._fitted_network()
    return detector


def _fit(options: argparse.Namespace) -> DefectDetector:
    """Learn from the good images, name the odd ones, and save the detector if asked to."""
    network, rate, save = options.network, options.false_alarm_rate, options.save
    if not (options.files or save):
        raise ValueError("Name the files to inspect after GOOD_FOLDER, or --save the detector.")
    check_network_arguments(options, bool(network))
    if network and os.path.isdir(network):
        network = os.path.abspath(network)  # The model may be used from another folder.
    detector = DefectDetector(network, device=options.device, verbose=sys.stderr.isatty())
    if rate is not None:
        check_number("--false-alarm-rate", rate, 0, 0.5, above=True)
        detector.set_params(false_alarm_rate=rate)
    if options.region:
        detector.set_params(region=_read_region(options.region))
    if save:  # An image is never replaced by a model.
        is_image = save.suffix.lower() in SUFFIXES.union(FOREIGN_FORMS)
        inputs = [save if is_image else None, options.region, *options.files]
        check_output(save, filter(None, inputs), options.overwrite)
    images = _read_good(options.first)
    try:
        detector.fit(list(images.values()), groups=_subfolders(list(images)))
    except SampleError as error:
        raise ValueError(f"{list(images)[error.index]} {error.problem}") from None
    for path, score in zip(images, detector.held_out_familiarity_, strict=True):
        if score < 0:
            print(
                f"check: {printable(path)} is unlike the other good images (score {score:.3f}), as "
                "a few always are. Remove it only if it is defective.",
                file=sys.stderr,
            )
    if save:
        write_output(save, pickle.dumps(detector.set_params(verbose=False)), options.overwrite)
    return detector


def _read_region(path: Path) -> np.ndarray:
    """Return where a mask is nearer to its brightest value than to black, and not transparent."""
    values = np.ma.filled(read_texture(path, False, masked=True)[..., 0], 0)
    levels = values / (values.max() or 1)
    if not levels.any() or np.mean(abs(levels - 0.5) < 0.25) > 0.1:
        raise ValueError(f"{path} is no mask. Paint it white where to judge, and black elsewhere.")
    return levels > 0.5


def _read_good(folder: Path) -> dict[Path, np.ndarray]:
    """Return the images that have the commonest number of channels. Equal channels are one."""
    images = {}
    for path in find_images(folder) if folder.is_dir() else []:
        try:
            image = read_texture(path, True, MIN_SIDE, masked=True)
        except (OSError, ValueError) as error:
            report_skipped(error)
        else:
            images[path] = image[..., :1] if (image == image[..., :1]).all() else image
    if not images:
        raise ValueError(
            f"{folder} is not a folder with images that can be read. Name the folder of good "
            "images first, or a stored detector after --model."
        )
    usual = max(statistics.multimode(image.shape[2] for image in images.values()))
    for path in [path for path, image in images.items() if image.shape[2] != usual]:
        report_skipped(f"{path} has {images.pop(path).shape[2]} channel(s), but most have {usual}.")
    return images


def _subfolders(paths: list[Path]) -> list[str] | None:
    """Return each image's outermost subfolder, or None if they share one. Others stand alone."""
    root = os.path.commonpath([path.parent for path in paths])
    parts = [path.parent.relative_to(root).parts for path in paths]
    return [own[0] if own else f"/{k}" for k, own in enumerate(parts)] if any(parts) else None


def _worst_defect(heat: np.ndarray) -> list[int | np.intp]:
    """Return the left, top, width, height and area of the defect around the heat's maximum.

    A strong defect's heat spreads far, so it ends at half of its peak's squared distance.
    """
    labels = ndimage.label(heat > max(heat.max() - np.log(2), 0))[0]
    rows, columns = np.nonzero(labels == labels.flat[heat.argmax()])
    left, top = columns.min(), rows.min()
    return [left, top, columns.max() + 1 - left, rows.max() + 1 - top, len(rows)]


def _encode_png(picture: np.ndarray) -> bytes:
    content = io.BytesIO()
    Image.fromarray(picture).save(content, "PNG", compress_level=1)
    return content.getvalue()
