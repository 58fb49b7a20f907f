"""Mixtures of matrices, and what is built on them."""

from .fisher import FisherVectors
from .gaussian import RiemannianGaussianMixture
from .wishart import WishartMixture
from .wrapped import WrappedGaussianMixture

__all__ = ["FisherVectors", "RiemannianGaussianMixture", "WishartMixture", "WrappedGaussianMixture"]
