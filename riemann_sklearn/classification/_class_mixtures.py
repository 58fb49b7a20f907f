"""What `MixtureClassifier` does with Riemannian Gaussian or Wishart mixtures of its classes.

They are fitted class by class, and then corrected by what only all classes together show.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._linalg.chunks import chunks
from .._linalg.matrices import weighted_median
from ..stats._mixture import Mixture
from ._calibration import leave_one_out
from ._held_out import Labelled
from ._pruning import class_scores, count_votes, own_shares

#: A class of this many samples can show that it is tighter than the others.
_CONVINCING = 11
#: Own spreads must gain this much held-out accuracy. On the sets of docs/accuracy.md they gain up
#: to 4 points within the training set, and yet lose up to 11 on new data.
_LEAST_GAIN = 0.05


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


def review(
    fitted: Mixture, models: list[Mixture], owners: np.ndarray, data: Labelled, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the samples' shares (K, n) in their own class's components, and each model's votes.

    The models differ from the `fitted` one in their spreads. `sizes` count the classes' samples.
    """
    supports, members = fitted.weights * sizes[owners], data.balanced_members()
    shares = np.empty((len(owners), len(members)), np.float32)
    votes = np.zeros((len(models), len(owners), len(sizes)))
    for rows in _chunks(fitted, len(members)):
        divergences = fitted.family.divergences(data.batch[rows], fitted.centres)
        own = own_shares(fitted.log_joint_from(divergences), owners, data.labels[rows])
        shares[:, rows] = own
        stretches = leave_one_out(own * data.counts[rows] / supports[:, None])
        for tally, model in zip(votes, models, strict=True):
            scores = model.log_joint_from(divergences, stretches)
            tally += count_votes(scores, own, owners, members[rows])
    return shares, votes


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
            found.append([class_scores(each, owners, rule, is_left) for each in joints])
    return np.concatenate(found, axis=2)
