"""Transformers of matrices."""

from .pairwise import PairwiseDistances
from .recenter import Recenter
from .regularizer import Regularizer
from .tangent_space import TangentSpace

__all__ = ["PairwiseDistances", "Recenter", "Regularizer", "TangentSpace"]
