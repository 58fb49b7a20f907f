"""2 x 2 matrices on the Poincaré disc."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from .._checks.arrays import as_samples
from .._checks.errors import sample_namer
from .._checks.matrices import check_batch
from .._linalg.matrices import diagonals
from ._canvas import add_legend, axes_grid, class_colours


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

    See Also
    --------
    riemann_sklearn.PairwiseDistances : Distances, from which t-SNE draws larger matrices.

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
    axes, classes = axes_grid(ax, (1,), (5.6, 4.5))[0], np.unique(labels)
    axes.add_patch(Circle((0, 0), 1, fill=False, color="0.3"))
    handles = [
        axes.scatter(*points[labels == label].T, s=10, alpha=0.6, linewidths=0, color=colour)
        for label, colour in zip(classes, class_colours(len(classes)), strict=True)
    ]
    if centroids is not None:
        stars = _disc_points(centroids, "centroids")
        axes.scatter(*stars.T, s=170, marker="*", color="black", edgecolors="white")
    if y is not None:
        add_legend(axes, handles, classes.tolist())
    axes.set(xlim=(-1.03, 1.03), ylim=(-1.03, 1.03), aspect="equal")
    axes.set_axis_off()
    return axes
