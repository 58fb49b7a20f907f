"""The classifier of vectors, without its landmarks."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .landmark import LandmarkClassifier


class CalibratedRidgeClassifier(LandmarkClassifier):
    """Classify vectors by a linear model, with calibrated probabilities and nothing to tune.

    This is ``LandmarkClassifier(0, threshold=inf, max_samples=None)``, in double precision: a
    penalised discriminant analysis [1]_, averaged over penalties by their held-out errors. It suits
    many features and few samples. Features must share one unit, as tangent vectors do.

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
    held_out_proba_ : ndarray of shape (n, classes)
        The training samples' probabilities while they were held out. NaN if they were not.
    n_features_in_ : int
        The number of features, p.
    feature_names_in_ : ndarray of shape (p,)
        Their names, if X had any.

    See Also
    --------
    LandmarkClassifier : Adds kernels, and lists the attributes that are idle here.
    TangentSpace : Turns matrices into such vectors.
    sklearn.linear_model.RidgeClassifierCV : Picks one penalty, and gives no probabilities.

    References
    ----------
    .. [1] T. Hastie, A. Buja and R. Tibshirani, "Penalized discriminant analysis", Annals of
       Statistics 23, 1995.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import CalibratedRidgeClassifier
    >>> y = np.arange(40) % 2
    >>> X = np.random.default_rng(0).normal(size=(40, 200)) + y[:, None]
    >>> CalibratedRidgeClassifier().fit(X[:30], y[:30]).score(X[30:], y[30:])
    1.0
    """

    _dtypes = (np.float64,)
    alpha, threshold, max_samples = "auto", np.inf, None
    discriminant = check_familiarity = True

    def __init__(self, *, class_weight: dict[Any, float] | str | None = None) -> None:
        self.class_weight = class_weight

    def _check_parameters(self) -> None:
        """Do nothing, since `class_weight` is checked against the classes."""

    def _landmark_counts(self, sizes: np.ndarray) -> np.ndarray:
        return np.zeros_like(sizes)

    def fit(  # type: ignore[override]
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the weights and their temperature.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The features.
        y : array-like of shape (n,)
            Labels of two or more classes.
        sample_weight : array-like of shape (n,), optional
            The samples' relative weights. To balance the classes, use `class_weight`.
        groups : array-like of shape (n,), optional
            Samples of one group are held out together. By default, runs of neighbouring rows are.

        Returns
        -------
        self
            The fitted classifier.
        """
        return super().fit(X, y, groups=groups, sample_weight=sample_weight)
