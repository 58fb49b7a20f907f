"""A picture of where an image is defective."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from skimage.segmentation import find_boundaries

from .._checks.images import as_images

_YELLOW, _RED = np.array([[1, 0.85, 0], [1, 0, 0]], np.float32)
#: The heat from which a place is tinted as a near miss.
_NEAR = -0.2


def overlay_heat_map(image: ArrayLike, heat: ArrayLike) -> np.ndarray:
    """Lay a heat map over its image: defects in red with an outline, and near misses in yellow.

    The colours mean the same in every picture, and the red is deepest at its worst place. The image
    is shown in grey, so that they stand out, and masked pixels in black.

    Parameters
    ----------
    image : array-like of shape (h, w) or (h, w, channels)
        The image, in any units.
    heat : array-like of shape (h, w)
        What `DefectDetector.heat_map` returned for it.

    Returns
    -------
    ndarray of uint8, shape (h, w, 3)
        An RGB picture, for ``plt.imshow`` or for saving.

    See Also
    --------
    DefectDetector : Makes heat maps.

    References
    ----------
    .. [1] T. Porter and T. Duff, "Compositing digital images", SIGGRAPH, 1984.

    Examples
    --------
    >>> from riemann_sklearn import overlay_heat_map
    >>> overlay_heat_map([[1, 1]], [[-2.0, 1.0]]).tolist()
    [[[255, 255, 255], [255, 0, 0]]]
    """
    grey = np.nan_to_num(as_images([image])[0].mean(axis=2))
    values = np.asarray(heat, np.float32)
    if values.shape != grey.shape:
        raise ValueError(f"heat must have the image's shape, {grey.shape}; got {values.shape}.")
    black = min(grey.min(), 0)
    grey = ((grey - black) / (grey.max() - black or 1)).astype(np.float32)[..., None]
    opacity, is_defect = 0.25 * (1 - values / _NEAR).clip(0, 1), values > 0
    if is_defect.any():
        excess = values[is_defect] - values[is_defect].min()
        opacity[is_defect] += 0.4 * (excess / (excess.max() or 1)) ** 2
    picture = grey + opacity[..., None] * (np.where(is_defect[..., None], _RED, _YELLOW) - grey)
    picture[find_boundaries(is_defect, mode="inner")] = _RED
    return np.round(255 * picture).astype(np.uint8)
