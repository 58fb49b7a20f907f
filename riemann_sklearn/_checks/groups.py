"""The gate that the samples' groups pass."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .errors import SampleError, sample_at


def encode_groups(
    groups: ArrayLike | None, count: int, argument: str = "groups"
) -> tuple[list[Any], np.ndarray]:
    """Return the groups' names, and each sample's index among them. No groups are one, None."""
    if groups is None:
        return [None], np.zeros(count, np.intp)
    given = np.asarray(groups)
    if given.shape != (count,):
        raise ValueError(
            f"{argument} must name the group of each of {count} samples; got shape {given.shape}."
        )
    if given.dtype == object:  # A name equals itself, but NaN does not, and pandas' NA cannot say.
        is_missing = np.array([name is None or str(name == name) != "True" for name in given])
    else:
        is_missing = given != given
    if np.ma.isMaskedArray(groups):
        is_missing |= np.ma.getmaskarray(groups)
    if is_missing.any():
        place = sample_at(int(is_missing.argmax()), argument)
        raise SampleError(place, "is missing. Give it a group.")
    names, labels = np.unique(given, return_inverse=True)
    check_spellings(names.tolist())
    return names.tolist(), labels


def check_spellings(names: list[Any], noun: str = "groups") -> None:
    """Refuse names that differ only in letter case or Unicode form, which may mean the same."""
    seen: dict[str, str] = {}
    for name in names:
        if isinstance(name, str):
            first = seen.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
            if first != name:
                raise ValueError(
                    f"The {noun} {first!a} and {name!a} differ only in letter case or Unicode "
                    "form. Spell them alike if they are the same, or else rename one."
                )
