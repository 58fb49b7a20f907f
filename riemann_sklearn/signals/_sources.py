"""Splitting a change of covariance into sources."""

from __future__ import annotations

import numpy as np

from .._linalg.matrices import adjoint, diagonals, unit_diagonal
from .._linalg.whitening import whitener
from ._channels import orient, peak_signs

#: Two patterns with a larger cosine, after whitening, show the same source.
_SAME = 0.7


def changed_sources(
    before: np.ndarray, after: np.ndarray, n_copies: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the patterns of the sources whose power changes most, and the log-ratios."""
    white = whitener(before, null=1e-10)
    ratios, axes = np.linalg.eigh(white @ after @ adjoint(white))
    effects = np.log(ratios.clip(1e-300))
    order = np.argsort(-np.abs(effects))
    patterns, effects = orient(adjoint(axes)[order] @ white, before)[1], effects[order]
    if n_copies == 1:
        return patterns[:count], effects[:count]
    # With delays, a pattern is a matrix (lags, channels). A topomap shows its first component.
    m = len(before) // n_copies
    scales = np.sqrt(diagonals(unit_diagonal(before[:m, :m])[1]))
    by_lag = patterns.reshape(-1, n_copies, m) / scales
    _, singular_values, vectors = np.linalg.svd(by_lag, full_matrices=False)
    maps = vectors[:, 0]
    # One source has several such patterns, at other phases and frequencies. Only the first is kept.
    spatial = whitener(before[:m, :m], null=1e-10)
    directions = maps * scales @ spatial.T
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    kept: list[int] = []
    for row, direction in enumerate(directions):
        if len(kept) < count and (np.abs(directions[kept].conj() @ direction) < _SAME).all():
            kept.append(row)
    maps = maps[kept] / peak_signs(maps[kept])
    return maps * singular_values[kept, :1] * scales, effects[kept]
