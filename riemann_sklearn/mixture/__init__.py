"""Mixtures of matrices, and what is built on them."""

from .fisher import FisherVectors
from .gaussian import RiemannianGaussianMixture
from .wishart import WishartMixture

__all__ = ["FisherVectors", "RiemannianGaussianMixture", "WishartMixture"]
