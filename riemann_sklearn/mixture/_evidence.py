"""How much each sample says about the number of components."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.copies import find_copies, fingerprints
from .._linalg.samples import Batch, Samples


class Evidence(NamedTuple):
    """The samples' weights, scaled to average 1 over the distinct samples.

    A sample that weighs ten times as much, or comes ten times, is still one observation. It would
    otherwise pay for a component of its own. So K is chosen with the weights `capped` at 1 for each
    distinct sample, and only the chosen mixture is fitted with the full ones.
    """

    weights: np.ndarray
    capped: np.ndarray
    is_capped: bool


def _fingerprints(batch: Batch) -> np.ndarray:
    return fingerprints(np.ascontiguousarray(batch.factors).reshape(len(batch), -1).view(float))


def matrix_copies(samples: Samples, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `find_copies` of matrices."""
    return find_copies(samples.stack(_fingerprints, lambda rows: ()), labels)


def weigh_evidence(samples: Samples, weights: np.ndarray) -> Evidence:
    """Return the evidence of samples with these positive weights."""
    firsts, sources = matrix_copies(samples, np.zeros(len(weights), int))
    weights = weights / weights.max()
    weights *= len(firsts) / weights.sum()
    totals = np.bincount(sources, weights)
    return Evidence(weights, weights / totals.clip(1)[sources], bool(totals.max() > 1 + 1e-9))
