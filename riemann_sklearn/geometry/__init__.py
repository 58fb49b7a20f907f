"""The geometry of positive definite matrices, real or Hermitian, in five metrics."""

from ._centroids import huber_centroid, mean, median
from ._distances import distance, pairwise_distances
from ._maps import exp_map, geodesic, log_map, transport

__all__ = [
    "distance",
    "exp_map",
    "geodesic",
    "huber_centroid",
    "log_map",
    "mean",
    "median",
    "pairwise_distances",
    "transport",
]
