"""Weighted sums of log maps: what one pass of a centroid solver needs from the samples."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels import losses
from .._kernels.losses import N_STATISTICS
from .groups import Groups


class Trial(NamedTuple):
    """K by F centres to judge, where `active` (K, F) is set, under a loss with `thresholds`."""

    centres: np.ndarray
    active: np.ndarray
    loss: str
    thresholds: np.ndarray
    #: Lengths (K, F) in which the thresholds are given and the sums are wanted, if not 1.
    units: np.ndarray | None = None


def loss_number(loss: str) -> int:
    """Return the loss as the kernels know it."""
    return list(losses.LOSSES).index(loss)


def weigh_vectors(
    squares: np.ndarray,
    shears: np.ndarray,
    shares: np.ndarray,
    loss: str,
    thresholds: np.ndarray,
    m: int,
    p: int,
) -> np.ndarray:
    """Return the four statistics (n, F, 4) of samples with these squared distances (n, F)."""
    if thresholds.shape != squares.shape[1:] or shares.shape != squares.shape[:1]:
        raise ValueError("The shapes of the thresholds and of the samples do not match.")
    terms = np.empty((*squares.shape, N_STATISTICS))
    losses.weigh_samples(squares, shears, shares, loss_number(loss), thresholds, m, p, terms)
    return terms


def sum_log_maps(
    log: Callable[[np.ndarray, np.ndarray], np.ndarray],
    points: np.ndarray,
    groups: Groups,
    pieces: np.ndarray,
    trial: Trial,
    shape: tuple[int, int],
    *,
    curved: bool = False,
) -> np.ndarray:
    """Return the sums (pieces, F, p + 4) of ``log(points, centre)``, and the loss's statistics.

    `shape` is (m, p), and `curved` tells that the geometry is the affine-invariant one.
    """
    m, p = shape
    out = np.zeros((len(pieces), points.shape[1], p + N_STATISTICS))
    for sums, (k, start, stop) in zip(out, pieces.tolist(), strict=True):
        if not trial.active[k].any():
            continue
        bands = slice(None) if trial.active[k].all() else trial.active[k]
        members = points.take(groups.members[start:stop], axis=0)
        vectors = log(members[:, bands], trial.centres[k : k + 1, bands])
        if trial.units is not None:
            vectors /= trial.units[k, bands, None]
        squares = np.einsum("nfp,nfp->nf", vectors, vectors)
        shears = squares - vectors[..., :m].sum(axis=-1) ** 2 / m if curved else 0 * squares
        shares, thresholds = groups.weights[start:stop], trial.thresholds[k, bands]
        terms = weigh_vectors(squares, shears, shares, trial.loss, thresholds, m, p)
        weights = np.ascontiguousarray(terms[..., losses.MASS].T)
        sums[bands, :p] = (weights[:, None] @ vectors.swapaxes(0, 1))[:, 0]
        sums[bands, p:] = np.einsum("nfs->fs", terms)
    return out
