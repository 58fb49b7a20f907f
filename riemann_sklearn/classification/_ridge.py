"""Ridge regression on class labels, and the linear discriminant analysis that follows from it.

The normal equations are sums over samples, so those of a fold are simply taken out of the total.
The models of several penalties are averaged by how well they predict the held-out folds. Picking
the best one instead would be a matter of luck with a few dozen samples.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs, solve_triangular
from scipy.special import softmax

from .._base.folds import make_folds
from ._calibration import Discriminants, calibrate
from ._labels import memberships

#: The penalties that are tried, as multiples of the features' total variance.
PENALTIES = np.logspace(-2, 2, 5)
#: The multiples of a prior model that the weights may be drawn towards.
_PRIOR_SHARES = (0.0, 0.5, 1.0)


class _Fit(NamedTuple):
    """A ridge that was fitted without the rows `test`."""

    test: np.ndarray
    centre: np.ndarray  #: The mean (d,) of its training samples.
    shares: np.ndarray  #: Their classes' shares (classes,).
    means: np.ndarray  #: Those classes' means (d, classes), less the centre.
    coef: np.ndarray  #: The weights (..., d, classes) of each candidate, or of their average.

    def scores(self, features: np.ndarray) -> np.ndarray:
        return (features[self.test] - self.centre) @ self.coef


class RidgeProblem:
    """Features (n, p) and labels, with the folds that they are held out in.

    With more features than samples the work is done in the span of the samples, so that time and
    memory follow the smaller number.
    """

    def __init__(self, features: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> None:
        self.labels, self.folds, self.members = labels, folds, memberships(labels)
        self._origin = features.mean(axis=0)
        self._centred = self._design = features - self._origin
        self._unit = float(np.linalg.norm(self._centred)) / np.sqrt(len(labels)) or 1.0
        self._centred /= self._unit
        self._is_wide = features.shape[1] > len(labels)
        if self._is_wide:
            gram = (self._centred @ self._centred.T).astype(float)
            gram.flat[:: len(gram) + 1] += np.finfo(features.dtype).eps ** 0.75 * len(gram)
            self._design = np.linalg.cholesky(gram).astype(features.dtype)

    def regression(
        self, counts: np.ndarray, penalties: np.ndarray, prior: np.ndarray | None = None
    ) -> Discriminants:
        """Regress each class's indicator, over its share, on the features.

        The penalty draws the weights towards zero or, as far as that predicts better, towards the
        linear discriminants `prior` (classes, p).
        """
        prior = np.zeros((self.members.shape[1], len(self._origin))) if prior is None else prior
        start = self._unit * prior.T
        start = self._from_features(start) if self._is_wide else start
        parts = _PRIOR_SHARES if prior.any() else (0.0,)
        fits = self._fit_folds(counts, penalties, [part * start for part in parts])
        weights = self._posterior(fits, counts, np.tile(penalties, len(parts)), rescale=False)
        model = self._discriminants([_averaged(fit, weights) for fit in fits])
        if not self._is_wide:
            return model
        # What the prior has outside the samples' span is left as it is.
        outside = prior - self._to_features(start).T
        outside *= weights @ np.repeat(parts, len(penalties))
        centre = self._origin + self._unit * counts @ self._centred / counts.sum()
        return model._replace(
            coef=model.coef + outside, intercept=model.intercept - outside @ centre
        )

    def discriminant_analysis(self, counts: np.ndarray, penalties: np.ndarray) -> Discriminants:
        """Return the penalised linear discriminants, less half of each one's value at its mean.

        Regression alone masks a class that lies between two others. Its weights W become those of
        the discriminants as W (I - ΠM'W)⁻¹, for the classes' means M and shares Π (Hastie, Buja
        and Tibshirani, "Penalized discriminant analysis", 1995).
        """
        fits = self._fit_folds(counts, penalties, [np.zeros((self._design.shape[1], 1))])
        weights = self._posterior(fits, counts, penalties, rescale=True)
        unmasked, halves = [], []
        for fit in (_averaged(fit, weights) for fit in fits):
            explained = fit.shares[:, None] * (fit.means.T @ fit.coef)
            coef = fit.coef @ np.linalg.inv(np.eye(len(explained)) - explained)
            unmasked.append(fit._replace(coef=coef))
            halves.append((fit.means * coef).sum(axis=0) / 2)
        coef, intercept, held_out = self._discriminants(unmasked)
        return Discriminants(coef, intercept - halves[-1], held_out - np.array(halves)[self.folds])

    def _fit_folds(
        self, counts: np.ndarray, penalties: np.ndarray, starts: list[np.ndarray]
    ) -> list[_Fit]:
        """Fit each start and penalty without each fold, and last with all samples."""
        design, dtype = self._design, self._design.dtype
        tests = [np.flatnonzero(self.folds == fold) for fold in [*range(self.folds.max() + 1), -1]]
        grams, sums, totals = [], [], []
        for test in tests:
            roots = np.sqrt(counts[test, None]).astype(dtype)
            rows = roots * design[test]
            grams.append(rows.T @ rows)
            sums.append(rows.T @ (roots * self.members[test].astype(dtype)))
            totals.append(counts[test] @ self.members[test])
        all_grams, all_sums, all_totals = sum(grams), sum(sums), sum(totals)
        grams[-1] = sums[-1] = totals[-1] = 0  # What is never held out is only scored.

        fits = []
        for test, own_gram, own_sums, own_totals in zip(tests, grams, sums, totals, strict=True):
            class_sums, class_totals = all_sums - own_sums, all_totals - own_totals
            total = class_totals.sum()
            centre = class_sums.sum(axis=1) / total
            means = class_sums / class_totals - centre[:, None]
            scatter = all_grams - own_gram
            scatter -= np.outer((total * centre).astype(dtype), centre.astype(dtype))
            moments = np.hstack([total * means - scatter @ start.astype(dtype) for start in starts])
            solutions = np.array([_solve(scatter, penalty, moments) for penalty in penalties])
            steps = np.split(solutions, len(starts), axis=2)
            coef = np.vstack([start + step for start, step in zip(starts, steps, strict=True)])
            fits.append(_Fit(test, centre, class_totals / total, means, coef))
        return fits

    def _posterior(
        self, fits: list[_Fit], counts: np.ndarray, penalties: np.ndarray, *, rescale: bool
    ) -> np.ndarray:
        """Return each candidate's weight, from its held-out squared error.

        With `rescale` that is taken at its best scale, so that a heavy penalty is not blamed for
        small scores. That gains 4 points on the speakers of docs/accuracy.md, under wrong labels.
        """
        # The prior is a decade wide. With few samples all light penalties give nearly one model,
        # which would otherwise get many votes.
        log_prior = -(np.log10(penalties) ** 2) / 2
        if len(penalties) == 1 or len(fits) == 1:
            return softmax(log_prior)
        rows = np.concatenate([fit.test for fit in fits[:-1]])
        predicted = np.hstack([fit.scores(self._design) * fit.shares for fit in fits[:-1]])
        targets, weights = self.members[rows] - fits[-1].shares, counts[rows]
        products = np.einsum("knc,nc->kn", predicted, targets) @ weights
        squares = np.einsum("knc,knc->kn", predicted, predicted) @ weights
        gains = products.clip(0) / squares.clip(1e-300) if rescale else 1
        losses = (targets**2).sum(axis=1) @ weights - 2 * gains * products + gains * squares * gains
        return softmax(log_prior - weights.sum() / 2 * np.log(losses.clip(1e-300)))

    def _discriminants(self, fits: list[_Fit]) -> Discriminants:
        held_out = np.empty(self.members.shape)
        for fit in fits:
            held_out[fit.test] = fit.scores(self._design)
        coef = self._to_features(fits[-1].coef).T
        return Discriminants(coef, -coef @ self._origin - fits[-1].centre @ fits[-1].coef, held_out)

    def _from_features(self, coef: np.ndarray) -> np.ndarray:
        return solve_triangular(self._design, self._centred @ coef, lower=True, check_finite=False)

    def _to_features(self, coef: np.ndarray) -> np.ndarray:
        if self._is_wide:
            duals = solve_triangular(self._design, coef, "T", lower=True, check_finite=False)
            coef = self._centred.T @ duals.astype(self._centred.dtype)
        return coef.astype(float) / self._unit


def _averaged(fit: _Fit, weights: np.ndarray) -> _Fit:
    return fit._replace(coef=np.tensordot(weights, fit.coef, 1))


def _solve(scatter: np.ndarray, penalty: float, moments: np.ndarray) -> np.ndarray:
    """Solve the normal equations. The penalty never falls below their rounding errors."""
    system = scatter.copy()
    system.flat[:: len(system) + 1] += max(penalty, 4 * np.finfo(system.dtype).eps * system.trace())
    _, solution, info = get_lapack_funcs("posv", [system])(system.T, moments, 1, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("The ridge's normal equations are not positive definite.")
    return solution


def fit_ridge(
    features: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray | None = None,
    prior: np.ndarray | None = None,
    folds: np.ndarray | None = None,
) -> Discriminants:
    """Return `RidgeProblem.regression`. A sample that is never held out keeps its fitted scores."""
    problem = RidgeProblem(features, labels, make_folds(labels) if folds is None else folds)
    return problem.regression(np.ones(len(labels)) if counts is None else counts, PENALTIES, prior)


def calibrated(
    model: Discriminants, labels: np.ndarray, counts: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """Return the weights and, last, the constants (classes, p + 1) of the log-probabilities."""
    weight, intercepts = calibrate(model.held_out, labels, counts, costs)
    return np.column_stack([weight * model.coef, weight * model.intercept + intercepts])
