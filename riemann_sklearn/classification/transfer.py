"""Decoding a new person, session or site from the samples of others."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier

from .._base.matrices import remembered
from .._base.online import check_forgetting
from .._base.steps import apply_steps, fit_steps, flat_steps
from ..preprocessing import Recenter, TangentSpace
from ._base import DecisionMixin, Reducer
from .recentered import RecenteredClassifier


class TransferClassifier(DecisionMixin):
    """Learn from a pool of people, sessions or sites, and then adapt to a new one.

    `fit` moves each group's Huber centroid to the identity [1]_, and learns from all groups which
    directions tell the classes, and a linear model. `adapt` centres a new group in the same way.
    With labels it also fits a ridge that is drawn towards the pool's model, as far as that predicts
    the new group's left-out samples better [2]_. The pool holds none of its samples.

    A last step with the methods ``adapt(X, y)`` and ``follow(X, y, forgetting)`` does all that in
    its own way. So the "erp" recipe needs no centring, since it weighs each trial by its own
    background. It changes only with labels, whose filter is then added to the pool's.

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
        The fitted steps that are the same for all groups.
    classifier_ : estimator
        What adapts, as it is now: an :class:`ERPClassifier`, or the tangent space and the steps
        after it, as a ``classification.recentered.RecenteredClassifier``.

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
            the classes in about the same shares. They are held out whole.

        Returns
        -------
        self
            The pool. It can predict, but does much better once it is adapted, so a search over
            its parameters needs a scorer that calls `adapt`.
        """
        check_forgetting(self.forgetting)
        front, last = _split(flat_steps(clone(self.estimator)))
        self.classifier_ = last.fit(fit_steps(front, X, y), y, groups=groups)
        self.front_, self.classes_ = front, last.classes_
        return self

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
        mine = copy.copy(self)
        mine.classifier_ = self.classifier_.adapt(self._through_front(X), y)
        return mine

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Follow the group's drift, and learn from any labels.

        The centre moves towards the new samples, which is right only while the classes keep
        taking turns. Give each trial to this method first, and then to `predict`. A flat trial
        moves nothing.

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
        self.classifier_ = self.classifier_.follow(self._through_front(X), y, self.forgetting)
        return self

    def _through_front(self, X: ArrayLike) -> np.ndarray:
        def compute() -> np.ndarray:
            return np.asarray(apply_steps(self.front_, "transform", X))

        if type(X) is np.ndarray and X.dtype != object and X.shape[:1] == (1,):
            # Online, each trial comes twice: to `partial_fit`, and then to `predict`.
            return remembered(self, "trial", X, compute, tuple(self.front_))
        return compute()

    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        self._check_fitted()
        return reduce(self.classifier_.predict_log_proba(self._through_front(X)).T)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Tell how familiar each sample is.

        Parameters
        ----------
        X : array-like
            Samples, in the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n,)
            Higher is more familiar. It is negative for a sample beyond the limit.
        """
        self._check_fitted()
        return self.classifier_.score_samples(self._through_front(X))


def _split(steps: list[Any]) -> tuple[list[Any], Any]:
    """Return the steps that are the same for all groups, and one classifier that can adapt."""
    *front, last = steps
    if hasattr(last, "adapt"):
        return front, last
    places = [k for k, step in enumerate(front) if isinstance(step, TangentSpace)]
    if not places or not is_classifier(last):
        raise ValueError(
            "estimator must be a pipeline with riemann_sklearn's TangentSpace that ends in a "
            f'linear classifier, or the "erp" recipe; got {steps!r}. The "ssvep" recipe needs no '
            "transfer."
        )
    given = next((step for step in steps if isinstance(step, Recenter)), Recenter())
    recenter = Recenter(given.threshold, given.loss, n_jobs=given.n_jobs)
    classifier = RecenteredClassifier(recenter, steps[places[0]], steps[places[0] + 1 :])
    return [step for step in front[: places[0]] if not isinstance(step, Recenter)], classifier
