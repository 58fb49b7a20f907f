"""The mixture of Wishart laws."""

from __future__ import annotations

from .._checks.parameters import RandomStateLike
from ..stats._families import WishartFamily
from ..stats.distributions import check_dof
from ._base import BaseMixture


class WishartMixture(BaseMixture):
    """A mixture of real or complex Wishart laws, fitted by EM from a k-means++ start.

    This is a density and a clustering, and ignores labels. To classify, put it in a
    :class:`MixtureClassifier`. Scores and BIC compare directly with those of
    :class:`RiemannianGaussianMixture`, whose parameters and attributes it shares.

    Parameters
    ----------
    n_components, max_components, tol, max_iter, n_init, random_state, n_jobs
        As in :class:`RiemannianGaussianMixture`.
    sigma_tol : float, default=1e-10
        Relative tolerance of the solver for the degrees of freedom.
    dof : float, optional
        The degrees of freedom of all components, above m - 1. By default each component has
        its own for each matrix, estimated.
    prior_strength, min_support, warm_start, verbose
        As in :class:`RiemannianGaussianMixture`.

    Attributes
    ----------
    means_ : ndarray of shape (K, m, m) or (K, F, m, m)
        The components' expected values.
    dofs_ : ndarray of shape (K,) or (K, F)
        Their degrees of freedom.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import WishartMixture
    >>> from riemann_sklearn.stats import Wishart
    >>> X = Wishart(np.eye(3, dtype=complex), 6).rvs(2000, random_state=0)
    >>> WishartMixture().fit(X).dofs_.round()
    array([6.])
    """

    _spreads_name = "dofs_"

    def __init__(
        self,
        n_components: int | str = 1,
        max_components: int = 10,
        sigma_tol: float = 1e-10,
        tol: float = 1e-3,
        max_iter: int = 100,
        n_init: int = 1,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        *,
        dof: float | None = None,
        prior_strength: float = 0.5,
        min_support: float = 4.0,
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            max_components,
            sigma_tol,
            tol,
            max_iter,
            n_init,
            random_state,
            n_jobs,
            prior_strength=prior_strength,
            min_support=min_support,
            warm_start=warm_start,
            verbose=verbose,
        )
        self.dof = dof

    def _family(self, m: int, hermitian: bool) -> WishartFamily:
        if self.dof is not None:
            check_dof(self.dof, m)
        return WishartFamily(m, hermitian, self.sigma_tol, self.n_jobs, self.dof)
