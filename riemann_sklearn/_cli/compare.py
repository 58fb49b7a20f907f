"""Cross-validate texture classifiers on a folder of images."""

from __future__ import annotations

import argparse
import time

from sklearn.utils import Bunch
from tqdm import tqdm

from ..datasets import disjoint_splits, load_textures
from ..textures._comparison import evaluate, half_splits, pipelines

_LEGEND = """\
Disjoint: no training patch shares a pixel with a test patch. Expect this on new images.
Papers': random halves of the patches, which may overlap and so flatter every method.
Accuracy and kappa are in percent. Time is for all features, one fit and its predictions."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "folder",
        nargs="?",
        metavar="FOLDER",
        help="one image per class, or one subfolder per class (default: three bundled textures)",
    )
    parser.add_argument(
        "--patch-size", type=int, default=128, help="in pixels; 0 keeps whole images (default: 128)"
    )
    parser.add_argument("--stride", type=int, default=32, help="between patches (default: 32)")
    parser.add_argument("--color", action="store_true", help="use colour (default: grey)")


def _table(textures: Bunch) -> str:
    if len(textures.target_names) < 2:
        raise ValueError("The folder holds one class. Add an image or a subfolder for another.")
    protocols = [disjoint_splits(textures), half_splits(textures.target, 4)]
    names = textures.target_names.tolist()
    shown = ", ".join(map(repr, names[:5])) + (", ..." if names[5:] else "")
    lines = [
        f"{len(textures.target)} patches in {len(textures.target_names)} classes: {shown}\n",
        " " * 31 + "Disjoint".ljust(28) + "Papers' protocol",
        f"{'Pipeline':28}" + f"{'accuracy':>11}{'kappa':>8}{'time':>9}" * 2,
    ]
    for name, model in tqdm(pipelines().items(), desc="Cross-validating", leave=False):
        # The features of an image do not depend on the split, so they are computed once.
        # The first, small run keeps compilation out of the time.
        model[0].fit_transform(textures.images[:1])
        start = time.perf_counter()
        features = model[0].fit_transform(textures.images)
        seconds, line = time.perf_counter() - start, f"{name:28}"
        try:
            for splits in protocols:
                scores = evaluate(model[1:], features, textures.target, splits)
                line += f"{scores.accuracy.mean():11.2f}{scores.kappa.mean():8.2f}"
                line += f"{seconds + scores.seconds.min():7.2f} s"
        except ValueError as error:  # One pipeline's needs should not cost the others' rows.
            line += f"   not fitted; add images, or lower --patch-size. ({error})"
        lines.append(line)
    return "\n".join([*lines, "", _LEGEND])


def run(options: argparse.Namespace) -> None:
    """Print the table."""
    size = options.patch_size or None
    print(_table(load_textures(options.folder, size, options.stride, options.color)))
