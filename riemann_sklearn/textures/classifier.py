"""The last step of the texture classifier."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._base.estimator import StackEstimator
from .._checks.parameters import check_choice, check_number
from . import _experts
from ._conditions import CONDITIONS

#: The likelihood that distances say nothing, which all classes share. It is that of a class at a
#: squared distance of 0.76, so probabilities flatten beyond that.
_IGNORANCE = 5.0


class ConditionClassifier(ClassifierMixin, StackEstimator):
    """Classify feature vectors with one expert for each condition in which images are taken.

    An expert projects vectors by shrinkage linear discriminant analysis [1]_ and measures the
    squared distance d, on the unit sphere, to each class's nearest sample in its condition. A
    linear gate gives each expert a weight w, and a class's likelihood is the sum of w / d⁶ over
    the experts [2]_. Far from all classes, the distances are alike, so the probabilities
    flatten instead of tending to 1.

    Parameters
    ----------
    shrinkage : float, default=0.04
        How far each covariance moves towards a multiple of the identity; above 0, up to 1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    conditions_ : ndarray of shape (n_conditions,)
        The experts' conditions.
    projections_ : ndarray of shape (n_conditions, n_features + 1, n_directions)
        Each expert's affine map; the last row is the offset.
    galleries_ : list of ndarray of shape (n_kept, n_coordinates)
        Each expert's samples, as unit vectors.
    gallery_classes_ : list of ndarray of shape (n_kept,)
        Their indices into `classes_`.
    gate_ : ndarray of shape (n_features + 1, n_conditions)
        The affine map to the conditions' log-likelihoods.
    least_real_weights_ : ndarray of shape (n_classes,)
        The least weight of the expert for real images. It is high for a class that looks like an
        altered copy of another.
    means_ : ndarray of shape (n_conditions, n_classes, n_features)
        The mean vectors.
    background_ : ndarray of shape (n_background, n_features)
        The vectors of images without texture.
    n_features_in_ : int
        The length of the vectors.

    See Also
    --------
    riemann_sklearn.make_texture_classifier : The whole pipeline, which ends in this step.

    References
    ----------
    .. [1] J. Friedman, "Regularized discriminant analysis", Journal of the American Statistical
       Association 84(405), 1989.
    .. [2] R. Jacobs, M. Jordan, S. Nowlan and G. Hinton, "Adaptive mixtures of local experts",
       Neural Computation 3(1), 1991.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.textures.classifier import ConditionClassifier
    >>> y = np.arange(40) % 2
    >>> X = np.random.default_rng(0).normal(size=(40, 5)) + 5 * y[:, None]
    >>> ConditionClassifier().fit(X[:30], y[:30]).score(X[30:], y[30:])
    1.0
    """

    def __init__(self, shrinkage: float = 0.04) -> None:
        self.shrinkage = shrinkage

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        conditions: ArrayLike | None = None,
        background: ArrayLike | None = None,
    ) -> Self:
        """Fit the experts and the gate.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The vectors.
        y : array-like of shape (n,)
            Their labels, of two classes or more.
        conditions : array-like of shape (n,), optional
            "same" for real images, which is the default. For altered copies, "farther", "nearer",
            "soft", "blurred", "noisy", "compressed", "mixed" or "turned". Each condition that
            occurs must hold every class.
        background : array-like of shape (n_background, n_features), optional
            Vectors of images without texture. Samples that are nearer to these than to any class
            get low scores.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_number("shrinkage", self.shrinkage, 0, 1, above=True)
        vectors, labels = check_array(X, dtype=np.float64), column_or_1d(y, warn=True)
        conditions = np.full(len(vectors), "same") if conditions is None else np.asarray(conditions)
        check_consistent_length(vectors, labels, conditions)
        check_classification_targets(labels)
        names, classes = np.unique(labels, return_inverse=True)
        if len(names) < 2:
            raise ValueError(f"y holds one class, {names[0]!s}. Add images of another.")
        cells = {}
        for name in sorted({"same", *conditions.tolist()}):
            check_choice("Each condition", name, CONDITIONS)
            if len(np.unique(classes[rows := conditions == name])) < len(names):
                raise ValueError(f"Every class needs samples in the condition {name!r}.")
            cells[name] = _experts.Cells.of(vectors[rows], classes[rows])
        experts = _experts.fit_experts(vectors, classes, conditions, cells, self.shrinkage)
        self.classes_, self.conditions_ = names, np.array(list(cells))
        self.n_features_in_ = vectors.shape[1]
        self.projections_ = np.array([expert.projection for expert in experts])
        self.galleries_ = [expert.gallery for expert in experts]
        self.gallery_classes_ = [expert.classes for expert in experts]
        self.gate_ = _experts.fit_gate(cells, self.shrinkage)
        real = conditions == "same"
        self.least_real_weights_ = _experts.fit_least_real_weights(
            vectors[real], classes[real], experts, self.conditions_
        )
        self.means_ = np.array([part.means for part in cells.values()])
        self.background_ = vectors[:0].copy() if background is None else self._vectors(background)
        return self

    def _vectors(self, X: ArrayLike) -> np.ndarray:
        self._check_fitted()
        vectors = check_array(X, dtype=np.float64)
        if vectors.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {vectors.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return vectors

    def _likelihoods(self, vectors: np.ndarray) -> np.ndarray:
        """Return each class's likelihood (n, n_classes), but for the background."""
        parts = zip(self.projections_, self.galleries_, self.gallery_classes_, strict=True)
        experts = [_experts.Expert(*part) for part in parts]
        return _experts.likelihoods(
            vectors, experts, self.gate_, self.conditions_, self.least_real_weights_
        )

    def _open_set_likelihoods(self, X: ArrayLike) -> np.ndarray:
        vectors, means = self._vectors(X), self.means_.reshape(-1, self.n_features_in_)
        ratios = _experts.background_ratios(vectors, means, self.background_)
        return self._likelihoods(vectors) * ratios[:, None] ** (-2 * _experts.POWER)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the likeliest class, even for a sample that is like none.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The vectors.

        Returns
        -------
        ndarray of shape (n,)
            The labels.
        """
        best = self._likelihoods(self._vectors(X)).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each class's probability, given that the sample is of one of them.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The vectors.

        Returns
        -------
        ndarray of shape (n, n_classes)
            Probabilities in the order of `classes_`.
        """
        likelihoods = self._open_set_likelihoods(X)
        # The cap keeps the classes' order, which rounding would lose in a far larger sum.
        largest = likelihoods.max(axis=1, keepdims=True)
        likelihoods += np.minimum(_IGNORANCE / len(self.classes_), 1e6 * largest)
        return likelihoods / likelihoods.sum(axis=1, keepdims=True)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return how familiar each sample is: low for a texture of an unknown class.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The vectors.

        Returns
        -------
        ndarray of shape (n,)
            Minus the logarithm of the squared distance to the nearest class. Known textures
            typically score 2 to 4, and unknown ones below 1.5; set a threshold on held-out images.
        """
        return np.log(self._open_set_likelihoods(X).max(axis=1)) / _experts.POWER
