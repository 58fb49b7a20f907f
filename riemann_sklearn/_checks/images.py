"""The gate that images pass: one array, or a list of differing sizes."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._filterbanks.lighting import LUMA
from .arrays import as_numbers
from .errors import SampleError, sample_at
from .limits import MAX_PIXELS, MAX_SIDE

#: The second bound keeps the matrices of small images in the cache.
_PIXELS_PER_BATCH, _IMAGES_PER_BATCH = 2**21, 256

#: Images (h, w, channels), as an array if they came as one.
Images = np.ndarray | list[np.ndarray]


def check_image_size(height: int, width: int, subject: str) -> None:
    """Refuse an image that is too large."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise ValueError(
            f"{subject} has {height} x {width} pixels; the limit is {MAX_PIXELS:,} in all and "
            f"{MAX_SIDE:,} on a side. Cut it into tiles."
        )


def as_images(X: Any) -> Images:
    """Return images with a channel axis, checked for shape and type. Nothing is copied."""
    is_list = isinstance(X, Sequence) or (getattr(X, "dtype", None) == np.dtype(object))
    if is_list and len(X) and isinstance(next(iter(X)), str | os.PathLike):
        raise ValueError(
            "X holds file names, not images. Read each with riemann_sklearn.datasets.read_image."
        )
    images = (
        [as_numbers(image, "X") for image in X] if is_list else np.atleast_1d(as_numbers(X, "X"))
    )
    if not len(images):
        raise ValueError("X is empty; at least 1 sample is required.")
    for i, image in enumerate(images if is_list else images[:1]):
        if image.ndim not in (2, 3) or not image.size:
            raise SampleError(
                sample_at(i),
                f"has shape {image.shape}, but an image is (height, width) or "
                "(height, width, channels). Reshape your data: a single image is X[None].",
            )
        if image.dtype.kind == "c":
            raise SampleError(sample_at(i), "is complex; stack its two parts as channels.")
        check_image_size(image.shape[0], image.shape[1], f"Sample {i} of X")
    if isinstance(images, np.ndarray):
        return images if images.ndim == 4 else images[..., None]
    return [np.atleast_3d(image) for image in images]


def to_grey(image: np.ndarray) -> np.ndarray:
    """Return the luma of an image (h, w, 3), or the mean of any other number of channels."""
    if image.shape[2] != len(LUMA):
        return image.mean(axis=2)
    red, green, blue = np.moveaxis(image, 2, 0)
    # Arranged so that grey stored as RGB comes out unchanged.
    return green + np.float32(LUMA[0]) * (red - green) + np.float32(LUMA[2]) * (blue - green)


def typical_power(images: Images) -> float:
    """Return the largest mean square among the first few images that are not black, or 0."""
    pixels = (np.asarray(image, float).ravel() for image in images)
    powers = (float(values @ values) / len(values) for values in pixels)
    return max(itertools.islice((power for power in powers if power > 0), 8), default=0.0)


def batches(images: Images) -> list[list[int]]:
    """Group the images' indices into batches of one shape, one dtype and bounded size."""
    if isinstance(images, np.ndarray):
        by_kind = {(images.shape[1:], images.dtype): list(range(len(images)))}
    else:
        by_kind = defaultdict(list)
        for i, image in enumerate(images):
            by_kind[image.shape, image.dtype].append(i)
    found = []
    for rows in by_kind.values():
        length = min(max(_PIXELS_PER_BATCH // images[rows[0]].size, 1), _IMAGES_PER_BATCH)
        found += [rows[start : start + length] for start in range(0, len(rows), length)]
    return found


def stack(images: Images, rows: list[int]) -> np.ndarray:
    """Return one of the `batches` as an array."""
    if isinstance(images, np.ndarray):
        return images[rows[0] : rows[-1] + 1]
    return np.array([images[row] for row in rows])
