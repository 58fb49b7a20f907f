"""Turning the scores of linear models into probabilities."""

from __future__ import annotations

import numpy as np
from scipy.special import log_softmax


def memberships(labels: np.ndarray) -> np.ndarray:
    """Return an array (n, classes) that is 1 at each sample's class."""
    return np.eye(labels.max() + 1)[labels]


def calibrate(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit ``softmax(weights @ scores + intercepts)`` to held-out scores (models, n, classes).

    Each model's scores are linear discriminants of centred samples, in about the unit of
    log-odds. As in linear discriminant analysis, a class's threshold lies halfway to its mean
    score, so only one weight is fitted for each model, and twenty samples suffice.
    """
    from scipy.optimize import minimize  # Slow to import.

    members = memberships(labels)
    n, n_classes = members.shape
    log_priors = np.log(_priors(members.sum(axis=0)))
    thresholds = _class_means((scores * members).sum(axis=2), members) / 2
    # Samples go last, where NumPy's loops are fast.
    shifted = np.ascontiguousarray((scores - thresholds[:, None]).swapaxes(1, 2))
    # Platt's soft targets: n samples without an error do not prove that none will come.
    doubt = 2 / (n + 4)
    targets = np.where(members.T, 1 - doubt, doubt / (n_classes - 1))

    def loss(log_weights: np.ndarray) -> tuple[float, np.ndarray]:
        weights = np.exp(log_weights)
        logs = log_softmax(np.tensordot(weights, shifted, 1) + log_priors[:, None], axis=0)
        slopes = weights * np.tensordot(shifted, np.exp(logs) - targets)
        # A log-normal prior keeps every weight positive, and near 1 while samples are few.
        return log_weights @ log_weights / 2 - (targets * logs).sum(), log_weights + slopes

    start, bounds = np.zeros(len(scores)), [(-20, 10)] * len(scores)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
    weights = np.exp(found.x)
    return weights, log_priors - weights @ thresholds


def _priors(counts: np.ndarray) -> np.ndarray:
    """Return the classes' shares, evened out as far as they differ by chance (James-Stein).

    Most experiments present their classes equally often, and a few trials fall short of that.
    """
    even = counts.mean()
    excess = ((counts - even) ** 2).sum() / even / (len(counts) - 1)
    return (even + (counts - even) * (1 - 1 / max(excess, 1))) / counts.sum()


def _class_means(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Average values (models, n) by class, and pool the classes as far as they differ by chance."""
    counts = members.sum(axis=0)
    means = values @ members / counts
    within = ((values - means @ members.T) ** 2).sum(axis=1) / max(len(members) - len(counts), 1)
    errors = within[:, None] / counts
    # A rare class lies farther from the overall mean. This is by how much, if all are equidistant.
    shares = counts / counts.sum()
    reaches = 1 - 2 * shares + shares @ shares
    pooled = means.sum(axis=1, keepdims=True) * reaches / reaches.sum()
    spread = ((means - pooled) ** 2).sum(axis=1) / (len(counts) - 1)
    between = (spread - errors.mean(axis=1)).clip(0)[:, None]
    return pooled + (means - pooled) * between / (between + errors).clip(np.finfo(float).tiny)
