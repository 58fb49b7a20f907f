"""What `MixtureClassifier` does with Riemannian Gaussian or Wishart mixtures of its classes.

They are fitted class by class, and then corrected by what only all classes together show.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._linalg.chunks import chunks
from .._linalg.matrices import weighted_median
from ..mixture.wrapped import wrap
from ..stats._families import GaussianFamily, log_determinants
from ..stats._mixture import Mixture
from ..stats._wrapped import LEAST_VARIANCE
from ._held_out import Labelled
from ._pruning import class_scores, posteriors

#: A class of this many samples can show that it is tighter than the others.
_CONVINCING = 11
#: Own spreads must gain this much held-out accuracy. On the sets of docs/accuracy.md they gain up
#: to 4 points within the training set, and yet lose up to 11 on new data.
_LEAST_GAIN = 0.05
#: Samples that differ in scale alone would have an infinite one.
_MOST_VARIANCE_RATIO = 1e4


def widened(mixture: Mixture, owners: np.ndarray, own: np.ndarray, sizes: np.ndarray) -> Mixture:
    """Widen, band by band, the classes that have too little evidence of being tight.

    `own` (classes, F) are their mean divergences from one centre, and `sizes` their sample counts.
    """
    family = mixture.family
    evidence = (own > family.least_divergence) * (sizes[:, None] - 1)
    trust = np.minimum(evidence / (_CONVINCING - 1), 1)
    floors = (1 - trust) * weighted_median(own, trust)
    floors = np.where(floors > own, floors, 0.0)[owners]
    is_tight = family.mean_divergences(mixture.spreads) < floors
    return replace(mixture, spreads=np.where(is_tight, family.fit_spreads(floors), mixture.spreads))


def with_shared_spread(mixture: Mixture) -> Mixture:
    """Give all components their median spread, in each band."""
    weights = np.broadcast_to(mixture.weights[:, None], mixture.spreads.shape)
    shared = weighted_median(mixture.spreads, weights)
    return replace(mixture, spreads=np.tile(shared, (len(weights), 1)))


def is_clearly_better(hits: np.ndarray, others: np.ndarray, weights: np.ndarray) -> bool:
    """Tell whether one model's hits lead another's by `_LEAST_GAIN` and by two standard errors."""
    gains = weights * (hits.astype(float) - others)
    return bool(gains.sum() > max(_LEAST_GAIN * weights.sum(), 2 * np.linalg.norm(gains)))


def _chunks(mixture: Mixture, n: int) -> list[slice]:
    return chunks(n, mixture.spreads.size // 4 + 1)


def own_shares(
    mixture: Mixture, owners: np.ndarray, data: Labelled
) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples' posteriors (K, n) among their own class's components.

    Also return the share (F,) of their squared distances that lies in the log-determinant.
    """
    shares = np.zeros((len(owners), len(data.labels)), np.float32)
    totals = np.zeros((2, mixture.spreads.shape[1]))
    for label in range(owners[-1] + 1):
        components, members = np.flatnonzero(owners == label), np.flatnonzero(data.labels == label)
        own = mixture.select(components)
        for part in _chunks(own, len(members)):
            rows = members[part]
            batch = data.batch.take(rows)
            divergences = own.family.divergences(batch, own.centres)
            found = posteriors(own.log_joint_from(divergences))
            shares[components[:, None], rows] = found
            gaps = log_determinants(own.centres)[..., None] - log_determinants(batch.factors).T
            squares = np.array([gaps**2 / own.family.m, divergences])
            totals += np.einsum("skfn,kn->sf", squares, found * data.counts[rows])
    return shares, totals[0] / totals[1].clip(1e-300)


def with_determinant_ratios(mixture: Mixture, parts: np.ndarray) -> Mixture:
    """Give the log-determinant, which has these `parts` (F,) of the squares, a wider σ.

    Lighting and gain change it in all bands at once. Its σ goes halfway, in logarithms, to the
    most likely one: the whole way costs the connectomes of docs/accuracy.md 5 points.
    """
    family = mixture.family
    if not isinstance(family, GaussianFamily):
        return mixture
    variance_ratios = parts / (1 - parts).clip(1e-300) * (family.p - 1)
    ratios = variance_ratios.clip(1, _MOST_VARIANCE_RATIO) ** 0.25
    divergences = family.mean_divergences(mixture.spreads) * (1 - parts + parts / ratios**2)
    family = replace(family, determinant_ratios=tuple(ratios))
    return replace(mixture, family=family, spreads=family.fit_spreads(divergences))


def standardized_vectors(data: Labelled, shares: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return tangent vectors (n, P) whose coordinates have unit variance within the components."""
    vectors, weights = wrap(data.batch, data.counts, n_jobs)[1], shares * data.counts
    means = weights @ vectors / (weights.sum(axis=1, keepdims=True) + 1e-100)
    variances = np.average((vectors - shares.T @ means) ** 2, axis=0, weights=data.counts)
    return vectors / np.sqrt(variances + LEAST_VARIANCE)


def held_out_scores(
    models: list[Mixture], owners: np.ndarray, data: Labelled, shares: np.ndarray, rule: str
) -> np.ndarray:
    """Return the scores (models, classes, n) of the rows `data.tested`, in their order.

    A fold is held out by one M-step without it, from the samples' `shares`.
    """
    family, centres = models[0].family, models[0].centres
    weights = shares * data.counts
    supports = weights.sum(axis=1) + 1e-100

    def add_up(rows: np.ndarray) -> np.ndarray:
        floors = 1e-3 * data.counts[rows]
        return family.centre_sums(data.batch.take(rows), weights[:, rows], centres, floors)

    found = [np.empty((len(models), owners[-1] + 1, 0))]
    for fold, test, sums in data.without_each_fold(add_up):
        left = weights @ (data.folds != fold)
        # A component whose samples lie in this fold alone stays where it is, with no weight.
        is_left = left > 0.01 * supports
        resting = np.where(is_left, 0, supports)
        sums += family.resting_sums(centres, resting)
        moved = family.move_centres(centres, sums, left + resting, 1.0)[0]
        for rows in _chunks(models[0], len(test)):
            divergences = family.divergences(data.batch.take(test[rows]), moved)
            joints = (model.log_joint_from(divergences) for model in models)
            found.append(np.array([class_scores(each, owners, rule, is_left) for each in joints]))
    return np.concatenate(found, axis=2)
