"""The mixture of Riemannian Gaussians."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from ..stats._families import GaussianFamily
from ..stats._mixture import Mixture
from ._family import FamilyMixture


class RiemannianGaussianMixture(FamilyMixture):
    """A mixture of Riemannian Gaussians, fitted by EM from a start by k-means.

    This is a density and a clustering, and ignores labels. To classify, put it in a
    :class:`MixtureClassifier`. A sample has one component for all its F matrices; a component
    has a mean and a σ for each.

    Parameters
    ----------
    n_components : int or "bic", default=1
        The number of components K, or "bic" to choose it.
    max_components : int, optional
        "bic" tries every K up to this. By default it goes on, in steps of a quarter from K = 8,
        until two more components bring no better BIC.
    sigma_tol : float, default=1e-10
        Relative tolerance of the σ solver.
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
    prior_strength : float, default=0.5
        Pseudo-samples that pull each component's σ towards that of the whole training set.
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
        Their centres of mass.
    sigmas_ : ndarray of shape (K,) or (K, F)
        Their dispersions.
    determinant_ratios_ : ndarray of shape () or (F,)
        The σ of the log-determinant over that of the rest. It is 1, unless a
        :class:`MixtureClassifier` has raised it.
    n_components_ : int
        K.
    bic_path_ : ndarray of shape (max_components,), or up to the largest K tried
        The BIC for K at index K - 1; ``inf`` for a K that was not tried.
    dispersions_ : ndarray of shape (F,)
        The training set's mean squared distance to its own mean, which the prior pulls towards.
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
    WishartMixture : The same with Wishart laws.
    MixtureClassifier : A mixture for each class.
    riemann_sklearn.stats.RiemannianGaussian : One component.

    References
    ----------
    .. [1] H. Hajri, S. Said, L. Bombrun and Y. Berthoumieu, "A geometric learning approach on the
       space of complex covariance matrices", ICASSP, 2017.
    .. [2] S. Said, L. Bombrun, Y. Berthoumieu and J. Manton, "Riemannian Gaussian distributions on
       the space of symmetric positive definite matrices", IEEE Transactions on Information Theory
       63, 2017.
    .. [3] G. Schwarz, "Estimating the dimension of a model", Annals of Statistics 6, 1978.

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
    sigmas_: np.ndarray

    def _family(self, m: int, hermitian: bool) -> GaussianFamily:
        return GaussianFamily(m, hermitian, self.sigma_tol)

    def _mixture(self) -> Mixture:
        mixture, ratios = super()._mixture(), np.ravel(self.determinant_ratios_)
        if len(ratios) != mixture.spreads.shape[1] or not all(1 <= ratio < 1e3 for ratio in ratios):
            raise ValueError("determinant_ratios_ must hold a number from 1 to 1000 for each band.")
        m, hermitian = mixture.family.m, mixture.family.hermitian
        return replace(mixture, family=GaussianFamily(m, hermitian, self.sigma_tol, tuple(ratios)))

    def _store_spreads(self, mixture: Mixture) -> None:
        super()._store_spreads(mixture)
        ratios = cast(GaussianFamily, mixture.family).determinant_ratios
        self.determinant_ratios_ = np.resize(ratios, self.sigmas_.shape[1:])
