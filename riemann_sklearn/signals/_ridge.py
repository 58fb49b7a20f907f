"""Ridge regression on class labels, with every leave-one-out score from one eigendecomposition."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ._calibration import memberships

#: The penalties that are tried, as multiples of the features' total variance.
_PENALTIES = np.logspace(-3, 2, 16)


class Discriminants(NamedTuple):
    """A linear model, ``X @ coef.T + intercept``, and its training samples' held-out scores."""

    coef: np.ndarray
    intercept: np.ndarray
    held_out: np.ndarray


def fit_ridge(features: np.ndarray, labels: np.ndarray) -> Discriminants:
    """Fit features (n, p), and average over penalties by how well each predicts left-out samples.

    Picking the best penalty instead would be a matter of luck with a few dozen samples.
    """
    n, p = features.shape
    centre = features.mean(axis=0)
    X = features - centre
    members = memberships(labels)
    priors = members.mean(axis=0)
    # With these targets, a class's score is its linear discriminant.
    targets = members / priors - 1
    if p < n:
        values, axes = np.linalg.eigh(X.T @ X)
        kept = values > 1e-12 * values[-1]
        values, basis = values[kept], X @ (axes[:, kept] / np.sqrt(values[kept]))
    else:
        values, basis = np.linalg.eigh(X @ X.T)
        kept = values > 1e-12 * max(values[-1], 0)
        values, basis = values[kept], basis[:, kept]
    inverses = 1 / (values + _PENALTIES[:, None] * values.sum() / n)
    projections, shares = basis.T @ targets, inverses * values
    leverages = shares @ (basis**2).T + 1 / n
    errors = (targets - basis @ (shares[..., None] * projections)) / (1 - leverages)[..., None]
    losses = (errors**2 @ priors**2).sum(axis=1)
    weights = softmax(-n / 2 * np.log(losses))
    coef = (basis @ ((weights @ inverses)[:, None] * projections)).T @ X
    # Leaving a sample out also lowers its class's share, which is no evidence against it.
    held_out = targets * n / (n - 1) - np.tensordot(weights, errors, 1)
    return Discriminants(coef, -coef @ centre, held_out)
