"""Wrapped Gaussian mixtures of all classes, with one base point and one covariance.

That is mixture discriminant analysis (Hastie and Tibshirani, 1996) in the tangent space. Each
class's components are found on vectors that are whitened within the classes. The covariance is then
taken within the components, with Huber's weights on the samples that seem mislabelled.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone

from .._base.folds import splits
from .._parallel import with_progress
from ..mixture.wrapped import WrappedGaussianMixture, wrap
from ..stats._tied_em import TiedEM
from ..stats._wrapped import WrappedMixture, shrinkage_for
from ._calibration import fit_temperature, label_weights
from ._held_out import Labelled
from ._labels import memberships
from ._pruning import by_class, class_scores, find_pure


def fit_wrapped_classes(
    template: WrappedGaussianMixture,
    data: Labelled,
    shape: tuple[int, ...],
    rule: str,
    robust: bool,
    n_jobs: int | None,
    progress_label: str | None,
) -> tuple[list[WrappedGaussianMixture], np.ndarray]:
    """Return each class's mixture, and the held-out scores (classes, n) of `data.tested`."""
    capped = data.counts.clip(max=1)
    base, vectors = wrap(data.batch, data.counts, n_jobs)
    p, labels = vectors.shape[1], data.labels

    def fit(shares: np.ndarray, rows: Any = slice(None), noise: Any = None) -> WrappedMixture:
        shrinkage = shrinkage_for(p, capped[rows].sum(), template.prior_strength)
        return base.refitted(vectors[rows], shares[:, rows], shrinkage, noise)

    whitened = fit(memberships(labels).T * data.counts).covariance.power(vectors, -0.5)
    mixtures, parts = [], []
    for label in with_progress(range(labels.max() + 1), progress_label):
        rows, mixture = np.flatnonzero(labels == label), clone(template)
        shrinkage = shrinkage_for(p, capped[rows].sum(), template.prior_strength)
        run = mixture._select(TiedEM(whitened[rows], capped[rows], shrinkage, mixture._limits()))
        mixture._note_convergence(run.objectives, run.gain)
        mixture.n_samples_seen_, mixture._first = float(data.counts[rows].sum()), None
        mixtures.append(mixture)
        parts.append(np.zeros((run.n_components, len(labels))))
        parts[-1][:, rows] = run.shares / capped[rows]
    owners = np.arange(len(parts)).repeat([len(part) for part in parts])
    shares = np.vstack(parts)

    def held_out(weights: np.ndarray, noise: float) -> np.ndarray:
        """Score each fold without it. A fold may leave too little to show the `noise` again."""
        scores = np.zeros((len(parts), len(labels)))
        for train, test in splits(data.folds):
            model = by_class(fit(weights, train, noise), owners)
            is_left = weights[:, train].sum(axis=1) > 0.01 * weights.sum(axis=1)
            joint = model.discriminants(vectors[test])
            scores[:, test] = class_scores(joint, owners, rule, is_left)
        return scores

    weights = shares * data.counts
    if robust:
        covariance = fit(weights).covariance
        weights *= find_pure(covariance.power(vectors, -0.5), shares, owners, data)[:, None]
        scores, is_tested = held_out(weights, covariance.noise), data.folds >= 0
        temperature = fit_temperature(
            scores[:, is_tested], labels[is_tested], data.counts[is_tested]
        )
        weights *= label_weights(scores.T / temperature, labels, 1.0)
    model = by_class(fit(weights), owners)
    for label, mixture in enumerate(mixtures):
        mixture._store(model.select(owners == label), shape)
    return mixtures, held_out(weights, model.covariance.noise)[:, data.tested]
