"""Probability laws on positive definite matrices, against the Riemannian volume."""

from ._normalizer import log_normalizer
from .distributions import RiemannianGaussian, Wishart

__all__ = ["RiemannianGaussian", "Wishart", "log_normalizer"]
