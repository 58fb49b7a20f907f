"""The shapes in a picture around each pixel, at several scales and whatever their direction.

At each scale they are the brightness against the background, the slope, the Hessian's eigenvalues,
which tell spots from lines, and the log-eigenvalues of the gradients' 2 x 2 covariance.
"""

from __future__ import annotations

import numpy as np

from ._filtering import shifted
from ._windows import average

#: The levels of blur that give derivatives, and that of the background: 16 and 64 pixels wide.
_DERIVATIVE_LEVELS, _BACKGROUND_LEVEL = 4, 5
#: How many pixels away a pixel can still touch the features.
REACH = 2 ** (_BACKGROUND_LEVEL + 1)
#: Five derivatives at each level, and the contrast of each with the background.
N_FEATURES = 5 * _DERIVATIVE_LEVELS + _BACKGROUND_LEVEL
#: What is added to the gradients' variances, so that flat places have a logarithm.
_FLOOR = np.float32(1e-4)


def shape_features(channels: np.ndarray, valid: np.ndarray) -> list[np.ndarray]:
    """Return the feature planes (h, w) of a picture (c, h, w), which is zero in its gaps."""
    everywhere, weighted = np.ones_like(valid), np.stack([channels.mean(axis=0), valid])
    features, brightnesses = [], []
    for level in range(_BACKGROUND_LEVEL + 1):
        # Dividing by the blurred mask fills the gaps from around them, lest they look like edges.
        weighted = average(weighted, everywhere, level)
        brightnesses.append(weighted[0] / weighted[1].clip(1e-12))
        if level < _DERIVATIVE_LEVELS:
            features += _derivatives(brightnesses[-1], valid, level)
    return features + [brightness - brightnesses[-1] for brightness in brightnesses[:-1]]


def _derivatives(plane: np.ndarray, valid: np.ndarray, level: int) -> list[np.ndarray]:
    (up, down), (left, right) = shifted(plane, 2**level, 0), shifted(plane, 2**level, 1)
    dy, dx = (down - up) / 2, (right - left) / 2
    before, after = shifted(dy, 2**level, 1)
    curvatures = _eigenvalues(up + down - 2 * plane, left + right - 2 * plane, (after - before) / 2)
    products = np.stack([dy * dy, dx * dx, dy * dx])
    variances = _eigenvalues(*average(average(products, valid, level), valid, level + 1))
    slope = np.sqrt(products[0] + products[1])
    return [slope, *curvatures, *(np.log(np.abs(variance) + _FLOOR) for variance in variances)]


def _eigenvalues(yy: np.ndarray, xx: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle, radius = (yy + xx) / 2, np.sqrt(np.square((yy - xx) / 2) + np.square(xy))
    return middle + radius, middle - radius
