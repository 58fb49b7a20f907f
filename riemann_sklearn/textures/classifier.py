"""The last step of the texture classifier."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from .._base.estimator import VectorInputMixin
from .._checks.parameters import check_choice, check_number
from ..classification._labels import encode_classes
from ..classification.familiarity import FamiliarityMixin
from . import _experts
from ._conditions import CONDITIONS

#: A likelihood that all classes share, so that ratios of large distances decide little. It is
#: that of a class at a squared distance of 0.76.
_SHARED_LIKELIHOOD = 5.0


class ConditionClassifier(VectorInputMixin, FamiliarityMixin):
    """Classify feature vectors with one expert for each condition in which images are taken.

    An expert projects vectors by shrinkage linear discriminant analysis [1]_ and measures the
    squared distance d, on the unit sphere, to each class's nearest sample in its condition. A
    linear gate gives each expert a weight w, and a class's likelihood is the sum of w / d⁶ over
    the experts [2]_. One more expert, "any", learns from the signed square roots of all samples.
    Where one class looks like altered copies of another, the expert for real images tells the two
    apart. A sample's familiarity is measured from the nearest class, in the same distances.

    Parameters
    ----------
    shrinkage : float, default=0.04
        How far each covariance moves towards a multiple of the identity; above 0, up to 1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    conditions_ : ndarray of shape (n_experts,)
        The experts' conditions.
    projections_ : ndarray of shape (n_experts, n_features + 1, n_directions)
        Each expert's affine map; the last row is the offset.
    galleries_ : list of ndarray of shape (n_kept, n_coordinates)
        Each expert's samples, as unit vectors.
    gallery_classes_ : list of ndarray of shape (n_kept,)
        Their indices into `classes_`.
    gate_ : ndarray of shape (n_features + 1, n_experts)
        The affine map to the conditions' log-likelihoods.
    least_weights_ : ndarray of shape (n_experts, n_classes)
        The weight that each expert has whatever the gate says. `fit` gives all classes the same.
    lookalikes_ : bool ndarray of shape (n_classes, n_classes)
        Which classes look like altered copies of each other. The diagonal is true.
    means_ : ndarray of shape (n_conditions, n_classes, n_features)
        The mean vectors.
    background_ : ndarray of shape (n_background, n_features)
        The vectors of images without texture.
    priors_ : ndarray of shape (n_classes,)
        The probabilities of a sample that is like no class. They are equal.
    temperature_ : float
        The divisor of the log-likelihoods. `fit` leaves it at 1, and a :class:`TexturePipeline`
        then sets it on held-out images.
    distance_limit_ : float
        The squared distance beyond which a sample is unfamiliar, which is set in the same way.
    n_features_in_ : int
        The length of the vectors.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had any.

    See Also
    --------
    make_texture_classifier : The whole pipeline, which ends in this step.

    References
    ----------
    .. [1] J. Friedman, "Regularized discriminant analysis", Journal of the American Statistical
       Association 84(405), 1989.
    .. [2] R. Jacobs, M. Jordan, S. Nowlan and G. Hinton, "Adaptive mixtures of local experts",
       Neural Computation 3(1), 1991.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import ConditionClassifier
    >>> y = np.arange(40) % 2
    >>> X = np.random.default_rng(0).normal(size=(40, 5)) + 5 * y[:, None]
    >>> ConditionClassifier().fit(X[:30], y[:30]).score(X[30:], y[30:])
    1.0
    """

    def __init__(self, shrinkage: float = 0.04) -> None:
        self.shrinkage = shrinkage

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
        vectors = validate_data(self, X, dtype=np.float64)
        names, classes = encode_classes(y, len(vectors))
        conditions = np.full(len(vectors), "same") if conditions is None else np.asarray(conditions)
        check_consistent_length(vectors, conditions)
        moments = {}
        for name in sorted({"same", *conditions.tolist()}):
            check_choice("Each condition", name, CONDITIONS)
            if len(np.unique(classes[rows := conditions == name])) < len(names):
                raise ValueError(f"Every class needs samples in the condition {name!r}.")
            moments[name] = _experts.Moments.of(vectors[rows], classes[rows])
        experts = _experts.fit_experts(vectors, classes, conditions, moments, self.shrinkage)
        self.classes_, self.priors_ = names, np.full(len(names), 1 / len(names))
        self.conditions_ = np.array([expert.condition for expert in experts])
        self.projections_ = np.array([expert.projection for expert in experts])
        self.galleries_ = [expert.gallery for expert in experts]
        self.gallery_classes_ = [expert.classes for expert in experts]
        self.gate_ = _experts.fit_gate(moments, self.shrinkage)
        fixed = [_experts.FIXED_WEIGHTS.get(name, 0.0) for name in self.conditions_]
        self.least_weights_ = np.outer(fixed, np.ones(len(names)))
        real = conditions == "same"
        self.lookalikes_ = _experts.find_lookalikes(vectors[real], classes[real], experts)
        self.means_ = np.array([part.means for part in moments.values()])
        self.background_ = vectors[:0].copy() if background is None else self._vectors(background)
        self.temperature_ = self.distance_limit_ = 1.0
        vars(self).pop("_fading", None)  # A new fit fades as all others do.
        return self

    def _vectors(self, X: ArrayLike) -> np.ndarray:
        self._check_fitted()
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        vectors = self._vectors(X)
        means = self.means_.reshape(-1, vectors.shape[1])
        parts = self.conditions_, self.projections_, self.galleries_, self.gallery_classes_
        experts = [_experts.Expert(*fields) for fields in zip(*parts, strict=True)]
        found = _experts.likelihoods(
            vectors, experts, self.gate_, self.least_weights_, self.lookalikes_
        )
        # A sample that is nearer to the background than to any class counts as that much farther.
        ratios = _experts.background_ratios(vectors, means, self.background_)
        found /= ratios ** (2 * _experts.POWER)
        largest = found.max(axis=0)
        # The cap keeps the classes' order, which rounding would lose in a far larger sum.
        shared = np.minimum(_SHARED_LIKELIHOOD / len(self.classes_), 1e3 * largest)
        return np.log(found + shared) / self.temperature_, largest ** (-1 / _experts.POWER)
