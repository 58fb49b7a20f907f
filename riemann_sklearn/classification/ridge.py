"""A linear classifier for many features and few samples."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import validate_data

from .._base.estimator import VectorInputMixin
from .._base.matrices import as_counts
from .._checks.parameters import check_weights
from ._base import DecisionMixin
from ._calibration import class_shares, leave_one_out
from ._labels import check_labels, encode_classes, memberships, weigh_classes
from ._limit import fit_limit_around_means, nearest_squares
from ._ridge import calibrated, fit_ridge
from .familiarity import FamiliarityMixin


class CalibratedRidgeClassifier(VectorInputMixin, DecisionMixin, FamiliarityMixin):
    """Classify vectors by ridge regression, with calibrated probabilities and nothing to tune.

    One eigendecomposition, in the smaller of the samples and the features, gives the
    leave-one-out scores under every penalty. The models are averaged by how good those scores
    are, and the same scores set the temperature of the probabilities. Features must share one
    unit, as tangent vectors do. A sample's familiarity is measured from the nearest class mean.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        How much each class counts in the probabilities. "balanced" takes all as equally likely.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    coef_ : ndarray of shape (classes, p), or (1, p) for two classes
        The weights of `decision_function`, for familiar samples.
    intercept_ : ndarray of shape (classes,), or (1,) for two classes
        Its constants.
    means_ : ndarray of shape (classes, p)
        The classes' means.
    priors_ : ndarray of shape (classes,)
        The classes' shares, evened out as far as they differ by chance.
    distance_limit_ : float
        The squared distance from the nearest mean beyond which a sample is unfamiliar.
    n_features_in_ : int
        The number of features, p.
    feature_names_in_ : ndarray of shape (p,)
        Their names, if X had any.

    See Also
    --------
    TangentSpace : Turns matrices into such vectors.
    sklearn.linear_model.RidgeClassifierCV : Picks one penalty, and gives no probabilities.

    References
    ----------
    .. [1] T. Hastie, R. Tibshirani and J. Friedman, *The Elements of Statistical Learning*,
       Springer, 2009.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import CalibratedRidgeClassifier
    >>> y = np.arange(40) % 2
    >>> X = np.random.default_rng(0).normal(size=(40, 200)) + y[:, None]
    >>> CalibratedRidgeClassifier().fit(X[:30], y[:30]).score(X[30:], y[30:])
    1.0
    """

    def __init__(self, *, class_weight: dict[Any, float] | str | None = None) -> None:
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the weights and their temperature.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The features.
        y : array-like of shape (n,)
            Labels of two or more classes.
        sample_weight : array-like of shape (n,), optional
            How many times each sample counts. To balance the classes, use `class_weight`.

        Returns
        -------
        self
            The fitted classifier.
        """
        features = validate_data(self, X, dtype=np.float64)
        counts = as_counts(check_weights(sample_weight, len(features)))
        given = check_labels(y, len(features))
        if not counts.all():
            features, given, counts = (part[counts > 0] for part in (features, given, counts))
        classes, labels = encode_classes(given, len(given))
        costs = weigh_classes(self.class_weight, classes, labels, counts)
        model = calibrated(fit_ridge(features, labels, counts), labels, counts, costs)
        model = np.diff(model, axis=0) if len(model) == 2 else model - model.mean(axis=0)
        self.coef_, self.intercept_ = model[:, :-1].copy(), model[:, -1].copy()
        self.classes_, self.priors_ = classes, class_shares(np.bincount(labels, costs))
        totals = np.bincount(labels, counts)
        self.means_ = (memberships(labels) * counts[:, None] / totals).T @ features
        squares = nearest_squares(features, self.means_) * leave_one_out(1 / totals[labels])
        self.distance_limit_ = fit_limit_around_means(squares * (totals[labels] > 1), counts)
        return self

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        features = validate_data(self, X, dtype=np.float64, reset=False)
        scores = self.coef_ @ features.T + self.intercept_[:, None]
        scores = scores * [[0], [1]] if len(self.classes_) == 2 else scores
        return scores, nearest_squares(features, self.means_)
