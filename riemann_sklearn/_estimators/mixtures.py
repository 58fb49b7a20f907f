"""The two mixtures."""

from __future__ import annotations

from .._parameters import RandomStateLike
from ..stats._distributions import check_dof
from ..stats._families import GaussianFamily, WishartFamily
from .mixture_base import BaseMixture


class RiemannianGaussianMixture(BaseMixture):
    """A mixture of Riemannian Gaussians, fitted by EM from a k-means++ start.

    This is a density and a clustering, and ignores labels. To classify, put it in a
    :class:`MixtureClassifier`. A sample has one component for all its F matrices; a component
    has a mean and a σ for each.

    Parameters
    ----------
    n_components : int or "bic", default=1
        The number of components K, or "bic" to choose it.
    max_components : int, default=10
        The largest K that "bic" tries.
    sigma_tol : float, default=1e-10
        Relative tolerance of the σ solver.
    tol : float, default=1e-3
        EM stops when the penalised log-likelihood per sample gains less than this.
    max_iter : int, default=100
        The most EM iterations in one run.
    n_init : int, default=1
        Number of starts for each K; the best is kept.
    random_state : int, RandomState or Generator, optional
        Seeds the starts, and `sample`.
    n_jobs : int, optional
        Number of threads.
    prior_strength : float, default=0.5
        Pseudo-samples that pull each component's σ towards that of the whole training set.
        0 gives plain maximum likelihood, under which a component can collapse on a sample.
    min_support : float, default=4
        With "bic", a component that holds fewer samples than this is dropped.
    warm_start : bool, default=False
        Whether `fit` continues from the last fit, for the K that it had.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    weights_ : ndarray of shape (K,)
        The components' weights.
    means_ : ndarray of shape (K, m, m) or (K, F, m, m)
        Their centres of mass.
    sigmas_ : ndarray of shape (K,) or (K, F)
        Their dispersions.
    n_components_ : int
        K.
    bic_path_ : ndarray of shape (max_components,), or (K,) if K was given
        The BIC for K at index K - 1; ``inf`` for a K that was not tried.
    dispersions_ : ndarray of shape (F,)
        The training set's mean squared distance to its own mean, which the prior pulls towards.
    converged_ : bool
        Whether the chosen run converged.
    n_iter_ : int
        Its iterations.
    lower_bounds_ : ndarray of shape (iterations,)
        Its penalised log-likelihood per sample at each iteration. `lower_bound_` is the last.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import RiemannianGaussianMixture
    >>> from riemann_sklearn.stats import RiemannianGaussian
    >>> X = np.vstack([RiemannianGaussian(c * np.eye(2), 0.2).rvs(100, c) for c in (1, 9)])
    >>> RiemannianGaussianMixture("bic", random_state=0).fit(X).n_components_
    2
    """

    _spreads_name = "sigmas_"

    def _family(self, m: int, hermitian: bool) -> GaussianFamily:
        return GaussianFamily(m, hermitian, self.sigma_tol, self.n_jobs)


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
