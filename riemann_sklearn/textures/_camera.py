"""A simulated camera, which photographs a part of an image again."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft

from .._checks.images import to_grey
from .._filterbanks.planes import mirror
from .._kernels.resampling import correlate, warp

#: The largest side of a copy. More pixels would cost time, and hide how the parts of an image vary.
MAX_WINDOW = 96

# The luminance quantisation table of ITU-T T.81, annex K, which is JPEG's quality 50.
_JPEG_STEPS = np.array(
    [
        [16, 11, 10, 16, 24, 40, 51, 61],
        [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56],
        [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77],
        [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101],
        [72, 92, 95, 98, 112, 100, 103, 99],
    ],
    np.float32,
).ravel()
_BLOCK = 8
_BLOCK_DCT = np.kron(*[fft.dct(np.eye(_BLOCK, dtype=np.float32), norm="ortho", axis=0)] * 2)


@dataclass(frozen=True)
class Shot:
    """The camera's settings. The defaults copy the pixels as they are."""

    zoom: float = 1.0
    tilt: float = 1.0  #: The ratio by which a slant shortens the direction `tilt_angle`.
    tilt_angle: float = 0.0
    angle: float = 0.0  #: In radians.
    mirrored: bool = False
    tone: float = 0.0  #: Each channel's tone curve has a random exponent within 2^±tone.
    blur: float = 0.0  #: A Gaussian's σ, in pixels.
    noise: float = 0.0  #: A Gaussian's σ, in levels of which white has 255.
    compression: float = 0.0  #: JPEG's quantisation steps, relative to those of quality 50.
    rounded: bool = False  #: Whether the copy is stored in whole levels.

    @property
    def view(self) -> np.ndarray:
        """The matrix that takes a step in the copy to a step in the image."""
        stretch = np.diag([self.tilt**0.5, self.tilt**-0.5])
        slant = _rotation(self.tilt_angle) @ stretch @ _rotation(-self.tilt_angle)
        return _rotation(self.angle) @ slant * [1, -1 if self.mirrored else 1] / self.zoom


class Levels(NamedTuple):
    """How an image's values are levels of a camera, of which white has 255."""

    step: float  #: The value of one level.
    darkest: float  #: The level below which noise is cut off.


def find_levels(image: np.ndarray, white: float) -> Levels:
    """Return the levels of an image from a set whose largest value is `white`."""
    sample = image[:: 1 + len(image) // 32, :: 1 + image.shape[1] // 32]
    # In a set of mixed scales, the white of the brightest image would drown a dark one in noise.
    own_white = min(white, 12 * float(np.abs(sample, dtype=float).mean())) or white or 1.0
    return Levels(own_white / 255, 0 if sample.min() >= 0 else -np.inf)


def photograph(
    image: np.ndarray, shot: Shot, levels: Levels, min_side: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a square copy of a random part of an image (h, w, channels), on the same scale.

    The copy has at least `min_side` pixels on a side, if the image has.
    """
    copy = _frame(image, shot, levels.step, min_side, rng)
    if shot.tone and levels.darkest == 0:
        copy = _toned(copy, np.exp2(rng.uniform(-shot.tone, shot.tone, copy.shape[2])))
    if shot.blur:
        copy = _blurred(copy, shot.blur)
    if shot.noise:
        noise = shot.noise * rng.standard_normal(copy.shape, np.float32)
        copy = np.maximum(copy + noise, levels.darkest)
    if shot.compression:
        copy = _compressed(copy, shot.compression)
    copy = np.rint(copy) if shot.rounded else copy
    return np.multiply(copy, levels.step, dtype=np.float32 if 1e-15 < levels.step < 1e15 else float)


def _rotation(angle: float) -> np.ndarray:
    cosine, sine = math.cos(angle), math.sin(angle)
    return np.array([[cosine, -sine], [sine, cosine]])


@functools.lru_cache(maxsize=1024)
def _plan_frame(
    shot: Shot, height: int, width: int, min_side: int
) -> tuple[int, list[int], np.ndarray | None]:
    """Return the copy's side, the size of the part that it shows, and any warp between the two."""
    shape = np.array([height, width])
    reach = np.abs(shot.view).sum(axis=1)  # The image's rows and columns per pixel of the copy.
    side = int(min((shape / reach).min(), shape.min(), MAX_WINDOW))
    # Sides come in a few steps, since each new one has its filters planned.
    side = int(max(side - side % (16 if side > 64 else 8), min(min_side, shape.min())))
    if np.array_equal(shot.view, np.eye(2)):
        return side, [side, side], None
    size = np.ceil(reach * (side - 1)).astype(int) + 4  # Interpolation reads four pixels.
    corner = (size - 1) / 2 - shot.view.sum(axis=1) * (side - 1) / 2
    return side, size.tolist(), np.column_stack([shot.view, corner])


def _frame(
    image: np.ndarray, shot: Shot, level: float, min_side: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the part that the camera sees, in levels and single precision."""
    side, size, affine = _plan_frame(shot, len(image), image.shape[1], min_side)
    top, left = (int(rng.random() * (max(image.shape[k] - size[k], 0) + 1)) for k in (0, 1))
    part = image[top : top + size[0], left : left + size[1]]
    part = (part / level).astype(np.float32, order="C", copy=False)
    if affine is None:
        return part
    copy = np.empty((side, side, image.shape[2]), np.float32)
    warp(_mirrored_to(part, size), affine, copy)
    return copy


@functools.lru_cache(maxsize=256)
def _mirror_indices(length: int, wanted: int) -> np.ndarray:
    return mirror(np.arange(wanted) - (wanted - length) // 2, length)


def _mirrored_to(image: np.ndarray, size: list[int]) -> np.ndarray:
    """Pad an image as ``np.pad`` does in symmetric mode, at a fraction of its cost."""
    for axis, wanted in enumerate(size):
        if image.shape[axis] < wanted:
            image = image.take(_mirror_indices(image.shape[axis], wanted), axis)
    return image


def _toned(copy: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Raise each channel to a power, and leave its mean level where it is."""
    # The floor, far below one level, keeps a black channel from dividing zero by zero.
    pixels = copy.reshape(-1, len(exponents)).T.clip(1e-3, order="C")
    powers = pixels ** exponents.astype(np.float32)[:, None]
    powers *= pixels.mean(axis=1, keepdims=True) / powers.mean(axis=1, keepdims=True)
    return np.ascontiguousarray(powers.T).reshape(copy.shape)


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    radius = math.ceil(3.5 * sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1, dtype=np.float32) / sigma) ** 2)
    padded = _mirrored_to(image, [side + 2 * radius for side in image.shape[:2]])
    for step in (padded[0].size, padded[0, 0].size):  # Down the columns, then along the rows.
        source, padded = padded, np.empty_like(padded)
        correlate(source.ravel(), taps / taps.sum(), step, padded.ravel())
    return padded[: image.shape[0], : image.shape[1]]


def _compressed(image: np.ndarray, strength: float) -> np.ndarray:
    """Quantise the luminance as JPEG does. The descriptors see only coarse colour.

    Pillow's own JPEG would make a whole fit a tenth slower.
    """
    n = len(image) // _BLOCK
    luma = to_grey(image[: n * _BLOCK, : n * _BLOCK])
    blocks = luma.reshape(n, _BLOCK, n, _BLOCK).swapaxes(1, 2).reshape(n * n, _BLOCK**2)
    exact, steps = blocks @ _BLOCK_DCT.T, strength * _JPEG_STEPS
    errors = ((np.rint(exact / steps) * steps - exact) @ _BLOCK_DCT).reshape(n, n, _BLOCK, _BLOCK)
    out = image.copy()
    out[: n * _BLOCK, : n * _BLOCK] += errors.swapaxes(1, 2).reshape(n * _BLOCK, n * _BLOCK, 1)
    return out
