"""Ridge regression on class labels, with every leave-one-out score from one eigendecomposition."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from ._calibration import Discriminants
from ._labels import memberships

#: The penalties that are tried, as multiples of the features' total variance.
_PENALTIES = np.logspace(-3, 2, 16)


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
    kept_shares = 1 - 1 / n - shares @ (basis**2).T  # One less each sample's leverage.

    def left_out_errors(k: int) -> np.ndarray:
        return (targets - basis @ (shares[k, :, None] * projections)) / kept_shares[k, :, None]

    # The errors are computed twice, so that only one penalty's are ever held.
    losses = [(left_out_errors(k) ** 2).sum(axis=0) @ priors**2 for k in range(len(shares))]
    weights = softmax(-n / 2 * np.log(losses))
    errors = sum(weights[k] * left_out_errors(k) for k in np.flatnonzero(weights > 1e-12).tolist())
    coef = (basis @ ((weights @ inverses)[:, None] * projections)).T @ X
    # Leaving a sample out also lowers its class's share, which is no evidence against it.
    held_out = targets * n / (n - 1) - errors
    return Discriminants(coef, -coef @ centre, held_out)
