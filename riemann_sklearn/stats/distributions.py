"""The Riemannian Gaussian and Wishart laws, in the manner of ``scipy.stats``."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_lazy_samples, as_matrices
from .._checks.errors import Place
from .._checks.matrices import check_batch, check_training_samples, map_samples
from .._checks.parameters import RandomStateLike, check_number, check_weights, draw_seed
from .._linalg.matrices import from_factors, hermitian_part
from ._em import EM
from ._families import Family, GaussianFamily, WishartFamily, check_draw_count
from ._mixture import Mixture


class _Distribution:
    """One density of a family; with F matrices per sample, a product of F of them."""

    mean: np.ndarray
    _family_type: type[Family]
    _spread_name: str

    def __init__(self, mean: ArrayLike, spread: ArrayLike) -> None:
        self.mean = as_matrices(mean, "mean")
        setattr(self, self._spread_name, np.asarray(spread, dtype=float)[()])
        self._law()
        self.mean = hermitian_part(self.mean)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        return type(self), (self.mean, getattr(self, self._spread_name))

    def _law(self) -> Mixture:
        """Validate the attributes, which users may have changed, and return them as a mixture."""
        mean, name = as_matrices(self.mean, "mean"), self._spread_name
        spread = np.asarray(getattr(self, name), dtype=float)
        if mean.ndim > 3:
            raise ValueError(f"mean must have shape (m, m) or (F, m, m); got {mean.shape}.")
        if spread.shape not in ((), mean.shape[:-2]):
            raise ValueError(f"{name} must be one number, or one per matrix of mean; got {spread}.")
        centre = check_batch(mean[None], lambda row, band: Place(0, "mean")).factors
        family = self._family_type(mean.shape[-1], mean.dtype.kind == "c")
        family.check_spreads(spread)
        return Mixture(family, np.ones(1), centre, np.full(centre.shape[:2], spread))

    def logpdf(self, X: ArrayLike) -> np.ndarray:
        """Compute the log-density against the Riemannian volume.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Samples of the shape of `mean`, or one sample alone.

        Returns
        -------
        ndarray of shape (n,), or float
            The log-densities, added over the F matrices.
        """
        X, law = as_matrices(X), self._law()
        is_single = X.shape == self.mean.shape
        samples = X[None] if is_single else X
        scores = map_samples(samples, self.mean, lambda batch: law.log_joint(batch)[0])
        return scores[0] if is_single else scores

    def rvs(self, size: int = 1, random_state: RandomStateLike = None) -> np.ndarray:
        """Draw independent samples.

        Parameters
        ----------
        size : int, default=1
            Number of draws.
        random_state : int, RandomState or Generator, optional
            Source of randomness.

        Returns
        -------
        ndarray of shape (size, m, m) or (size, F, m, m)
            The draws, complex if `mean` is.
        """
        check_number("size", size, 1, integer=True)
        law, rng = self._law(), np.random.default_rng(draw_seed(random_state))
        check_draw_count(size, law.centres[0].size)
        draws = law.family.draw(rng, size, law.centres[0], law.spreads[0])
        return draws.reshape(size, *self.mean.shape)


def _fit(
    family_type: type[Family], X: ArrayLike, sample_weight: ArrayLike | None, tol: float = 1e-10
) -> tuple[np.ndarray, np.ndarray]:
    """Return the most likely mean and spread."""
    given = as_lazy_samples(X)
    family = family_type(given.shape[-1], given.dtype.kind == "c", tol)
    em = EM(family, check_training_samples(given), check_weights(sample_weight, len(given)))
    mean = from_factors(em.pooled_centre).reshape(given.shape[1:])
    return mean, family.fit_spreads(em.pooled_divergences).reshape(given.shape[1:-2])


class RiemannianGaussian(_Distribution):
    """The Riemannian Gaussian law, with density exp(-d²(X, mean) / 2σ²) / ζ(σ).

    Parameters
    ----------
    mean : array-like of shape (m, m) or (F, m, m)
        The centre of mass. A complex dtype selects the law on Hermitian matrices.
    sigma : float or array-like of shape (F,)
        The dispersion σ.

    See Also
    --------
    Wishart : The law of sample covariances.
    log_normalizer : The logarithm of ζ(σ).

    References
    ----------
    .. [1] S. Said, L. Bombrun, Y. Berthoumieu and J. Manton, "Riemannian Gaussian distributions on
       the space of symmetric positive definite matrices", IEEE Transactions on Information Theory
       63, 2017.
    .. [2] H. Hajri, S. Said, L. Bombrun and Y. Berthoumieu, "A geometric learning approach on the
       space of complex covariance matrices", ICASSP, 2017.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.stats import RiemannianGaussian
    >>> X = RiemannianGaussian(np.eye(3), 0.5).rvs(5000, random_state=0)
    >>> print(f"{RiemannianGaussian.fit(X).sigma:.1f}")
    0.5
    """

    _family_type, _spread_name = GaussianFamily, "sigma"

    def __init__(self, mean: ArrayLike, sigma: ArrayLike) -> None:
        super().__init__(mean, sigma)

    @classmethod
    def fit(
        cls, X: ArrayLike, sample_weight: ArrayLike | None = None, *, sigma_tol: float = 1e-10
    ) -> RiemannianGaussian:
        """Find the law of maximum likelihood.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.
        sigma_tol : float, default=1e-10
            Relative tolerance of the σ solver.

        Returns
        -------
        RiemannianGaussian
            A new law.
        """
        check_number("sigma_tol", sigma_tol, 0, above=True)
        return cls(*_fit(GaussianFamily, X, sample_weight, sigma_tol))


class Wishart(_Distribution):
    """The law of the sample covariance of `dof` Gaussian vectors, real or complex.

    Parameters
    ----------
    mean : array-like of shape (m, m) or (F, m, m)
        The expected value, which is SciPy's ``df * scale``. A complex dtype selects the
        complex law.
    dof : float or array-like of shape (F,)
        The degrees of freedom ν (the number of looks, in radar), above m - 1.

    See Also
    --------
    RiemannianGaussian : The law whose density depends on the distance alone.

    References
    ----------
    .. [1] R. J. Muirhead, *Aspects of Multivariate Statistical Theory*, Wiley, 1982.
    .. [2] N. R. Goodman, "Statistical analysis based on a certain multivariate complex Gaussian
       distribution", Annals of Mathematical Statistics 34, 1963.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.stats import Wishart
    >>> X = Wishart(np.eye(3, dtype=complex), 9).rvs(5000, random_state=0)
    >>> print(f"{Wishart.fit(X).dof:.0f}")
    9
    """

    _family_type, _spread_name = WishartFamily, "dof"

    def __init__(self, mean: ArrayLike, dof: ArrayLike) -> None:
        super().__init__(mean, dof)

    @classmethod
    def fit(cls, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Wishart:
        """Find the law of maximum likelihood.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.

        Returns
        -------
        Wishart
            A new law.
        """
        return cls(*_fit(WishartFamily, X, sample_weight))
