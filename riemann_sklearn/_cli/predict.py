"""Name the texture in each image, with a model that 'fit' wrote.

Prints CSV with the columns file, label, probability, unknown and familiarity.
The label is the likeliest known class, even where unknown is true. A file that
cannot be read is reported, the others are still done, and the exit status is then 1.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from ..datasets._images import read_texture
from ..textures import NetworkCovariances, classify_image
from .arguments import (
    PICKLE_WARNING,
    add_network_arguments,
    check_network_arguments,
    load_model,
    user_path,
)
from .table import Row, add_files_argument, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = PICKLE_WARNING
    parser.add_argument("model", metavar="MODEL", type=user_path, help="a file that you trust")
    add_files_argument(parser)
    add_network_arguments(parser, "where the model's network is now, if it has moved")


def run(options: argparse.Namespace) -> None:
    """Print a row for each image, as soon as it is done."""
    if options.model.is_dir():
        raise ValueError(f"{options.model} is a folder. The model comes first, then the images.")
    model = load_model(options.model, "file_settings_", "fit")
    step, n_channels = model[0], model.file_settings_["n_channels"]
    has_network = isinstance(step, NetworkCovariances)
    check_network_arguments(options, has_network)
    if has_network:
        step.set_params(network=options.network or step.network, device=options.device)
        step._fitted_network()  # A missing network is one error, not one for each file.

    def describe(path: Path) -> Row:
        image = read_texture(path, color=n_channels > 1)
        if image.shape[2] != n_channels:
            raise ValueError(
                f"{path} has {image.shape[2]} channel(s), but the model learnt from "
                f"{n_channels}. For such files, fit a model without --color."
            )
        found = classify_image(model, image)
        is_unknown = "true" if found.unknown else "false"
        return [str(path), found.label, found.probability, is_unknown, found.familiarity]

    print_table(["file", "label", "probability", "unknown", "familiarity"], options.files, describe)
