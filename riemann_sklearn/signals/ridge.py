"""A linear classifier for many features and few samples."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from ._base import LogitClassifier, encode_classes
from ._calibration import calibrate
from ._ridge import fit_ridge


class CalibratedRidgeClassifier(LogitClassifier):
    """Classify vectors by ridge regression, with calibrated probabilities and nothing to tune.

    One eigendecomposition, in the smaller of the samples and the features, gives the
    leave-one-out scores under every penalty. The models are averaged by how good those scores
    are, and the same scores set the temperature of the probabilities. Features must share one
    unit, as tangent vectors do.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    coef_ : ndarray of shape (classes, p), or (1, p) for two classes
        The weights of `decision_function`.
    intercept_ : ndarray of shape (classes,), or (1,) for two classes
        Its constants.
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
    .. [1] J. Platt, "Probabilistic outputs for support vector machines and comparisons to
       regularized likelihood methods", Advances in Large Margin Classifiers, 1999.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import CalibratedRidgeClassifier
    >>> y = np.arange(40) % 2
    >>> X = np.random.default_rng(0).normal(size=(40, 200)) + y[:, None]
    >>> CalibratedRidgeClassifier().fit(X[:30], y[:30]).score(X[30:], y[30:])
    1.0
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the weights and their temperature.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The features.
        y : array-like of shape (n,)
            Labels of two or more classes.

        Returns
        -------
        self
            The fitted classifier.
        """
        features = validate_data(self, X, dtype=np.float64)
        self.classes_, labels = encode_classes(y, len(features))
        ridge = fit_ridge(features, labels)
        (weight,), intercepts = calibrate(ridge.held_out[None], labels)
        model = np.column_stack([weight * ridge.coef, weight * ridge.intercept + intercepts])
        model = np.diff(model, axis=0) if len(model) == 2 else model - model.mean(axis=0)
        self.coef_, self.intercept_ = model[:, :-1].copy(), model[:, -1].copy()
        return self

    def _logits(self, X: ArrayLike) -> np.ndarray:
        self._check_fitted()
        features = validate_data(self, X, dtype=np.float64, reset=False)
        scores = features @ self.coef_.T + self.intercept_
        return scores * [0, 1] if len(self.classes_) == 2 else scores
