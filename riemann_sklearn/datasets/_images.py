"""Reading one image file at full depth, with OpenImageIO."""

from __future__ import annotations

import itertools
import os
import re
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from .._checks.images import check_image_size, to_grey
from .._checks.limits import MAX_BYTES


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


#: The files of a folder that are read as images.
SUFFIXES = _suffixes(
    "bmp dib exr gif j2k jfif jp2 jpe jpeg jpg jxl pbm pfm pgm png pnm ppm psd tga tif tiff webp"
)
#: Images that have no reader. They are refused by name, since skipping them would lose data.
FOREIGN_FORMS = {
    suffix: form
    for form, names in {
        "a HEIF or AVIF photograph": "avif heic heif hif",
        "a camera's raw file": "arw cr2 cr3 dng nef orf pef raf raw rw2",
        "a medical image": "dcm dicom nii",
        "a microscope's own format": "czi dm3 dm4 lif lsm nd2 oib oir",
        "a Sun raster or PCX file": "pcx ras",
    }.items()
    for suffix in _suffixes(names)
}

#: Values of TIFF's PhotometricInterpretation. The others that are read right are grey with black
#: as zero, RGB, CMYK and YCbCr.
_WHITE_IS_ZERO, _PALETTE = 0, 3
_MISREAD_COLOURS = {8: "CIELAB", 9: "ICCLAB", 10: "ITULAB", 32803: "a raw colour mosaic"}
_EXPORT = "Export it as PNG, or as a grey or RGB TIFF."
#: The recipes' three scales need this many pixels on a side.
MIN_SIDE = 8


def read_image(
    path: str | os.PathLike[str], color: bool = False, *, masked: bool = False
) -> np.ndarray:
    """Read one image exactly as :func:`load_textures` does, to classify it with a fitted model.

    The image is turned as its orientation tag says, and alpha is left out. Forms that would come
    out wrong, such as stacks of slices, animations and CIELAB colour, are refused by name.

    Parameters
    ----------
    path : path
        A PNG, TIFF, JPEG, WebP, PPM, BMP, GIF, JPEG 2000, JPEG XL, OpenEXR, Photoshop or Targa
        file. A TIFF may hold any number of channels, also as ImageJ and OME store them.
    color : bool, default=False
        Whether to keep the channels; a grey file then gives three equal ones. Otherwise three
        channels give their luma, and any other number their mean.
    masked : bool, default=False
        Whether to give a masked array if some pixels are more than half transparent.
        `DefectDetector` does not judge those.

    Returns
    -------
    float32 ndarray of shape (h, w) or (h, w, channels)
        The image, with integer formats divided by their largest value.

    See Also
    --------
    load_textures : Read a folder of images, and cut them into patches.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from riemann_sklearn.datasets import read_image
    >>> read_image(files("skimage.data") / "brick.png").shape
    (512, 512)
    """
    values = read_channels(Path(path).expanduser(), masked)
    if color:
        return np.repeat(values, 3, axis=2) if values.shape[2] == 1 else values
    return to_grey(values)


def read_texture(
    path: Path, color: bool, min_side: int = MIN_SIDE, masked: bool = False
) -> np.ndarray:
    """Return an image (h, w, channels) that the recipes can take, or say why it cannot."""
    image = read_channels(path, masked)
    size = image.shape[:2]
    if min(size) < min_side:
        raise ValueError(f"{path} has {size[0]} x {size[1]} pixels, but a side needs {min_side}.")
    if not np.isfinite(image).all():
        raise ValueError(f"{path} holds NaN or infinite values. Crop them out, or fill them in.")
    return image if color else to_grey(image)[..., None]


def read_channels(path: Path, masked: bool = False) -> np.ndarray:
    """Return the upright image (h, w, channels) in float32, from 0 to 1 and without alpha."""
    pixels, alpha, orientation = read_stored(path)
    values = upright(np.divide(pixels, full_scale(pixels.dtype), dtype=np.float32), orientation)
    if alpha is None:
        return values
    colours, is_hidden = np.delete(values, alpha, axis=2), values[..., [alpha]] < 0.5
    if masked and is_hidden.any():
        return np.ma.array(colours, mask=is_hidden.repeat(colours.shape[2], axis=2))
    return colours


def full_scale(dtype: np.dtype) -> int:
    """Return the value of white."""
    return int(np.iinfo(dtype).max) if dtype.kind in "iu" else 1


def read_stored(path: Path) -> tuple[np.ndarray, int | None, int]:
    """Return the stored numbers (h, w, channels), which channel is alpha, and the orientation."""
    shown = str(path).encode(errors="replace").decode()
    if shown != str(path):
        raise ValueError(f"The name of {shown} is not UTF-8, as in some old archives. Rename it.")
    if form := FOREIGN_FORMS.get(path.suffix.lower()):
        raise ValueError(f"{path} is {form}, which cannot be read. {_EXPORT}")
    if not path.is_file():
        raise ValueError(f"{path} is not a file. Check the name, and where any link points.")
    with _opened(path) as file:
        pages = _image_pages(file, path)
    with _opened(path) as file:  # Again, since some readers cannot go back to an earlier page.
        spec = file.spec(pages[0], 0)
        check_image_size(spec.height, spec.width, str(path))
        if 4 * len(pages) * spec.nchannels * spec.image_pixels() > MAX_BYTES:
            raise ValueError(f"{path} passes the limit of {MAX_BYTES / 1e9:g} GB. Cut it up.")
        values = np.dstack([_read_page(file, page, path) for page in pages])
    # The GIF reader numbers its alpha one past the end.
    alpha = min(spec.alpha_channel, spec.nchannels - 1)
    has_alpha = alpha >= 0 and spec.nchannels > 1
    return values, alpha if has_alpha else None, spec.get("Orientation", 1)


def read_orientation(path: Path) -> int:
    """Return the Exif orientation from the header, which is 1 for an upright image."""
    with _opened(path) as file:
        return file.spec().get("Orientation", 1)


def upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an Exif orientation. The ``reorient`` of OpenImageIO 3.0 confuses 5 with 7."""
    if orientation not in range(2, 9):
        return image
    is_transposed, flip = divmod(orientation - 1, 4)
    axes = [(), (1,), (0, 1), (0,)][flip]
    return np.flip(image.swapaxes(0, 1) if is_transposed else image, axes).copy()


def _opened(path: Path) -> closing[Any]:
    import OpenImageIO as oiio

    hints = oiio.ImageSpec()
    hints["oiio:UnassociatedAlpha"] = 1  # Or colours would be multiplied by alpha.
    file = oiio.ImageInput.open(str(path), hints)
    if file is None:
        raise _unreadable(path, oiio.geterror())
    return closing(file)


def _unreadable(path: Path, reason: str) -> ValueError:
    """Say why decoding failed, in the decoder's own words."""
    words = (reason.strip() or "no pixels").splitlines()[0]
    cause = f"it is cut short, damaged or in a form that this OpenImageIO lacks ({words})"
    cause = cause if path.stat().st_size else "the file is empty"
    return ValueError(f"{path} is not a readable image: {cause}. Copy it again, or export a PNG.")


def _image_pages(file: Any, path: Path) -> list[int]:
    """Return the pages that hold the image: one, or one for each channel."""
    if file.format_name() not in ("tiff", "gif", "webp"):
        return [0]  # Further parts of other formats are layers or passes of the first.
    numbers = itertools.takewhile(lambda page: file.seek_subimage(page, 0), itertools.count())
    specs = [file.spec() for _ in numbers]
    file.geterror()  # Seeking past the last page may leave a message.
    # Smaller pages are thumbnails, or the levels of a pyramid.
    if not specs:
        raise _unreadable(path, "")
    largest = max(specs, key=lambda spec: spec.image_pixels())
    size = (largest.height, largest.width)
    pages = [page for page, spec in enumerate(specs) if (spec.height, spec.width) == size]
    description = specs[0].get("ImageDescription", "")
    # ImageJ stores a long stack behind a single page.
    listed = re.search(r"(?s)^ImageJ=.*\bimages=(\d+)", description)
    n_images = max(int(listed[1]) if listed else 1, len(pages))
    # These are the words of ImageJ, OME and tifffile for pages that are channels.
    declared = rf'\bchannels={n_images}\b|\bSizeC="{n_images}"|"axes": "CYX"'
    if n_images > 1 and not (n_images == len(pages) and re.search(declared, description)):
        raise ValueError(
            f"{path} is a stack or animation of {n_images} images, not one image. Save each as "
            "its own file or, if they are channels, as one ImageJ or OME image with channels."
        )
    return pages


def _read_page(file: Any, page: int, path: Path) -> np.ndarray:
    import OpenImageIO as oiio

    spec = file.spec(page, 0)
    meaning = spec.get("tiff:PhotometricInterpretation")
    if meaning in _MISREAD_COLOURS:
        raise ValueError(f"{path} stores its colours as {_MISREAD_COLOURS[meaning]}. {_EXPORT}")
    if spec.depth > 1:
        raise ValueError(f"{path} is a volume of {spec.depth} slices. Save each as its own file.")
    pixels = file.read_image(page, 0, 0, spec.nchannels, oiio.UNKNOWN)
    # A truncated JPEG comes back padded with grey, and only the message tells.
    problem = file.geterror()
    if problem or pixels is None:
        raise _unreadable(path, problem)
    if meaning == _PALETTE and not pixels.any():
        raise ValueError(f"{path} has a palette that reads as all black. {_EXPORT}")
    # OpenImageIO turns such files the right way round at 8 bits only.
    if meaning == _WHITE_IS_ZERO and pixels.itemsize > 1:
        if pixels.dtype.kind != "u":
            raise ValueError(f"{path} stores white as zero, but has no value for black. {_EXPORT}")
        pixels = ~pixels
    return pixels
