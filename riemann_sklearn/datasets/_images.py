"""Reading one image file at full depth."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from .._checks.images import check_image_size
from .._filterbanks.lighting import LUMA

SUFFIXES = {
    ".bmp",
    ".gif",
    ".jpeg",
    ".jpg",
    ".pbm",
    ".pgm",
    ".png",
    ".pnm",
    ".ppm",
    ".tif",
    ".tiff",
}

_TIFF_WHITE_IS_ZERO, _TIFF_PALETTE = 0, 3


def read_image(path: str | os.PathLike[str], color: bool = False) -> np.ndarray:
    """Read one image exactly as :func:`load_textures` does, to classify it with a fitted model.

    Parameters
    ----------
    path : path
        A PNG, TIFF, JPEG, PPM, BMP or GIF file.
    color : bool, default=False
        Whether to return RGB rather than grey.

    Returns
    -------
    float32 array of shape (h, w) or (h, w, 3)
        The image, with integer formats scaled to [0, 1].

    Examples
    --------
    >>> from importlib.resources import files
    >>> from riemann_sklearn.datasets import read_image
    >>> read_image(files("skimage.data") / "brick.png").shape
    (512, 512)
    """
    path = Path(path).expanduser()
    if (shown := str(path).encode(errors="replace").decode()) != str(path):
        raise ValueError(f"The name of {shown} is not UTF-8, as in some old archives. Rename it.")
    try:
        pixels = _decode(path)
    except OSError as error:
        reason = str(error).strip().splitlines()[0]
        raise ValueError(
            f"{path} is not a readable image ({reason}). Repair or remove it."
        ) from None
    values = pixels / (np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1.0)
    red, green, blue = (values[..., i if values.shape[2] > 2 else 0] for i in range(3))
    if color:
        return np.stack([red, green, blue], axis=-1, dtype=np.float32)
    # Arranged so that grey stored as RGB comes out unchanged.
    return (green + LUMA[0] * (red - green) + LUMA[2] * (blue - green)).astype(np.float32)


def _decode(path: Path) -> np.ndarray:
    """Return the stored values (h, w, channels), not multiplied by any alpha."""
    import netpbmfile
    import OpenImageIO as oiio
    from PIL import Image

    # OpenImageIO keeps 16-bit colour, which Pillow cuts. Palettes have 8 bits, and go to
    # Pillow: OpenImageIO shifts those of TIFF by a level, and its NumPy 1 builds lack GIF.
    if path.suffix.lower() != ".gif":
        hints = oiio.ImageSpec()
        hints["oiio:UnassociatedAlpha"] = 1
        file = oiio.ImageInput.open(str(path), hints)
        if file is None:
            raise OSError(oiio.geterror())
        spec = file.spec()
        check_image_size(spec.height, spec.width, str(path))
        if (meaning := spec.get("tiff:PhotometricInterpretation")) != _TIFF_PALETTE:
            pixels = file.read_image(oiio.UNKNOWN)
            # A truncated JPEG comes back padded with grey, and only this tells.
            if (problem := file.geterror()) or pixels is None:
                raise OSError(problem or "no pixels")
            if file.format_name() == "pnm" and pixels.dtype == np.uint16:
                # Many releases of OpenImageIO read the upper half of these one level low.
                with netpbmfile.NetpbmFile(path) as deep:
                    return deep.asarray().reshape(pixels.shape) / deep.maxval
            # OpenImageIO turns such files the right way round at 8 bits only.
            is_negative = meaning == _TIFF_WHITE_IS_ZERO and pixels.dtype == np.uint16
            return ~pixels if is_negative else pixels
    with Image.open(path) as image:
        check_image_size(image.height, image.width, str(path))
        return np.asarray(image.convert("RGB"))
