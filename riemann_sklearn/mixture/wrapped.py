"""The mixture of wrapped Gaussians."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._base.matrices import spread_rows
from .._checks.parameters import RandomStateLike
from .._linalg.chunks import map_rows
from .._linalg.groups import Partition
from .._linalg.samples import Batch, Samples
from ..geometry.metrics import find_metric
from ..stats._mixture import log_posteriors
from ..stats._tied_em import TiedEM
from ..stats._wrapped import Covariance, WrappedMixture, shrinkage_for
from ._base import BaseMixture
from ._evidence import Evidence

#: EM holds the tangent vectors in memory, so it reads at most this many samples.
MOST_SAMPLES = 50_000


class WrappedGaussianMixture(BaseMixture):
    """A mixture of wrapped Gaussians, which share a base point and a covariance.

    The tangent vectors at the samples' mean follow a Gaussian mixture, and the exp map wraps that
    onto the manifold [1]_. Where a :class:`RiemannianGaussianMixture` has one σ for all directions,
    this has a full covariance, also between the F matrices of a sample. Both are densities against
    the Riemannian volume, so their scores and BICs compare. To classify, put it in a
    :class:`MixtureClassifier`. Of more than 50,000 samples, an even selection is fitted.

    Parameters
    ----------
    n_components : int or "bic", default=1
        The number of components K, or "bic" to choose it.
    max_components : int, optional
        "bic" tries every K up to this. By default it goes on, in steps of a quarter from K = 8,
        until two more components bring no better BIC.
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
    prior_strength : float, default=2
        Pseudo-samples for each of the P tangent coordinates, which pull the covariance towards a
        multiple of the identity. 0 gives plain maximum likelihood, which needs n far above P.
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
        The exp maps of their tangent means.
    reference_ : ndarray of shape (m, m) or (F, m, m)
        The base point. Tangent coordinates are those of a :class:`TangentSpace` there.
    covariance_ : ndarray of shape (P, P)
        The shared covariance. It is computed on demand, from the next three attributes.
    axes_ : ndarray of shape (r, P)
        Its principal axes, at most one for each sample.
    variances_ : ndarray of shape (r,)
        The variance along each, beyond `noise_variance_`.
    noise_variance_ : float
        The variance that the prior adds in every direction.
    shrinkage_ : float
        The prior's share in the covariance. The BIC counts only the rest of its entries.
    n_components_ : int
        K.
    bic_path_ : ndarray of shape (max_components,), or up to the largest K tried
        The BIC for K at index K - 1; ``inf`` for a K that was not tried.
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
    RiemannianGaussianMixture : One σ for each component, and no base point.
    MixtureClassifier : A mixture for each class.

    References
    ----------
    .. [1] T. de Surrel, F. Lotte, S. Chevallier and F. Yger, "Wrapped Gaussian on the manifold of
       symmetric positive definite matrices", ICML, 2025.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import WrappedGaussianMixture
    >>> from riemann_sklearn.stats import RiemannianGaussian
    >>> X = np.vstack([RiemannianGaussian(c * np.eye(2), 0.2).rvs(100, c) for c in (1, 9)])
    >>> WrappedGaussianMixture("bic", random_state=0).fit(X).n_components_
    2
    """

    def __init__(
        self,
        n_components: int | str = 1,
        max_components: int | None = None,
        *,
        tol: float = 1e-3,
        max_iter: int = 100,
        n_init: int = 1,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        prior_strength: float = 2.0,
        min_support: float = 4.0,
        warm_start: bool = False,
        verbose: bool = False,
        forgetting: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.tol = tol
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.prior_strength = prior_strength
        self.min_support = min_support
        self.warm_start = warm_start
        self.verbose = verbose
        self.forgetting = forgetting

    @property
    def covariance_(self) -> np.ndarray:
        """The shared covariance of the tangent vectors."""
        covariance = self._mixture().covariance
        return covariance.power(np.eye(covariance.axes.shape[1]), 1)

    def _mixture(self) -> WrappedMixture:
        _, base = self._derived("reference_", WrappedMixture.at, stacked=False)
        means, batch = self._derived("means_", lambda batch: batch)
        axes, variances = np.asarray(self.axes_, float), np.asarray(self.variances_, float)
        p = base.means.shape[1]
        if means.shape[1:] != np.shape(self.reference_) or axes.shape != (*variances.shape, p):
            raise ValueError("reference_, means_, axes_ and variances_ must be of one space.")
        if not (0 < self.noise_variance_ + variances.sum() < np.inf and (variances >= 0).all()):
            raise ValueError("variances_ and noise_variance_ must be finite and positive.")
        return replace(
            base,
            weights=self._checked_weights(),
            means=base.vectors(batch),
            covariance=Covariance(axes, variances, self.noise_variance_),
            shrinkage=self.shrinkage_,
        )

    def _store(self, mixture: WrappedMixture, shape: tuple[int, ...]) -> None:
        self.n_features_in_, self.weights_ = shape[0], mixture.weights
        self.reference_ = mixture.reference.reshape(shape)
        self.means_ = mixture.matrices(mixture.means).reshape(-1, *shape)
        self.axes_, self.variances_, self.noise_variance_ = mixture.covariance
        self.shrinkage_ = mixture.shrinkage

    def _estimate(self, samples: Samples, evidence: Evidence, shape: tuple[int, ...]) -> None:
        rows = spread_rows(len(samples), samples.at_once(MOST_SAMPLES))
        batch, weights, capped = samples.take(rows), evidence.weights[rows], evidence.capped[rows]
        base, vectors = wrap(batch, weights, self.n_jobs)
        shrinkage = shrinkage_for(vectors.shape[1], capped.sum(), self.prior_strength)
        previous = None
        if self._is_warm(samples, shape):
            previous = capped * np.exp(log_posteriors(self._mixture().log_joint(batch)).clip(-300))
        run = self._select(TiedEM(vectors, capped, shrinkage, self._limits()), previous)
        jacobians = batch_jacobians(base, vectors, self.n_jobs)
        self.bic_path_ += 2 * capped @ jacobians
        if evidence.is_capped:
            em = TiedEM(vectors, weights, shrinkage, (0.0, self.tol, self.max_iter))
            run = em.run(run.shares * (weights / capped), self.tol)
        self._store(base.refitted(vectors, run.sources, shrinkage, run.noise), shape)
        offset = weights @ jacobians / weights.sum()
        self._note_convergence([value - offset for value in run.objectives], run.gain)

    def _update(self, seen: float, batch: Batch, weights: np.ndarray) -> None:
        mixture = self._mixture()
        shrinkage = shrinkage_for(mixture.means.shape[1], seen + weights.sum(), self.prior_strength)
        self._store(
            mixture.updated(seen, mixture.vectors(batch), weights, shrinkage), self._like().shape
        )


def wrap(
    batch: Batch, weights: np.ndarray, n_jobs: int | None
) -> tuple[WrappedMixture, np.ndarray]:
    """Return a mixture at the samples' mean, and their tangent vectors (n, P) there."""
    metric = find_metric("riemann", batch.matrices)
    mean = metric.centroids(batch, Partition.whole(weights), n_jobs=n_jobs).matrices
    base = WrappedMixture.at(Batch(mean))
    return base, map_rows(lambda rows: base.vectors(batch[rows]), len(batch), mean.size, n_jobs)


def batch_jacobians(base: WrappedMixture, vectors: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return `log_jacobians`, chunk by chunk."""
    size = base.reference.size
    return map_rows(lambda rows: base.log_jacobians(vectors[rows]), len(vectors), size, n_jobs)
