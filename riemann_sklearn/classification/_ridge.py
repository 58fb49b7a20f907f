"""Ridge regression on class labels, with every leave-one-out score from one eigendecomposition."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from ._calibration import Discriminants, calibrate
from ._labels import memberships

#: The penalties that are tried, as multiples of the features' total variance.
_PENALTIES = np.logspace(-3, 2, 16)
#: The multiples of a prior model that the weights may be drawn towards.
_PRIOR_SHARES = (0.0, 0.5, 1.0)


def fit_ridge(
    features: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray | None = None,
    prior: np.ndarray | None = None,
) -> Discriminants:
    """Fit features (n, p), and average over penalties by how well each predicts left-out samples.

    Picking the best penalty instead would be a matter of luck with a few dozen samples. `counts`
    say how often each sample occurs. The penalty draws the weights towards zero or, as far as that
    predicts better, towards the linear discriminants `prior` (classes, p).
    """
    counts = np.ones(len(labels)) if counts is None else counts
    total, roots = counts.sum(), np.sqrt(counts)[:, None]
    centre, members = counts @ features / total, memberships(labels)
    shares = counts @ members / total
    # With these targets, a class's score is its linear discriminant.
    X, targets = roots * (features - centre), roots * (members / shares - 1)
    values, basis = _principal_axes(X)
    inverses = 1 / (values + _PENALTIES[:, None] * values.sum() / total)
    leverages = (inverses * values) @ (basis**2).T / counts + 1 / total
    inflations = 1 / (1 - leverages * counts.clip(max=1))[..., None]

    def left_out_errors(aims: np.ndarray, k: int) -> np.ndarray:
        fitted = basis @ ((inverses[k] * values)[:, None] * (basis.T @ aims))
        return (aims - fitted) * inflations[k]

    zero = np.zeros((len(shares), len(centre)))
    starts = [zero] if prior is None else [part * prior for part in _PRIOR_SHARES]
    rests = [targets if prior is None else targets - X @ start.T for start in starts]
    # The errors are computed twice, so that only one penalty's are ever held.
    losses = [
        [(left_out_errors(rest, k) ** 2).sum(axis=0) @ shares**2 for k in range(len(inverses))]
        for rest in rests
    ]
    coef, errors = zero.copy(), np.zeros(targets.shape)
    # The prior is a decade wide. With few samples all light penalties give nearly one model, which
    # would otherwise get many votes.
    posterior = softmax(-(np.log10(_PENALTIES) ** 2) / 2 - total / 2 * np.log(losses))
    for start, rest, weights in zip(starts, rests, posterior, strict=True):
        duals = basis @ ((weights @ inverses)[:, None] * (basis.T @ rest))
        coef += weights.sum() * start + duals.T @ X
        for k in np.flatnonzero(weights > 1e-12).tolist():
            errors += weights[k] * left_out_errors(rest, k)
    # Leaving a sample out also lowers its class's share, which is no evidence against it.
    return Discriminants(coef, -coef @ centre, (targets * total / (total - 1) - errors) / roots)


def calibrated(
    model: Discriminants, labels: np.ndarray, counts: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """Return the weights and, last, the constants (classes, p + 1) of the log-probabilities."""
    (weight,), intercepts = calibrate(model.held_out[None], labels, counts, costs)
    return np.column_stack([weight * model.coef, weight * model.intercept + intercepts])


def _principal_axes(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues of XX' that are not zero, and their eigenvectors (n, rank)."""
    is_tall = X.shape[1] < len(X)
    values, vectors = np.linalg.eigh(X.T @ X if is_tall else X @ X.T)
    kept = values > 1e-12 * max(values[-1], 0)
    values, vectors = values[kept], vectors[:, kept]
    return values, X @ (vectors / np.sqrt(values)) if is_tall else vectors
