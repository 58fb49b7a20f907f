"""A linear model of tangent vectors that moves with each group's centre."""

from __future__ import annotations

import copy
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._base.folds import make_folds, splits
from .._checks.arrays import as_samples, check_sample_shape
from .._checks.groups import encode_groups
from .._linalg.matrices import diagonals, with_bands
from ..preprocessing import Recenter, TangentSpace
from ._base import DecisionMixin
from ._calibration import class_shares
from ._labels import check_labels, encode_classes, index_labels, memberships, weigh_classes
from ._limit import fit_limit_around_means
from ._pool import fit_own, fit_pool
from ._ridge import calibrated
from .familiarity import FamiliarityMixin

#: An adapted model keeps this many of the latest labelled samples.
MOST_KEPT = 1000
#: A sample with less than this share of the usual power on every channel is a drop-out.
_FLAT = 0.01
#: Online, the trials that `adapt` centred on count as this many, since a new run has drifted. That
#: gains the 14 people of the benchmark 2 points without labels.
_START_WEIGHT = 5


class RecenteredClassifier(DecisionMixin, FamiliarityMixin):
    """What :class:`TransferClassifier` makes of a tangent space and the linear steps after it.

    Parameters
    ----------
    recenter : Recenter
        Says how a group's centre is found.
    tangent_space : TangentSpace
        Turns the centred matrices into vectors.
    head : list of estimators
        Steps that together are a linear classifier.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    recenter_ : Recenter
        Holds the group's centre. That of the pool is the mean of its groups' centres.
    tangent_space_ : TangentSpace
        The fitted tangent space.
    emphasis_ : ndarray of shape (F, m, m)
        The H that stretches each tangent matrix V to HVH, along the telling directions.
    pool_coef_ : ndarray of shape (classes, p + 1)
        The weights on tangent vectors and, last, the constants of the pool's log-probabilities.
    coef_ : ndarray of shape (classes, p + 1)
        Those in use, which `adapt` fits anew if it has labels.
    priors_ : ndarray of shape (classes,)
        The classes' shares.
    distance_limit_ : float
        The squared distance from the centre beyond which a sample is unfamiliar.
    """

    #: The new group's labelled tangent vectors, and their class indices.
    _own: tuple[np.ndarray, np.ndarray] | None
    #: The scores (classes,) that every sample loses to a centre that was made from some classes
    #: more than others. None until the model is adapted.
    _centre_bias: np.ndarray | None

    def __init__(self, recenter: Recenter, tangent_space: TangentSpace, head: list[Any]) -> None:
        self.recenter = recenter
        self.tangent_space = tangent_space
        self.head = head

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from a pool of matrices, as `TransferClassifier.fit` describes."""
        if groups is None:
            warnings.warn(
                "TransferClassifier got no groups, so it takes the pool as one person's. In "
                "cross-validation, enable scikit-learn's metadata routing to pass them on.",
                stacklevel=3,
            )
        matrices = as_samples(X)
        classes, labels = encode_classes(y, len(matrices))
        owners = encode_groups(groups, len(matrices))[1]
        # A step or two finds a centre more exactly than a group's samples tell it.
        by_group = clone(self.recenter).set_params(tol=np.inf)
        self.tangent_space_ = clone(self.tangent_space)
        centred = self.tangent_space_.fit_transform(by_group.fit_transform(matrices, None, owners))
        self.recenter_ = clone(self.recenter).fit([by_group.reference_] * 2)
        vectors = np.array([centred, self._vectors(matrices)])
        like = with_bands(self.tangent_space_.reference_[None])[0]
        self.emphasis_, models = fit_pool(self.head, vectors, classes[labels], owners, like)
        self.classes_, self._class_weight = classes, getattr(self.head[-1], "class_weight", None)
        counts = np.ones(len(labels))
        costs = weigh_classes(self._class_weight, classes, labels, counts)
        # Until it is adapted, the model sees samples as the pool's centre does, and is less sure.
        self.pool_coef_, self.coef_ = (calibrated(model, labels, counts, costs) for model in models)
        self.priors_ = self._pool_priors = class_shares(np.bincount(labels, costs))
        members = memberships(labels)
        class_means = (members / members.sum(axis=0)).T @ vectors[0]
        self._class_scores = class_means @ self.pool_coef_[:, :-1].T
        self._centred_limit = fit_limit_around_means(_squares(vectors[0]))
        squares = np.zeros(len(labels))
        for train, test in splits(make_folds(labels, owners)):
            squares[test] = _squares(vectors[1, test] - vectors[1, train].mean(axis=0))
        self.distance_limit_ = fit_limit_around_means(squares)
        self._own = self._centre_bias = None
        return self

    def adapt(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Return a model for one new group, as `TransferClassifier.adapt` describes."""
        mine = copy.copy(self)
        mine._own = mine._centre_bias = None
        return mine.follow(X, y)

    def follow(self, X: ArrayLike, y: ArrayLike | None = None, forgetting: float = 0.0) -> Self:
        """Return the model after more samples, as `TransferClassifier.partial_fit` describes."""
        self._check_fitted()
        matrices, mine = as_samples(X), copy.copy(self)
        has_signal = self._has_signal(matrices)
        labels = None
        if y is not None:
            labels = index_labels(check_labels(y, len(matrices)), self.classes_)[has_signal]
        if not has_signal.any():
            return mine
        if self._centre_bias is None:
            mine._start_at(matrices[has_signal], labels)
        else:
            mine._move_centre(matrices[has_signal], self._centre_bias, forgetting)
        if labels is not None:
            mine._learn(mine._vectors(matrices[has_signal]), labels)
        return mine

    def _has_signal(self, matrices: np.ndarray) -> np.ndarray:
        """Find drop-outs beside the centre or, in a new group's own units, beside the median."""
        check_sample_shape(matrices, self.recenter_.centroids_[0])
        variances, usual = diagonals(matrices), diagonals(self.recenter_.centroids_)
        if self._centre_bias is None and len(matrices) > 1:
            usual = np.median(variances, axis=0)
        return ~(variances < _FLAT * usual).reshape(len(matrices), -1).all(axis=1)

    def _start_at(self, matrices: np.ndarray, labels: np.ndarray | None) -> None:
        """Go back to the pool's model, centred on a new group."""
        n = len(matrices)
        # Centred on itself, a lone sample would say nothing, so the old centre joins it.
        known = matrices if n > 1 else np.r_[matrices, self.recenter_.centroids_]
        self.recenter_ = clone(self.recenter).fit(known)
        self.recenter_.n_samples_seen_ = self.recenter_.n_samples_seen_.clip(max=_START_WEIGHT)
        self._centre_bias = np.zeros(len(self.classes_))
        if labels is not None:
            self._centre_bias = self._class_scores[labels].mean(axis=0)
        self.coef_, self.priors_ = self._unbiased_pool(), self._pool_priors
        self._has_own_model, self.distance_limit_ = False, self._centred_limit
        if n >= self.recenter_.min_samples:
            # A new sample lies farther from the centre than those that it was made from.
            held_out = _squares(self._vectors(matrices)) * (n + 1) / (n - 1)
            self.distance_limit_ = max(self._centred_limit, fit_limit_around_means(held_out))

    def _move_centre(self, matrices: np.ndarray, bias: np.ndarray, forgetting: float) -> None:
        """Move the centre, whose bias fades as samples of all classes join it."""
        self.recenter_ = copy.deepcopy(self.recenter_)
        self.recenter_.forgetting = forgetting
        seen = self.recenter_.partial_fit(matrices).n_samples_seen_[0]
        self._centre_bias = bias * max(1 - len(matrices) / seen, 0)
        if not self._has_own_model:
            self.coef_ = self._unbiased_pool()

    def _unbiased_pool(self) -> np.ndarray:
        return np.column_stack(
            [self.pool_coef_[:, :-1], self.pool_coef_[:, -1] + self._centre_bias]
        )

    def _vectors(self, matrices: ArrayLike) -> np.ndarray:
        return np.asarray(self.tangent_space_.transform(self.recenter_.transform(matrices)))

    def _learn(self, vectors: np.ndarray, labels: np.ndarray) -> None:
        """Fit the classes that have two labels or more. The pool places the others among them."""
        if self._own is not None:
            vectors, labels = np.r_[self._own[0], vectors], np.r_[self._own[1], labels]
        self._own = vectors[-MOST_KEPT:], labels[-MOST_KEPT:]
        is_own = np.bincount(labels, minlength=len(self.classes_)) > 1
        if is_own.sum() < 2:
            return
        costs = weigh_classes(self._class_weight, self.classes_, labels, np.ones(len(labels)))
        self.priors_ = class_shares(np.bincount(labels, costs, len(self.classes_)))
        self.coef_, rows = self._unbiased_pool(), is_own[labels]
        self.coef_[:, -1] += np.log(self.priors_ / self._pool_priors)
        self.coef_ -= self.coef_[is_own].mean(axis=0)
        among_own = (is_own.cumsum() - 1)[labels[rows]]
        model = fit_own(vectors[rows], among_own, self.emphasis_, self.coef_[is_own, :-1])
        own = calibrated(model, among_own, np.ones(len(among_own)), costs[rows])
        self.coef_[is_own] = own - own.mean(axis=0)
        self._has_own_model = True

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        vectors = self._vectors(X)
        return self.coef_[:, :-1] @ vectors.T + self.coef_[:, -1:], _squares(vectors)


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("np,np->n", vectors, vectors)
