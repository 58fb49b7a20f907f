"""Transformers of matrices."""

from .imputer import ChannelImputer
from .pairwise import PairwiseDistances
from .recenter import Recenter
from .regularizer import Regularizer
from .tangent_space import TangentSpace

__all__ = ["ChannelImputer", "PairwiseDistances", "Recenter", "Regularizer", "TangentSpace"]
