"""Pictures of subbands, BIC curves, 2 x 2 matrices and radar scenes.

This module needs matplotlib, which the ``plot`` extra installs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Circle, Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ._estimators.subbands import SubbandCovariances
from ._matrices import diagonals
from ._parameters import check_choice
from ._validation import as_matrices, as_samples, check_batch, sample_namer

__all__ = ["plot_bic", "plot_poincare_disc", "plot_scene", "plot_subbands"]

#: The most pixels drawn along a side of a scene; a screen shows no more.
_MAX_SIDE = 2000


def _grid(ax: Any, shape: tuple[int, ...], size: tuple[float, float]) -> np.ndarray:
    if ax is None:
        rows, columns = (1, *shape)[-2:]
        ax = plt.subplots(rows, columns, figsize=size, layout="constrained")[1]
    if np.size(ax) != np.prod(shape):
        raise ValueError(f"ax must hold axes in the shape {shape}; got {np.size(ax)} of them.")
    return np.reshape(ax, shape)


def _colours(count: int) -> np.ndarray:
    if count <= 20:
        return plt.get_cmap("tab10" if count <= 10 else "tab20")(np.arange(count))
    return plt.get_cmap("turbo")(np.linspace(0, 1, count))


def _legend(ax: Axes, handles: Sequence[Any], names: Sequence[Any]) -> None:
    legend = ax.legend(
        handles, [""] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    # Set afterwards, so that a label such as "$1 and $2" or "_x" shows as it is.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False)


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

    Examples
    --------
    >>> from skimage.data import brick
    >>> from riemann_sklearn.plotting import plot_subbands
    >>> plot_subbands(brick()[:128, :128]).shape
    (2, 6)
    """
    scales = (transformer or SubbandCovariances()).subbands(image)
    rows, columns = len(scales), len(scales["scale1"])
    axes = _grid(ax, (rows, columns), (1.7 * columns, 1.8 * rows))
    for row, (scale, bands) in zip(axes, scales.items(), strict=True):
        moduli = np.abs(list(bands.values()))
        for cell, orientation, modulus in zip(row, bands, moduli, strict=True):
            cell.imshow(modulus, cmap="gray", vmin=0, vmax=np.quantile(moduli, 0.995) or 1)
            cell.set(xticks=[], yticks=[], title=orientation.replace("deg", "°"))
        row[0].set_ylabel(scale.replace("scale", "scale "))
    return axes


def plot_bic(mixture: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the BIC against the number of components, and mark the chosen one.

    Parameters
    ----------
    mixture : RiemannianGaussianMixture or WishartMixture
        Fitted with ``n_components="bic"``.
    ax : Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    Axes
        The axes.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import RiemannianGaussianMixture
    >>> from riemann_sklearn.plotting import plot_bic
    >>> from riemann_sklearn.stats import Wishart
    >>> X = Wishart(np.eye(2), 9).rvs(100, random_state=0)
    >>> plot_bic(RiemannianGaussianMixture("bic").fit(X)).get_ylabel()
    'BIC'
    """
    check_is_fitted(mixture)
    if not hasattr(mixture, "bic_path_"):
        raise ValueError("plot_bic takes one mixture. From a classifier, pass mixtures_[i].")
    axes, path = _grid(ax, (1,), (5, 3.5))[0], mixture.bic_path_
    tried = np.flatnonzero(np.isfinite(path))
    (line,) = axes.plot(tried + 1, path[tried], "o-", label=type(mixture).__name__)
    chosen = mixture.n_components_
    axes.plot(
        chosen, path[chosen - 1], "o", markersize=14, fillstyle="none", color=line.get_color()
    )
    axes.set(xlabel="number of components K", ylabel="BIC")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return axes


def _disc_points(X: ArrayLike, name: str) -> np.ndarray:
    samples = as_samples(X, name)
    if samples.shape[1:] != (2, 2):
        raise ValueError(f"{name} must have shape (n, 2, 2); got {samples.shape}. Pick one band.")
    batch = check_batch(samples, sample_namer(samples, name))
    (a, b), (_, c) = batch.matrices[:, 0].real.astype(float).transpose(1, 2, 0)
    root_determinant = diagonals(batch.factors[:, 0]).prod(axis=1)
    return np.stack([a - c, 2 * b], axis=1) / (a + c + 2 * root_determinant)[:, None]


def plot_poincare_disc(
    X: ArrayLike,
    y: ArrayLike | None = None,
    centroids: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw 2 x 2 matrices on the Poincaré disc, which shows their shape but not their size.

    Multiples of the identity lie at the centre and singular matrices on the rim. Hermitian
    matrices fill a ball, which is seen along its imaginary axis.

    Parameters
    ----------
    X : array-like of shape (n, 2, 2)
        Positive definite matrices.
    y : array-like of shape (n,), optional
        Labels to colour them by.
    centroids : array-like of shape (k, 2, 2), optional
        Matrices to mark with stars.
    ax : Axes, optional
        Where to draw; by default, a new figure.

    Returns
    -------
    Axes
        The axes.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.plotting import plot_poincare_disc
    >>> ax = plot_poincare_disc([np.diag([9, 1])], centroids=[np.eye(2)])
    >>> ax.collections[0].get_offsets().tolist()
    [[0.5, 0.0]]
    """
    points = _disc_points(X, "X")
    labels = np.zeros(len(points)) if y is None else np.asarray(y)
    if labels.shape != (len(points),):
        raise ValueError(f"y must have shape ({len(points)},); got {labels.shape}.")
    axes, classes = _grid(ax, (1,), (5.6, 4.5))[0], np.unique(labels)
    axes.add_patch(Circle((0, 0), 1, fill=False, color="0.3"))
    handles = [
        axes.scatter(*points[labels == label].T, s=10, alpha=0.6, linewidths=0, color=colour)
        for label, colour in zip(classes, _colours(len(classes)), strict=True)
    ]
    if centroids is not None:
        stars = _disc_points(centroids, "centroids")
        axes.scatter(*stars.T, s=170, marker="*", color="black", edgecolors="white")
    if y is not None:
        _legend(axes, handles, classes.tolist())
    axes.set(xlim=(-1.03, 1.03), ylim=(-1.03, 1.03), aspect="equal")
    axes.set_axis_off()
    return axes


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
    axes, colours = _grid(ax, (2,), (10, 4.2)), _colours(max(len(classes), 1))
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    axes[0].imshow(
        _pauli_picture(as_matrices(scene[::step, ::step], "scene"), basis), extent=extent
    )
    style = {"vmin": -0.5, "vmax": len(colours) - 0.5, "interpolation": "nearest"}
    axes[1].imshow(indices, cmap=ListedColormap(colours), extent=extent, **style)
    _legend(axes[1], [Patch(color=c) for c in colours[: len(classes)]], classes.tolist())
    for cell, title in zip(axes, ["Pauli picture", "Labels"], strict=True):
        cell.set(title=title, xticks=[], yticks=[])
    return axes
