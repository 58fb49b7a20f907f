"""What the matrices of `SSVEPCovariances` say about the stimulus."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from ..._linalg.chunks import map_rows
from ..._linalg.matrices import adjoint
from ...classification._calibration import Discriminants
from ...classification._limit import nearest_squares
from .._channels import invert
from .._matched_filter import LEAST_ENERGY, Whitening, fit_matched_filter, shrink

# Distances between backgrounds are mean squared log-ratios of variances, beyond those between
# neighbouring trials. They are about 0.1 between a person's sessions, and 0.3 to 1 between people.
#: A trial this far from the nearest training trial is as likely a new person's as not.
_NEW_PERSON = 0.25
#: A training set with this distance between typical trials is as likely several people's as not.
_SEVERAL_PEOPLE = 0.45
#: A trial's own background counts as one trial, and the training set's as two.
_OWN_SHARE = 1 / 3
#: Random phases exceed this many standard errors in about one training set in a hundred.
_SIGNIFICANT = 2.5


def split(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the backgrounds (n, lines, r, r), and the amplitudes (n, lines, r, 2)."""
    unit = np.linalg.inv(np.linalg.cholesky(matrices[..., -2:, -2:]))
    return matrices[..., :-2, :-2], matrices[..., :-2, -2:] @ unit.swapaxes(-1, -2)


def line_statistics(backgrounds: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """Return -Σ log(1 - ρ²), as (n, lines), over the canonical correlations with cosine and sine.

    That is Wilks's statistic: the log-likelihood ratio, for each observation, of a response.
    """
    left = np.eye(2) - adjoint(amplitudes) @ (invert(backgrounds) @ amplitudes)
    return -np.log(
        (left[..., 0, 0] * left[..., 1, 1] - left[..., 0, 1] ** 2).clip(1e-300, 1 - 1e-12)
    )


def strengths(statistics: np.ndarray, n_frequencies: int) -> np.ndarray:
    """Pool the harmonics into one logarithm (n, stimuli). Higher harmonics are weaker."""
    by_harmonic = statistics.reshape(len(statistics), -1, n_frequencies)
    return np.log(np.arange(1, by_harmonic.shape[1] + 1) ** -0.5 @ by_harmonic)


def fit_strengths(
    features: np.ndarray, labels: np.ndarray, weights: np.ndarray, pairs: np.ndarray
) -> Discriminants:
    """Score each class by the strength of its own stimulus, and a class with none by a constant.

    All classes share one slope, so a trial or two of each is enough however many they are.
    """
    shares = weights / weights.sum()
    centre, pattern = shares @ features, pairs - shares @ pairs[labels]
    predicted, deviations = pattern[labels], features - centre
    spread = max(shares @ (predicted**2).sum(axis=1), 1e-12)
    slope = max(shares @ (predicted * deviations).sum(axis=1) / spread, 1e-3)
    noise = shares @ ((deviations - slope * predicted) ** 2).mean(axis=1)
    coef = pattern * slope / max(noise, 1e-3)
    # With so few parameters, the training scores are as good as held-out ones.
    return Discriminants(coef, -coef @ centre, deviations @ coef.T)


def against_own_background(
    backgrounds: np.ndarray, amplitudes: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """Return the amplitudes with each source weighed down as far as it is loud in that trial.

    As for evoked responses, the trial's background is blended with the `usual` one (lines, r, r).
    """

    def compute(rows: slice) -> np.ndarray:
        expected = _OWN_SHARE * backgrounds[rows] + (1 - _OWN_SHARE) * usual
        return usual @ (invert(expected) @ amplitudes[rows])

    return map_rows(compute, len(backgrounds), 4 * usual.size, None)


def fit_waveforms(
    amplitudes: np.ndarray,
    lines: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    pairs: np.ndarray,
) -> Discriminants:
    """Fit a matched filter to each harmonic of amplitudes (n, lines, r, 2), and add them up.

    Each harmonic has sources of its own, and a background of its own to cancel.
    """
    by_harmonic = zip(np.split(amplitudes, len(lines), axis=1), lines, strict=True)
    models = [_fit_harmonic(own, hertz, labels, weights, pairs) for own, hertz in by_harmonic]
    coefs, intercepts, held_out = zip(*models, strict=True)
    return Discriminants(np.hstack(coefs), np.sum(intercepts, axis=0), np.sum(held_out, axis=0))


def _fit_harmonic(
    amplitudes: np.ndarray,
    hertz: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    pairs: np.ndarray,
) -> Discriminants:
    """Fit the matched filter to amplitudes (n, stimuli, r, 2) at these frequencies.

    A flicker that starts in a fixed phase evokes a waveform. The prior puts half of its energy at
    the class's own line. The onset and beats with the screen's refresh lie at the others.
    """
    n, n_lines, r, _ = amplitudes.shape
    scale = 1 / max(amplitudes.std(), 1e-100)
    terms = scale * amplitudes.swapaxes(1, 2).reshape(n, r, -1)
    own_terms = np.arange(2 * n_lines).reshape(-1, 2)[pairs.argmax(axis=1)]
    shares = np.repeat([1, 1 / n_lines], [2, 2 * n_lines])

    def denoise(responses: np.ndarray, whitening: Whitening) -> np.ndarray:
        axes = np.linalg.qr(adjoint(whitening.overlaps[own_terms]))[0]
        own = responses @ axes
        others = responses - own @ adjoint(axes)
        energies = ((own**2).mean(axis=(1, 2, 3)) - 1).clip(LEAST_ENERGY)
        shrunk = shrink(np.concatenate([own, others], axis=-1), np.outer(energies, shares))
        return shrunk[..., :2] @ adjoint(axes) + shrunk[..., 2:]

    model = fit_matched_filter(terms, hertz.repeat(2), labels, weights, denoise)
    coef = scale * model.coef.reshape(-1, r, n_lines, 2).swapaxes(1, 2)
    return model._replace(coef=coef.reshape(len(coef), -1))


def is_phase_locked(amplitudes: np.ndarray, labels: np.ndarray, pairs: np.ndarray) -> bool:
    """Tell whether trials of one class have like amplitudes (n, lines, r, 2) at its own lines.

    With random phases, the product of two trials' amplitudes is as often negative as positive.
    Each harmonic and component counts by its excess power, which is blind to the phases.
    """
    scaled = amplitudes / np.sqrt((amplitudes**2).mean(axis=(0, 3), keepdims=True)).clip(1e-100)
    by_class = [
        scaled[labels == k, stimulus :: pairs.shape[1]] for k, stimulus in np.argwhere(pairs)
    ]
    excess = ((np.concatenate(by_class) ** 2).mean(axis=(0, 3))[..., None] - 1).clip(0)
    total = squares = 0.0
    for own in by_class:
        products = np.triu(np.tensordot(own * excess, own, ((1, 2, 3), (1, 2, 3))), 1)
        total, squares = total + products.sum(), squares + (products**2).sum()
    return bool(total > _SIGNIFICANT * np.sqrt(squares))


def is_one_person(known: np.ndarray, spacing: float) -> float:
    """Tell, from 0 to 1, whether the training set's backgrounds are one person's."""
    spread = 2 * np.median((known**2).sum(axis=1)) - spacing
    return float(expit(8 * (1 - spread / _SEVERAL_PEOPLE)))


def is_known_person(backgrounds: np.ndarray, known: np.ndarray, spacing: float) -> np.ndarray:
    """Tell, from 0 to 1, whether backgrounds come from the one person of the `known` ones.

    Among several known people, a stranger may well resemble one by chance.
    """
    novelty = nearest_squares(backgrounds, known) - spacing
    return expit(8 * (1 - novelty / _NEW_PERSON)) * is_one_person(known, spacing)
