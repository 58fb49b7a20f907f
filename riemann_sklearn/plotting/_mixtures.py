"""The BIC curve of a mixture."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from ._canvas import axes_grid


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

    See Also
    --------
    riemann_sklearn.RiemannianGaussianMixture : Its `bic_path_` holds the values.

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
    axes, path = axes_grid(ax, (1,), (5, 3.5))[0], mixture.bic_path_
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
