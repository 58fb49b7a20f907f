"""Texture folders as labelled patches."""

from __future__ import annotations

import os
import unicodedata
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.utils import Bunch

from .._checks.limits import MAX_BYTES
from .._checks.parameters import check_number
from ._images import SUFFIXES, read_image

_BUNDLED = ("brick", "grass", "gravel")
#: Folders that archivers and file servers add, which may hold thumbnails.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir"}


def load_textures(
    folder: str | os.PathLike[str] | None = None,
    patch_size: int | None = 128,
    stride: int = 32,
    color: bool = False,
) -> Bunch:
    """Read a folder of textures and cut them into square patches.

    PNG, TIFF, JPEG, PPM, BMP and GIF files are read at full depth. Alpha is ignored, and so
    are other files and hidden ones.

    Parameters
    ----------
    folder : path, optional
        Holds one image per class, named after it, or one subfolder of images per class. By
        default, the brick, grass and gravel textures of scikit-image.
    patch_size : int or None, default=128
        The side of the patches; None keeps whole images.
    stride : int, default=32
        Pixels between the corners of neighbouring patches.
    color : bool, default=False
        Whether to return RGB rather than grey.

    Returns
    -------
    sklearn.utils.Bunch
        images : float32 array (n, h, w) or (n, h, w, 3)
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

    Examples
    --------
    >>> from riemann_sklearn.datasets import load_textures
    >>> textures = load_textures()
    >>> textures.images.shape, textures.target_names.tolist()
    ((507, 128, 128), ['brick', 'grass', 'gravel'])
    """
    check_number("patch_size", patch_size, 1, integer=True, also=[None])
    check_number("stride", stride, 1, integer=True)
    root, classes = _bundled_classes() if folder is None else _find_classes(Path(folder))
    names = sorted(classes)
    files = [(label, path) for label, name in enumerate(names) for path in classes[name]]
    grids, n_bytes = [], 0
    for _, path in files:
        grids.append(_patch_grid(read_image(path, color), patch_size, stride, path))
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


def _bundled_classes() -> tuple[Path, dict[str, list[Path]]]:
    import skimage.data

    root = Path(skimage.data.__file__).parent  # ``data_dir`` moves when pooch is installed.
    return root, {name: [root / f"{name}.png"] for name in _BUNDLED}


def _name(text: str) -> str:
    return unicodedata.normalize("NFC", text)  # macOS stores accents as separate characters.


def _visible(folder: Path) -> list[Path]:
    entries = (path for path in folder.iterdir() if path.name not in _SYSTEM_FOLDERS)
    shown = (path for path in entries if not path.name.startswith("."))
    return sorted(shown, key=lambda path: _name(path.name).casefold())


def _images_in(path: Path) -> list[Path]:
    if path.is_dir():
        return [image for entry in _visible(path) for image in _images_in(entry)]
    return [path] if path.suffix.lower() in SUFFIXES else []


def _find_classes(folder: Path) -> tuple[Path, dict[str, list[Path]]]:
    folder = folder.expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder. Name one that holds texture images.")
    found = {entry: images for entry in _visible(folder) if (images := _images_in(entry))}
    if not found:
        raise ValueError(f"{folder} holds no images ({', '.join(sorted(SUFFIXES))}).")
    if len(examples := {entry.is_dir(): entry.name for entry in found}) > 1:
        raise ValueError(
            f"{folder} holds both images, like {examples[False]}, and subfolders of images, like "
            f"{examples[True]}, so its classes are ambiguous. Keep one image per class, or one "
            "subfolder per class."
        )
    classes: dict[str, list[Path]] = {}
    for entry, images in found.items():
        name = _name(entry.name if entry.is_dir() else entry.stem)
        if name in classes:
            raise ValueError(
                f"{classes[name][0]} and {entry} both name the class {name!r}. Remove one, or "
                "put each class's images in a subfolder."
            )
        classes[name] = images
    return folder, classes
