"""A bounded number of patches from a set of images of any sizes."""

from __future__ import annotations

import hashlib
import math
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.utils import Bunch

from ..._base.folds import held_out_groups, in_one_group
from ..._base.matrices import spread_rows
from ..._checks.parameters import check_number
from ..._parallel import with_progress
from ...classification._calibration import ENOUGH
from ...textures._patches import MAX_PATCHES, spread_corners
from .._images import MIN_SIDE, read_texture
from ._listing import Entry, recording_order
from ._textures import collect_patches, find_entries

_PATCH_SIZE = 128
#: Images with sides in this range are used whole: they would give only a few, overlapping patches.
#: Smaller ones resemble only images of their own size.
_WHOLE_FROM, _WHOLE_UP_TO = 64, 300
#: Images that are not tested give about so many patches a class, and at least so many each.
_PATCHES_PER_CLASS, _MIN_PATCHES = 256, 4


def sample_textures(
    folder: str | os.PathLike[str] | None = None,
    patch_size: int | None = None,
    color: bool = False,
    *,
    pattern: str | None = None,
    exclude: str | Sequence[str] = (),
    on_skip: Callable[[str], object] = warnings.warn,
    verbose: bool = False,
) -> Bunch:
    """Read textures as ``riemann-sklearn fit`` does: whole, or as a bounded number of patches.

    About 256 images give every patch that :func:`~riemann_sklearn.classify_image` would judge
    them by. Any others give four or more.

    Unlike :func:`load_textures`, it takes images of any sizes, and goes on after a file that cannot
    be read or that repeats another's pixels.

    Parameters
    ----------
    folder : path, optional
        A folder or a CSV file, as in :func:`load_textures`.
    patch_size : int, optional
        The patches' side, or less if a class has only smaller images. By default, images are kept
        whole if none has a side above 300 pixels, and otherwise cut into patches of 128.
    color : bool, default=False
        Whether to keep the channels rather than return grey.
    pattern : str, optional
        How names give classes, as in :func:`load_textures`.
    exclude : str or sequence of str, default=()
        Wildcards for the files and subfolders to leave out.
    on_skip : callable, default=warnings.warn
        Is called with the reason why a file is left out.
    verbose : bool, default=False
        Whether to show progress bars.

    Returns
    -------
    sklearn.utils.Bunch
        What :func:`load_textures` returns, always with a channel axis, and these entries.

        patch_size : int
            The largest side of a patch.
        max_patches : int
            The most patches that an image is judged by.
        is_tested : bool array (n,)
            Whether a patch's image gave all of those, and so counts in the report.
        groups : array (n,)
            Numbers the parts that are held out whole. A specimen's name is one part, in whichever
            classes it occurs. Without names, runs of images are, in the order of their file names
            or of the table's rows.
        held_out : array (classes,)
            What those parts are: "specimens", or else "images", or else "halves" of one image.

    See Also
    --------
    riemann_sklearn.fit_textures : Fit a model to these patches, and test it.

    Examples
    --------
    >>> from riemann_sklearn.datasets import sample_textures
    >>> textures = sample_textures()
    >>> textures.images.shape, textures.held_out.tolist()
    ((126, 128, 128, 1), ['halves', 'halves', 'halves'])
    """
    check_number("patch_size", patch_size, MIN_SIDE, 4096, integer=True, also=[None])
    sides = _usable(find_entries(folder, pattern, exclude), color, on_skip, verbose)
    entries, size = list(sides), _choose_size(sides, patch_size)
    # Large patches, such as a network's, cover as many pixels as 64 of the usual size do.
    max_patches = int(np.clip(MAX_PATCHES * _PATCH_SIZE**2 // size**2, 16, MAX_PATCHES))
    labels = np.unique([entry.label for entry in entries], return_inverse=True)[1]
    n_files, tested = Counter(entry.label for entry in entries), _choose_tested(entries, labels)

    def read(entry: Entry) -> tuple[np.ndarray, np.ndarray]:
        image, count = read_texture(entry.path, color), n_files[entry.label]
        if count == 1 and sides[entry] >= 2 * size:
            return image, _corners_in_halves(image.shape[:2], size, max_patches)
        corners = spread_corners(image.shape, size, max_patches)
        enough = max(_PATCHES_PER_CLASS // count, _MIN_PATCHES)
        if entry in tested or len(corners) <= enough:
            tested.add(entry)
            return image, corners
        return image, corners[spread_rows(len(corners), enough)]

    textures = collect_patches(entries, size, read, "Reading" if verbose else None)
    groups, kinds = _group_images(entries, labels)
    groups = 2 + groups[textures.source]  # The halves are 0 and 1.
    for label in np.flatnonzero(kinds == "halves"):
        rows = np.flatnonzero(textures.target == label)
        groups[rows] = np.arange(len(rows)) * 2 // len(rows)
    return Bunch(
        **textures,
        patch_size=size,
        max_patches=max_patches,
        is_tested=np.array([entry in tested for entry in entries])[textures.source],
        groups=groups,
        held_out=kinds,
    )


def _choose_tested(entries: list[Entry], labels: np.ndarray) -> set[Entry]:
    """Return enough images to know the accuracy, with the same share of each class."""
    tested = set()
    for label, count in enumerate(np.bincount(labels).tolist()):
        rows = np.flatnonzero(labels == label)
        quota = math.ceil(count * ENOUGH / len(entries))
        tested |= {entries[row] for row in rows[spread_rows(count, quota)]}
    return tested


def _corners_in_halves(shape: tuple[int, ...], size: int, max_patches: int) -> np.ndarray:
    """Return the patches of an image's first half and then of its second. None lies in both."""
    shift = np.zeros(2, int)
    shift[np.argmax(shape)] = (max(shape) + 1) // 2
    corners = spread_corners(tuple(shape - shift), size, max_patches)
    return np.vstack([corners, corners + shift])


def _group_images(entries: list[Entry], labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's group, and what the groups of each class are."""
    # The images of unnamed specimens share a name, so that a class of only those is cut into runs.
    specimens = np.unique([entry.specimen for entry in entries], return_inverse=True)[1]
    order = sorted(range(len(entries)), key=lambda row: recording_order(entries[row]))
    groups = np.empty(len(entries), int)
    groups[order] = held_out_groups(labels[order], specimens[order])
    kinds = np.where(in_one_group(labels, specimens), "images", "specimens")
    return groups, np.where(np.bincount(labels) == 1, "halves", kinds)


def _usable(
    entries: list[Entry], color: bool, on_skip: Callable[[str], object], verbose: bool
) -> dict[Entry, int]:
    """Return the longer side of each image that can be read, and is no copy of another."""
    labels = {entry.label for entry in entries}
    if len(labels) < 2:
        raise ValueError("The images are of one class. Add an image or a subfolder for another.")
    sides: dict[Entry, int] = {}
    originals: dict[bytes, Entry] = {}
    for entry in with_progress(entries, "Checking" if verbose else None):
        try:
            image = read_texture(entry.path, color)
        except (OSError, ValueError) as error:
            on_skip(str(error))
            continue
        first = originals.setdefault(hashlib.sha256(image.tobytes()).digest(), entry)
        if first is entry:
            sides[entry] = max(image.shape[:2])
        elif first.label == entry.label:  # It would be tested on what was trained on.
            on_skip(f"{entry.path} is a copy of {first.path}.")
        else:
            raise ValueError(
                f"{first.path} and {entry.path} are one image in two classes. Remove one."
            )
    if empty := labels - {entry.label for entry in sides}:
        raise ValueError(f"No image of the class {min(empty)!r} can be read; see above for why.")
    return sides


def _choose_size(sides: dict[Entry, int], wanted: int | None) -> int:
    """Return a size that keeps small images whole, or else one that every class can fill."""
    by_class = defaultdict(list)
    for entry, side in sides.items():
        by_class[entry.label].append(side)
    # A class's only image must hold two patches, one to train on and one to test.
    room = min(max(own) if own[1:] else own[0] // 2 for own in by_class.values())
    are_small = room >= _WHOLE_FROM and max(sides.values()) <= _WHOLE_UP_TO
    if are_small and not wanted and all(own[1:] for own in by_class.values()):
        return max(sides.values())
    return max(min(wanted or _PATCH_SIZE, room), MIN_SIDE)
