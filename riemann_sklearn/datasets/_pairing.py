"""Pairing chips with their labels by the files' names.

A shell sorts chip1.png before chip10.png, but chip10_mask.png before chip1_mask.png. So the order
of two lists counts only where the names say nothing.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any


def pair_by_name(chips: Sequence[Any], labels: Sequence[Any]) -> list[Any]:
    """Return the labels in the order of the chips. Those that are not paths stay as they are."""
    if not all(isinstance(name, str | os.PathLike) for name in [*chips, *labels]):
        return list(labels)
    chip_keys, label_keys = _distinguishing_words(chips), _distinguishing_words(labels)
    # Names may end in more words than it takes to tell them apart, such as a chip's date.
    length = min(map(len, chip_keys + label_keys))
    short = [[key[:length] for key in keys] for keys in (chip_keys, label_keys)]
    if all(len(set(keys)) == len(keys) for keys in short):
        chip_keys, label_keys = short
    labels_of = dict(zip(label_keys, labels, strict=True))
    if len(labels_of) < len(labels) or len(set(chip_keys)) < len(chips):
        return list(labels)
    if labels_of.keys() == set(chip_keys):
        return [labels_of[key] for key in chip_keys]
    for chip, key, given in zip(chips, chip_keys, labels, strict=True):
        if labels_of.get(key, given) != given:
            raise ValueError(
                f"{chip} would get the labels {given}, but its name matches {labels_of[key]}. "
                "Check that no file is missing, and name each chip and its labels alike."
            )
    return list(labels)


def _distinguishing_words(paths: Sequence[Any]) -> list[tuple[str, ...]]:
    """Return the words and numbers of each path, without those that all have in the same place."""
    stems = [os.path.splitext(os.path.abspath(path))[0].casefold() for path in paths]
    names = [re.findall(r"[1-9]\d*|0(?!\d)|[^\W\d_]+", stem) for stem in stems]
    shortest = min(map(len, names))
    # Places count from both ends, since the names may differ in length.
    shared = {k for k in range(-shortest, shortest) if len({words[k] for words in names}) == 1}
    return [
        tuple(word for k, word in enumerate(words) if shared.isdisjoint([k, k - len(words)]))
        for words in names
    ]
