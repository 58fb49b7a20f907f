"""Bags of matrices as Fisher vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import TransformerMixin, clone
from sklearn.preprocessing import normalize

from .._base.estimator import StackEstimator
from .._checks.arrays import as_samples, check_same_space
from .._checks.errors import Namer, Place
from .._checks.matrices import check_batch
from .._checks.parameters import RandomStateLike, check_choice, check_n_jobs, check_number
from .._linalg.chunks import chunk_length
from .._linalg.matrices import double_dtype
from .._linalg.samples import Batch
from .._parallel import map_in_threads
from ..geometry.metrics import find_metric
from ..geometry.metrics.base import Chart
from ..stats._mixture import Mixture, log_posteriors
from ..stats._normalizer import squared_distance_moments
from ._base import BaseMixture
from ._nested import DefaultMixtureMixin
from .gaussian import RiemannianGaussianMixture


class FisherVectors(DefaultMixtureMixin, TransformerMixin, StackEstimator):
    """Encode each bag of local matrices by how it would pull on a mixture's parameters.

    X is a list of bags (length, m, m) or (length, F, m, m), which may differ in length, or one
    array of such bags. Per component, the vector holds the gradient of the bag's mean
    log-likelihood in the weight, in the F dispersions and in the F means, each scaled to about
    unit variance: K(1 + F(1 + p)) features in all.

    Parameters
    ----------
    mixture : RiemannianGaussianMixture, optional
        The codebook. A clone is fitted to the pooled training bags; wrap one that is already
        fitted in scikit-learn's ``FrozenEstimator`` to keep it. The default has 16 components.
    normalize : bool, default=True
        Whether to take signed square roots and then scale each vector to unit length.
    max_samples : int, default=50000
        The most matrices, drawn at random, that the mixture is fitted to.
    random_state : int, RandomState or Generator, optional
        Seeds that draw. If given, it also replaces the `random_state` of `mixture`.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    mixture_ : RiemannianGaussianMixture
        The fitted codebook.
    whitening_ : {"symmetric", "cholesky"}
        The root that matrices are whitened by. `fit` takes the symmetric one.

    See Also
    --------
    RiemannianKMeans : A codebook whose words can be counted.
    TangentSpace : Vectors of single matrices.

    References
    ----------
    .. [1] F. Perronnin, J. Sánchez and T. Mensink, "Improving the Fisher kernel for large-scale
       image classification", ECCV, 2010.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import FisherVectors, RiemannianGaussianMixture
    >>> from riemann_sklearn.stats import Wishart
    >>> bags = [Wishart(np.eye(2), 5).rvs(length, length) for length in (30, 40, 50)]
    >>> FisherVectors(RiemannianGaussianMixture(2), random_state=0).fit_transform(bags).shape
    (3, 10)
    """

    def __init__(
        self,
        mixture: BaseMixture | None = None,
        *,
        normalize: bool = True,
        max_samples: int = 50_000,
        random_state: RandomStateLike = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.mixture = mixture
        self.normalize = normalize
        self.max_samples = max_samples
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _default_mixture(self) -> BaseMixture:
        return RiemannianGaussianMixture(16, tol=1e-2)

    def fit(self, X: Any, y: None = None) -> Self:
        """Fit the codebook.

        Parameters
        ----------
        X : list of array-like of shape (length, m, m) or (length, F, m, m)
            Bags of positive definite matrices.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_choice("normalize", self.normalize, (False, True))
        check_number("max_samples", self.max_samples, 1, integer=True)
        check_n_jobs(self.n_jobs)
        mixture = clone(self._given_or_default_mixture(), safe=False)
        if not isinstance(getattr(mixture, "estimator", mixture), RiemannianGaussianMixture):
            raise ValueError(f"mixture must be a RiemannianGaussianMixture; got {mixture!r}.")
        bags = _as_bags(X)
        pooled, _, namer = _pool(bags, range(len(bags)))
        check_batch(pooled, namer, n_jobs=self.n_jobs)
        if isinstance(mixture, RiemannianGaussianMixture):
            seed = self._draw_seed(mixture)
            rows = np.random.default_rng(seed).permutation(len(pooled))[: self.max_samples]
            if self.mixture is None:
                mixture.set_params(n_components=min(int(mixture.n_components), len(rows)))
            mixture.set_params(random_state=seed).fit(pooled[np.sort(rows)])
        self.mixture_, self.whitening_ = mixture, "symmetric"
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Encode bags.

        Parameters
        ----------
        X : list of array-like of shape (length, m, m) or (length, F, m, m)
            Bags of positive definite matrices.

        Returns
        -------
        ndarray of shape (n, K(1 + F(1 + p)))
            The Fisher vectors.
        """
        self._check_fitted()
        bags, mixture, reference = _as_bags(X), self.mixture_._mixture(), self.mixture_.means_[0]
        metric = find_metric("riemann", reference)
        charts = [metric.chart(centre[None], self.whitening_) for centre in mixture.centres]
        count = max(chunk_length(reference.size) * len(bags) // sum(map(len, bags)), 1)

        def encode(first: int) -> np.ndarray:
            pooled, bounds, namer = _pool(bags, range(first, min(first + count, len(bags))))
            batch = check_batch(check_same_space(pooled, reference), namer, double_dtype(reference))
            return _gradients(mixture, charts, batch, bounds)

        firsts = range(0, len(bags), count)
        vectors = np.vstack(map_in_threads(encode, firsts, self.n_jobs, self._progress_label()))
        if self.normalize:
            return normalize(np.sign(vectors) * np.sqrt(np.abs(vectors)), copy=False)
        return vectors

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each feature after its component and parameter.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (K(1 + F(1 + p)),)
            Names such as ``component3_sigma0``.
        """
        self._check_fitted()
        mixture = self.mixture_._mixture()
        (count, n_bands), p = mixture.spreads.shape, mixture.family.p
        names = ["weight", *(f"sigma{f}" for f in range(n_bands))]
        names += [f"mean{f}_{i}" for f in range(n_bands) for i in range(p)]
        return np.array([f"component{k}_{name}" for k in range(count) for name in names], object)


def _as_bags(X: Any) -> list[np.ndarray]:
    bags = [as_samples(bag, f"bag {i} of X") for i, bag in enumerate(X)]
    if not bags:
        raise ValueError("X is empty; at least 1 sample is required.")
    for i, bag in enumerate(bags):
        if bag.shape[1:] != bags[0].shape[1:]:
            raise ValueError(
                f"Bag {i} of X holds samples of shape {bag.shape[1:]}, but bag 0 of "
                f"{bags[0].shape[1:]}. Bags may differ in length only."
            )
    return bags


def _pool(bags: list[np.ndarray], indices: Sequence[int]) -> tuple[np.ndarray, np.ndarray, Namer]:
    """Return these bags end to end, where each begins and the last ends, and a namer."""
    bounds = np.cumsum([0, *(len(bags[i]) for i in indices)])

    def namer(row: int, band: int) -> Place:
        bag = int(bounds.searchsorted(row, side="right")) - 1
        item = row - bounds[bag]
        return Place(indices[bag], f"Sample {indices[bag]} of X, at item {item} of its bag,")

    return np.concatenate([bags[i] for i in indices]), bounds, namer


def _gradients(
    mixture: Mixture, charts: list[Chart], samples: Batch, bounds: np.ndarray
) -> np.ndarray:
    family, lengths = mixture.family, np.diff(bounds)
    squares = family.divergences(samples, mixture.centres)
    shares = np.exp(log_posteriors(mixture.log_joint_from(squares))) / lengths.repeat(lengths)
    means, variances = squared_distance_moments(mixture.spreads, family.m, family.hermitian)
    blocks = []
    for k, weight in enumerate(mixture.weights):
        in_sigma = (squares[k].T - means[k]) / np.sqrt(variances[k])
        logs = charts[k].features(samples.factors)
        in_mean = (logs / np.sqrt(means[k] / family.p)[:, None]).reshape(len(samples), -1)
        scores = np.hstack([np.ones((len(samples), 1)), in_sigma, in_mean])
        sums = csr_array((shares[k], np.arange(len(samples)), bounds)) @ scores
        sums[:, 0] -= weight
        blocks.append(sums / np.sqrt(weight))
    return np.hstack(blocks)
