"""Fitting the matched filter to evoked responses, whose times and frequencies it learns."""

from __future__ import annotations

import numpy as np
from scipy import fft

from ..._base.folds import make_folds
from ..._linalg.matrices import adjoint
from ...classification._calibration import Discriminants
from ...classification._labels import memberships
from ...classification._ridge import PENALTIES, RidgeProblem
from .._matched_filter import LEAST_ENERGY, Whitening, fit_matched_filter, profile, shrink, smoother

#: The responses' energy is smoothed over this many time points, and as many cosine terms. From a
#: few dozen trials, each of the two profiles gains the benchmark's P300 over a point.
_SMOOTHING = 2.0
#: A correlation exceeds this many standard errors by chance about once in a thousand.
_SIGNIFICANT = 3.0
#: A pool's log-odds hold for a new person with a slope of 1 ± 0.25. This is 1 / 0.25².
_SLOPE_PRECISION = 16.0
#: At this information the own filter counts half. Counting it fully costs the codes of the
#: benchmark up to nine tenths of their accuracy, from ten labelled epochs.
_HALF_WEIGHT = 2.0


def fit_evoked(
    waves: np.ndarray, labels: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> Discriminants:
    """Fit spatially whitened trials (n, m, times). The result's weights are shaped as a trial."""
    _, m, n_times = waves.shape
    cosines, steps = fft.dct(np.eye(n_times), norm="ortho"), np.arange(n_times)
    smooth = smoother(steps / _SMOOTHING).T

    def denoise(responses: np.ndarray, _: Whitening) -> np.ndarray:
        count = (responses.shape[1] - 1) * m / (smooth[:, n_times // 2] ** 2).sum()
        spectra = (responses**2).mean(axis=(1, 2))
        by_frequency = profile(spectra @ smooth, count)
        by_time = profile(((responses @ cosines.T) ** 2).mean(axis=(1, 2)) @ smooth, count)
        root = cosines.T * np.sqrt(by_time)[:, None] @ cosines * np.sqrt(by_frequency)[:, None]
        variances, axes = np.linalg.eigh(root @ adjoint(root))
        energies = (spectra.mean(axis=1, keepdims=True) - 1).clip(LEAST_ENERGY)
        rotated = shrink(responses @ axes[:, None], variances.clip(0) * energies)
        return rotated @ adjoint(axes)[:, None]

    model = fit_matched_filter(waves, cosines, steps / _SMOOTHING, labels, weights, folds, denoise)
    return model._replace(coef=model.coef.reshape(-1, m, n_times))


def _correlation(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Return the correlation of scores (n, classes) with the classes' indicators."""
    roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()
    first, second = (roots * (each - shares @ each) for each in (scores, memberships(labels)))
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) or 1))


def means_tell_classes(
    means: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    waveform_scores: np.ndarray,
) -> bool:
    """Tell whether the channels' means (n, m) correlate with the labels half as well as the rest.

    For less, it is not worth making a model depend on offsets. The benchmark's P300 reach a third,
    and its slow potentials two thirds. Those gain 7 points.
    """
    weights = weights * (folds >= 0)
    chance = _SIGNIFICANT / np.count_nonzero(weights) ** 0.5
    needed = max(_correlation(waveform_scores, labels, weights) / 2, chance)
    # Most means fail already on the trials that they are fitted to, which is quicker to see.
    deviations = means - means.mean(axis=0)
    fitted = deviations @ np.linalg.lstsq(deviations, memberships(labels), rcond=None)[0]
    # This is the adjusted R²: each channel explains a little by chance.
    explained = _correlation(fitted, labels, weights) ** 2
    by_chance = (1 - explained) * means.shape[1] / len(means)
    if explained - by_chance < needed**2:
        return False
    ridge = RidgeProblem(means, labels, folds).regression(np.ones(len(labels)), PENALTIES[:1])
    return _correlation(ridge.held_out, labels, weights) > needed


def add_own_filter(known: np.ndarray, waves: np.ndarray, labels: np.ndarray) -> Discriminants:
    """Add the filter of a few whitened trials to `known` weights, which give log-odds.

    Held-out scores of a few trials are too noisy to weigh the two by: that may halve the accuracy.
    So the own filter counts by how much such trials can tell, which is their Fisher information I
    about the slope of the known scores. That slope starts at 1, and falls if the labels gainsay it.
    """
    n, members = len(labels), memberships(labels)
    scores = np.tensordot(waves, known, ((1, 2), (1, 2)))
    pool = Discriminants(known, -scores.mean(axis=0), scores - scores.mean(axis=0))
    own = fit_evoked(waves, labels, np.ones(n), make_folds(labels))
    shares = members.mean(axis=0)
    contrasts = pool.held_out - pool.held_out @ shares[:, None]
    class_means = members.T @ contrasts / (n * shares[:, None])
    information = ((contrasts - class_means[labels]) ** 2 @ shares).sum()
    slope = (np.vdot(contrasts, members) + _SLOPE_PRECISION) / (information + _SLOPE_PRECISION)
    slopes = [information / (information + _HALF_WEIGHT), np.clip(slope, 0, 1)]
    return Discriminants(*(np.tensordot(slopes, pair, 1) for pair in zip(own, pool, strict=True)))
