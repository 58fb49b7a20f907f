"""Transformers of matrices."""

from .regularizer import Regularizer
from .tangent_space import TangentSpace

__all__ = ["Regularizer", "TangentSpace"]
