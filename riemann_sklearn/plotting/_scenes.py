"""A radar scene or an image beside its map."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from .._checks.parameters import check_choice
from .._linalg.matrices import diagonals
from .._linalg.streams import is_dask
from .._rasters.polarimetry import change_basis, to_pauli
from .._rasters.scene import as_pixels, as_scene, has_data, is_data_array, no_data_value
from ._canvas import add_legend, axes_grid, class_colours

#: The most pixels drawn along a side of a scene; a screen shows no more.
_MAX_SIDE = 2000


def _picture(pixels: np.ndarray, basis: str) -> tuple[np.ndarray, str]:
    """Return red, green, blue and alpha (rows, cols, 4), and a title."""
    valid = has_data(pixels)
    if pixels.ndim == 3:
        colours, title = pixels[valid][:, np.arange(3).clip(max=pixels.shape[2] - 1)], "Image"
    else:
        matrices, m = pixels[valid][:, 0], pixels.shape[-1]
        if basis == "C" and m > 2:
            matrices = change_basis(matrices.astype(complex), to_pauli(m))
        powers = diagonals(matrices).astype(float)
        decibels = np.log10(powers.clip(1e-9 * powers.max(axis=1, keepdims=True, initial=0)))
        colours = decibels[:, {1: [0, 0, 0], 2: [0, 1, 0]}.get(m, [1, 2, 0])]
        title = "Pauli picture" if m > 2 else "Powers"
    picture = np.zeros((*valid.shape, 4))
    if valid.any():
        low, high = np.quantile(colours.astype(float), [0.02, 0.98], axis=0)
        picture[valid, :3] = ((colours - low) / np.where(high > low, high - low, 1)).clip(0, 1)
        picture[valid, 3] = 1
    return picture, title


def plot_scene(
    scene: Any, labels: Any, *, classes: ArrayLike | None = None, basis: str = "T", ax: Any = None
) -> np.ndarray:
    """Show a radar scene or an image beside its label map. Pixels without data stay blank.

    Quad-pol gives the Pauli picture: red is double bounce, green volume scattering and blue single
    bounce. Of two channels, the first is magenta and the second green.

    Parameters
    ----------
    scene : array, Dask array or DataArray
        Matrices (rows, cols, m, m), or an image (rows, cols) or (rows, cols, channels).
    labels : array, masked array or DataArray of shape (rows, cols)
        Labels, as from :class:`riemann_sklearn.SceneClassifier`.
    classes : array-like, optional
        Labels to keep colours for even if absent, so that two maps can be compared.
    basis : {"T", "C"}, default="T"
        Whether quad-pol matrices are T3, as ``open_scene`` gives them, or C3.
    ax : array of two Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    ndarray of two Axes
        The axes.

    See Also
    --------
    riemann_sklearn.SceneClassifier : Makes the map.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.plotting import plot_scene
    >>> from riemann_sklearn.stats import Wishart
    >>> scene = Wishart(np.eye(3), 4).rvs(20, random_state=0).reshape(4, 5, 3, 3)
    >>> [ax.get_title() for ax in plot_scene(scene, np.arange(20).reshape(4, 5) % 2)]
    ['Pauli picture', 'Labels']
    """
    check_choice("basis", basis, ("T", "C"))
    given = as_scene(scene)
    if np.shape(labels) != given.shape:
        raise ValueError(
            "scene must have shape (rows, cols, ...) and labels (rows, cols); got "
            f"{given.data.shape} and {np.shape(labels)}."
        )
    height, width = given.shape
    step = -(-max(height, width) // _MAX_SIDE)
    window, raster = np.s_[::step, ::step], labels.data if is_data_array(labels) else labels
    shown = np.ma.asarray(raster[window].compute() if is_dask(raster) else raster[window])
    if is_data_array(labels) and (gap := no_data_value(labels)) is not None:
        shown = np.ma.masked_where((shown == gap) | (shown != shown), shown)
    thinned = as_scene((given.data if given.frame is None else given.frame)[window])
    pixels = as_pixels(thinned.data[:, :])
    if given.is_image:  # The first three bands, averaged over the dates that have them.
        dates = pixels.reshape(*pixels.shape[:2], given.n_dates, -1)[..., :3]
        pixels = np.ma.masked_invalid(dates).mean(axis=2).filled(np.nan)
    picture, title = _picture(pixels, basis)
    present = np.unique(shown.compressed())
    classes = present if classes is None else np.union1d(classes, present)
    indices = np.ma.masked_array(classes.searchsorted(shown.data), shown.mask)
    axes, colours = axes_grid(ax, (2,), (10, 4.2)), class_colours(max(len(classes), 1))
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    axes[0].imshow(picture, extent=extent)
    style = {"vmin": -0.5, "vmax": len(colours) - 0.5, "interpolation": "nearest"}
    axes[1].imshow(indices, cmap=ListedColormap(colours), extent=extent, **style)
    add_legend(axes[1], [Patch(color=c) for c in colours[: len(classes)]], classes.tolist())
    for cell, name in zip(axes, [title, "Labels"], strict=True):
        cell.set(title=name, xticks=[], yticks=[])
    return axes
