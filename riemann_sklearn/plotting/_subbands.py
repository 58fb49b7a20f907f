"""The picture of an image's subbands."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..textures.subbands import SubbandCovariances
from ._canvas import axes_grid


def plot_subbands(
    image: ArrayLike, transformer: SubbandCovariances | None = None, *, ax: Any = None
) -> np.ndarray:
    """Show the moduli of a grey image's subbands: a row per scale, a column per orientation.

    Parameters
    ----------
    image : array-like of shape (h, w)
        The image.
    transformer : SubbandCovariances, optional
        Chooses the wavelet and the scales; by default, two scales of the DT-CWT.
    ax : array of Axes of shape (scales, orientations), optional
        Where to draw; by default, a new figure.

    Returns
    -------
    ndarray of Axes of shape (scales, orientations)
        The axes. Each row has one grey scale.

    See Also
    --------
    riemann_sklearn.SubbandCovariances : Turns these subbands into matrices.

    Examples
    --------
    >>> from skimage.data import brick
    >>> from riemann_sklearn.plotting import plot_subbands
    >>> plot_subbands(brick()[:128, :128]).shape
    (2, 6)
    """
    scales = (transformer or SubbandCovariances()).subbands(image)
    rows, columns = len(scales), len(scales["scale1"])
    axes = axes_grid(ax, (rows, columns), (1.7 * columns, 1.8 * rows))
    for row, (scale, bands) in zip(axes, scales.items(), strict=True):
        moduli = np.abs(list(bands.values()))
        for cell, orientation, modulus in zip(row, bands, moduli, strict=True):
            cell.imshow(modulus, cmap="gray", vmin=0, vmax=np.quantile(moduli, 0.995) or 1)
            cell.set(xticks=[], yticks=[], title=orientation.replace("deg", "°"))
        row[0].set_ylabel(scale.replace("scale", "scale "))
    return axes
