"""Sets of textures as labelled patches."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sklearn.utils import Bunch

from ..._checks.limits import MAX_BYTES, MAX_SIDE
from ..._checks.parameters import check_number
from ..._parallel import with_progress
from ...textures._patches import cut_patches, strided_corners
from .._images import read_image
from ._listing import Entry, list_images

_BUNDLED = ("brick.png", "grass.png", "gravel.png")


def load_textures(
    folder: str | os.PathLike[str] | None = None,
    patch_size: int | None = 128,
    stride: int = 32,
    color: bool = False,
    *,
    pattern: str | None = None,
    exclude: str | Sequence[str] = (),
) -> Bunch:
    """Read a folder of textures and cut them into square patches.

    Images are read by :func:`read_image`, and each counts once, however many links lead to it.
    Hidden files and files that are no images are ignored. An image or a class that cannot be
    read is an error, and so is a mask beside its image.

    Parameters
    ----------
    folder : path, optional
        Holds one subfolder of images per class, in which each specimen may have a subfolder of its
        own, or images whose names give their classes. Or a CSV file with the columns file, class
        and, if known, specimen. By default, the brick, grass and gravel textures of scikit-image.
    patch_size : int or None, default=128
        The side of the patches; None keeps whole images.
    stride : int, default=32
        Pixels between the corners of neighbouring patches.
    color : bool, default=False
        Whether to keep the channels rather than return grey.
    pattern : str, optional
        A regular expression for the files' names without their suffixes. Its first group is the
        class, and any second one the specimen. By default, names that differ only in a final number
        are one class, if a flat folder has five or more of each; otherwise each file is a class.
    exclude : str or sequence of str, default=()
        Wildcards for the files and subfolders to leave out, such as ``"*_mask.png"``.

    Returns
    -------
    sklearn.utils.Bunch
        The patches and where they come from.

        images : float32 array (n, h, w) or (n, h, w, channels)
            Integer formats are scaled to [0, 1], and floating-point ones kept as they are.
            Whole images that differ in size come as a list.
        target : array (n,)
            Indices into `target_names`.
        target_names : array (classes,)
            The classes, sorted.
        source : array (n,)
            Indices into `filenames`.
        positions : array (n, 2)
            The row and column of each patch's top left corner.
        filenames : array (files,)
            The images' paths within the folder.
        specimens : array (files,)
            Their specimens' names, or else those paths. ``specimens[source]`` serves as `groups`.

    See Also
    --------
    disjoint_splits : Split the patches without leaks.
    sample_textures : Take a bounded number of patches, from images of any sizes.
    read_image : Read one file.

    Examples
    --------
    >>> from riemann_sklearn.datasets import load_textures
    >>> textures = load_textures()
    >>> textures.images.shape, textures.target_names.tolist()
    ((507, 128, 128), ['brick', 'grass', 'gravel'])
    """
    return load_grids(find_entries(folder, pattern, exclude), patch_size, stride, color)


def find_entries(
    folder: str | os.PathLike[str] | None, pattern: str | None, exclude: str | Sequence[str]
) -> list[Entry]:
    """List a user's images, or else the bundled ones."""
    if folder is None:
        return bundled_entries(_BUNDLED)
    return list_images(Path(folder).expanduser(), pattern, exclude)


def bundled_entries(names: Sequence[str]) -> list[Entry]:
    """List these image files of scikit-image as one class each."""
    import skimage.data

    root = Path(skimage.data.__file__).parent  # ``data_dir`` moves when pooch is installed.
    return [Entry(root / name, name, Path(name).stem) for name in sorted(names)]


def load_grids(entries: list[Entry], patch_size: int | None, stride: int, color: bool) -> Bunch:
    """Cut each image into a grid of patches, or keep it whole."""
    check_number("patch_size", patch_size, 1, integer=True, also=[None])
    check_number("stride", stride, 1, integer=True)

    def read(entry: Entry) -> tuple[np.ndarray, np.ndarray]:
        image = read_image(entry.path, color)
        if patch_size and min(image.shape[:2]) < patch_size:
            raise ValueError(
                f"{entry.path} has {image.shape[0]} x {image.shape[1]} pixels, smaller than the "
                f"patch of {patch_size} x {patch_size}. Use smaller patches or whole images, or "
                "exclude the image."
            )
        return image, strided_corners(image.shape, patch_size or MAX_SIDE, stride)

    return collect_patches(entries, patch_size or MAX_SIDE, read)


def collect_patches(
    entries: list[Entry],
    size: int,
    read: Callable[[Entry], tuple[np.ndarray, np.ndarray]],
    progress_label: str | None = None,
) -> Bunch:
    """Return what `load_textures` does. `read` gives an image, and its patches' corners."""
    patches: list[np.ndarray] = []
    positions, n_bytes = [], 0
    for entry in with_progress(entries, progress_label):
        image, corners = read(entry)
        if patches and image.shape[2:] != patches[0].shape[2:]:
            raise ValueError(
                f"{entry.path} has {image.shape[2]} channels, but {entries[0].path} has "
                f"{patches[0].shape[2]}. Keep one kind of image, or read them as grey."
            )
        own_bytes = len(corners) * image[:size, :size].nbytes
        n_bytes += own_bytes
        if n_bytes > MAX_BYTES:
            raise ValueError(
                f"The patches pass the limit of {MAX_BYTES / 1e9:g} GB at {entry.path}. Use "
                "fewer images, or fewer or smaller patches."
            )
        views = cut_patches(image, size, corners)
        # Copies of a few patches let a large image be freed.
        patches += [view.copy() for view in views] if own_bytes < image.nbytes else views
        positions.append(corners)
    names, labels = np.unique([entry.label for entry in entries], return_inverse=True)
    source = np.repeat(np.arange(len(entries)), list(map(len, positions)))
    return Bunch(
        images=np.array(patches) if len({patch.shape for patch in patches}) == 1 else patches,
        target=labels[source],
        target_names=names,
        source=source,
        positions=np.vstack(positions),
        filenames=np.array([entry.name for entry in entries]),
        specimens=np.array([entry.specimen or entry.name for entry in entries]),
    )
