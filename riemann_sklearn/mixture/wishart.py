"""The mixture of Wishart laws."""

from __future__ import annotations

from .._checks.parameters import RandomStateLike, check_number
from ..stats._families import WishartFamily
from ._family import FamilyMixture


class WishartMixture(FamilyMixture):
    """A mixture of real or complex Wishart laws, fitted by EM from a start by k-means.

    This is a density and a clustering, and ignores labels. To classify, put it in a
    :class:`MixtureClassifier`. Scores and BIC compare directly with those of
    :class:`RiemannianGaussianMixture`.

    Parameters
    ----------
    n_components : int or "bic", default=1
        The number of components K, or "bic" to choose it.
    max_components : int, optional
        "bic" tries every K up to this. By default it goes on, in steps of a quarter from K = 8,
        until two more components bring no better BIC.
    sigma_tol : float, default=1e-10
        Relative tolerance of the solver for the degrees of freedom.
    tol : float, default=1e-3
        EM stops when the penalised log-likelihood per sample gains less than this.
        With "bic", the runs that are not chosen may stop sooner.
    max_iter : int, default=100
        The most EM iterations in one run.
    n_init : int, default=1
        Number of starts for each K; the best is kept.
    random_state : int, RandomState or Generator, optional
        Seeds the starts, and `sample`.
    n_jobs : int, optional
        Number of threads.
    dof : float, optional
        The degrees of freedom of all components, above m - 1. By default each component has
        its own for each matrix, estimated.
    prior_strength : float, default=0.5
        Pseudo-samples that pull each component's ν towards that of the whole training set.
        0 gives plain maximum likelihood, under which a component can collapse on a sample.
    min_support : float, default=4
        With "bic", a component that holds fewer samples than this is dropped.
    warm_start : bool, default=False
        Whether `fit` continues from the last fit, for the K that it had.
    verbose : bool, default=False
        Whether to show a progress bar.
    forgetting : float, default=0
        For `partial_fit`: the share of their weight that earlier samples lose with each new
        one. The model follows a drift, with a memory of about ``1 / forgetting`` samples.

    Attributes
    ----------
    weights_ : ndarray of shape (K,)
        The components' weights.
    means_ : ndarray of shape (K, m, m) or (K, F, m, m)
        Their expected values.
    dofs_ : ndarray of shape (K,) or (K, F)
        Their degrees of freedom ν.
    n_components_ : int
        K.
    bic_path_ : ndarray of shape (max_components,), or up to the largest K tried
        The BIC for K at index K - 1; ``inf`` for a K that was not tried.
    dispersions_ : ndarray of shape (F,)
        The training set's mean divergence from its own mean, which the prior pulls towards.
    converged_ : bool
        Whether the chosen run converged.
    n_iter_ : int
        Its iterations.
    lower_bounds_ : ndarray of shape (iterations,)
        Its penalised log-likelihood per sample at each iteration.
    lower_bound_ : float
        The last of those.
    n_samples_seen_ : float
        The samples' weight so far, less what was forgotten.
    n_features_in_ : int
        The length of the second axis of X.

    See Also
    --------
    RiemannianGaussianMixture : The same with Riemannian Gaussians.
    riemann_sklearn.stats.Wishart : One component.

    References
    ----------
    .. [1] N. R. Goodman, "Statistical analysis based on a certain multivariate complex Gaussian
       distribution", Annals of Mathematical Statistics 34, 1963.
    .. [2] H. Hajri, S. Said, L. Bombrun and Y. Berthoumieu, "A geometric learning approach on the
       space of complex covariance matrices", ICASSP, 2017.
    .. [3] G. Schwarz, "Estimating the dimension of a model", Annals of Statistics 6, 1978.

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
        max_components: int | None = None,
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
        forgetting: float = 0.0,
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
            forgetting=forgetting,
        )
        self.dof = dof

    def _family(self, m: int, hermitian: bool) -> WishartFamily:
        check_number("dof", self.dof, m - 1, 1e12, above=True, also=[None])
        return WishartFamily(m, hermitian, self.sigma_tol, self.dof)
