"""The Riemannian Gaussian and Wishart laws, in the manner of ``scipy.stats``."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_matrices, as_samples
from .._checks.errors import Place
from .._checks.matrices import check_batch, map_samples
from .._checks.parameters import RandomStateLike, check_number, check_weights, draw_seed
from .._linalg.factors import from_factors
from .._linalg.matrices import hermitian_part
from ._em import EM, Mixture
from ._families import Family, GaussianFamily, WishartFamily
from ._normalizer import check_sigma


class _Distribution:
    """One density of a family; with F matrices per sample, a product of F of them."""

    def __init__(
        self, mean: ArrayLike, family: type[Family], name: str, spread: np.ndarray
    ) -> None:
        mean = as_matrices(mean, "mean")
        if mean.ndim > 3:
            raise ValueError(f"mean must have shape (m, m) or (F, m, m); got {mean.shape}.")
        if spread.shape not in ((), mean.shape[:-2]):
            raise ValueError(f"{name} must be one number, or one per matrix of mean; got {spread}.")
        centre = check_batch(mean[None], lambda row, band: Place(0, "mean")).factors
        self.mean = hermitian_part(mean)
        self._mixture = Mixture(
            family(mean.shape[-1], mean.dtype.kind == "c"),
            np.ones(1),
            centre,
            np.full(centre.shape[:2], spread),
        )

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
        X = as_matrices(X)
        is_single = X.shape == self.mean.shape
        samples = X[None] if is_single else X
        scores = map_samples(samples, self.mean, lambda batch: self._mixture.log_joint(batch)[0])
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
        law, rng = self._mixture, np.random.default_rng(draw_seed(random_state))
        law.family.check_draw_count(size, law.spreads.size)
        draws = law.family.draw(rng, size, law.centres[0], law.spreads[0])
        return draws.reshape(size, *self.mean.shape)


def _fit(
    family_type: type[Family], X: ArrayLike, sample_weight: ArrayLike | None, tol: float = 1e-10
) -> tuple[np.ndarray, np.ndarray]:
    """Return the most likely mean and spread."""
    samples = as_samples(X)
    family = family_type(samples.shape[-1], samples.dtype.kind == "c", tol)
    em = EM(family, check_batch(samples), check_weights(sample_weight, len(samples)))
    mean = from_factors(em.pooled_centre).reshape(samples.shape[1:])
    return mean, family.fit_spreads(em.pooled_divergences).reshape(samples.shape[1:-2])


class RiemannianGaussian(_Distribution):
    """The Riemannian Gaussian law, with density exp(-d²(X, mean) / 2σ²) / ζ(σ).

    Parameters
    ----------
    mean : array-like of shape (m, m) or (F, m, m)
        The centre of mass. A complex dtype selects the law on Hermitian matrices.
    sigma : float or array-like of shape (F,)
        The dispersion σ.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.stats import RiemannianGaussian
    >>> X = RiemannianGaussian(np.eye(3), 0.5).rvs(5000, random_state=0)
    >>> print(f"{RiemannianGaussian.fit(X).sigma:.1f}")
    0.5
    """

    def __init__(self, mean: ArrayLike, sigma: ArrayLike) -> None:
        sigmas = check_sigma(sigma)
        super().__init__(mean, GaussianFamily, "sigma", sigmas)
        self.sigma = sigmas[()]

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        return type(self), (self.mean, self.sigma)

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

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.stats import Wishart
    >>> X = Wishart(np.eye(3, dtype=complex), 9).rvs(5000, random_state=0)
    >>> print(f"{Wishart.fit(X).dof:.0f}")
    9
    """

    def __init__(self, mean: ArrayLike, dof: ArrayLike) -> None:
        dofs = np.asarray(dof, dtype=float)
        super().__init__(mean, WishartFamily, "dof", dofs)
        for value in dofs.ravel().tolist():
            check_dof(value, self.mean.shape[-1])
        self.dof = dofs[()]

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        return type(self), (self.mean, self.dof)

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


def check_dof(dof: float, m: int) -> None:
    """Require degrees of freedom for which the law has a density."""
    check_number("dof", dof, m - 1, 1e12, above=True)
