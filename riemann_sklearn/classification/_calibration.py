"""The one calibration: a temperature that makes a classifier as confident as it is accurate."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from .._checks.parameters import check_number
from ._base import BaseClassifier
from ._labels import memberships

#: The temperature stays within this factor of the gaps between the best two scores.
_RANGE = 1e3
#: A model's own scale counts as much as this many held-out samples.
_PRIOR_SAMPLES = 20
#: The shares of a bias correction that are tried on held-out samples. Of equals, the first wins.
_CORRECTION_SHARES = np.linspace(1, 0, 6)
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
    runners_up = runners_up[(runners_up > 0) & (runners_up < np.inf)]
    if not len(runners_up):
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
) -> tuple[float, np.ndarray]:
    """Return the slope and the intercepts that turn scores into log-probabilities.

    `scores` (n, classes) are held-out linear discriminants, in about the unit of log-odds, that
    were fitted with the samples' `counts`. As in linear discriminant analysis, a class's threshold
    lies halfway from its mean score on all samples to that on its own.
    """
    scores = scores * (abs(scores) > 1e-12)  # Rounding errors must not be scaled up to evidence.
    thresholds = _class_means(_halfway(scores, labels, counts), labels, counts)
    slope, intercepts = scale_scores(scores - thresholds, labels, counts, costs)
    return slope, intercepts - slope * thresholds


def calibrate_discriminants(
    scores: np.ndarray, labels: np.ndarray, counts: np.ndarray, costs: np.ndarray, folds: np.ndarray
) -> tuple[float, np.ndarray]:
    """Do as `calibrate`, for scores that have their own thresholds.

    Those are too high, because the noise in a class's mean adds to its distance from the centre.
    The class sizes give that bias up to a factor, and the held-out scores the factor. The samples
    of fold -1 were not held out, so they are no evidence, and their classes keep their thresholds.
    """
    totals = np.bincount(labels, counts)
    shares, noises = totals / totals.sum(), np.bincount(labels, counts**2) / totals**2
    variances = (1 - 2 * shares) * noises + shares**2 @ noises  # Of each mean less the centre.
    variances[labels[folds < 0]] = 0
    weights = counts * variances[labels]
    factor = weights @ _halfway(scores, labels, counts) / (weights @ variances[labels] or 1)
    # A rare class's scores can be so skewed that its halfway point lies within a large class.
    worth = (folds >= 0) * counts / totals[labels]
    candidates = np.outer(_CORRECTION_SHARES, factor * variances)
    hits = [worth @ ((scores - each).argmax(axis=1) == labels) for each in candidates]
    thresholds = candidates[np.round(hits, 9).argmax()]
    slope, intercepts = scale_scores(scores - thresholds, labels, counts, costs, folds >= 0)
    return slope, intercepts - slope * thresholds


def scale_scores(
    scores: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    costs: np.ndarray,
    is_held_out: np.ndarray | bool = True,
) -> tuple[float, np.ndarray]:
    """Return the scores' slope, and the logarithms of the class shares, both over the temperature.

    The shares and the temperature go by `costs`, which are the counts times any class weights.
    """
    evidence = np.where(is_held_out, 1, 1e-12)
    slope = _slope(scores, labels, counts * evidence)
    intercepts = np.log(class_shares(np.bincount(labels, costs)))
    temperature = fit_temperature((slope * scores + intercepts).T, labels, costs * evidence)
    return slope / temperature, intercepts / temperature


def _halfway(scores: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the midpoints of each sample's score for its class, and that class's mean score."""
    centres = counts @ scores / counts.sum()
    return (scores[np.arange(len(labels)), labels] + centres[labels]) / 2


def _slope(scores: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> float:
    """Return the log-odds for a unit of the scores, if those are Gaussian.

    A margin, the true class's score less another's, with mean μ and variance v has the log-odds
    2μ/v. A prior of slope 1 steadies that while samples are few.
    """
    (n, n_classes), members = scores.shape, memberships(labels) * counts[:, None]
    margins = scores[np.arange(n), labels, None] - scores
    means = members.T @ margins / members.sum(axis=0)[:, None]
    # Around its own mean, a class of one sample would seem free of noise.
    means[members.sum(axis=0) < 1.5] = counts @ margins.mean(axis=1) / counts.sum()
    scatter = counts @ np.square(margins - means[labels]).sum(axis=1) / (n_classes - 1)
    prior = _PRIOR_SAMPLES * scatter / counts.sum() + 1e-6
    total = counts @ margins.sum(axis=1) / (n_classes - 1)
    # A model never counts against its own scores, however unlucky its held-out samples were.
    return max((2 * total + prior) / (scatter + prior), 1e-3)


def _class_means(values: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Average values (n,) by class, and pool the classes as far as they differ by chance."""
    totals = np.bincount(labels, counts)
    means = np.bincount(labels, counts * values) / totals
    errors = counts @ (values - means[labels]) ** 2 / max(totals.sum() - len(totals), 1) / totals
    # A rare class lies farther from the overall mean. This is by how much, if all are equidistant.
    shares = totals / totals.sum()
    reaches = 1 - 2 * shares + shares @ shares
    pooled = means.sum() * reaches / reaches.sum()
    spread = ((means - pooled) ** 2).sum() / (len(totals) - 1)
    # Two or three samples are scored by each other, and so agree more than chance would have them.
    between = max(spread - errors.mean(), 0) * (totals.mean() >= 3.5)
    return pooled + (means - pooled) * between / (between + errors).clip(np.finfo(float).tiny)
