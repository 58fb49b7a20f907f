"""Faults of several kinds and sizes, painted into sound textures."""

import numpy as np
from scipy import ndimage

KINDS = ("scratch", "stain", "tint", "worn", "foreign")
#: The diameter of a fault in pixels. A scratch is two pixels wide, and twice as long.
SIZES = (10, 20, 40)


def paint(image, kind, size, other, rng):
    """Return an image (h, w, 3) from 0 to 1 with one fault, and the fault's mask.

    `other` is another texture, from which a foreign piece is cut.
    """
    centre = rng.uniform(0.25, 0.75, 2) * image.shape[:2]
    y, x = np.indices(image.shape[:2]) - centre[:, None, None]
    angle = rng.uniform(0, np.pi)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    if kind == "scratch":
        mask = (abs(along) < size) & (abs(across - along**2 / (6 * size)) < 1)
    else:
        mask = np.hypot(along / 1.2, across * 1.2) < size / 2
    if kind == "scratch":
        fault = image + (-0.35 if image[mask].mean() > 0.4 else 0.35)
    elif kind == "stain":
        fault = 0.55 * image
    elif kind == "tint":
        fault = image * rng.permutation([1.15, 1, 0.85])
    elif kind == "worn":
        fault = ndimage.gaussian_filter(image, (2, 2, 0))
    else:
        fault = other - other[mask].mean(axis=0) + image[mask].mean(axis=0)
    cover = ndimage.gaussian_filter(mask.astype(float), 0.5)[..., None]
    painted = (cover * fault + (1 - cover) * image).clip(0, 1)
    return (np.round(255 * painted) / 255).astype("f4"), mask


def painted_sets(textures, seed=0):
    """Yield for each texture of 512 x 512 its training, good and bad tiles, and the masks.

    The tiles of 128 x 128 are dealt like a chessboard's squares. There is one bad tile for each
    kind and size, made from a good one.
    """
    rng = np.random.default_rng(seed)
    is_black = np.indices((4, 4)).sum(axis=0) % 2 == 0
    tiles = [t.reshape(4, 128, 4, 128, 3).swapaxes(1, 2) for t in textures]
    for own, others in zip(tiles, np.roll(tiles, len(tiles) // 2, axis=0), strict=True):
        good = own[~is_black]
        faults = [(kind, size) for kind in KINDS for size in SIZES]
        pairs = [
            paint(good[k % len(good)], kind, size, others[0, 0], rng)
            for k, (kind, size) in enumerate(faults)
        ]
        yield list(own[is_black]), list(good), *map(list, zip(*pairs, strict=True))
