"""Finding samples that are repeated, as after oversampling, so that they count as one."""

from __future__ import annotations

import numpy as np

from .._linalg.groups import golden_steps

#: Equal matrices get tangent vectors that differ by rounding, up to this share of their spread.
_ROUNDING = 1e-11


def fingerprints(rows: np.ndarray) -> np.ndarray:
    """Return a number for each row (n, p), which equal rows share and others hardly ever do."""
    return np.einsum("np,p->n", rows, 1 + golden_steps(rows.shape[1]))


def find_copies(keys: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that repeat no earlier fingerprint, and each row's place among those.

    A value that occurs in several classes was measured anew each time, so its rows stay apart.
    """
    ordered, n = np.sort(keys), len(keys)
    is_new = np.diff(ordered) > _ROUNDING * (ordered[9 * n // 10] - ordered[n // 10])
    if is_new.all():
        return np.arange(n), np.arange(n)
    places = ordered[1:][is_new].searchsorted(keys, side="right")
    _, firsts, sources = np.unique(places, return_index=True, return_inverse=True)
    is_mixed = np.bincount(sources, labels != labels[firsts][sources]) > 0
    originals = np.where(is_mixed[sources], np.arange(n), firsts[sources])
    is_original = originals == np.arange(n)
    return np.flatnonzero(is_original), (is_original.cumsum() - 1)[originals]
