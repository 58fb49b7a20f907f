"""Texture folders as labelled patches."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils import Bunch

from ..._checks.limits import MAX_BYTES
from ..._checks.parameters import check_number
from .._images import read_image
from ._folders import find_classes

_BUNDLED = ("brick.png", "grass.png", "gravel.png")


def load_textures(
    folder: str | os.PathLike[str] | None = None,
    patch_size: int | None = 128,
    stride: int = 32,
    color: bool = False,
) -> Bunch:
    """Read a folder of textures and cut them into square patches.

    Images are read by :func:`read_image`, and each counts once, however many links lead to it.
    Hidden files and files that are no images are ignored. An image or a class that cannot be
    read is an error, and so is a mask beside its image.

    Parameters
    ----------
    folder : path, optional
        Holds one image per class, named after it, or one subfolder of images per class, in
        which each specimen may have a subfolder of its own. By default, the brick, grass and
        gravel textures of scikit-image.
    patch_size : int or None, default=128
        The side of the patches; None keeps whole images.
    stride : int, default=32
        Pixels between the corners of neighbouring patches.
    color : bool, default=False
        Whether to keep the channels rather than return grey.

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

    See Also
    --------
    disjoint_splits : Split the patches without leaks.
    read_image : Read one file.

    Examples
    --------
    >>> from riemann_sklearn.datasets import load_textures
    >>> textures = load_textures()
    >>> textures.images.shape, textures.target_names.tolist()
    ((507, 128, 128), ['brick', 'grass', 'gravel'])
    """
    if folder is None:
        return load_bundled(_BUNDLED, patch_size, stride, color)
    root = Path(folder).expanduser()
    return _load(root, find_classes(root), patch_size, stride, color)


def load_bundled(names: Sequence[str], patch_size: int | None, stride: int, color: bool) -> Bunch:
    """Load these image files of scikit-image as one class each."""
    import skimage.data

    root = Path(skimage.data.__file__).parent  # ``data_dir`` moves when pooch is installed.
    classes = {Path(name).stem: [root / name] for name in names}
    return _load(root, classes, patch_size, stride, color)


def _load(
    root: Path, classes: dict[str, list[Path]], patch_size: int | None, stride: int, color: bool
) -> Bunch:
    check_number("patch_size", patch_size, 1, integer=True, also=[None])
    check_number("stride", stride, 1, integer=True)
    names = sorted(classes)
    files = [(label, path) for label, name in enumerate(names) for path in classes[name]]
    grids, n_bytes = [], 0
    for _, path in files:
        grids.append(_patch_grid(read_image(path, color), patch_size, stride, path))
        if grids[-1].shape[4:] != grids[0].shape[4:]:
            raise ValueError(
                f"{path} has {grids[-1].shape[4]} channels, but {files[0][1]} has "
                f"{grids[0].shape[4]}. Keep one kind of image in a folder, or read them as grey."
            )
        if (n_bytes := n_bytes + grids[-1].nbytes) > MAX_BYTES:
            raise ValueError(
                f"The patches of {root} pass the limit of {MAX_BYTES / 1e9:g} GB at {path.name}. "
                "Use a larger stride, or fewer or smaller images."
            )
    patches = [patch for grid in grids for row in grid for patch in row]
    counts = [grid.shape[0] * grid.shape[1] for grid in grids]
    return Bunch(
        images=np.array(patches) if len({grid.shape[2:] for grid in grids}) == 1 else patches,
        target=np.repeat([label for label, _ in files], counts),
        target_names=np.array(names),
        source=np.repeat(np.arange(len(files)), counts),
        positions=stride * np.vstack([np.argwhere(np.ones(grid.shape[:2])) for grid in grids]),
        filenames=np.array([path.relative_to(root).as_posix() for _, path in files]),
    )


def _patch_grid(image: np.ndarray, size: int | None, stride: int, path: Path) -> np.ndarray:
    """Return a view (rows, columns, *patch shape)."""
    if size is None:
        return image[None, None]
    if min(image.shape[:2]) < size:
        raise ValueError(
            f"{path} has {image.shape[0]} x {image.shape[1]} pixels, smaller than the patch of "
            f"{size} x {size}. Use smaller patches or whole images, or remove the image."
        )
    windows = sliding_window_view(image, (size, size), axis=(0, 1))[::stride, ::stride]
    return np.moveaxis(windows, (-2, -1), (2, 3))
