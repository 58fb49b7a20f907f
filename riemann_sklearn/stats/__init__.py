"""Laws on positive definite matrices, against the Riemannian volume, and a test of difference."""

from ._normalizer import log_normalizer
from .distributions import RiemannianGaussian, Wishart
from .permutation import permutation_test

__all__ = ["RiemannianGaussian", "Wishart", "log_normalizer", "permutation_test"]
