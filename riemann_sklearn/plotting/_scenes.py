"""A radar scene beside its map."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from .._checks.arrays import as_matrices
from .._checks.parameters import check_choice
from .._linalg.matrices import diagonals
from ._canvas import add_legend, axes_grid, class_colours

#: The most pixels drawn along a side of a scene; a screen shows no more.
_MAX_SIDE = 2000


def _pauli_picture(scene: np.ndarray, basis: str) -> np.ndarray:
    powers = diagonals(scene)[..., :3].astype(float)
    if basis == "C":
        middle, cross = (powers[..., 0] + powers[..., 2]) / 2, scene[..., 0, 2].real
        powers = np.stack([middle + cross, middle - cross, powers[..., 1]], axis=-1)
    valid = (np.isfinite(powers) & (powers > 0)).all(axis=-1)
    picture = np.zeros((*valid.shape, 4))
    if valid.any():
        decibels = np.log10(powers[valid][:, [1, 2, 0]])
        low, high = np.quantile(decibels, [0.02, 0.98], axis=0)
        picture[valid, :3] = ((decibels - low) / np.maximum(high - low, 1e-6)).clip(0, 1)
        picture[valid, 3] = 1
    return picture


def plot_scene(
    scene: Any, labels: Any, *, classes: ArrayLike | None = None, basis: str = "T", ax: Any = None
) -> np.ndarray:
    """Show a radar scene's Pauli picture beside its label map. Pixels without data stay blank.

    Red is double bounce, green volume scattering and blue single bounce.

    Parameters
    ----------
    scene : array of shape (rows, cols, 3, 3)
        Coherency or covariance matrices.
    labels : array or masked array of shape (rows, cols)
        Labels, as from :func:`riemann_sklearn.predict_map`.
    classes : array-like, optional
        Labels to keep colours for even if absent, so that two maps can be compared.
    basis : {"T", "C"}, default="T"
        Whether the matrices are T3 or C3.
    ax : array of two Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    ndarray of two Axes
        The axes.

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
    if np.shape(scene) != (*np.shape(labels), 3, 3) or np.ndim(labels) != 2:
        raise ValueError(
            "scene must have shape (rows, cols, 3, 3) and labels (rows, cols); got "
            f"{np.shape(scene)} and {np.shape(labels)}."
        )
    height, width = np.shape(labels)
    step = -(-max(height, width) // _MAX_SIDE)
    shown = np.ma.asarray(labels[::step, ::step])
    present = np.unique(shown.compressed())
    classes = present if classes is None else np.union1d(classes, present)
    indices = np.ma.masked_array(classes.searchsorted(shown.data), shown.mask)
    axes, colours = axes_grid(ax, (2,), (10, 4.2)), class_colours(max(len(classes), 1))
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    axes[0].imshow(
        _pauli_picture(as_matrices(scene[::step, ::step], "scene"), basis), extent=extent
    )
    style = {"vmin": -0.5, "vmax": len(colours) - 0.5, "interpolation": "nearest"}
    axes[1].imshow(indices, cmap=ListedColormap(colours), extent=extent, **style)
    add_legend(axes[1], [Patch(color=c) for c in colours[: len(classes)]], classes.tolist())
    for cell, title in zip(axes, ["Pauli picture", "Labels"], strict=True):
        cell.set(title=title, xticks=[], yticks=[])
    return axes
