"""Decoding a new person, session or site from the samples of others."""

from __future__ import annotations

import copy
import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier

from .._base.matrices import remembered
from .._base.online import check_forgetting
from .._base.steps import apply_steps, fit_steps, flat_steps
from .._checks.groups import encode_groups
from .._linalg.matrices import with_bands
from ..preprocessing import Recenter, TangentSpace
from ._base import DecisionMixin
from ._calibration import class_shares
from ._labels import check_labels, encode_classes, index_labels, memberships, weigh_classes
from ._limit import fit_limit_around_means
from ._pool import fit_own, fit_pool
from ._ridge import calibrated
from .familiarity import FamiliarityMixin

#: Once a drift is followed, the samples given to `adapt` count as at most this many.
_START_WEIGHT = 5.0
#: `partial_fit` keeps this many of the latest labelled samples.
_MOST_KEPT = 1000


class TransferClassifier(DecisionMixin, FamiliarityMixin):
    """Learn from a pool of people, sessions or sites, and then adapt to a new one.

    `fit` moves each group's Huber centroid to the identity [1]_, and learns from all groups which
    directions tell the classes, and a linear model. `adapt` centres a new group in the same way.
    With labels it also fits a ridge that is drawn towards the pool's model, as far as that predicts
    the new group's left-out samples better [2]_. The pool holds none of its samples.

    The "erp" recipe needs no centring, since it weighs each trial by its own background. So it
    changes only with labels, whose filter is then added to the pool's.

    Parameters
    ----------
    estimator : sklearn.pipeline.Pipeline
        A pipeline with a :class:`TangentSpace` that ends in a linear classifier, such as
        ``make_eeg_classifier("imagery", sfreq)``, or the "erp" recipe. It is cloned. If it has a
        :class:`Recenter`, that step's threshold and loss are used, and so is the last step's
        ``class_weight``.
    forgetting : float, default=0.02
        For `partial_fit`: the share of their weight in the centre that earlier samples lose with
        each new one.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    front_ : list of estimators
        The fitted steps before the tangent space or the filter.
    filter_ : ERPClassifier or None
        Of the "erp" recipe, the last step as it is now. The next five attributes are then absent.
    recenter_ : Recenter
        Holds the group's centre. That of the pool is the mean of its groups' centres.
    tangent_space_ : TangentSpace
        Turns the centred matrices into vectors.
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

    See Also
    --------
    Recenter : The centring alone, as a step of any pipeline.

    References
    ----------
    .. [1] P. Zanini, M. Congedo, C. Jutten, S. Said and Y. Berthoumieu, "Transfer learning: a
       Riemannian geometry framework with applications to brain-computer interfaces", IEEE
       Transactions on Biomedical Engineering 65, 2018.
    .. [2] V. Jayaram, M. Alamgir, Y. Altun, B. Schölkopf and M. Grosse-Wentrup, "Transfer learning
       in brain-computer interfaces", IEEE Computational Intelligence Magazine 11, 2016.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import TransferClassifier, make_eeg_classifier
    >>> rng, y, person = np.random.default_rng(0), np.arange(120) % 2, np.arange(120) // 30
    >>> trials = rng.normal(size=(120, 6, 500)) * rng.uniform(1, 3, (4, 6, 1))[person]
    >>> trials[y == 1, 2] *= 0.6
    >>> pool = TransferClassifier(make_eeg_classifier("imagery", 250))
    >>> pool = pool.fit(trials[:90], y[:90], groups=person[:90])
    >>> pool.adapt(trials[90:100]).score(trials[100:], y[100:])
    1.0
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    #: The new group's labelled tangent vectors or waves, and their class indices.
    _own: tuple[np.ndarray, np.ndarray] | None
    #: A centre made from some classes more than others takes these scores (classes,) from every
    #: sample. None until the model is adapted.
    _lean: Any

    filter_: Any

    def __init__(self, estimator: Any, *, forgetting: float = 0.02) -> None:
        self.estimator = estimator
        self.forgetting = forgetting

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn from the pool.

        Parameters
        ----------
        X : array-like
            Samples, in the form that the estimator takes.
        y : array-like of shape (n,)
            Labels of two or more classes.
        groups : array-like of shape (n,), optional
            Each sample's person, session or site. By default, all are in one. Each should hold
            the classes in about the same shares.

        Returns
        -------
        self
            The pool. It can predict, but does much better once it is adapted, so a search over
            its parameters needs a scorer that calls `adapt`.
        """
        check_forgetting(self.forgetting)
        *steps, last = flat_steps(clone(self.estimator))
        if hasattr(last, "_adapt") and steps:
            waves = fit_steps(steps, X, y)
            encode_groups(groups, len(waves))
            self._pool_filter = last.fit(waves, y)
            self._use_filter(last)
            self.front_, self.classes_ = steps, last.classes_
        else:
            self._fit_tangent(*_split(steps, last), X, y, groups)
        self._own = self._lean = None
        return self

    def _fit_tangent(
        self,
        front: list[Any],
        recenter: Recenter,
        space: TangentSpace,
        head: list[Any],
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None,
    ) -> None:
        if groups is None:
            warnings.warn(
                "TransferClassifier got no groups, so it takes the pool as one person's. In "
                "cross-validation, enable scikit-learn's metadata routing to pass them on.",
                stacklevel=3,
            )
        matrices = fit_steps(front, X, y)
        classes, labels = encode_classes(y, len(matrices))
        owners = encode_groups(groups, len(matrices))[1]
        centred = space.fit_transform(recenter.fit_transform(matrices, None, owners))
        common = clone(recenter).fit([recenter.reference_] * 2)
        vectors = np.array([centred, space.transform(common.transform(matrices))])
        like = with_bands(space.reference_[None])[0]
        self.emphasis_, models = fit_pool(head, vectors, classes[labels], owners, like)
        self.classes_, self._class_weight = classes, getattr(head[-1], "class_weight", None)
        self.front_, self.recenter_, self.tangent_space_, self.filter_ = front, common, space, None
        counts = np.ones(len(labels))
        costs = weigh_classes(self._class_weight, classes, labels, counts)
        # Until it is adapted, the model sees samples as the pool's centre does, and is less sure.
        self.pool_coef_, self.coef_ = (calibrated(model, labels, counts, costs) for model in models)
        self.priors_ = self._pool_priors = class_shares(np.bincount(labels, costs))
        members = memberships(labels)
        self._class_scores = (members / members.sum(axis=0)).T @ centred @ self.pool_coef_[:, :-1].T
        self._centred_limit, self.distance_limit_ = (
            fit_limit_around_means(_squares(each)) for each in vectors
        )

    def adapt(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Return a model for one new group, and leave this one unchanged.

        Parameters
        ----------
        X : array-like
            Samples of the new group, with the classes in about their usual shares.
        y : array-like of shape (n,), optional
            Their labels. A class with fewer than two keeps the pool's model. The "erp" recipe needs
            two of every class.

        Returns
        -------
        TransferClassifier
            The new group's model. It holds the tangent vectors of the labelled samples.
        """
        self._check_fitted()
        samples, mine = self._through_front(X), copy.deepcopy(self)
        labels = None if y is None else self._indices(y, samples)
        if self.filter_ is None:
            mine._start_at(samples, labels)
        else:
            mine._use_filter(self._pool_filter)
        mine._own = None
        if labels is not None:
            mine._learn(samples, labels)
        return mine

    def _start_at(self, matrices: np.ndarray, labels: np.ndarray | None) -> None:
        """Go back to the pool's model, centred on a new group."""
        # Centred on itself, a lone sample would say nothing, so the old centre joins it.
        self.recenter_.fit(
            matrices if len(matrices) > 1 else np.r_[matrices, self.recenter_.centroids_]
        )
        self.recenter_.n_samples_seen_ = self.recenter_.n_samples_seen_.clip(max=_START_WEIGHT)
        self._lean = np.zeros(len(self.classes_))
        if labels is not None:
            self._lean = self._class_scores[labels].mean(axis=0)
        self.coef_, self.priors_ = self._leaning_pool(), self._pool_priors
        self._has_own_model = False
        self.distance_limit_ = self._centred_limit
        if (n := len(matrices)) >= self.recenter_.min_samples:
            # A new sample lies farther from the centre than those that it was made from.
            held_out = _squares(self._vectors(matrices)) * (n + 1) / (n - 1)
            self.distance_limit_ = max(self._centred_limit, fit_limit_around_means(held_out))

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Follow the group's drift, and learn from any labels.

        The centre moves towards the new samples, which is right only while the classes keep
        taking turns. Give each trial to this method first, and then to `predict`.

        Parameters
        ----------
        X : array-like
            New samples of the group that the model was adapted to. A pool is first adapted to them.
        y : array-like of shape (n,), optional
            Their labels. The latest 1,000 labelled samples are kept, and fitted again.

        Returns
        -------
        self
            The updated model.
        """
        self._check_fitted()
        check_forgetting(self.forgetting)
        samples = self._through_front(X)
        labels = None if y is None else self._indices(y, samples)
        if self.filter_ is None and self._lean is None:
            self._start_at(samples, labels)
        elif self.filter_ is None:
            self._follow(samples)
        if labels is not None:
            self._learn(samples, labels)
        return self

    def _follow(self, matrices: np.ndarray) -> None:
        """Move the centre, which leans less as samples of all classes join it."""
        self.recenter_.forgetting = self.forgetting
        seen = self.recenter_.partial_fit(matrices).n_samples_seen_[0]
        self._lean = self._lean * max(1 - len(matrices) / seen, 0)
        if not self._has_own_model:
            self.coef_ = self._leaning_pool()

    def _leaning_pool(self) -> np.ndarray:
        return np.column_stack([self.pool_coef_[:, :-1], self.pool_coef_[:, -1] + self._lean])

    def _through_front(self, X: ArrayLike) -> np.ndarray:
        def compute() -> np.ndarray:
            return np.asarray(apply_steps(self.front_, "transform", X))

        if type(X) is np.ndarray and X.dtype != object and X.shape[:1] == (1,):
            # Online, each trial comes twice: to `partial_fit`, and then to `predict`.
            return remembered(self, "trial", X, compute, tuple(self.front_))
        return compute()

    def _vectors(self, matrices: ArrayLike) -> np.ndarray:
        return np.asarray(self.tangent_space_.transform(self.recenter_.transform(matrices)))

    def _use_filter(self, last: Any) -> None:
        self.filter_, self.priors_, self.distance_limit_ = last, last.priors_, last.distance_limit_

    def _indices(self, y: ArrayLike, samples: np.ndarray) -> np.ndarray:
        return index_labels(check_labels(y, len(samples)), self.classes_)

    def _learn(self, samples: np.ndarray, labels: np.ndarray) -> None:
        kept = self._vectors(samples) if self.filter_ is None else samples
        if self._own is not None:
            kept, labels = np.r_[self._own[0], kept], np.r_[self._own[1], labels]
        if self.filter_ is not None:
            self._use_filter(self._pool_filter._adapt(kept, self.classes_[labels]))
        else:
            self._fit_own(kept, labels)
        self._own = kept[-_MOST_KEPT:], labels[-_MOST_KEPT:]

    def _fit_own(self, vectors: np.ndarray, labels: np.ndarray) -> None:
        """Fit the classes that have two labels or more. The pool places the others among them."""
        is_own = np.bincount(labels, minlength=len(self.classes_)) > 1
        if is_own.sum() < 2:
            return
        costs = weigh_classes(self._class_weight, self.classes_, labels, np.ones(len(labels)))
        self.priors_ = class_shares(np.bincount(labels, costs, len(self.classes_)))
        self.coef_, rows = self._leaning_pool(), is_own[labels]
        self.coef_[:, -1] += np.log(self.priors_ / self._pool_priors)
        self.coef_ -= self.coef_[is_own].mean(axis=0)
        among_own = (is_own.cumsum() - 1)[labels[rows]]
        model = fit_own(vectors[rows], among_own, self.emphasis_, self.coef_[is_own, :-1])
        own = calibrated(model, among_own, np.ones(len(among_own)), costs[rows])
        self.coef_[is_own] = own - own.mean(axis=0)
        self._has_own_model = True

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        if self.filter_ is not None:
            return self.filter_._evaluate(self._through_front(X))
        vectors = self._vectors(self._through_front(X))
        return self.coef_[:, :-1] @ vectors.T + self.coef_[:, -1:], _squares(vectors)


def _split(steps: list[Any], last: Any) -> tuple[list[Any], Recenter, TangentSpace, list[Any]]:
    """Return the steps before the tangent space, a Recenter, that space, and the rest."""
    places = [k for k, step in enumerate(steps) if isinstance(step, TangentSpace)]
    if not places or not is_classifier(last):
        raise ValueError(
            "estimator must be a pipeline with riemann_sklearn's TangentSpace that ends in a "
            f'linear classifier, or the "erp" recipe; got {[*steps, last]!r}. The "ssvep" recipe '
            "needs no transfer."
        )
    front = [step for step in steps[: places[0]] if not isinstance(step, Recenter)]
    given = next((step for step in steps if isinstance(step, Recenter)), Recenter())
    recenter = Recenter(given.threshold, given.loss, n_jobs=given.n_jobs)
    return front, recenter, steps[places[0]], [*steps[places[0] + 1 :], last]


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("np,np->n", vectors, vectors)
