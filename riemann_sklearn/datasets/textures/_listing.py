"""Which image is of which class and specimen, as folders, file names or a table say."""

from __future__ import annotations

import csv
import fnmatch
import itertools
import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ._folders import composed, find_labelled

#: A name and a number, as in "scratches_12".
_NUMBERED = r"(.*?)[-_. (]*\d+\)?"
#: Such names are classes if each occurs this often. Fewer may be numbered textures: "Bark.0008".
_MIN_NUMBERED = 5
#: More images than this in one folder are seldom one class each.
_MANY_CLASSES = 20
_LAYOUT = "Its first line must name the columns file and class, and may name specimen."


class Entry(NamedTuple):
    """An image, its class, and its specimen if that is known."""

    path: Path
    name: str  #: Its path within the data set.
    label: str
    specimen: str = ""
    row: int = 0  #: Its row, if a table lists it.


def list_images(source: Path, pattern: str | None, exclude: str | Sequence[str]) -> list[Entry]:
    """Return the images of a folder or a CSV file, sorted by class."""
    is_table = source.suffix.lower() in (".csv", ".tsv") and not source.is_dir()
    wildcards = [exclude] if isinstance(exclude, str) else exclude

    def is_kept(name: str) -> bool:
        candidates = [name, *name.split("/")]
        return not any(fnmatch.filter(candidates, text.rstrip("/")) for text in wildcards)

    if is_table:
        entries = [entry for entry in _read_table(source) if is_kept(entry.name)]
    else:
        paths = find_labelled(source, lambda path: is_kept(path.relative_to(source).as_posix()))
        classes = itertools.groupby(paths, lambda path: path.relative_to(source).parts[0])
        entries = [entry for _, own in classes for entry in _of_one_class(source, list(own))]
    if not entries:
        raise ValueError(f"{source} lists no images, or all are excluded.")
    if pattern is not None:
        entries = _by_name(entries, pattern)
    elif not is_table and "/" not in entries[0].name:
        entries = _flat(source, entries)
    # Names that differ only in letter case or Unicode form are one specimen.
    spellings: dict[str, str] = {}
    entries = [
        entry._replace(specimen=spellings.setdefault(_folded(entry.specimen), entry.specimen))
        for entry in entries
    ]
    return sorted(entries, key=lambda entry: entry.label)


def recording_order(entry: Entry) -> tuple[int, list[str | int]]:
    """Return a key that sorts images by their rows, or by their names with 9 before 10."""
    parts = re.split(r"(\d+)", _folded(entry.path.stem))
    return entry.row, [int(part) if k % 2 else part for k, part in enumerate(parts)]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _of_one_class(root: Path, paths: list[Path]) -> list[Entry]:
    """Take as specimens the folders at the first level where a class's paths part."""
    names = [path.relative_to(root).parts for path in paths]
    label = composed(names[0][0] if names[0][1:] else paths[0].stem)
    levels = (k for k, parts in enumerate(zip(*names, strict=False)) if len(set(parts)) > 1)
    level = next(levels, len(names[0]))
    return [
        Entry(path, "/".join(parts), label, parts[level] if parts[level + 1 :] else "")
        for path, parts in zip(paths, names, strict=True)
    ]


def _by_name(entries: list[Entry], pattern: str) -> list[Entry]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise ValueError(f"pattern {pattern!r} is no regular expression: {error}.") from None
    named = []
    for entry in entries:
        match = expression.fullmatch(composed(entry.path.stem))
        parts = match.groups("")[:2] if match else ()
        if not (parts and parts[0]):
            raise ValueError(
                f"pattern {pattern!r} finds no class in {entry.path.name}. It must match the whole "
                "name but its suffix, with the class in parentheses. Mend it, or exclude the file."
            )
        named.append(entry._replace(label=parts[0], specimen="".join(parts[1:])))
    return named


def _flat(folder: Path, entries: list[Entry]) -> list[Entry]:
    """Group numbered images by their names, or else leave each as a class."""
    matches = (re.fullmatch(_NUMBERED, entry.label) for entry in entries)
    counts = Counter(match[1] if match else "" for match in matches)
    if "" not in counts and len(counts) > 1 and min(counts.values()) >= _MIN_NUMBERED:
        return _by_name(entries, _NUMBERED)
    if len(entries) > _MANY_CLASSES:
        warnings.warn(
            f"Each of the {len(entries)} images in {folder} is taken as a class. If that is right, "
            "give the pattern '(.*)'. If the names hold the classes, give one like '([a-z]+)_.*'.",
            stacklevel=5,
        )
    return entries


def _read_table(path: Path) -> list[Entry]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            delimiter = max(",;\t", key=file.readline().count)
            file.seek(0)
            rows = [[cell.strip() for cell in row] for row in csv.reader(file, delimiter=delimiter)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} cannot be read ({error}). Save it as CSV in UTF-8.") from None
    header = [name.lower() for name in rows[0]] if rows else []
    if header.count("file") != 1 or header.count("class") != 1 or header.count("specimen") > 1:
        raise ValueError(f"{path} has the columns {header}. {_LAYOUT}")
    entries: dict[Path, Entry] = {}
    spellings: dict[str, str] = {}
    for number, row in enumerate(rows[1:], 2):
        if not any(row):
            continue
        cells, place = defaultdict(str, zip(header, row, strict=False)), f"Row {number} of {path}"
        if not (cells["file"] and cells["class"]) or any(row[len(header) :]):
            raise ValueError(f"{place} lacks a file or a class, or has too many cells: {row}.")
        name = cells["file"].replace("\\", "/")  # As Windows writes it.
        label, specimen = composed(cells["class"]), composed(cells["specimen"])
        entry = Entry(path.parent / name, name, label, specimen, number)
        if entries.setdefault(entry.path.resolve(), entry) is not entry:
            raise ValueError(f"{place} lists {name} again. Keep one row for each image.")
        plain = _folded(entry.label).rstrip(".\0")
        usual = spellings.setdefault(plain, entry.label)
        if usual != entry.label:
            raise ValueError(f"{place} spells the class {usual!r} as {entry.label!r}. Choose one.")
    return list(entries.values())
