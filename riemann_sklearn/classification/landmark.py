"""The one classifier of vectors."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils.validation import validate_data

from .._base.copies import find_copies, fingerprints
from .._base.estimator import VectorInputMixin
from .._base.folds import make_folds, splits
from .._checks.groups import encode_groups
from .._checks.limits import MAX_LANDMARKS
from .._checks.parameters import (
    RandomStateLike,
    check_choice,
    check_number,
    check_weights,
    draw_seed,
)
from .._linalg.chunks import chunks
from ._base import DecisionMixin
from ._calibration import (
    Discriminants,
    calibrate_discriminants,
    class_shares,
    label_weights,
    scale_scores,
)
from ._labels import check_labels, encode_classes, fair_shares, memberships, thinned, weigh_classes
from ._landmarks import find_centres, fit_directions, kernel, nystrom_map
from ._limit import fit_limit_around_means, nearest_squares
from ._ridge import PENALTIES, RidgeProblem
from .familiarity import FamiliarityMixin

#: With landmarks, the penalty matters little, and lighter or heavier ones gained nothing.
_KERNEL_PENALTIES = np.array([0.1, 1.0])
#: The weight of the vector beside the kernels. At 1, docs/accuracy.md's speakers lose 3 points.
_LINEAR_WEIGHT = 0.4
#: A class of fewer samples, beside classes four times as large, gets no landmarks, with which it
#: would be memorised. That gains 2 points on the sets of docs/accuracy.md, made so unequal.
_RARE = 25
#: Scaled features are clipped to this, so that their squares stay finite in single precision.
_FARTHEST = 1e6


class LandmarkClassifier(VectorInputMixin, DecisionMixin, FamiliarityMixin):
    """Classify vectors by a ridge on the vector and on kernels around centres of each class.

    The vectors are partly whitened by their covariance within classes. k-means then finds the
    *landmarks*, K centres of each class, whose kernels are Nyström's features [1]_. The kernel is
    ``(1 + gamma * d**2 / v)**-2``, where v is the typical squared distance between samples. The
    ridge is turned into a penalised discriminant analysis [2]_, and fitted once more with less
    weight on the samples that seem mislabelled. Held-out samples set the penalty, those weights,
    the probabilities and the limit of familiarity, which is measured from the nearest class mean.

    Features must share one unit, as tangent vectors do. Single precision is kept, and is faster.

    Parameters
    ----------
    n_landmarks : int, default=400
        The landmarks of all classes together. Predicting takes time in proportion. With 0 the
        model is linear.
    n_components : int or "auto", default="auto"
        K, the landmarks of each class. "auto" shares out `n_landmarks` evenly, except to very rare
        classes.
    threshold : float, default=1
        T, Huber's threshold. A sample whose held-out log-odds against its own label are d > T
        gets the weight T / d. ``inf`` trusts every label, and fits in two thirds of the time.
    gamma : float, default=1
        Larger values let the boundaries between classes bend more.
    alpha : float or "auto", default="auto"
        The ridge's penalty, as a multiple of the features' total variance. "auto" averages over
        several, by their held-out errors.
    whitening : float, default=0.5
        From 0 to 1: how far the directions that vary most within classes are evened out.
    discriminant : bool, default=True
        Whether to turn the ridge into a discriminant analysis. Without it, a linear model masks a
        class that lies between others. The plain ridge suits classes of very unequal spread.
    class_weight : dict or "balanced", optional
        How much each class counts in the probabilities. "balanced" takes all as equally likely.
    max_samples : int or None, default=50000
        The most samples that are fitted. Only the largest classes are thinned.
    check_familiarity : bool, default=True
        Whether to set a limit, beyond which the probabilities fall towards the class shares.
    random_state : int, RandomState or Generator, default=0
        Starts k-means.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    coef_ : ndarray of shape (classes, p), or (1, p) for two classes
        The weights of the vector in `decision_function`, for familiar samples.
    intercept_ : ndarray of shape (classes,), or (1,) for two classes
        Its constants.
    dual_coef_ : ndarray of shape (k, classes), or (k, 1) for two classes
        The weights of the kernels.
    landmarks_ : ndarray of shape (k, p)
        The landmarks, in the space to which the next three attributes lead.
    mean_ : ndarray of shape (p,)
        What is taken from the features.
    scale_ : ndarray of shape (p,)
        What they are then multiplied by.
    directions_ : ndarray of shape (r, p)
        The D of the whitening, ``x - D.T @ D @ x``, which comes last.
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
    make_matrix_classifier : Puts this classifier behind the tangent space.
    CalibratedRidgeClassifier : Its case without landmarks.

    References
    ----------
    .. [1] C. Williams and M. Seeger, "Using the Nyström method to speed up kernel machines",
       Advances in Neural Information Processing Systems 13, 2001.
    .. [2] T. Hastie, A. Buja and R. Tibshirani, "Penalized discriminant analysis", Annals of
       Statistics 23, 1995.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import LandmarkClassifier
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.where(np.hypot(*X.T) < 1.2, "inner", "outer")
    >>> LandmarkClassifier().fit(X, y).predict([[0, 0], [2, 0], [-2, 0]])
    array(['inner', 'outer', 'outer'], dtype='<U5')
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    #: The precisions that are kept. Anything else becomes the first.
    _dtypes: tuple[type, ...] = np.float64, np.float32

    def __init__(
        self,
        n_landmarks: int = 400,
        *,
        n_components: int | str = "auto",
        threshold: float = 1.0,
        gamma: float = 1.0,
        alpha: float | str = "auto",
        whitening: float = 0.5,
        discriminant: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        max_samples: int | None = 50_000,
        check_familiarity: bool = True,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.n_components = n_components
        self.threshold = threshold
        self.gamma = gamma
        self.alpha = alpha
        self.whitening = whitening
        self.discriminant = discriminant
        self.class_weight = class_weight
        self.max_samples = max_samples
        self.check_familiarity = check_familiarity
        self.random_state = random_state

    def _check_parameters(self) -> None:
        check_number("n_landmarks", self.n_landmarks, 0, MAX_LANDMARKS, integer=True)
        check_number("n_components", self.n_components, 0, integer=True, also=["auto"])
        check_number("threshold", self.threshold, 0, above=True)
        check_number("gamma", self.gamma, 0, 1e4, above=True)
        check_number("alpha", self.alpha, 0, 1e100, above=True, also=["auto"])
        check_number("whitening", self.whitening, 0, 1)
        check_number("max_samples", self.max_samples, 2, integer=True, also=[None])
        check_choice("discriminant", self.discriminant, (False, True))
        check_choice("check_familiarity", self.check_familiarity, (False, True))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Find the landmarks, and fit the weights and their temperature.

        Parameters
        ----------
        X : array-like of shape (n, p)
            The features.
        y : array-like of shape (n,)
            Labels of two or more classes.
        groups : array-like of shape (n,), optional
            Samples of one group, such as a person or a field, are held out together. By default,
            runs of neighbouring rows are.
        sample_weight : array-like of shape (n,), optional
            The samples' relative weights. To balance the classes, use `class_weight`.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._check_parameters()
        features = validate_data(self, X, dtype=list(self._dtypes))
        n_given = len(features)
        counts = check_weights(sample_weight, n_given)
        counts = counts / counts.max()
        rows = np.flatnonzero(counts)
        classes, labels = encode_classes(check_labels(y, n_given)[rows], len(rows))
        units = encode_groups(groups, n_given)[1]
        totals = np.bincount(
            labels, weigh_classes(self.class_weight, classes, labels, counts[rows])
        )

        kept = thinned(labels, self.max_samples or len(labels))
        rows, labels = rows[kept], labels[kept]
        features = features if len(rows) == n_given else features[rows]
        # A repeated sample must not vouch for itself in another fold.
        firsts, sources = find_copies(fingerprints(features), labels)
        features = features if len(firsts) == len(rows) else features[firsts]
        labels, counts = labels[firsts], np.bincount(sources, counts[rows])
        # A class's weight as a whole is no evidence, so it only sets the costs.
        counts *= (np.bincount(labels) / np.bincount(labels, counts))[labels]
        folds = make_folds(labels, units[rows[firsts]])
        costs = counts * (totals / np.bincount(labels, counts))[labels] * len(labels) / totals.sum()

        held_out = self._fit_scores(features, labels, counts, costs, folds)
        self.classes_, self.priors_ = classes, class_shares(np.bincount(labels, costs))
        self.held_out_proba_ = np.full((n_given, len(classes)), np.nan, np.float32)
        held_out[folds < 0] = np.nan
        self.held_out_proba_[rows] = softmax(held_out, axis=1)[sources]
        self._fit_familiarity(features, labels, counts, folds)
        return self

    def _fit_scores(
        self,
        features: np.ndarray,
        labels: np.ndarray,
        counts: np.ndarray,
        costs: np.ndarray,
        folds: np.ndarray,
    ) -> np.ndarray:
        """Set the landmarks and all weights, and return the held-out scores (n, classes)."""
        points = self._fit_landmarks(features, labels)
        design, penalties = features, PENALTIES
        if len(self.landmarks_):
            # These features are centred and penalised, so single precision loses no accuracy.
            points = points.astype(np.float32, copy=False)
            root = nystrom_map(self.landmarks_).astype(np.float32)
            design = np.hstack([_LINEAR_WEIGHT * points, kernel(self.landmarks_, points).T @ root])
            penalties = _KERNEL_PENALTIES
        penalties = penalties if self.alpha == "auto" else np.array([self.alpha], float)
        problem = RidgeProblem(design, labels, folds)
        totals = np.bincount(labels, counts)
        evening = (totals.mean() / totals)[labels]  # Plain regression would lose the small classes.

        def solve(weights: np.ndarray) -> Discriminants:
            if self.discriminant:
                coef, intercept, held_out = problem.discriminant_analysis(weights, penalties)
                slope, offsets = calibrate_discriminants(held_out, labels, counts, costs, folds)
            else:
                coef, intercept, held_out = problem.regression(weights * evening, penalties)
                evened = counts * evening
                slope, offsets = scale_scores(held_out, labels, evened, costs, folds >= 0)
            return Discriminants(
                slope * coef, slope * intercept + offsets, slope * held_out + offsets
            )

        model = solve(counts)
        trusts = label_weights(model.held_out, labels, self.threshold)
        if trusts.min() < 1:
            model = solve(counts * trusts)

        weights = np.column_stack([model.coef, model.intercept])
        weights = np.diff(weights, axis=0) if len(weights) == 2 else weights - weights.mean(axis=0)
        p = features.shape[1]
        self.coef_, self.intercept_ = weights[:, :p].copy(), weights[:, -1].copy()
        self.dual_coef_ = weights[:, p:-1].T
        if len(self.landmarks_):
            self.dual_coef_ = root @ self.dual_coef_
            self.coef_ = _LINEAR_WEIGHT * self._whiten(self.coef_) * self.scale_
            self.intercept_ -= self.coef_ @ self.mean_
        return model.held_out

    def _landmark_counts(self, sizes: np.ndarray) -> np.ndarray:
        if self.n_components == "auto":
            is_rare = self.discriminant & (sizes < min(_RARE, sizes.max() / 4))
            return fair_shares(sizes, self.n_landmarks) * (self.n_landmarks > 0) * ~is_rare
        counts = sizes.clip(max=self.n_components)
        if counts.sum() > MAX_LANDMARKS:
            raise ValueError(
                f"That makes {counts.sum():,} landmarks; the limit is {MAX_LANDMARKS:,}. Lower "
                "n_components."
            )
        return counts

    def _fit_landmarks(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Set the metric and the landmarks, and return the samples in that metric."""
        p, wanted = features.shape[1], self._landmark_counts(np.bincount(labels))
        self.mean_, self.scale_ = features.mean(axis=0).astype(float), np.ones(p)
        self.landmarks_ = self.directions_ = np.empty((0, p))
        if not wanted.any() or (features == features[0]).all():
            return features
        centred = features - self.mean_.astype(features.dtype)
        if self.whitening:
            self.directions_ = fit_directions(centred, labels, self.whitening).astype(float)
        whitened = self._whiten(centred)
        squares = np.einsum("np,np->n", whitened, whitened, dtype=float)
        self.scale_ *= np.sqrt(self.gamma / 2 / (np.median(squares) or squares.mean() or 1))
        points, rng = self._points(centred), np.random.default_rng(draw_seed(self.random_state))
        centres = [find_centres(points[labels == k], count, rng) for k, count in enumerate(wanted)]
        self.landmarks_ = np.vstack(centres, dtype=float)
        return points

    def _fit_familiarity(
        self, features: np.ndarray, labels: np.ndarray, counts: np.ndarray, folds: np.ndarray
    ) -> None:
        members = memberships(labels) * counts[:, None]
        sums, totals = members.T @ features, members.sum(axis=0)[:, None]
        self.means_, squares = sums / totals, np.zeros(len(labels))
        for _, test in splits(folds) if self.check_familiarity else ():
            own, vectors = members[test].T, features[test].astype(float)
            others = (sums - own @ vectors) / (totals - own.sum(axis=1, keepdims=True))
            squares[test] = nearest_squares(vectors, others)
        self.distance_limit_ = fit_limit_around_means(squares, counts)

    def _whiten(self, vectors: np.ndarray) -> np.ndarray:
        directions = self.directions_.astype(vectors.dtype)
        return vectors - vectors @ directions.T @ directions if len(directions) else vectors

    def _points(self, centred: np.ndarray) -> np.ndarray:
        scaled = centred * self.scale_.astype(centred.dtype)
        return self._whiten(scaled.clip(-_FARTHEST, _FARTHEST, out=scaled))

    def _evaluate(self, X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        self._check_fitted()
        features = validate_data(self, X, dtype=list(self._dtypes), reset=False)
        dtype, n = features.dtype, len(features)
        coef, dual_coef = self.coef_.astype(dtype), self.dual_coef_.T.astype(dtype)
        # Taking the mean out first keeps single precision exact enough at any offset.
        mean = self.mean_.astype(dtype)
        intercept = (self.intercept_ + self.coef_ @ mean).astype(dtype)[:, None]
        scores, squares = np.zeros((len(self.classes_), n), dtype), np.zeros(n, dtype)
        for rows in chunks(n, features.shape[1] + len(self.landmarks_)):
            centred = features[rows] - mean
            found = scores[-len(coef) :, rows]  # Of two classes, the first keeps the score 0.
            found += coef @ centred.T + intercept
            if self.check_familiarity:
                squares[rows] = nearest_squares(centred, (self.means_ - mean).astype(dtype))
            if len(self.landmarks_):
                found += dual_coef @ kernel(self.landmarks_, self._points(centred))
        return scores, squares
