"""Finding the images of a folder, and the classes that they belong to."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

from .._images import FOREIGN_FORMS, SUFFIXES

#: What archivers, file servers and desktops add. The folders may hold thumbnails.
_SYSTEM_NAMES = {"__MACOSX", "@eaDir", "__pycache__", "Thumbs.db", "desktop.ini"}
#: A subfolder that holds nothing else is not a class.
_PAPERWORK = re.compile(
    r".*\.(csv|docx?|html?|ipynb|joblib|json|log|m|md|pdf|pkl|py|rst|sh|txt|xlsx?|xml|ya?ml)"
    r"|readme|licen[cs]e",
    re.IGNORECASE,
)
_MASK_ENDING = re.compile(r"[-_. ](mask|label|seg|gt)s?$", re.IGNORECASE)


def composed(text: str) -> str:
    """Join letters with their accents, which macOS stores as separate characters."""
    return unicodedata.normalize("NFC", text)


def _visible(folder: Path) -> list[Path]:
    entries = (path for path in folder.iterdir() if path.name not in _SYSTEM_NAMES)
    shown = (path for path in entries if not path.name.startswith("."))
    return sorted(shown, key=lambda path: (composed(path.name).casefold(), path.name))


def _identity(path: Path) -> Hashable:
    """Return what all links to one file or folder share."""
    if not path.exists():
        return path
    status = path.stat()
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _walk(path: Path, seen: set[Hashable]) -> Iterator[Path]:
    if (identity := _identity(path)) in seen:
        return
    seen.add(identity)
    if path.is_dir():
        for entry in _visible(path):
            yield from _walk(entry, seen)
    else:
        yield path


def _files(path: Path) -> list[Path]:
    """Return the files at or under a path, each once. Links back up the tree are not followed."""
    parents = (*path.resolve().parents, *path.parent.resolve().joinpath(path.name).parents)
    return list(_walk(path, set(map(_identity, parents))))


def _images_among(files: list[Path]) -> list[Path]:
    """Keep images, also those without a reader, unless a readable export lies beside them."""
    readable = {path.with_suffix("") for path in files if path.suffix.lower() in SUFFIXES}
    return [
        path
        for path in files
        if path.suffix.lower() in SUFFIXES
        or (path.suffix.lower() in FOREIGN_FORMS and path.with_suffix("") not in readable)
    ]


def find_images(folder: Path) -> list[Path]:
    """Return the images in a folder and its subfolders, in order, each once."""
    return _images_among(_files(folder))


def find_labelled(folder: Path, is_kept: Callable[[Path], bool]) -> list[Path]:
    """Return the images of a folder, which lie either all in it or all in its subfolders."""
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder of images, nor a CSV file of them.")
    entries = list(filter(is_kept, _visible(folder)))
    if broken := [entry for entry in entries if not entry.exists()]:
        raise ValueError(f"{broken[0]} is a link to nothing. Mend it, or remove it.")
    loose = _images_among([entry for entry in entries if not entry.is_dir()])
    subfolders = {entry: find_images(entry) for entry in entries if entry.is_dir()}
    nested = [path for images in subfolders.values() for path in images if is_kept(path)]
    if loose and nested:
        raise ValueError(
            f"{folder} holds both images, like {loose[0].name}, and subfolders of images, like "
            f"{nested[0].parent}, so its classes are ambiguous. Keep one kind, or exclude one."
        )
    if not (images := loose or nested):
        raise ValueError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))}).")
    for subfolder, own in subfolders.items():
        if nested and not own:
            _check_is_no_class(subfolder)
    _check_no_masks(images)
    _check_no_shared_files(images)
    return images


def _check_is_no_class(subfolder: Path) -> None:
    """Do not let a subfolder without images pass in silence, unless it holds only documents."""
    if not (files := _files(subfolder)):
        warnings.warn(f"{subfolder} is empty, so it is not a class.", stacklevel=6)
    if unknown := [path for path in files if not _PAPERWORK.fullmatch(path.name)]:
        raise ValueError(
            f"{subfolder} holds files like {unknown[0].name}, but no image with a known ending. "
            "If it is a class, export its images as PNG or TIFF; if not, exclude it."
        )


def _check_no_masks(images: list[Path]) -> None:
    first_by_stem: dict[tuple[Path, str], Path] = {}
    for path in sorted(images, key=lambda path: len(path.stem)):
        stem = composed(path.stem)
        for candidate in (stem, _MASK_ENDING.sub("", stem)):
            if twin := first_by_stem.get((path.parent, candidate)):
                raise ValueError(
                    f"{twin} and {path.name} share their stem, so one is probably a mask or a "
                    "copy of the other, and no new texture. Exclude such files, or rename them."
                )
        first_by_stem[path.parent, stem] = path


def _check_no_shared_files(images: list[Path]) -> None:
    first_by_identity: dict[Hashable, Path] = {}
    for path in images:
        if (twin := first_by_identity.setdefault(_identity(path), path)) != path:
            raise ValueError(
                f"{twin} and {path} are one file, linked into two classes. Remove one link."
            )
