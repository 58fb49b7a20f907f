"""Weighing kinds of evidence by how well each does on held-out trials.

A temperature would serve for trials as long as the training ones. But those are often all right,
and then say nothing of a shorter window. Log-likelihood ratios scale with the window by themselves,
so the weights are drawn towards theirs, and move only as far as the held-out trials demand.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

#: The share of trials in which the person is taken to look elsewhere. It bounds a trial's say.
_LAPSES = 0.01

#: The kinds of evidence, in their order on the last axis. REST is 1 for a class without flicker.
POWER, REST, BACKGROUND, WAVEFORM = range(4)
#: The prior means and deviations of their weights. Power alone deserves from 0.5 to 1.4 on the
#: recordings of the benchmark, and about 0.3 beside a waveform, which holds the same response.
WITHOUT_WAVEFORMS = np.array([[1.0, 0, 1, 0], [0.5, 3, 0.5, 0]])
WITH_WAVEFORMS = np.array([[0.3, 0, 1, 1], [0.3, 3, 0.5, 0.3]])


def fit_weights(
    evidence: np.ndarray,
    priors: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
    prior: np.ndarray,
) -> np.ndarray:
    """Return the weights (kinds,) of a conditional logit model on evidence (n, classes, kinds).

    `prior` (2, kinds) holds the means and deviations of the weights' Gaussian prior.
    """
    n, n_classes, _ = evidence.shape
    means, deviations = prior
    own = evidence[np.arange(n), labels]

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.tensordot(evidence, means + deviations * steps, 1)
        posteriors = softmax(scores + np.log(priors), axis=1)
        attentive = (1 - _LAPSES) * posteriors[np.arange(n), labels]
        likelihoods = attentive + _LAPSES / n_classes
        residuals = own - (posteriors[:, None] @ evidence)[:, 0]
        slopes = (costs * attentive / likelihoods) @ residuals
        return steps @ steps / 2 - costs @ np.log(likelihoods), steps - deviations * slopes

    # No evidence counts against itself, however unlucky its held-out trials were.
    bounds = [(-0.99 * mean / deviation if mean else None, None) for mean, deviation in prior.T]
    steps = minimize(loss, 0 * means, jac=True, bounds=bounds, tol=1e-10).x
    return means + deviations * steps
