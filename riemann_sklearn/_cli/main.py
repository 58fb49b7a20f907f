"""The ``riemann-sklearn`` command, which hands over to one module per subcommand.

Such a module has ``add_arguments(parser)`` and ``run(options)``. The first line of its docstring
is its entry in the list of commands, and the whole docstring heads its help. ``run`` reports a
failure by raising ``OSError``, ``ValueError`` or ``ImportError``, which users see as one line.
"""

from __future__ import annotations

import argparse
import io
import signal
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from tqdm import tqdm

from .._kernels.compiler.jit import on_first_compilation
from . import change, compare, fit, inspect, predict
from . import map as map_command
from .output import printable

COMMANDS: dict[str, ModuleType] = {
    "fit": fit,
    "predict": predict,
    "inspect": inspect,
    "map": map_command,
    "change": change,
    "compare": compare,
}


def _say_why_it_is_slow() -> None:
    tqdm.write("Compiling kernels; later runs reuse them, and are faster.", sys.stderr)


def _show_warning(message: Warning | str, *origin: Any, **options: Any) -> None:
    tqdm.write(f"warning: {printable(message)}", sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="riemann-sklearn",
        description="Classify textures, find defects, and map scenes and their changes.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        description = module.__doc__ or name  # ``python -OO`` drops docstrings.
        command = commands.add_parser(
            name,
            help=description.splitlines()[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, or exit with one line that says what is wrong."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows' code pages lack most letters.
    try:
        with warnings.catch_warnings(), on_first_compilation(_say_why_it_is_slow):
            warnings.showwarning = _show_warning
            options.run(options)
    except (OSError, ValueError, ImportError) as error:
        sys.exit(f"error: {printable(error)}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
