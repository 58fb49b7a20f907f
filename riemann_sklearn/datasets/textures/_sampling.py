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

from ..._checks.parameters import check_number
from ..._parallel import with_progress
from ...textures._patches import patch_corners
from .._images import MIN_SIDE, read_texture
from ._listing import Entry
from ._protocols import specimen_ranks
from ._textures import collect_patches, find_entries

_PATCH_SIZE = 128
#: Images with sides in this range are used whole: they would give only a few, overlapping patches.
#: Smaller ones resemble only images of their own size.
_WHOLE_FROM, _WHOLE_UP_TO = 64, 300
#: A class gives about this many patches, or four from each image if that is more.
_PATCHES_PER_CLASS = 256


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
    """Read textures as ``riemann-sklearn fit`` does: about 256 patches a class, or whole images.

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
        What :func:`load_textures` returns, always with a channel axis, and three more entries.

        patch_size : int
            The largest side of a patch.
        groups : array (n,)
            The part of its class that each patch is held out with.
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
    size, n_files = _choose_size(sides, patch_size), Counter(entry.label for entry in sides)

    def read(entry: Entry) -> tuple[np.ndarray, np.ndarray]:
        image, count = read_texture(entry.path, color), n_files[entry.label]
        most = max(math.isqrt(_PATCHES_PER_CLASS // max(count, 2)), 2)
        if count > 1 or sides[entry] < 2 * size:
            return image, patch_corners(image.shape, size, most_per_side=most)
        # No patch of a class's only image straddles its middle, so that halves can be held out.
        shift = np.eye(2, dtype=int)[np.argmax(image.shape[:2])] * ((sides[entry] + 1) // 2)
        corners = patch_corners(image.shape[:2] - shift, size, most_per_side=most)
        return image, np.vstack([corners, corners + shift])

    textures = collect_patches(list(sides), size, read, "Reading" if verbose else None)
    groups, kinds = np.zeros(len(textures.target), int), []
    for label in range(len(textures.target_names)):
        rows = np.flatnonzero(textures.target == label)
        if (ranks := specimen_ranks(textures, rows)).any():
            names = {
                entry.specimen for entry in sides if entry.label == textures.target_names[label]
            }
            kinds.append("specimens" if len(names) > 1 else "images")
        else:
            ranks = np.arange(len(rows)) * 2 // len(rows)
            kinds.append("halves")
        groups[rows] = ranks
    return Bunch(**textures, patch_size=size, groups=groups, held_out=np.array(kinds))


def _usable(
    entries: list[Entry], color: bool, on_skip: Callable[[str], object], verbose: bool
) -> dict[Entry, int]:
    """Return the longer side of each image that can be read, and is no copy of another."""
    if len(labels := {entry.label for entry in entries}) < 2:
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
