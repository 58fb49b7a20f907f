"""Classification by the nearest robust centroid."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.matrices import CentroidEstimator
from .._linalg.factors import Batch, trusted_factors
from .._parallel import map_on_backend
from ..geometry._groups import Groups
from ..geometry._robust import check_loss, find_centroids
from ._base import ScoringClassifier, encode_labels


class HuberCentroidClassifier(ScoringClassifier, CentroidEstimator):
    """Give a sample to the class whose Huber centroid is nearest.

    Each class has a centroid for each of the F matrices, and squared distances add over them.
    Probabilities are the softmax of minus the squared distances.

    Parameters
    ----------
    threshold : float or "auto", default="auto"
        The papers' T, the distance beyond which a training sample counts as an outlier.
        0 gives the median, and ``inf`` the centre of mass: the minimum distance to mean (MDM)
        classifier. "auto" finds one for each class and matrix.
    loss : {"huber", "convex", "tukey"}, default="huber"
        As in :func:`riemann_sklearn.geometry.huber_centroid`.
    n_jobs : int, optional
        Number of jobs. Classes are fitted on joblib's backend, and predictions use threads.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    centroids_ : ndarray of shape (classes, m, m) or (classes, F, m, m)
        The centroids.
    thresholds_ : ndarray of shape (classes,) or (classes, F)
        The thresholds that they were found with.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import HuberCentroidClassifier
    >>> X = np.array([1, 1.1, 1.2, 1e6, 5, 5.5, 6])[:, None, None] * np.eye(2)
    >>> HuberCentroidClassifier().fit(X, [0, 0, 0, 0, 1, 1, 1]).predict([1.5 * np.eye(2)])
    array([0])
    """

    def __init__(
        self,
        threshold: float | str = "auto",
        loss: str = "huber",
        n_jobs: int | None = None,
        *,
        verbose: bool = False,
    ) -> None:
        self.threshold = threshold
        self.loss = loss
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _reference(self) -> np.ndarray:
        return self.centroids_[0]

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Find each class's centroids.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : array-like of shape (n,)
            Labels.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_loss(self.threshold, self.loss)
        batch, weights, shape = self._check_training_set(X, sample_weight)
        classes, labels = encode_labels(y, weights)
        groups = Groups.from_labels(labels, weights)

        def problem(label: int) -> tuple[Batch, Groups, float | str, str]:
            rows, shares = groups[label]
            return batch.take(rows), Groups.from_weights(shares[None]), self.threshold, self.loss

        found = map_on_backend(
            find_centroids, problem, len(classes), self.n_jobs, self._progress_label()
        )
        self.n_features_in_, self.classes_ = shape[0], classes
        self.centroids_ = np.array([each.matrices for each in found]).reshape(-1, *shape)
        self._factors = trusted_factors(self.centroids_)
        self.thresholds_ = np.array([each.thresholds for each in found]).reshape(-1, *shape[:-2])
        return self

    def _map_scores(self, X: ArrayLike, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return self._map_squares(X, lambda squares: reduce(-squares))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of `transform`, one per class."""
        self._check_fitted()
        return np.array([f"distance_to_{label}" for label in self.classes_], dtype=object)
