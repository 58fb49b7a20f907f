"""The one calibration: a temperature that makes a classifier as confident as it is accurate."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, nnls

from .._checks.parameters import check_number
from ._base import BaseClassifier
from ._labels import memberships

#: The temperature stays within this factor of the gaps between the best two scores.
_RANGE = 1e3
#: A model's own scale counts as much as this many held-out samples.
_MADE_UP = 20
#: How many samples give the accuracy to about three points.
ENOUGH = 256


def label_weights(scores: np.ndarray, labels: np.ndarray, threshold: float) -> np.ndarray:
    """Return Huber's weights, min(1, T / d), for held-out log-odds d against the samples' labels.

    `scores` are log-probabilities (n, classes), up to a constant for each sample.
    """
    against = scores.max(axis=1) - scores[np.arange(len(labels)), labels]
    return 1 / np.maximum(against / threshold, 1)


def leave_one_out(shares: np.ndarray) -> np.ndarray:
    """Return how much a sample's squared distance to a mean grows once its share is taken out."""
    return 1 / np.square(1 - np.minimum(shares, 0.5))


def fit_temperature(scores: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> float:
    """Return the divisor of held-out log-scores (classes, n) for which confidence is accuracy.

    The log loss would serve on clean data, but one wild sample can outweigh all others in it.
    Half an error is added to the count, so a training set without any gives no certainty.
    """
    gaps = scores.max(axis=0) - scores
    runners_up = np.sort(gaps, axis=0)[1:2].ravel()
    if not len(runners_up := runners_up[(runners_up > 0) & (runners_up < np.inf)]):
        return 1.0
    total = counts.sum()
    accuracy = (counts @ (gaps[labels, np.arange(len(labels))] == 0) + 0.5) / (total + 1)

    def excess(log_temperature: float) -> float:
        odds = np.exp(np.maximum(gaps * -math.exp(-log_temperature), -50)).sum(axis=0)
        return float(counts @ (1 / odds) / total - accuracy)

    low, high = math.log(runners_up.min() / _RANGE), math.log(runners_up.max() * _RANGE)
    if excess(high) >= 0:
        return math.exp(high)
    return math.exp(low if excess(low) <= 0 else brentq(excess, low, high, xtol=1e-9))


class TemperatureMixin(BaseClassifier):
    """For a classifier whose scores are raw, and whose user may choose their `temperature`."""

    temperature: float | str
    temperature_: float

    def _check_temperature(self) -> None:
        check_number("temperature", self.temperature, 0, 1e300, above=True, also=["auto"])

    def _log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        check_number("temperature_", self.temperature_, 0, above=True)
        return super()._log_probabilities((scores - scores.max(axis=0)) / self.temperature_)


class Discriminants(NamedTuple):
    """A linear model, ``X @ coef.T + intercept``, and its training samples' held-out scores."""

    coef: np.ndarray
    intercept: np.ndarray
    held_out: np.ndarray


def class_shares(counts: np.ndarray) -> np.ndarray:
    """Return the classes' shares, evened out as far as they differ by chance (James-Stein).

    Most experiments present their classes equally often, and a few trials fall short of that.
    """
    even = counts.mean()
    excess = ((counts - even) ** 2).sum() / even / (len(counts) - 1)
    return (even + (counts - even) * (1 - 1 / max(excess, 1))) / counts.sum()


def calibrate(
    scores: np.ndarray, labels: np.ndarray, counts: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and intercepts that turn models' scores into log-probabilities.

    `scores` (models, n, classes) are held-out linear discriminants, in about the unit of log-odds,
    that were fitted with the samples' `counts`. As in linear discriminant analysis, a class's
    threshold lies halfway from its mean score on all samples to that on its own, and the class
    shares are added. That settles the labels. `fit_temperature` then scales it all. The shares and
    the temperature go by `costs`, which are the counts times any class weights.
    """
    scores = scores * (abs(scores) > 1e-12)  # Rounding errors must not be scaled up to evidence.
    members = memberships(labels) * counts[:, None]
    own = scores[:, np.arange(len(labels)), labels]
    centres = counts @ scores / counts.sum()
    thresholds = _class_means((own + centres[:, labels]) / 2, labels, members)
    slopes, intercepts = _weigh(scores - thresholds[:, None], labels, counts, costs, 1.0)
    return slopes, intercepts - slopes @ thresholds


def calibrate_discriminants(
    scores: np.ndarray, labels: np.ndarray, counts: np.ndarray, costs: np.ndarray, folds: np.ndarray
) -> tuple[float, np.ndarray]:
    """Do as `calibrate`, for the scores (n, classes) of one model that has set its own thresholds.

    Those are too high, because the noise in a class's mean adds to its distance from the centre.
    The class sizes give that bias up to a factor, and the held-out scores the factor. The samples
    of fold -1 were not held out, so they are no evidence, and their classes keep their thresholds.
    """
    evidence = np.where(folds < 0, 1e-12, 1.0)
    own, centres = scores[np.arange(len(labels)), labels], counts @ scores / counts.sum()
    totals = np.bincount(labels, counts)
    shares, noises = totals / totals.sum(), np.bincount(labels, counts**2) / totals**2
    pattern = (1 - 2 * shares) * noises + shares**2 @ noises  # The variance of mean less centre.
    pattern[labels[folds < 0]] = 0
    halfway, weights = (own + centres[labels]) / 2, counts * pattern[labels]
    thresholds = pattern * (weights @ halfway) / (weights @ pattern[labels] or 1)
    (slope,), intercepts = _weigh((scores - thresholds)[None], labels, counts, costs, evidence)
    return slope, intercepts - slope * thresholds


def calibrate_regression(
    scores: np.ndarray, labels: np.ndarray, counts: np.ndarray, costs: np.ndarray, folds: np.ndarray
) -> tuple[float, np.ndarray]:
    """Do as `calibrate_discriminants`, for scores that need no thresholds."""
    (slope,), intercepts = _weigh(
        scores[None], labels, counts, costs, np.where(folds < 0, 1e-12, 1)
    )
    return slope, intercepts


def _weigh(
    scores: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    costs: np.ndarray,
    evidence: np.ndarray | float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the models' weights and the logarithms of the class shares, over the temperature."""
    slopes = _slopes(scores, labels, memberships(labels) * (counts * evidence)[:, None])
    intercepts = np.log(class_shares(np.bincount(labels, costs)))
    combined = np.tensordot(slopes, scores, 1) + intercepts
    temperature = fit_temperature(combined.T, labels, costs * evidence)
    return slopes / temperature, intercepts / temperature


def _slopes(scores: np.ndarray, labels: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return each model's log-odds for a unit of its scores, if those are Gaussian.

    A margin, the true class's score less another's, with mean μ and covariance C over the models
    has the log-odds 2μC⁻¹. While samples are few, made-up margins of slope 1 steady that.
    """
    (n_models, n, n_classes), counts = scores.shape, members.sum(axis=1)
    margins = scores[:, np.arange(n), labels, None] - scores
    means = members.T @ margins / members.sum(axis=0)[:, None]
    # Around its own mean, a class of one sample would seem free of noise.
    overall = margins.mean(axis=2) @ counts / counts.sum()
    means[:, members.sum(axis=0) < 1.5] = overall[:, None, None]
    residuals = ((margins - means[:, labels]) * np.sqrt(counts)[:, None]).reshape(n_models, -1)
    scatter = residuals @ residuals.T / (n_classes - 1)
    made_up = _MADE_UP * scatter.diagonal() / counts.sum() + 1e-6
    sums = margins.sum(axis=2) @ counts / (n_classes - 1) + made_up / 2
    root = np.linalg.cholesky(scatter + np.diag(made_up))
    # No model counts against its own scores, however unlucky its held-out samples were.
    return nnls(root.T, np.linalg.solve(root, 2 * sums))[0].clip(1e-3)


def _class_means(values: np.ndarray, labels: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Average values (models, n) by class, and pool the classes as far as they differ by chance."""
    counts = members.sum(axis=0)
    means = values @ members / counts
    squares = (values - means[:, labels]) ** 2 @ members.sum(axis=1)
    errors = squares[:, None] / max(counts.sum() - len(counts), 1) / counts
    # A rare class lies farther from the overall mean. This is by how much, if all are equidistant.
    shares = counts / counts.sum()
    reaches = 1 - 2 * shares + shares @ shares
    pooled = means.sum(axis=1, keepdims=True) * reaches / reaches.sum()
    spread = ((means - pooled) ** 2).sum(axis=1) / (len(counts) - 1)
    # Two or three samples are scored by each other, and so agree more than chance would have them.
    between = (spread - errors.mean(axis=1)).clip(0)[:, None] * (counts.mean() >= 3.5)
    return pooled + (means - pooled) * between / (between + errors).clip(np.finfo(float).tiny)
