"""Learn textures from a folder of images, and report the accuracy to expect.

FOLDER holds one image per class, or one subfolder per class. If you have several
images of one specimen, keep them in a subfolder of their class: the accuracy is
then measured on specimens that were not trained on.
"""

from __future__ import annotations

import argparse
import hashlib
import math
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import confusion_matrix
from sklearn.utils import Bunch
from tqdm import tqdm

from .._checks.limits import MAX_BYTES
from .._checks.parameters import check_number
from ..datasets import disjoint_splits
from ..datasets._images import MIN_SIDE, read_texture
from ..datasets.textures._folders import find_classes
from ..textures import make_texture_classifier
from . import texture_model
from .output import check_output, write_output
from .texture_model import PICKLE_WARNING, Settings, spread_patches

_PATCH_SIZE = 128
#: A class gives about this many patches, or four from each image if that is more.
_PATCHES_PER_CLASS = 256
#: A texture is unknown if it scores lower than this share of the held-out images...
_FALSE_ALARMS = 0.02
#: ...and lower than this, which known textures reach even from another camera.
_ALWAYS_KNOWN = 1.4
_N_CONFUSIONS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = PICKLE_WARNING
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="the labelled images")
    parser.add_argument(
        "-o", "--output", metavar="MODEL", type=Path, required=True, help="the file to write"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace MODEL if it exists")
    parser.add_argument("--color", action="store_true", help="use colour (default: grey)")
    parser.add_argument(
        "--rotation-invariant", action="store_true", help="expect new images at any angle"
    )
    parser.add_argument(
        "--patch-size",
        type=int,
        help=f"in pixels (default: {_PATCH_SIZE}, or less if a class has only small images)",
    )


def run(options: argparse.Namespace) -> None:
    """Cross-validate, print the report, and write a model that has learnt from all images."""
    check_number("--patch-size", options.patch_size, MIN_SIDE, 4096, integer=True, also=[None])
    output = options.output.expanduser()
    folder = options.folder.expanduser()
    found = find_classes(folder)
    check_output(output, (path for own in found.values() for path in own), options.overwrite)
    classes = _readable(found, options.color)
    size = _choose_patch_size(classes, options.patch_size)
    textures = _cut(folder, classes, size, options.color)
    model = make_texture_classifier(-1, rotation_invariant=options.rotation_invariant)
    confusions, is_right, scores = _cross_validate(model, textures)
    model.fit(textures.images, textures.target_names[textures.target])
    threshold = min(float(np.quantile(scores, _FALSE_ALARMS, method="lower")), _ALWAYS_KNOWN)
    settings = Settings(size, textures.images[0].shape[2], threshold)
    write_output(output, texture_model.dump_model(model, settings), options.overwrite)
    print(*_report(textures, size, confusions, is_right), f"Wrote {output}.", sep="\n")


def _readable(classes: dict[str, list[Path]], color: bool) -> dict[str, dict[Path, Any]]:
    """Return the shapes of each class's images, and report the files that cannot be used."""
    if len(classes) < 2:
        raise ValueError("The folder holds one class. Add an image or a subfolder for another.")
    shapes: dict[str, dict[Path, Any]] = {name: {} for name in sorted(classes)}
    files = [(name, path) for name in shapes for path in classes[name]]
    originals: dict[bytes, Path] = {}
    for name, path in tqdm(files, desc="Checking", unit="file", leave=False, disable=None):
        try:
            image = read_texture(path, color)
        except (OSError, ValueError) as error:
            tqdm.write(f"skipped: {error}", sys.stderr)
            continue
        original = originals.setdefault(hashlib.sha256(image.tobytes()).digest(), path)
        if original == path:
            shapes[name][path] = image.shape
        elif original in shapes[name]:  # It would be tested on what was trained on.
            tqdm.write(f"skipped: {path} is a copy of {original}.", sys.stderr)
        else:
            raise ValueError(f"{original} and {path} are one image in two classes. Remove one.")
    if empty := [name for name, found in shapes.items() if not found]:
        raise ValueError(f"No image of the class {empty[0]!r} can be read; see above for why.")
    examples = {shape[2]: path for found in shapes.values() for path, shape in found.items()}
    if len(examples) > 1:
        kinds = " and ".join(f"{path} has {count}" for count, path in examples.items())
        raise ValueError(f"The images differ in their channels: {kinds}. Leave out --color.")
    return shapes


def _choose_patch_size(classes: dict[str, dict[Path, Any]], wanted: int | None) -> int:
    """Return a size that every class can fill: small tiles are unlike larger parts of a texture."""
    sides = [[max(shape[:2]) for shape in shapes.values()] for shapes in classes.values()]
    if wanted:
        return min(wanted, *map(max, sides))
    # A class's only image must hold two patches, one to train on and one to test.
    rooms = (max(own) if len(own) > 1 else own[0] // 2 for own in sides)
    return max(min(_PATCH_SIZE, *rooms), MIN_SIDE)


def _cut(folder: Path, classes: dict[str, dict[Path, Any]], size: int, color: bool) -> Bunch:
    """Return patches as `load_textures` does, but only so many, however large the images."""
    files = [(label, path) for label, paths in enumerate(classes.values()) for path in paths]
    n_files = Counter(label for label, _ in files)
    images, positions, counts, n_bytes = [], [], [], 0
    for label, path in tqdm(files, desc="Reading", unit="file", leave=False, disable=None):
        per_side = max(math.isqrt(_PATCHES_PER_CLASS // n_files[label]), 2)
        patches, corners = spread_patches(read_texture(path, color), size, per_side)
        if (n_bytes := n_bytes + len(patches) * patches[0].nbytes) > MAX_BYTES:
            raise ValueError(
                f"The patches pass the limit of {MAX_BYTES / 1e9:g} GB at {path}. Use fewer "
                "images, or a smaller --patch-size."
            )
        images += patches
        positions += corners
        counts.append(len(patches))
    return Bunch(
        images=images,
        target=np.repeat([label for label, _ in files], counts),
        target_names=np.array(list(classes)),
        source=np.repeat(np.arange(len(files)), counts),
        positions=np.array(positions),
        filenames=np.array([path.relative_to(folder).as_posix() for _, path in files]),
    )


def _cross_validate(model: Any, textures: Bunch) -> tuple[np.ndarray, list[bool], list[float]]:
    """Return the confusion matrix of held-out patches, and held-out images' success and score."""
    truths, guesses, is_right, scores = [], [], [], []
    splits = disjoint_splits(textures)
    for train, test in tqdm(splits, desc="Testing", unit="split", leave=False, disable=None):
        fitted = clone(model).fit([textures.images[row] for row in train], textures.target[train])
        probabilities, patch_scores = texture_model.judge(
            fitted, [textures.images[r] for r in test]
        )
        truths.append(textures.target[test])
        guesses.append(probabilities.argmax(axis=1))
        for source in np.unique(textures.source[test]):
            rows = textures.source[test] == source
            label, _, score = texture_model.verdict(probabilities[rows], patch_scores[rows])
            is_right.append(label == truths[-1][rows][0])
            scores.append(score)
    return confusion_matrix(np.concatenate(truths), np.concatenate(guesses)), is_right, scores


def _report(textures: Bunch, size: int, confusions: np.ndarray, is_right: list[bool]) -> list[str]:
    names, shares = textures.target_names.tolist(), confusions / confusions.sum(axis=1)[:, None]
    lines = [
        f"{len(textures.filenames)} images in {len(names)} classes, cut into "
        f"{len(textures.target)} patches of up to {size} x {size} pixels.",
        f"Classes: {texture_model.list_classes(names)}",
        f"Held-out accuracy: {np.mean(is_right):.1%} of images, and "
        f"{np.trace(confusions) / confusions.sum():.1%} of single patches.",
        "Four times, half of each class's specimens or images were held out of training.",
    ]
    n_images = np.bincount(textures.target[np.unique(textures.source, return_index=True)[1]])
    if n_lone := np.sum(n_images == 1):
        lines.append(
            f"Classes with one image ({n_lone}) were tested on its other half. That says little "
            "about other specimens, so add images if you can."
        )
    np.fill_diagonal(shares, 0)
    worst = np.argsort(-shares, axis=None, kind="stable")[: min(_N_CONFUSIONS, np.sum(shares > 0))]
    lines.append("Most confused classes:" + ("" if len(worst) else " none."))
    for true, found in zip(*np.unravel_index(worst, shares.shape), strict=True):
        lines.append(
            f"  {names[true]!r} was taken for {names[found]!r} in {shares[true, found]:.1%} of "
            "its patches."
        )
    return lines
