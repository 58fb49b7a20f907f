"""Cross-validate eight texture classifiers on a folder of images."""

from __future__ import annotations

import argparse
import time
from typing import Any

from sklearn.utils import Bunch
from tqdm import tqdm

from ..datasets import disjoint_splits, load_textures
from ..datasets.textures._textures import bundled_entries, load_grids
from ..textures._comparison import Scores, Split, defocused, evaluate, half_splits, pipelines
from ..textures.pipeline import TexturePipeline
from .arguments import add_reading_arguments
from .output import printable

#: Images of scikit-image. Its three true textures alone, or large patches, are too easy to tell
#: the pipelines apart.
_BUNDLED = ["brick.png", "grass.png", "gravel.png", "ihc.png", "moon.png", "page.png", "text.png"]
_BUNDLED += ["hubble_deep_field.jpg"]
#: The patches' size and stride, and the splits in each protocol. The bundled job is a quick look.
_OWN_DEFAULTS, _BUNDLED_DEFAULTS = (128, 32, 4), (40, 40, 1)

_LEGEND = """\
Disjoint: no training patch shares a pixel with a test patch. Expect this on new images.
Blurred: the same splits' accuracy when the test patches are blurred by one pixel.
Papers': random halves of the patches, which may overlap and so flatter every method.
Accuracy and kappa are in percent. Time is for all features, one fit and its predictions."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = "Without a FOLDER, it takes one split of eight bundled images, at 40 pixels."
    add = parser.add_argument
    add("folder", nargs="?", metavar="FOLDER", help="the labelled images, as for 'fit'")
    add("--patch-size", type=int, help="in pixels; 0 keeps whole images (default: 128)")
    add("--stride", type=int, help="between patches (default: 32)")
    add("--splits", type=int, choices=range(1, 5), help="to average in each protocol (default: 4)")
    add_reading_arguments(parser)


def _cells(scores: Scores) -> str:
    return f"{scores.accuracy.mean():11.2f}{scores.kappa.mean():8.2f}"


def _row(model: Any, textures: Bunch, blurred: Any, protocols: list[list[Split]]) -> str:
    X, seconds = textures.images, 0.0
    # Features that do not depend on the split are computed once. Ours needs the images themselves.
    if not isinstance(model, TexturePipeline):
        features, model = model[0], model[1:]
        features.fit_transform(X[:1])  # This keeps compilation out of the time.
        start = time.perf_counter()
        X = features.fit_transform(X)
        seconds, blurred = time.perf_counter() - start, features.transform(blurred)
    disjoint = evaluate(model, X, textures.target, protocols[0], blurred)
    papers = evaluate(model, X, textures.target, protocols[1])
    seconds += min(*disjoint.seconds, *papers.seconds)  # The first fit may have to compile.
    return f"{_cells(disjoint)}{disjoint.altered.mean():11.2f}{_cells(papers)}{seconds:9.2f} s"


def _table(textures: Bunch, n_splits: int) -> str:
    if len(textures.target_names) < 2:
        raise ValueError("The folder holds one class. Add an image or a subfolder for another.")
    protocols = [disjoint_splits(textures)[:n_splits], half_splits(textures.target, n_splits)]
    names, blurred = textures.target_names.tolist(), defocused(textures.images)
    shown = ", ".join(map(repr, names[:5])) + (", ..." if names[5:] else "")
    columns = f"{'accuracy':>11}{'kappa':>8}"
    lines = [
        f"{len(textures.target)} patches in {len(names)} classes: {shown}\n",
        " " * 31 + "Disjoint".ljust(19) + "Blurred".ljust(11) + "Papers' protocol",
        f"{'Pipeline':28}{columns}{'accuracy':>11}{columns}{'time':>11}",
    ]
    for name, model in tqdm(pipelines().items(), desc="Cross-validating", leave=False):
        try:
            lines.append(f"{name:28}{_row(model, textures, blurred, protocols)}")
        except ValueError as error:  # One pipeline's needs should not cost the others' rows.
            lines.append(f"{name:28}   not fitted: {printable(error)}")
    return "\n".join([*lines, "", _LEGEND])


def run(options: argparse.Namespace) -> None:
    """Print the table."""
    size, stride, n_splits = _BUNDLED_DEFAULTS if options.folder is None else _OWN_DEFAULTS
    size = size if options.patch_size is None else options.patch_size
    cutting = (size or None, stride if options.stride is None else options.stride, options.color)
    if options.folder is None:
        textures = load_grids(bundled_entries(_BUNDLED), *cutting)
    else:
        textures = load_textures(
            options.folder, *cutting, pattern=options.pattern, exclude=options.exclude
        )
    print(_table(textures, options.splits or n_splits))
