"""Learn textures from labelled images, and report the accuracy to expect.

FOLDER holds one subfolder per class, or images whose names give their classes.
It may also be a CSV file with the columns file, class and specimen. If you have
several images of one specimen, keep them in a subfolder of their class: the
accuracy is then measured on specimens that were not trained on.
"""

from __future__ import annotations

import argparse
import os
import pickle
import sys

import numpy as np
from sklearn.utils import Bunch

from .._checks.errors import SampleError
from ..datasets import sample_textures
from ..datasets._files import check_output, write_output
from ..datasets._images import FOREIGN_FORMS, SUFFIXES
from ..textures import fit_textures, make_texture_classifier
from ..textures._network import USUAL_SIDE
from .arguments import (
    PICKLE_WARNING,
    add_network_arguments,
    add_reading_arguments,
    check_network_arguments,
    user_path,
)
from .output import printable
from .table import report_skipped

_N_CONFUSIONS = 5
#: What the report says of the classes that were tested in each way.
_PROTOCOLS = {
    "specimens": "Classes with several specimens ({}) were tested on specimens that were held out "
    "of training. The model has learnt from those too, so with few specimens it does better.",
    "images": "Classes with one specimen, or none named ({}), were tested on runs of held-out "
    "images. That shows nothing about other specimens or batches: keep each in a subfolder of its "
    "class, and they are held out whole.",
    "halves": "Classes with one image ({}) were tested on its other half. That shows nothing about "
    "other specimens, so add some if you can.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = PICKLE_WARNING
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=user_path, help="the labelled images")
    add("-o", "--output", metavar="MODEL", type=user_path, required=True, help="the file to write")
    add("--overwrite", action="store_true", help="replace MODEL if it exists")
    add_reading_arguments(parser)
    add("--rotation-invariant", action="store_true", help="expect new images at any angle")
    add("--patch-size", type=int, help="in pixels (default: 128, or whole images up to 300)")
    add_network_arguments(parser)


def run(options: argparse.Namespace) -> None:
    """Write a model that has learnt from all images, and print its held-out results."""
    output, folder, network = options.output, options.folder, options.network
    check_network_arguments(options, bool(network))
    is_image = output.suffix.lower() in SUFFIXES.union(FOREIGN_FORMS)
    check_output(output, [folder, output] if is_image else [folder], options.overwrite)
    if network and os.path.isdir(network):
        network = os.path.abspath(network)  # The model may be used from another folder.
    model = make_texture_classifier(
        -1,
        rotation_invariant=options.rotation_invariant,
        network=network,
        device=options.device,
        verbose=sys.stderr.isatty(),
    )
    textures = sample_textures(
        folder,
        USUAL_SIDE if network and options.patch_size is None else options.patch_size,
        options.color,
        pattern=options.pattern,
        exclude=options.exclude,
        on_skip=report_skipped,
        verbose=sys.stderr.isatty(),
    )
    try:
        results = fit_textures(model, textures)
    except SampleError as error:
        name = textures.filenames[textures.source[error.index]]
        raise ValueError(f"{name} {error.problem}") from None
    model[0].set_params(verbose=False)
    write_output(output, pickle.dumps(model, protocol=5), options.overwrite)
    print(*_report(textures, results), f"Wrote {printable(output)}.", sep="\n")


def _report(textures: Bunch, results: Bunch) -> list[str]:
    names, size = textures.target_names.tolist(), textures.patch_size
    turns = results.fold_accuracies
    lines = [
        f"{len(textures.filenames)} images in {len(names)} classes.",
        f"Held-out accuracy: {results.accuracy:.1%} of images.",
        f"That is of {results.n_tested} tests in {len(turns)} turns, which gave from "
        f"{turns.min():.0%} to {turns.max():.0%}.",
    ]
    if len(textures.target) > len(textures.filenames):
        lines.append(f"Single patches of {size} x {size} pixels: {results.patch_accuracy:.1%}.")
    for kind, words in _PROTOCOLS.items():
        count = np.sum(textures.held_out == kind)
        if count:
            lines.append(words.format(count))
    lines.append("Not tested: cameras and lighting that the images lack, and unknown textures.")
    lines.append("Recall of each class:")
    for name, recall in zip(names, results.recall, strict=True):
        lines.append(f"  {'untested' if np.isnan(recall) else format(recall, '6.1%')}  {name!r}")
    shares = results.confusions * (1 - np.eye(len(names)))
    worst = np.argsort(-shares, axis=None, kind="stable")[: min(_N_CONFUSIONS, np.sum(shares > 0))]
    lines.append("Most confused classes:" + ("" if len(worst) else " none."))
    for true, found in zip(*np.unravel_index(worst, shares.shape), strict=True):
        lines.append(f"  {shares[true, found]:6.1%}  {names[true]!r} taken for {names[found]!r}")
    return lines
