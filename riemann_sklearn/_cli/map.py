"""Map a scene from labelled pixels or polygons, or with a stored model.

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

from .._checks.parameters import check_number
from ..datasets import held_out_report, open_labels, open_scene, write_map
from ..datasets._files import check_output, write_output
from ..datasets.rasters._maps import check_map_path
from ..scenes import SceneClassifier
from .arguments import user_path
from .output import printable
from .scene_options import add_shared_arguments, progress_bar, threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command's arguments."""
    add = parser.add_argument
    add("scenes", type=user_path, nargs="+", metavar="SCENE", help="a raster, product or picture")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--labels",
        type=user_path,
        nargs="+",
        action="extend",
        help="polygons, points, or a raster of numbers or colours; one file, or one for each chip",
    )
    source.add_argument("--model", type=user_path, help="a pickle from --save, and one you trust")
    add("--field", metavar="NAME", help="the attribute that holds a polygon's class")
    add(
        "--unlabelled",
        type=_label,
        default="auto",
        metavar="VALUE",
        help="a number, a name, a colour such as '#ffffff', or none (default: what the file "
        "declares, else negative numbers, else 0 or black unless that leaves one class)",
    )
    add("-o", "--output", type=user_path, metavar="MAP", help="a .tif or .png file, or a folder")
    add("--save", type=user_path, metavar="MODEL", help="a new file for the model")
    add("--allow-unfamiliar", action="store_true", help="map a scene that is unlike the training's")
    add("--block-size", type=int, help="hold out blocks of this side in pixels; 0 for no report")
    add_shared_arguments(parser)


def _label(text: str) -> Any:
    if text.lstrip("-").isdecimal():
        return int(text)
    return {"none": None, "white": "#ffffff", "black": "#000000"}.get(text.lower(), text)


def run(options: argparse.Namespace) -> None:
    """Print the report, and write the maps and the model."""
    check_number("--block-size", options.block_size, 0, integer=True, also=[None])
    files, outputs = _plan(options)
    scenes = list(map(_open, files))
    model = _load(options.model) if options.model else SceneClassifier(random_state=0)
    model.set_params(n_jobs=options.jobs, allow_unfamiliar=options.allow_unfamiliar)
    if options.decibels != "auto":
        if options.model and not model.radar_channels_.any():
            raise ValueError(
                f"{options.model} did not learn from radar intensities, so it cannot convert "
                "decibels. Leave out --decibels and --no-decibels, or train with one of them."
            )
        model.set_params(decibels=options.decibels)
    with threads(options.jobs):
        if options.labels:
            _learn(model, scenes, options)
        for scene, output in zip(scenes, outputs, strict=False):
            _write(model, scene, output, options.overwrite)


def _plan(options: argparse.Namespace) -> tuple[list[list[Path]], list[Path]]:
    """Return each scene's files and its map, having refused what would fail after all the work."""
    paths, labels, output = options.scenes, options.labels or [], options.output
    if options.model and (options.save or options.field or options.unlabelled != "auto"):
        raise ValueError("--save, --field and --unlabelled are for training. Leave them out.")
    if not (output or options.save):
        raise ValueError("Name the map with -o MAP, or a file for the model with --save MODEL.")
    is_folder = output and (output.is_dir() or not output.suffix)
    if labels[1:] and (len(labels) != len(paths) or (output and not is_folder)):
        raise ValueError(
            f"There are {len(labels)} files of labels for {len(paths)} scenes. To train on chips, "
            "give each its labels, in the same order, and name a folder for their maps with -o."
        )
    outputs = [output / f"{p.stem}.tif" for p in paths] if is_folder else [output] * bool(output)
    inputs = [*paths, *(labels or [options.model])]
    written = [*outputs, options.save] if options.save else outputs
    if len({path.resolve() for path in written}) < len(written):
        raise ValueError("Two results would get one name. Give the chips and the model their own.")
    if options.save:
        check_output(options.save, inputs, options.overwrite)
    if is_folder and not output.is_dir():
        check_output(output, inputs, overwrite=False)
    else:
        for path in outputs:
            check_map_path(path, inputs, options.overwrite)
    return [[path] for path in paths] if is_folder or labels[1:] else [paths], outputs


def _open(paths: list[Path]) -> Any:
    if len(paths) == 1:
        return open_scene(paths[0])
    try:
        scene = open_scene(paths)
    except ValueError as error:
        raise ValueError(f"{error} For separate chips, name a folder with -o.") from error
    print("The files make one scene:", ", ".join(f"{dim} {n}" for dim, n in scene.sizes.items()))
    return scene


def _load(path: Path) -> Any:
    content = path.read_bytes()
    try:
        model = pickle.loads(content)
    except Exception:  # Unpickling other bytes can raise anything.
        model = None
    if not (isinstance(model, SceneClassifier) and hasattr(model, "classes_")):
        raise ValueError(f"{path} is not a model from 'riemann-sklearn map --save', or is damaged.")
    return model


def _learn(model: Any, scenes: list[Any], options: argparse.Namespace) -> None:
    sources = options.labels if options.labels[1:] else options.labels[0]
    labels = open_labels(sources, scenes, options.field, options.unlabelled)
    print("Learning and testing.", file=sys.stderr)
    model.fit(scenes, labels)
    # A stored model gives its maps the colours of the labels too.
    model.colours_ = {k: v for one in labels for k, v in one.attrs.get("colours", {}).items()}
    if options.block_size == 0:
        print(f"Unlabelled: {printable(labels[0].unlabelled)}.")
    else:
        for line in str(held_out_report(model, scenes, labels, options.block_size)).split("\n"):
            print(printable(line))
    if options.save:
        write_output(options.save, pickle.dumps(model, protocol=5), options.overwrite)
        print(f"Wrote {printable(options.save)}.")


def _write(model: Any, scene: Any, path: Path, overwrite: bool) -> None:
    try:
        found = model.predict(scene)
    except ValueError as error:  # Among chips, say which one it is.
        raise ValueError(f"{path} cannot be made. {error}") from error
    path.parent.mkdir(exist_ok=True)
    style = {"classes": model.classes_, "colours": getattr(model, "colours_", None)}
    with progress_bar():
        legend = write_map(found, path, overwrite=overwrite, **style)
    renamed = [f"{k} is {label or 'no data'}" for k, label in legend.items() if k != label]
    meanings = ", ".join(renamed)
    print(printable(f"Wrote {path}, with {len(model.classes_)} classes. In it, {meanings}."))
