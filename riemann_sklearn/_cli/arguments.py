"""Arguments that several commands share."""

from __future__ import annotations

import argparse
import pickle
from pathlib import Path
from typing import Any

PICKLE_WARNING = (
    "A model file is a pickle: opening one can run any code, so open only those you trust."
)


def user_path(text: str) -> Path:
    """Read a path, whose "~" the shell may have left as it is."""
    return Path(text).expanduser()


def scene_path(text: str) -> Path | str:
    """Read a path, or keep a name of GDAL's such as /vsizip//data/a.zip/b.img with its slashes."""
    return text if "//" in text else user_path(text)


def load_model(path: Path, fitted_attribute: str, command: str) -> Any:
    """Return the model that a command stored, which is known by one of its fitted attributes."""
    content = path.read_bytes()
    problem = f"{path} is not a model from 'riemann-sklearn {command}'"
    try:
        model = pickle.loads(content)
    except Exception as error:  # Unpickling other bytes can raise anything.
        raise ValueError(
            f"{problem}, or is damaged. Check the order of the arguments. ({error!r})"
        ) from None
    if not hasattr(model, fitted_attribute):
        raise ValueError(f"{problem}: it holds a {type(model).__name__}.")
    return model


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare how the labelled images are found and read."""
    add = parser.add_argument
    add("--color", action="store_true", help="use colour (default: grey)")
    add("--pattern", metavar="REGEX", help="reads class and specimen from names: '(.+)_(.+)_.*'")
    add(
        "--exclude",
        metavar="WILDCARD",
        action="append",
        default=[],
        help="files or subfolders to leave out: '*_mask.png'; may be repeated",
    )


def add_network_arguments(
    parser: argparse.ArgumentParser,
    meaning: str = "a pretrained network's name or folder, such as facebook/dinov2-small",
) -> None:
    """Declare which network runs, and where."""
    parser.add_argument("--network", help=meaning)
    parser.add_argument("--device", default="cpu", help="runs the network (default: cpu)")


def check_network_arguments(options: argparse.Namespace, has_network: bool) -> None:
    """Refuse those arguments where they would have no effect."""
    if not has_network and (options.network or options.device != "cpu"):
        raise ValueError(
            "This model uses no network, so --network and --device do not apply. Leave them out, "
            "or train with --network."
        )
