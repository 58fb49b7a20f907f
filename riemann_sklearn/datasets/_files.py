"""Writing a file so that nothing is lost."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path


def check_output(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse now what would fail, or do harm, after all the work."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file to write.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise FileNotFoundError(f"{path.parent} is not a folder that you can write to.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is an input. Choose another name.")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")


def write_output(path: Path, content: bytes, overwrite: bool) -> None:
    """Write beside the path and then rename, so that it holds a whole file or what it held."""
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        (draft := Path(folder, path.name)).write_bytes(content)
        if not overwrite:
            path.touch(exist_ok=False)  # Another program may have taken the name meanwhile.
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
