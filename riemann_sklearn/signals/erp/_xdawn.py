"""Xdawn: the spatial filters that bring out each class's evoked response."""

from __future__ import annotations

import numpy as np

from ..._checks.arrays import check_finite
from ..._linalg.matrices import adjoint, diagonals
from ..._linalg.whitening import whitener
from ...classification._labels import memberships
from .._centring import centred
from .._channels import artefact_damping, leading_axes, orient
from .._trials import Trials


def class_averages(trials: Trials, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the evoked responses (classes, m, times), the covariance and the variances (n, m)."""
    members = memberships(labels)
    shares, variances = members / members.sum(axis=0), np.empty((len(trials), *trials.shape))

    def average(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        evoked = np.zeros((members.shape[1], *trials.shape, trials.lengths[0]))
        covariance = np.zeros(trials.shape * 2)
        for rows in trials.blocks():
            with np.errstate(all="ignore"):
                signals = centred(trials.read(rows))
                products = signals @ adjoint(signals)
            check_finite(products, rows.tolist())
            variances[rows] = diagonals(products)
            evoked += np.tensordot(shares[rows].T * gains[rows], signals, 1)
            covariance += np.einsum("n,nij->ij", gains[rows] ** 2, products)
        return evoked, covariance / trials.lengths.sum()

    plain = average(np.ones(len(trials)))
    gains = artefact_damping(variances).ravel()
    return *(plain if (gains == 1).all() else average(gains)), variances / trials.lengths[0]


def xdawn(
    evoked: np.ndarray, covariance: np.ndarray, n_filters: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the filters and patterns (filters, channels), and the prototypes (rows, times)."""
    white = whitener(covariance)
    if n_filters is None:
        filters, patterns = orient(white, covariance)
        return filters, patterns, np.concatenate(filters @ evoked)
    # More filters than independent channels would make every matrix singular.
    count = min(n_filters, max(len(white) // len(evoked), 1))
    axes = [leading_axes(response @ response.T, count) for response in white @ evoked]
    filters, patterns = orient(np.concatenate(axes) @ white, covariance)
    return filters, patterns, np.concatenate(filters.reshape(len(evoked), count, -1) @ evoked)
