"""Writing files so that nothing is lost."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


def check_output(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse now what would fail, or do harm, after all the work."""
    check_outputs([path], inputs, overwrite)


def check_outputs(paths: Sequence[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Do as `check_output` for several files. An input is known under any name or link."""
    # Listing the inputs may take long, and a new file harms none.
    inputs = inputs if any(path.exists() for path in paths) else []
    protected = {_identity(path) for path in inputs if path.exists()}
    for path in paths:
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder. Name a file to write.")
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise FileNotFoundError(f"{path.parent} is not a folder that you can write to.")
        if path.exists() and _identity(path) in protected:
            raise ValueError(f"{path} is an input, or a part of one. Choose another name.")
        if os.path.lexists(path) and not overwrite:
            raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def write_output(path: Path, content: bytes, overwrite: bool) -> None:
    """Write a file whole, or leave what was there."""
    with drafting(path, overwrite) as draft:
        draft.write_bytes(content)


@contextlib.contextmanager
def drafting(path: Path, overwrite: bool, sidecars: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield where to write a file and any of its `sidecars`, and then move all into place.

    Old sidecars go, since they describe the old file. After a failure, all is as it was.
    """
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        targets = [*sidecars, path]
        check_outputs(targets, [], overwrite)  # Another program may have taken a name meanwhile.
        moves = [(Path(folder, target.name), target) for target in targets]
        moves = [(draft, target) for draft, target in moves if draft.exists()]
        for draft, _ in moves if path.exists() else []:
            shutil.copymode(path, draft)
        old = [target for target in reversed(targets) if os.path.lexists(target)]
        if len(moves) == 1 and old in ([], [path]):
            Path(folder, path.name).replace(path)
        else:
            _swap(old, moves)


def _swap(old: list[Path], moves: list[tuple[Path, Path]]) -> None:
    """Move the old files aside and the new ones in, and undo that if it fails midway.

    The main file leaves first and arrives last, so that it never has another's sidecars, even if
    the process is killed. The old files are deleted only once the new ones are in place.
    """
    aside = Path(tempfile.mkdtemp(prefix=".replaced-", dir=moves[0][1].parent))
    moves = [(file, aside / file.name) for file in old] + moves
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                os.replace(target, source)
        aside.rmdir()
        raise
    shutil.rmtree(aside)
