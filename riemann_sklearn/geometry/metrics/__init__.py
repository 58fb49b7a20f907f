"""The metrics, one to a file, behind the interface through which estimators reach geometry."""

from __future__ import annotations

import functools
from typing import Any

from ..._checks.parameters import check_choice
from .._manifold import Distance
from .._solver import Centroids
from .base import Metric
from .euclid import Euclidean
from .kullback import SymmetricKullback
from .logchol import LogCholesky
from .logdet import LogDet
from .logeuclid import LogEuclidean
from .riemann import AffineInvariant
from .wasserstein import Wasserstein

__all__ = [
    "DISTANCES",
    "METRICS",
    "Centroids",
    "Distance",
    "Metric",
    "find_distance",
    "find_metric",
]

METRICS: dict[str, type[Metric]] = {
    "riemann": AffineInvariant,
    "logeuclid": LogEuclidean,
    "logchol": LogCholesky,
    "wasserstein": Wasserstein,
    "euclid": Euclidean,
}
DISTANCES: dict[str, type[Distance]] = {
    **METRICS,
    "logdet": LogDet,
    "kullback_sym": SymmetricKullback,
}


@functools.cache
def _instance(name: str, m: int, hermitian: bool) -> Any:
    return DISTANCES[name](m, hermitian)


def find_distance(name: Any, *arrays: Any) -> Distance:
    """Return the distance with this name, for the size of these matrices and their joint field."""
    check_choice("metric", name, DISTANCES)
    return _instance(name, arrays[0].shape[-1], any(a.dtype.kind == "c" for a in arrays))


def find_metric(name: Any, *arrays: Any) -> Metric:
    """Do what `find_distance` does, for a distance that has geodesics and centroids."""
    check_choice("metric", name, METRICS)
    return _instance(name, arrays[0].shape[-1], any(a.dtype.kind == "c" for a in arrays))
