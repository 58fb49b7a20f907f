"""Map a scene from labels or with a stored model, or find its clusters.

Learns from the labels, reports the accuracy on held-out chips, polygons or blocks, and writes the
class of every pixel. Several SCENE files are the bands or dates of one scene. If MAP is a folder,
or each has its own LABELS, they are separate chips instead. Needs the radar extra.
"""

from __future__ import annotations

import argparse
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .._checks.limits import MAX_CLASSES
from .._checks.parameters import check_number
from .._rasters.grids import grid_of
from ..datasets import held_out_report, open_labels, open_scene
from ..datasets._files import check_outputs, write_output
from ..datasets.rasters._blocks import count_classes
from ..datasets.rasters._gdal import TIFF_SUFFIXES
from ..datasets.rasters._maps import map_files, write_and_number, write_probabilities
from ..datasets.rasters._sources import source_files
from ..scenes import SceneClassifier
from ..scenes.area import class_areas
from .arguments import load_model, scene_path, user_path
from .output import printable
from .scene_options import add_shared_arguments, progress_bar, threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    add = parser.add_argument
    add("scenes", type=scene_path, nargs="+", metavar="SCENE", help="a raster, product or picture")
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source(
        "--labels",
        type=scene_path,
        nargs="+",
        action="extend",
        help="polygons, points, a CSV file of points, or a raster of numbers or colours; one file, "
        "or one for each chip",
    )
    source("--model", type=user_path, help="a pickle from --save, and one you trust")
    source("--clusters", type=_value, metavar="N", help="find so many classes unaided, or auto")
    add("--field", metavar="NAME", help="the attribute or column that holds the class")
    add(
        "--unlabelled",
        type=_value,
        action="append",
        metavar="VALUE",
        help="a number, a name, a colour such as '#ffffff', or none; may be repeated (default: "
        "what is declared, else negative numbers, else 0 or black unless that leaves one class)",
    )
    add(
        "--class-weight",
        choices=["auto", "balanced", "shares"],
        default="auto",
        help="shares if the labels are dense or drawn at random, so that they show how common "
        "each class is; balanced to treat all classes alike (default: auto)",
    )
    add("-o", "--output", type=user_path, metavar="MAP", help="a .tif or .png file, or a folder")
    add(
        "--probabilities",
        type=user_path,
        metavar="FILE",
        help="a .tif file with a band for each class, or a folder",
    )
    add("--save", type=user_path, metavar="MODEL", help="a new file for the model")
    add("--allow-unfamiliar", action="store_true", help="map a scene that is unlike the training's")
    add("--block-size", type=int, help="hold out blocks of this side in pixels; 0 for no report")
    add_shared_arguments(parser)


def _value(text: str) -> Any:
    if text.removeprefix("-").isdecimal():
        return int(text)
    return {"none": None, "white": "#ffffff", "black": "#000000"}.get(text.lower(), text)


def run(options: argparse.Namespace) -> None:
    """Print the report, and write the model, the maps and the probabilities."""
    _check_options(options)
    paths = options.scenes
    maps, probabilities = (_result_paths(p, paths) for p in (options.output, options.probabilities))
    _check_results(options, maps, probabilities)
    files_of_scenes = [[path] for path in paths] if _has_chips(options) else [paths]
    scenes = [_open(files, options.alpha) for files in files_of_scenes]
    if options.model:
        model = load_model(options.model, "features_", "map --save")
    else:
        model = SceneClassifier(random_state=0)
    model.set_params(n_jobs=options.jobs, allow_unfamiliar=options.allow_unfamiliar)
    if options.decibels != "auto":
        if options.model and not model.features_.radar_channels_.any():
            raise ValueError(
                f"{options.model} did not learn from radar intensities, so it cannot convert "
                "decibels. Leave out --decibels and --no-decibels, or train with one of them."
            )
        model.set_params(decibels=options.decibels)
    with threads(options.jobs):
        if options.labels:
            _learn(model, scenes, options)
        elif options.clusters:
            model.set_params(n_clusters=options.clusters).fit(scenes)
        if options.save:
            options.save.parent.mkdir(exist_ok=True)  # It may be the new folder of the maps.
            write_output(options.save, pickle.dumps(model, protocol=5), options.overwrite)
            print(f"Wrote {printable(options.save)}.")
        for scene, path in zip(scenes, maps, strict=False):
            _write_map(model, _predict(model.predict, scene, path), path, options.overwrite)
        for scene, path in zip(scenes, probabilities, strict=False):
            write_probabilities(_predict(model.predict_proba, scene, path), path, options.overwrite)
            print(f"Wrote {printable(path)}, with a band for each class.")


def _is_folder(path: Path | None) -> bool:
    return path is not None and (path.is_dir() or not path.suffix)


def _has_chips(options: argparse.Namespace) -> bool:
    """Tell whether the files are separate scenes, and not the bands or dates of one."""
    has_folder = _is_folder(options.output) or _is_folder(options.probabilities)
    return has_folder or len(options.labels or []) > 1


def _check_options(options: argparse.Namespace) -> None:
    check_number("--block-size", options.block_size, 0, integer=True, also=[None])
    if not (options.labels or options.model):
        check_number("--clusters", options.clusters, 2, MAX_CLASSES, integer=True, also=["auto"])
    is_default = (options.field, options.unlabelled, options.class_weight) == (None, None, "auto")
    if (not options.labels and not is_default) or (options.model and options.save):
        raise ValueError(
            "--field, --unlabelled and --class-weight are for training on --labels, and --save is "
            "for a new model. Leave them out."
        )
    results = [path for path in (options.output, options.probabilities) if path]
    if not (results or options.save):
        raise ValueError("Name the map with -o MAP, or a file for the model with --save MODEL.")
    n_scenes, n_labels = len(options.scenes), len(options.labels or [])
    if n_labels > 1 and n_labels != n_scenes:
        raise ValueError(
            f"There are {n_labels} files of labels for {n_scenes} scenes. Give each chip its own."
        )
    scenes = {Path(path).resolve() for path in options.scenes}
    for path in options.labels or []:
        if n_scenes > 1 and Path(path).resolve() in scenes:  # As a wildcard easily makes it.
            raise ValueError(f"{path} holds the labels, so leave it out of the scene's files.")
    if n_scenes > 1 and _has_chips(options) and not all(map(_is_folder, results)):
        raise ValueError("Each chip gets its own results, so name a folder for them.")


def _result_paths(target: Path | None, scenes: list[Any]) -> list[Path]:
    """Return the one file that an option names, or a file for each chip if it names a folder."""
    if target is None:
        return []
    return [target / f"{Path(s).stem}.tif" for s in scenes] if _is_folder(target) else [target]


def _check_results(
    options: argparse.Namespace, maps: list[Path], probabilities: list[Path]
) -> None:
    """Refuse now what would fail, or do harm, after all the work."""
    if any(path.suffix.lower() not in TIFF_SUFFIXES for path in probabilities):
        raise ValueError("The name of the file for --probabilities must end in .tif.")
    files = [file for path in [*maps, *probabilities] for file in map_files(path)]
    files += [options.save] if options.save else []
    targets = options.output, options.probabilities
    folders = [path for path in targets if _is_folder(path) and not path.is_dir()]  # The new ones.
    # Windows and macOS ignore letter case.
    if len({str(path.resolve()).casefold() for path in files + folders}) < len(files + folders):
        raise ValueError(
            "Two results would get one name. Give the chips, their probabilities and the model "
            "their own."
        )
    inputs = source_files(filter(None, [*options.scenes, *(options.labels or [options.model])]))
    check_outputs(folders, [], overwrite=False)
    check_outputs([file for file in files if file.parent not in folders], inputs, options.overwrite)


def _open(paths: list[Any], alpha: bool | str) -> Any:
    if len(paths) == 1:
        return open_scene(paths[0], alpha=alpha)
    try:
        scene = open_scene(paths, alpha=alpha)
    except ValueError as error:
        raise ValueError(f"{error} For separate chips, name a folder with -o.") from error
    print("The files make one scene:", ", ".join(f"{dim} {n}" for dim, n in scene.sizes.items()))
    return scene


def _learn(model: Any, scenes: list[Any], options: argparse.Namespace) -> None:
    sources = options.labels if options.labels[1:] else options.labels[0]
    unlabelled, *others = options.unlabelled or ["auto"]
    labels = open_labels(
        sources, scenes, options.field, options.unlabelled if others else unlabelled
    )
    print("Learning and testing.", file=sys.stderr)
    model.set_params(class_weight=options.class_weight).fit(scenes, labels)
    if options.block_size == 0:
        print(f"Unlabelled: {printable(labels[0].unlabelled)}.")
    else:
        for line in str(held_out_report(model, scenes, labels, options.block_size)).split("\n"):
            print(printable(line))


def _predict(method: Any, scene: Any, path: Path) -> Any:
    """Return a lazy result, and make the folder for its file."""
    try:
        found = method(scene)
    except ValueError as error:  # Among chips, say which one it is.
        raise ValueError(f"{path} cannot be made. {error}") from error
    path.parent.mkdir(exist_ok=True)
    return found


def _write_map(model: Any, found: Any, path: Path, overwrite: bool) -> None:
    with progress_bar():
        legend, codes = write_and_number(found, path, model.classes_, model.colours_, overwrite)
    names = list(map(printable, model.classes_))
    renamed = [f"{k} is {label or 'no data'}" for k, label in legend.items() if k != label]
    print(printable(f"Wrote {path}, with {len(names)} classes. In it, {', '.join(renamed)}."))

    counts = count_classes(codes)[1 : len(names) + 1]
    areas = class_areas(codes, grid_of(found), len(names) + 1)[1:]
    has_areas, width = np.isfinite(areas).all(), max(11, *map(len, names))
    # Pixels differ in size on a grid of degrees.
    shares = areas / (areas.sum() or 1) if has_areas else counts / (counts.sum() or 1)
    print(f"{'Mapped area':>{width}}{'pixels':>14}{'share':>9}" + f"{'km²':>16}" * int(has_areas))
    for name, count, share, area in zip(names, counts, shares, areas, strict=True):
        extent = f"{area / 1e6:>16,.4f}" if has_areas else ""
        print(f"{name:>{width}}{count:>14,}{share:>9.2%}{extent}")
