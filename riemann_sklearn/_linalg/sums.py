"""Weighted sums of log maps: what one pass of a centroid solver needs from the samples."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels import losses
from .._kernels.compiler.lanes import WIDTH
from .._kernels.losses import N_STATISTICS
from .groups import Groups

#: Below this size, a block of lanes costs less than the Python calls that would fill it.
_SMALLEST_PACKED = 48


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


def is_worth_packing(lengths: list[int], m: int) -> bool:
    """Tell whether pieces on their own would leave enough lanes idle to pay for copying centres."""
    if m < _SMALLEST_PACKED:
        return False
    apart = sum(math.ceil(length / WIDTH) for length in lengths)
    return apart > 1.2 * math.ceil(sum(lengths) / WIDTH)


def map_pieces(
    compare: Callable[[np.ndarray, np.ndarray], np.ndarray],
    points: np.ndarray,
    groups: Groups,
    pieces: np.ndarray,
    centres: np.ndarray,
    m: int,
) -> list[np.ndarray]:
    """Return ``compare(members, centre)`` for each piece."""
    rows = [groups.members[start:stop] for _, start, stop in pieces.tolist()]
    if not is_worth_packing(lengths := list(map(len, rows)), m):
        return [
            compare(points.take(some, axis=0), centres[k : k + 1])
            for some, k in zip(rows, pieces[:, 0].tolist(), strict=True)
        ]
    owners = pieces[:, 0].repeat(lengths)
    found = compare(points.take(np.concatenate(rows), axis=0), centres.take(owners, axis=0))
    return np.split(found, np.cumsum(lengths)[:-1])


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
    active = trial.active[pieces[:, 0]].any(axis=0)
    bands = slice(None) if active.all() else active
    found = map_pieces(
        lambda some, centres: log(some[:, bands], centres[:, bands]),
        points,
        groups,
        pieces,
        trial.centres,
        m,
    )
    for sums, vectors, (k, start, stop) in zip(out, found, pieces.tolist(), strict=True):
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
