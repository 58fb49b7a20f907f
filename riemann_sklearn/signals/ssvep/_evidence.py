"""What the matrices of `SSVEPCovariances` say about the stimulus."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import expit

from ..._linalg.chunks import map_rows
from ..._linalg.whitening import matrix_power
from ...classification._calibration import Discriminants
from ...classification._labels import memberships
from .._channels import scatter

# Distances between backgrounds are mean squared log-ratios of variances, beyond those between
# neighbouring trials. They are about 0.1 between a person's sessions, and 0.3 to 1 between people.
#: A trial this far from the nearest training trial is as likely a new person's as not.
_NEW_PERSON = 0.25
#: A training set with this distance between typical trials is as likely several people's as not.
_SEVERAL_PEOPLE = 0.45


def split(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the backgrounds (n, lines, r, r), and the amplitudes (n, lines, r, 2)."""
    unit = np.linalg.inv(np.linalg.cholesky(matrices[..., -2:, -2:]))
    return matrices[..., :-2, :-2], matrices[..., :-2, -2:] @ unit.swapaxes(-1, -2)


def line_statistics(backgrounds: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """Return -Σ log(1 - ρ²), as (n, lines), over the canonical correlations with cosine and sine.

    That is Wilks's statistic: the log-likelihood ratio, for each observation, of a response.
    """
    explained = amplitudes.swapaxes(-1, -2) @ np.linalg.solve(backgrounds, amplitudes)
    return (-np.linalg.slogdet(np.eye(2) - explained)[1]).clip(1e-12)


def strengths(statistics: np.ndarray, n_frequencies: int) -> np.ndarray:
    """Pool the harmonics into one logarithm (n, stimuli). Higher harmonics are weaker."""
    by_harmonic = statistics.reshape(len(statistics), -1, n_frequencies)
    return np.log(np.arange(1, by_harmonic.shape[1] + 1) ** -0.5 @ by_harmonic)


def match_stimuli(features: np.ndarray, labels: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Pair classes and stimuli by their strengths (n, stimuli). A 1 in the result is a pair.

    Short trials hardly tell close frequencies apart. So an order that people commonly label
    them in is preferred, unless another fits better than the luckiest of all orders should.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    members, deviations = memberships(labels), features - features.mean(axis=0)
    sums = members.T @ deviations
    n_classes, n_stimuli = sums.shape
    free = np.zeros(sums.shape)
    free[linear_sum_assignment(sums, maximize=True)] = 1
    candidates = [free]
    if n_classes - n_stimuli in (0, 1):
        as_text = np.argsort(
            [f"{frequency:g}" for frequency in frequencies]
        )  # As MOABB sorts them.
        for order in np.arange(n_stimuli), np.argsort(frequencies), as_text:
            # A rest class comes first or last.
            candidates += [
                np.eye(n_classes, n_stimuli, -shift) @ np.eye(n_stimuli)[order]
                for shift in range(n_classes - n_stimuli + 1)
            ]
    gains = np.array([(pairs * sums).sum() for pairs in candidates]).clip(0)
    # What raises all of a trial's strengths together confuses no pairs, so it is no noise.
    noise = deviations.var(axis=1).mean() if n_stimuli > 1 else deviations.var()
    log_likelihoods = gains**2 / (2 * len(labels) * max(noise, 1e-12))
    log_likelihoods[0] -= math.lgamma(n_classes + 1) - math.log(len(candidates))
    return candidates[log_likelihoods.argmax()]


def fit_strengths(features: np.ndarray, labels: np.ndarray, pairs: np.ndarray) -> Discriminants:
    """Score each class by the strength of its own stimulus, and a class with none by a constant.

    All classes share one slope, so a trial or two of each is enough however many they are.
    """
    centre = features.mean(axis=0)
    pattern = pairs - memberships(labels).mean(axis=0) @ pairs
    predicted = pattern[labels]
    slope = max((predicted * features).sum() / (predicted**2).sum(), 1e-3)
    noise = ((features - centre - slope * predicted) ** 2).mean()
    coef = pattern * slope / max(noise, 1e-3)
    # With so few parameters, the training scores are as good as held-out ones.
    return Discriminants(coef, -coef @ centre, (features - centre) @ coef.T)


def fit_phases(amplitudes: np.ndarray, labels: np.ndarray, pairs: np.ndarray) -> Discriminants:
    """Score each class by its mean whitened amplitudes (n, harmonics, stimuli, r, 2) at its lines.

    The means are kept only along the directions in which, over all classes, they exceed chance.
    So if the stimuli start at random phases, this model stays silent.
    """
    n, n_harmonics, _, r, _ = amplitudes.shape
    members, (classes, stimuli) = memberships(labels), np.nonzero(pairs)
    coef, held_out = np.zeros((len(pairs), *amplitudes.shape[1:])), np.zeros(members.shape)
    is_own, counts = members[:, classes], members[:, classes].sum(axis=0)
    for harmonic in range(n_harmonics):
        values = amplitudes[:, harmonic, stimuli]
        means = np.einsum("nk,nkrp->krp", is_own / counts, values)
        residuals = (values - means)[is_own > 0]
        if not residuals.any():
            continue
        # A response of random phase is noise too, and far stronger along its own direction.
        spread, n_values = scatter(residuals), 2 * (len(residuals) - len(means))
        white = matrix_power(
            (spread + spread.trace() / n_values * np.eye(r)) / (n_values + r), -0.5
        )
        energies, axes = np.linalg.eigh(scatter(white @ means, np.sqrt(counts / (2 * len(means)))))
        # Twice the Marchenko-Pastur edge, as the noise is itself an estimate.
        by_chance = 2 * (1 + np.sqrt(r / (2 * len(means)))) ** 2
        gain = white @ axes * (1 - by_chance / energies.clip(by_chance)) @ axes.T @ white
        coef[classes, harmonic, stimuli] = gain @ means
        scores = np.einsum("nkrp,krp->nk", values, gain @ means)
        from_itself = np.einsum("nkrp,nkrp->nk", values, gain @ values)
        without_itself = (counts * scores - from_itself) / (counts - 1).clip(1)
        held_out[:, classes] += np.where(is_own, without_itself, scores)
    coef = coef.reshape(len(coef), -1)
    intercept = -coef @ amplitudes.reshape(n, -1).mean(axis=0)
    return Discriminants(coef, intercept, held_out + intercept)


def nearest_squares(points: np.ndarray, known: np.ndarray, skip_own: bool = False) -> np.ndarray:
    """Return the squared distance from each point to the nearest known one."""
    norms = (known**2).sum(axis=1)

    def compute(rows: slice) -> np.ndarray:
        squares = norms - 2 * points[rows] @ known.T
        if skip_own:
            np.fill_diagonal(squares[:, rows], np.inf)
        return squares.min(axis=1) + (points[rows] ** 2).sum(axis=1)

    return map_rows(compute, len(points), len(known), None)


def familiarity(points: np.ndarray, known: np.ndarray, spacing: float) -> np.ndarray:
    """Tell, from 0 to 1, whether backgrounds come from the one person of the `known` ones.

    Among several known people, a stranger may well resemble one by chance.
    """
    novelty = (nearest_squares(points, known) - spacing) / _NEW_PERSON
    spread = (2 * np.median((known**2).sum(axis=1)) - spacing) / _SEVERAL_PEOPLE
    return expit(8 * (1 - novelty)) * expit(8 * (1 - spread))
