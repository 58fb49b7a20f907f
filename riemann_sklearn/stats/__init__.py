"""Probability laws on positive definite matrices, against the Riemannian volume."""

from ._distributions import RiemannianGaussian, Wishart
from ._normalizer import log_normalizer

__all__ = ["RiemannianGaussian", "Wishart", "log_normalizer"]

for _law in (RiemannianGaussian, Wishart):
    _law.__module__ = __name__
